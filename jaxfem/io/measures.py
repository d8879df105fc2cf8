"""Whether a column holds true or engineering values, by its name."""

import re
import unicodedata

_WORDS = {
    "true": r"true?|cauchy|hencky|ln|log|logarit\w*|natural|reale?|wahre?[nrs]?|umformgrad|fliessspannung|vraie?s?"
    r"|rationn?elle?s?|verdade\w+|ver[ao]|ware|werkelijke?|sann|rzeczywist\w+|skutecn\w+|gercek|истинн\w+",
    "engineering": r"eng|engr|engg|engineer\w*|nom|nomin\w+|nenn|tech|techn|technische?[nrs]?|teknisk|conven[tcz]ion\w+"
    r"|ingenie\w+|ingegner\w+|engenharia|inzynier\w+|umown\w+|smluvn\w+|muhendislik|pk ?1|1(st)? pk|(?<!second )piola"
    r"|elongation|extension|allongement|условн\w+|инженерн\w+|номинальн\w+",
}
_SIGNS = {"true": "真|対数|对数|진응력|진변형", "engineering": "工程|名义|名義|公称|公稱|공칭"}
# Written together with the quantity, as in "truestress" or "Nennspannung", the word must first be set apart.
_QUANTITIES = re.compile(r"strain|stress|sigma|epsilon|eps|sig|(?<!fliess)spannung|dehnung|[σε]|[\W_]")


def measure_named(heading: str) -> str | None:
    """It is "true" or "engineering" if a column's `heading` says one and not the other."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading)
    plain = "".join(each for each in unicodedata.normalize("NFKD", spaced) if not unicodedata.combining(each))
    words = " ".join(_QUANTITIES.sub(" ", plain.casefold()).split())
    found = [
        measure
        for measure, spellings in _WORDS.items()
        if re.search(rf"\b({spellings})\b", words) or re.search(_SIGNS[measure], heading)
    ]
    return found[0] if len(found) == 1 else None
