"""A table whose columns are chosen by name."""

import functools
import unicodedata
from collections.abc import Callable
from os import PathLike
from pathlib import Path

import numpy as np

from jaxfem.errors import InputError, RowError, located, unknown
from jaxfem.io.tables.cells import Cells, read_cells
from jaxfem.io.tables.layout import Heading, find_layout
from jaxfem.io.tables.numbers import decimal_marks, to_floats
from jaxfem.io.units import factor

_CELLS_FOR_THE_MARK = 5000


def read_table(
    path: str | PathLike[str],
    encoding: str | None = None,
    sheet: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
) -> "Table":
    """Read CSV, TSV, DAT or xlsx. The options are needed only where the file leaves them in doubt."""
    with located(str(path)):
        if decimal not in (None, ".", ","):
            raise InputError(f'decimal must be "." or ",", not {decimal!r}')
        try:
            return Table(Path(path), read_cells(Path(path), encoding, sheet, separator), decimal)
        except OSError as error:
            raise InputError(str(error.strerror)) from None


class Table:
    """`table["load"]` is a column as written, with NaN for a missing value. Letter case does not matter.

    `lines` are the rows' lines in the file, and `lines_below` counts those of text after the data.
    """

    def __init__(self, path: Path, cells: Cells, decimal: str | None) -> None:
        self._headings, first, end = find_layout(cells)
        self._rows, self._separator, self._decimal = cells.rows[first:end], cells.separator, decimal
        self.path, self.lines, self.lines_below = path, np.array(cells.lines[first:end]), len(cells.rows) - end

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        columns = (name + (f" [{unit}]" if unit else "") for _, name, unit in self._headings)
        return f"Table({self.path.name}: {len(self)} rows of {', '.join(columns)})"

    def __getitem__(self, name: str | int) -> np.ndarray:
        index = self._index(name)
        cells = [row[index] if index < len(row) else "" for row in self._rows]
        try:
            return to_floats(cells, self._decimal or self._mark(cells), 1 if self.unit(name) == "%" else 0.01)
        except RowError as error:
            place = f"{self.path}, line {self.lines[error.row]}, column {self._headings[index].name!r}"
            raise InputError(f"{place}: {error.fault}") from None

    @property
    def names(self) -> list[str]:
        return [heading.name for heading in self._headings]

    def unit(self, name: str | int) -> str | None:
        """As the file states it."""
        return self._headings[self._index(name)].unit

    def column(self, name: str | int, to: str, unit: str | None = None) -> np.ndarray:
        """Converted `to` a unit, from the file's or else from `unit`. A number counts columns from 1."""
        source = unit or self.unit(name)
        with located(f"{self.path}: column {name!r}"):
            if source is None:
                raise InputError("the file states no unit; give one")
            scale = factor(source, to)
        return self[name] * scale

    def _index(self, name: str | int) -> int:
        if type(name) is int and 1 <= name <= len(self._headings):
            return name - 1
        found = self._exact.get(str(name)) or self._loose.get(_folded(str(name)), [])
        if len(found) > 1:
            numbers = " and ".join(str(index + 1) for index in found)
            raise InputError(f"{self.path}: columns {numbers} are named {name!r}; choose one by its number")
        if not found:
            raise InputError(f"{self.path}: {unknown('column', name, self.names)}")
        return found[0]

    @functools.cached_property
    def _exact(self) -> dict[str, list[int]]:
        return _by_name(self._headings, str)

    @functools.cached_property
    def _loose(self) -> dict[str, list[int]]:
        return _by_name(self._headings, _folded)

    def _mark(self, cells: list[str]) -> str | None:
        """The decimal mark, by the evidence of the column, then of the table, then of the separator."""
        marks = decimal_marks(cells[:_CELLS_FOR_THE_MARK]) or decimal_marks(cells) or self._marks_anywhere
        if len(marks) == 1:
            return next(iter(marks))
        if first := next(filter(None, (decimal_marks([cell]) for cell in cells)), None):
            return first.pop()  # the other spelling is then an error, with its line
        return "." if self._separator != ";" and not any("," in cell for cell in cells) else None

    @functools.cached_property
    def _marks_anywhere(self) -> set[str]:
        return decimal_marks(cell for row in self._rows[:_CELLS_FOR_THE_MARK] for cell in row)


def _by_name(headings: list[Heading], key: Callable[[str], str]) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {}
    for index, heading in enumerate(headings):
        for name in {key(heading.text), key(heading.name)}:
            found.setdefault(name, []).append(index)
    return found


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())
