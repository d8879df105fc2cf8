"""Where the header, the units and the data lie among a table's rows."""

import itertools
import re
from typing import NamedTuple

from jaxfem.errors import InputError
from jaxfem.io.tables.cells import Cells
from jaxfem.io.tables.numbers import MISSING, NUMBER
from jaxfem.io.units import is_common, parse

_MOST_ROWS_ABOVE = 1000
_BRACKETED = re.compile(r"[(\[]\s*(.*?)\s*[)\]]")
_NAME_AND_UNIT = re.compile(r"(.+?)\s*(?:\(([^()]*)\)|\[([^\[\]]*)\])", re.DOTALL)
_NAME_OVER_UNIT = re.compile(r"(.+?)(?:\s+/\s*|\s*/\s+|\s+in\s+|,\s*|\n)(\S+)", re.DOTALL | re.IGNORECASE)


class Heading(NamedTuple):
    text: str
    name: str
    unit: str | None


class Layout(NamedTuple):
    """The data are `rows[first:end]`."""

    headings: list[Heading]
    first: int
    end: int


def find_layout(cells: Cells) -> Layout:
    rows, columns = cells.rows, _numeric_columns(cells.rows)
    if not columns:
        raise InputError("it has no column of numbers")

    least_names = max(len(columns) / 2, min(len(columns), 2))

    def holds_data(row: list[str]) -> bool:
        own = [row[column] for column in columns if column < len(row)]
        return bool(own and NUMBER.fullmatch(own[0])) or _count_numbers(own) > sum(map(_is_text, own))

    def names_columns(index: int) -> bool:
        own = [rows[index][column] for column in columns if column < len(rows[index])]
        return index >= 0 and sum(map(_is_text, own)) >= least_names and not any(map(NUMBER.fullmatch, own))

    # A list of settings, or a table of results, may come first: the data are the longest block under a header.
    sample = range(min(len(rows), 2 * _MOST_ROWS_ABOVE))
    headers = [index for index in sample if names_columns(index)]
    sizes = {
        above: sum(map(holds_data, rows[above + 1 : below]))
        for above, below in itertools.pairwise([-1, *headers, len(sample)])
    }
    header = max(reversed(sizes), key=lambda index: (sizes[index] > 0 and index >= 0, sizes[index]))
    for twin in (index for index in headers if index != header >= 0 and rows[index] == rows[header]):
        first, second = sorted(cells.lines[index] for index in (twin, header))
        raise InputError(f"line {second} repeats the header of line {first}; save each table in a file of its own")
    first = next((index for index in range(header + 1, len(rows)) if holds_data(rows[index])), -1)
    if first < 0:
        raise InputError("it has no row of numbers")
    shape = [bool(NUMBER.fullmatch(cell)) for cell in rows[first] if cell]
    alike = [k for k in range(header) if [bool(NUMBER.fullmatch(cell)) for cell in rows[k] if cell] == shape]
    if len(alike) > 1 and len(shape) > 1:
        raise InputError(
            f"lines {cells.lines[alike[0]]} to {cells.lines[alike[-1]]} look like data too, "
            f"and line {cells.lines[header]} like a second header; save each table in a file of its own"
        )
    # A last row such as "Mean, 0.25" is no part of the data.
    ends = (
        k
        for k in range(len(rows), first, -1)
        if holds_data(rows[k - 1]) and not _is_text(_cell(rows[k - 1], columns[0]))
    )
    end = next(ends, first + 1)
    if header < 0:
        return Layout(
            [Heading(str(k + 1), str(k + 1), None) for k in range(max(map(len, rows[first:end])))], first, end
        )

    names, units, first = rows[header], [], header + 1
    if _are_units(rows[first]):
        units, first = rows[first], first + 1
    elif names_columns(header - 1) and cells.lines[header] == cells.lines[header - 1] + 1 and _are_units(names):
        names, units = rows[header - 1], names
    headings = [_heading(*pair) for pair in itertools.zip_longest(names, units[: len(names)], fillvalue="")]
    for row, line in zip(rows[first:end], cells.lines[first:end], strict=True):
        if any(row[len(names) :]) or (cells.separator == " " and len(row) < len(names) and holds_data(row)):
            raise InputError(
                f"line {line} has {len(row)} values under {len(names)} names, so their columns are unclear"
            )
    return Layout(headings, first, end)


def _cell(row: list[str], column: int) -> str:
    return row[column] if column < len(row) else ""


def _is_text(cell: str) -> bool:
    return not (NUMBER.fullmatch(cell) or MISSING.fullmatch(cell))


def _count_numbers(cells: list[str]) -> int:
    return sum(bool(NUMBER.fullmatch(cell)) for cell in cells)


def _numeric_columns(rows: list[list[str]]) -> list[int]:
    """By the rows, near the end, that have the most numbers."""
    marked = [[bool(NUMBER.fullmatch(cell)) for cell in row] for row in rows[-200:]]
    most = max(map(sum, marked), default=0)
    fullest = [row for row in marked if 2 * sum(row) > most]
    counts = [sum(each) for each in itertools.zip_longest(*fullest, fillvalue=False)]
    return [column for column, count in enumerate(counts) if 2 * count >= len(fullest) > 0]


def _are_units(row: list[str]) -> bool:
    filled = [cell for cell in row if cell]
    known = [bool(_BRACKETED.fullmatch(cell)) or parse(cell) is not None for cell in filled]
    numbers = any(NUMBER.fullmatch(cell) and cell != "1" for cell in filled)
    return any(map(_is_text, filled)) and not numbers and 2 * sum(known) >= len(known)


def _heading(text: str, below: str) -> Heading:
    text = text.lstrip("#' ")
    named = _NAME_AND_UNIT.fullmatch(text)
    if below:
        return Heading(text, named[1] if named else text, match[1] if (match := _BRACKETED.fullmatch(below)) else below)
    if named:
        return Heading(text, named[1], named[2] or named[3] or None)
    if (match := _BRACKETED.search(text)) and is_common(match[1]):
        return Heading(text, " ".join(text.replace(match[0], "").split()), match[1])
    if (match := _NAME_OVER_UNIT.fullmatch(text)) and parse(match[2]) is not None:
        return Heading(text, match[1], match[2])
    for gap in re.finditer(r"[\s_/]+", text):
        if gap.start() and is_common(text[gap.end() :]):
            return Heading(text, text[: gap.start()], text[gap.end() :])
    return Heading(text, text, None)
