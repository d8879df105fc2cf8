"""The spellings of numbers."""

import contextlib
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
    r"|[-–—?.]+|[+-]?(?:nan(?:\(\w*\))?|inf(?:inity)?|1\.#\w+)|n[/.]?a\.?|null|none|#(?:n/?[a-z]|[\w/¡¿]+[!?])",
    re.IGNORECASE,
)
_BEYOND_PLAIN = re.compile(r"[^0-9.eE+-]")


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The marks that some cell proves to be its decimal one. 1,234 proves nothing."""
    marks = set()
    for cell in cells:
        if len(fits := [mark for mark, spelling in _SPELLINGS.items() if spelling.fullmatch(cell)]) == 1:
            marks.add(fits[0])
    return marks


def may_group_thousands(column: Sequence[str], table: Iterable[str]) -> bool:
    """Whether the points in a `column` such as 850, 1.700 may mark thousands, where nothing proves them decimal.

    They do not if the column has a bare 1700, or if all the `table` has three decimals, as a fixed format gives.
    """
    if any(re.fullmatch(r"[+\-−]?\d{4,}", cell) for cell in column):
        return False
    return any(re.fullmatch(r"[+\-−]?\d+", cell) for cell in table)


def to_floats(cells: Sequence[str], decimal: str | None, percent: float) -> np.ndarray:
    """NaN for a missing value. A cell's own % sign multiplies it by `percent`.

    With no `decimal` mark known, a number that could be read in two ways is an error.
    """
    if decimal == "." and not _BEYOND_PLAIN.search("".join(cells)):
        with contextlib.suppress(ValueError):  # the slow way finds the line, or that the value is only missing
            return _finite(np.array(cells, dtype=float))
    spelling = _SPELLINGS[decimal or "."]
    plain = str.maketrans(dict.fromkeys("%,. '’\u00a0\u202f") | {decimal or ".": ".", "−": "-", "d": "e", "D": "e"})
    values = []
    for row, cell in enumerate(cells):
        if decimal is None and re.search("[.,]", cell) and NUMBER.fullmatch(cell):
            raise RowError(f'{cell!r} may have a decimal or a thousands mark; give decimal = "." or ","', row)
        if spelling.fullmatch(cell):
            values.append(float(cell.translate(plain)) * (percent if cell[-1] == "%" else 1))
        elif MISSING.fullmatch(cell):
            values.append(np.nan)
        else:
            spelled = f" with the decimal mark {decimal!r}" if NUMBER.fullmatch(cell) else ""
            raise RowError(f"{cell!r} is not a number{spelled}", row)
    return _finite(np.array(values, dtype=float))


def _finite(values: np.ndarray) -> np.ndarray:
    return np.where(np.isinf(values), np.nan, values)
