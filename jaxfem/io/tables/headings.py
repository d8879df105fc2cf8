"""A column's name and unit, from the text above it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from jaxfem.io.units import converts, factor, is_unit, needs_scale, words_of

# What a name says of its column, under a unit of that quantity.
_QUANTITIES = {
    "s": "time zeit prüfzeit temps tiempo tempo tijd tid czas время 时间 時間 timestamp elapsed duration dauer",
    "m": "displacement disp displ extension ext elongation position pos stroke travel crosshead deflection length "
    "gap depth height distance weg standardweg traversenweg verlängerung déplacement desplazamiento",
    "N": "load force thrust kraft standardkraft last charge carga fuerza forza",
    "Pa": "stress pressure modulus spannung druck contrainte esfuerzo",
    "%": "strain dehnung déformation deformación",
    "rad": "angle rotation twist phase winkel",
    "K": "temperature temp temperatur",
}
_UNIT_OF = {word: unit for unit, words in _QUANTITIES.items() for word in words.split()}
_ORDINARY_WORDS = re.compile(
    r"min|in|second|minute|day|week|month|year|cal|fps|hn|bar|rad|mil|thou|foot|yard|slug|blob|cc|cp|gr|gm|kp|tf|gf|"
    r"au|arb|ml|ul|ns|us|un|nn|cn|gn|dan|dm|ma|ua|uv|uw|pas|dyn|hr|seg|atm|erg|rev|"
    r"turns?|cycles?|count|steps|bits?|adc|gravity",
    re.IGNORECASE,
)
"""Units that are also words or initials. Like single letters, they count only after the name of their quantity."""
_NEVER_IN_A_NAME = re.compile(r"[-–—1]*|strains?|ε|ratio|fraction|none", re.IGNORECASE)
_NOT_A_UNIT_AFTER_A_SLASH = re.compile(r".|.*[\d\s].*|area|width|thickness|volume|mass|rate", re.IGNORECASE)
_BRACKETS = re.compile(r"\(((?:[^()]|\([^()]*\))*)\)|\[([^\[\]]*)\]|\{([^{}]*)\}|<([^<>]*)>|[（【][^）】]*[）】]")
# Tan(delta) and F(t) have arguments, not units.
_FUNCTION = re.compile(r"(?:.*[\W_])?(?:sin|cos|tan|log|log10|ln) ?\([^()]*\)|\w{1,2}\(t\)", re.IGNORECASE)
_INTRODUCTION = re.compile(r"\s+/\s*|\s*/\s+|[\s_]+(?:in|en)[\s_]+|,\s*|\n", re.IGNORECASE)
_GAP = re.compile(r"[\s_/.:-]+")
# Programs that allow no slash in a name write N_mm2.
_UNDERSCORED = re.compile(r"(?:k?N|kgf?|lbf?)_(?:[mc]?m|in)\^?2|(?:[mµμu]m|in)_(?:mm|m|in|s|min)|m_m|1_s|mV_V")
_UNMISTAKABLE_END = re.compile(r"(.*[^\W\d_]\d*)(kN|daN|[kMG]Pa|lbf|kgf|%|‰|[µμ][mεe])", re.DOTALL)
_PERCENT_FIRST = re.compile(r"(%|‰)[\s_]*([^\W\d].*)", re.DOTALL)
_CLOCK_FORMAT = re.compile(r"\[?[dhm]+\]?(?::[hms]+)+(?:[.,][0fsx]+)?|min:s(?:ec)?|h:min(?::s)?", re.IGNORECASE)


class Heading(NamedTuple):
    """A column's whole header `text`, its bare `name`, and the `unit` that is written for it."""

    text: str
    name: str
    unit: str | None


def read_heading(text: str, below: str = "") -> Heading:
    """From a cell of the header, and the cell `below` it in a row of units."""
    text = text.lstrip("#' ") or text
    name, unit = next(_readings(text), (text, None))
    name = name.strip(" _/:,") or text
    below = _unbracketed(below)
    if not below:
        return Heading(text, name, unit)
    if below in ("-", "–") and unit is not None and is_unit(unit):  # the dash only fills its cell
        return Heading(text, name, unit)
    if unit is None or not (is_unit(unit) or _CLOCK_FORMAT.fullmatch(unit)):
        return Heading(text, text, below)
    if not converts(unit, below):
        return Heading(text, name if unit == below else text, below)
    # Of two units that disagree, neither may be used.
    return Heading(text, name, below if abs(factor(unit, below) - 1) < 1e-9 else f"{unit} or {below}")


def without_brackets(text: str) -> str:
    """`text` with nothing of what it holds in brackets."""
    return " ".join(_BRACKETS.sub(" ", text).split())


def is_time(heading: Heading) -> bool:
    """Whether the column's unit, or else its name, is that of a time."""
    if heading.unit is not None and is_unit(heading.unit):
        return converts(heading.unit, "s")
    return heading.name in ("t", "X_Value") or any(_UNIT_OF.get(word) == "s" for word in _words(heading.name))


def names_a_quantity(row: list[str]) -> bool:
    """Whether any cell of `row` is a name such as Load, which a row of units would not hold."""
    return any(word in _UNIT_OF for cell in row if not is_unit(_unbracketed(cell)) for word in _words(cell))


def are_units(row: list[str]) -> bool:
    """Whether `row` is a row of units. F, h and t are names, though two of them could be units."""
    filled = [cell for cell in row if cell.strip("-–—1")]
    known = [cell for cell in filled if _BRACKETS.fullmatch(cell) or is_unit(cell) or _CLOCK_FORMAT.fullmatch(cell)]
    doubtful = [cell for cell in known if re.fullmatch(r"[tdlLgAVWK]|h|strain|ε|ratio|cycles?|count", cell, re.I)]
    if len(known) == len(filled) > 0:
        return len(doubtful) < len(known) or not {"t", "strain", "ε"} & {cell.lower() for cell in known}
    return not names_a_quantity(row) and len(known) - len(doubtful) >= max(1, len(filled) - len(known))


def _unbracketed(cell: str) -> str:
    return cell[1:-1].strip() if _BRACKETS.fullmatch(cell) else cell


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _readings(text: str) -> Iterator[tuple[str, str | None]]:
    """Each way to part `text` into a name and a unit, the surest first."""
    brackets = [found for found in _BRACKETS.finditer(text) if not _FUNCTION.fullmatch(text[: found.end()])]
    for found in reversed(brackets):
        inside = found[0][1:-1].strip()
        if found.end() == len(text) and is_unit(inside):
            yield text[: found.start()], inside or None
        elif _is_plain_unit(inside) or _suits(inside, text[: found.start()]):
            yield " ".join((text[: found.start()] + " " + text[found.end() :]).split()), inside
    # What is in brackets at the end may be a unit that we do not know, and must then stop a conversion.
    if brackets and brackets[-1].end() == len(text):
        yield text[: brackets[-1].start()], brackets[-1][0][1:-1].strip()
    yield from _at_the_end(text.rstrip("_.:"))
    yield from _joined_on(text)
    yield from _further_in(text)
    for found in brackets:
        if found[0].startswith("["):
            yield without_brackets(text), found[0][1:-1].strip()
    name, slash, rest = (part.strip() for part in text.partition("/"))
    if slash and _quantity(name) and not (_NOT_A_UNIT_AFTER_A_SLASH.fullmatch(rest) or _quantity(rest)):
        yield name, rest or None


def _at_the_end(text: str) -> Iterator[tuple[str, str]]:
    for gap in _INTRODUCTION.finditer(text):
        rest = text[gap.end() :]
        if gap.start() and is_unit(rest) and (rest in ("1", "-") or not _NEVER_IN_A_NAME.fullmatch(rest)):
            name = text[: gap.start()]
            # In "Stress N / mm2" and "Strain_in_in", the unit has begun already.
            if not (_UNDERSCORED.fullmatch(text[gap.start() + 1 :]) or ("/" in gap[0] and _ends_in_a_unit(name))):
                yield name, rest
    if _is_plain_unit(text) and len(text) > 1:
        yield text, text
    for gap in _GAP.finditer(text):
        name = text[: gap.start()]
        rest = text[gap.end() :]
        is_over_a_unit = "/" in gap[0] and _quantity(name) and is_unit(rest) and not _NEVER_IN_A_NAME.fullmatch(rest)
        if name and _UNDERSCORED.fullmatch(rest):
            yield name, rest.replace("_", "/")
        elif name and (_is_plain_unit(rest) or _suits(rest, name) or is_over_a_unit):
            yield name, rest


def _ends_in_a_unit(name: str) -> bool:
    *others, last = re.split(r"[\s_]+", name)
    return bool(others) and _is_plain_unit(last)


def _joined_on(text: str) -> Iterator[tuple[str, str]]:
    """As in LoadkN and Strain%."""
    for start in range(1, len(text)):
        name = text[:start]
        rest = text[start:]
        stands_out = len(rest) > 1 or (rest.isupper() and name[-1].islower())  # the s of Times does not
        if stands_out and name[-1].isalpha() and rest[0].isalpha() and _quantity(name) and _suits(rest, name):
            yield name, rest
    if found := _UNMISTAKABLE_END.fullmatch(text):
        yield found[1], found[2]


def _further_in(text: str) -> Iterator[tuple[str, str]]:
    """As in % Strain and Load_kN_filtered, but not in 0.2 % offset."""
    if found := _PERCENT_FIRST.fullmatch(text):
        yield found[2], found[1]
    for found in re.finditer(r"[^\s_]+", text):
        before = text[: found.start()]
        word = found[0]
        stands_out = len(word) > 1 or word == "%" or (word in "msN" and _suits(word, before))
        if stands_out and _is_plain_unit(word) and not re.search(r"(?:^|[\s_])[\d.,]+[\s_]+$", before):
            yield before + text[found.end() + 1 :], word


def _is_plain_unit(text: str) -> bool:
    """Whether `text` is a unit and could hardly be anything else."""
    words = words_of(text)
    if not words or _NEVER_IN_A_NAME.fullmatch(text):
        return False
    if re.search(r"/|\bper\b|_per_", text):
        return any(len(word) > 1 or word in "msN%" for word in words) and words[0].lower() not in ("min", "strain")
    return all(map(_is_plain_word, words)) and not re.fullmatch(r"[msN]\d", text)


def _is_plain_word(word: str) -> bool:
    if len(word) == 1:
        return word in "msN%‰°"
    return word == "daN" or not (_ORDINARY_WORDS.fullmatch(word) or _NEVER_IN_A_NAME.fullmatch(word))


def _quantity(name: str) -> str | None:
    """A unit of the last quantity that `name` mentions."""
    if name == "t":
        return "s"
    return next((_UNIT_OF[word] for word in reversed(_words(name)) if word in _UNIT_OF), None)


def _suits(unit: str, name: str) -> bool:
    """Whether `unit` is one of the quantity that `name` mentions: Time min has a unit, and Force min has none."""
    quantity = _quantity(name)
    if quantity is None or _NEVER_IN_A_NAME.fullmatch(unit) or not is_unit(unit):
        return False
    if needs_scale(unit):
        # V is also a component of displacement.
        return quantity != "s" and (len(unit) > 1 or (unit == "V" and quantity != "m"))
    return converts(unit, quantity)
