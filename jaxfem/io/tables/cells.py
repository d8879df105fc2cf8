"""From a file to rows of text."""

import csv
import functools
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from jaxfem.errors import InputError, unknown
from jaxfem.io.tables.clocks import CLOCK
from jaxfem.io.tables.numbers import MISSING, NUMBER
from jaxfem.io.tables.workbooks import read_workbook

_LARGEST_FILE = 2**30
_SEPARATORS = ("\t", ";", ",", "|", " ")
_SAMPLE = 200
_DIGITS_AS_ONES = bytes.maketrans(b"023456789", b"111111111")
# Under columns that blanks separate, a name may be quoted, and a unit belongs to the name before it.
_WORD = re.compile(r'"([^"]*)"|([(\[][^)\]]*[)\]]|[^\s(\[]+(?:\s?[(\[][^)\]]*[)\]])?|\S+)')


class Cells(NamedTuple):
    """The rows that are not empty, without their trailing empty cells, and their lines in the file.

    A row's shape has a letter for each cell: n for a number, c for a clock time, t for text, and - for a missing value.
    `comments` are the lines of numbers that are commented out. A workbook has a `sheet`, and text a `separator`.
    `widths` gives each row of text its length with those empty cells, under which a header may have unnamed columns.
    """

    rows: list[list[str]]
    lines: list[int]
    shapes: list[str]
    comments: list[int]
    widths: dict[int, int]
    separator: str | None
    sheet: str | None


def read_cells(path: Path, encoding: str | None, sheet: str | None, separator: str | None) -> list[Cells]:
    """One for text, or one for each sheet of a workbook, unless a `sheet` is named."""
    if path.stat().st_size > _LARGEST_FILE:
        raise InputError("it is larger than 1 GiB")
    sheets = read_workbook(path)
    if sheets is not None:
        chosen = [name for name in sheets if sheet is None or str(sheet).casefold() == name.casefold()]
        if not chosen:
            raise InputError(unknown("sheet", sheet, sheets))
        return [_cells(enumerate(sheets[name], 1), None, name) for name in chosen]
    lines = list(io.StringIO(_text(path, encoding), newline=None))
    if lines and re.match(r"\s*<(?:\?xml|html|!doctype|table)", lines[0], re.IGNORECASE):
        raise InputError("it is HTML or XML; save it as xlsx or CSV")
    if separator is None:
        filled = [line for line in lines if not line.isspace()]
        sample = filled[:: len(filled) // _SAMPLE + 1]
        separator = max(_SEPARATORS, key=lambda each: sum(_score(line, each) for line in sample))
    elif not (isinstance(separator, str) and len(separator) == 1):
        raise InputError(f"separator must be one character, not {separator!r}")
    return [_cells(_with_signals_as_header(_split(lines, separator)), separator, None)]


def _with_signals_as_header(numbered: Iterable[tuple[int, list[str]]]) -> Iterator[tuple[int, list[str]]]:
    """TA's Universal Analysis names each column in a line of its own, `Sig1` and so on, above `StartOfData`."""
    signals: list[str] = []
    rows = iter(numbered)
    for line, row in itertools.islice(rows, _SAMPLE):
        if len(row) > 1 and row[0] == f"Sig{len(signals) + 1}":
            signals.append(row[1])
        yield line, signals if signals and row[:1] == ["StartOfData"] else row
    yield from rows


def cell_at(row: list[str], column: int) -> str:
    """Empty beyond the end of `row`."""
    return row[column] if column < len(row) else ""


def _cells(numbered: Iterable[tuple[int, list[str]]], separator: str | None, sheet: str | None) -> Cells:
    cells = Cells([], [], [], [], {}, separator, sheet)
    for line, raw in numbered:
        row = list(map(str.strip, raw))
        while row and not row[-1]:
            row.pop()
        if not row:
            continue
        # With all digits alike, a million rows have few spellings between them.
        shape = _shape("\0".join(row).encode(errors="replace").translate(_DIGITS_AS_ONES), len(row))
        if shape[0] == "t" and row[0].startswith("#") and "n" in shape:
            cells.comments.append(line)
            continue
        if "n" not in shape:
            cells.widths[len(cells.rows)] = len(raw)
        cells.rows.append(row)
        cells.lines.append(line)
        cells.shapes.append(shape)
    return cells


@functools.lru_cache(maxsize=4096)
def _shape(row: bytes, width: int) -> str:
    return "".join(map(_kind, row.split(b"\0", width - 1)))


@functools.lru_cache(maxsize=4096)
def _kind(spelling: bytes) -> str:
    cell = spelling.decode()
    if NUMBER.fullmatch(cell):
        return "n"
    if CLOCK.fullmatch(cell):
        return "c"
    return "-" if MISSING.fullmatch(cell) else "t"


def _text(path: Path, encoding: str | None) -> str:
    from charset_normalizer import from_bytes

    if encoding is not None:
        try:
            return path.read_text(encoding).lstrip("\ufeff")
        except (LookupError, UnicodeError) as error:
            raise InputError(f"it cannot be read as {encoding}: {error}") from None
    matches = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"])
    # A table has too little prose to be ranked by it, and other text is all but never valid UTF-8.
    match = min(matches, key=lambda each: each.encoding != "utf_8", default=None)
    if match is None:
        raise InputError("it is not text in UTF-8, UTF-16 or Windows-1252; name its encoding")
    return str(match).lstrip("\ufeff")


def _split(lines: list[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    if separator == " ":
        yield from enumerate(map(_words, lines), 1)
        return
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    last = 0
    try:
        for row in reader:
            if reader.line_num > last + 1 and any(map(NUMBER.fullmatch, row)):
                raise csv.Error("a quotation mark is not closed")
            last = reader.line_num
            yield last, row
    except csv.Error as error:
        raise InputError(f"line {last + 1}: {error}") from None


def _words(line: str) -> list[str]:
    # Tecplot's format, which DaVis writes, lists the names above a line that describes the grid.
    if line.startswith("VARIABLES") and '"' in line:
        return re.findall(r'"([^"]*)"', line)
    if line.startswith("ZONE "):
        return [line]
    words = line.split()
    if not any(map(NUMBER.fullmatch, words)):  # a header may be a comment
        line = line.strip().lstrip("#%")
        words = line.split()
    if len(wide := re.split(r"\s{2,}", line.strip())) > 1 and not any(map(NUMBER.fullmatch, words)):
        return [word.strip('"') for word in wide]
    return [quoted or plain for quoted, plain in _WORD.findall(line)] if re.search(r'["(\[]', line) else words


def _score(line: str, separator: str) -> float:
    """How many of a line's digits are in values when it is split so. A line that stays whole scores nothing."""
    try:
        row = [cell.strip() for _, cells in _split([line], separator) for cell in cells]
    except InputError:
        return 0
    values = [cell for cell in row if NUMBER.fullmatch(cell) or CLOCK.fullmatch(cell)]
    digits = sum(map(str.isdigit, "".join(values))) if len(row) > 1 else 0
    if separator == " " and 0 < digits <= max(_score(line, each) for each in _SEPARATORS[:-1]):
        return 0
    # Any title has blanks, and many have a number.
    is_prose = separator == " " and 2 * len(values) <= len(row)
    return digits / 100 if is_prose or 2 * len(values) < sum(map(bool, row)) else digits
