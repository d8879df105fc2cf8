"""The journal of a fit, as a NumPy archive."""

from os import PathLike

from jaxfem.errors import InputError
from jaxfem.fitting.journal import VERSION, Descent, Journal
from jaxfem.io.saved import read_archive, write_archive

_DESCENT = ("origin", "point", "cost", "costs", "converged")


def save_journal(path: str | PathLike[str], journal: Journal) -> None:
    descents = {f"{k}.{name}": getattr(each, name) for k, each in enumerate(journal.descents) for name in _DESCENT}
    head = {"paths": journal.paths, "signature": journal.signature, "count": len(journal.descents)}
    write_archive(path, "journal", journal.version, head | descents)


def load_journal(path: str | PathLike[str]) -> Journal:
    arrays, version = read_archive(path, "journal", VERSION)
    try:
        saved = [{name: arrays[f"{k}.{name}"] for name in _DESCENT} for k in range(int(arrays["count"]))]
        descents = [
            Descent(each["origin"], each["point"], float(each["cost"]), each["costs"].tolist(), bool(each["converged"]))
            for each in saved
        ]
        return Journal(arrays["paths"].tolist(), arrays["signature"], descents, version)
    except KeyError as error:
        raise InputError(f"{path} is damaged: it lacks {error}") from None
