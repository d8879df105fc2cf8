"""The spellings of numbers."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from jaxfem.errors import RowError


def _spelling(decimal: str, grouping: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{grouping} '’\u00a0\u202f][0-9]{{3}})+)"
    return rf"[+\-−]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eEdD][+\-−]?[0-9]+)?(?: ?%)?"


_SPELLINGS = {".": re.compile(_spelling(".", ",")), ",": re.compile(_spelling(",", "."))}
NUMBER = re.compile("|".join(each.pattern for each in _SPELLINGS.values()))
MISSING = re.compile(
    r"|[-–—?.]+|[+-]?(?:nan(?:\(\w*\))?|inf(?:inity)?|1\.#\w+)|n[/.]?a\.?|null|none|#[a-z][\w/]+[!?]?", re.IGNORECASE
)


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The marks that some cell proves to be its decimal one. 1,234 proves nothing."""
    marks = set()
    for cell in cells:
        if len(fits := [mark for mark, spelling in _SPELLINGS.items() if spelling.fullmatch(cell)]) == 1:
            marks.add(fits[0])
    return marks


def to_floats(cells: Sequence[str], decimal: str | None, percent: float) -> np.ndarray:
    """NaN for a missing value. A cell's own % sign multiplies it by `percent`.

    With no `decimal` mark known, a number that could be read in two ways is an error.
    """
    import pandas as pd

    text = pd.Series(cells, dtype=object)
    numeric = text.str.fullmatch(_SPELLINGS[decimal or "."]).to_numpy(bool)
    for row in (row for row in np.flatnonzero(~numeric).tolist() if not MISSING.fullmatch(cells[row])):
        spelled = f" with the decimal mark {decimal!r}" if NUMBER.fullmatch(cells[row]) else ""
        raise RowError(f"{cells[row]!r} is not a number{spelled}", row)
    for row in (
        np.flatnonzero(numeric & text.str.contains("[.,]").to_numpy(bool))[:1].tolist() if decimal is None else ()
    ):
        raise RowError(f'{cells[row]!r} may have a decimal or a thousands mark; give decimal = "." or ","', row)
    plain = dict.fromkeys("%,. '’\u00a0\u202f") | {decimal or ".": ".", "−": "-", "d": "e", "D": "e"}
    values = np.full(len(cells), np.nan)
    values[numeric] = text[numeric].str.translate(str.maketrans(plain)).astype(float)
    values[text.str.endswith("%").to_numpy(bool)] *= percent
    return np.where(np.isinf(values), np.nan, values)
