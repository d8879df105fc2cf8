"""From a file to rows of text."""

import csv
import io
import re
import warnings
from pathlib import Path
from typing import Any, NamedTuple

from jaxfem.errors import InputError
from jaxfem.io.tables.numbers import MISSING, NUMBER

_LARGEST_FILE = 2**30
_SEPARATORS = ("\t", ";", ",", "|", " ")
_SAMPLE = 200
# Under columns that blanks separate, a name may be quoted, and a unit belongs to the name before it.
_WORD = re.compile(r'"([^"]*)"|([(\[][^)\]]*[)\]]|[^\s(\[]+(?:\s?[(\[][^)\]]*[)\]])?|\S+)')


class Cells(NamedTuple):
    """The rows that are not empty, and their lines in the file. `separator` is None for a workbook."""

    rows: list[list[str]]
    lines: list[int]
    separator: str | None


def read_cells(path: Path, encoding: str | None, sheet: str | None, separator: str | None) -> Cells:
    if path.stat().st_size > _LARGEST_FILE:
        raise InputError("it is larger than 1 GiB")
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        numbered, separator = list(enumerate(_workbook(path, sheet), 1)), None
    elif path.suffix.lower() in (".xls", ".ods"):
        raise InputError("save it as xlsx or CSV")
    else:
        lines = list(io.StringIO(_text(path, encoding), newline=None))
        if separator is None:
            sample = [line for line in lines if line.strip()][-_SAMPLE:]
            separator = max(_SEPARATORS, key=lambda each: _numeric_characters(sample, each))
        elif not (isinstance(separator, str) and len(separator) == 1):
            raise InputError(f"separator must be one character, not {separator!r}")
        numbered = _split(lines, separator)
    filled = [(line, row) for line, raw in numbered if any(row := [cell.strip() for cell in raw])]
    filled = [(line, row) for line, row in filled if not _is_commented_out(row)]
    return Cells([row for _, row in filled], [line for line, _ in filled], separator)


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


def _workbook(path: Path, sheet: str | None) -> list[list[str]]:
    import openpyxl  # not through pandas, which loses the format that shows 0.01 as 1%

    try:
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = {
                each.title: [list(map(_shown, row)) for row in each.iter_rows(1, min_col=1)] for each in book.worksheets
            }
    except Exception as error:  # on a bad file it raises nearly anything
        raise InputError(f"it cannot be read as a workbook ({error})") from None
    chosen = [
        name
        for name, rows in sheets.items()
        if any(map(any, rows)) and str(sheet or name).casefold() == name.casefold()
    ]
    if len(chosen) != 1:
        raise InputError(f"name one sheet with data out of {', '.join(map(repr, sheets))}")
    return sheets[chosen[0]]


def _shown(cell: Any) -> str:
    """A true number is written so that no spelling of decimals can be mistaken for it."""
    if type(cell.value) not in (int, float):
        return "" if cell.value is None else str(cell.value)
    return f"{100 * cell.value:.14e}%" if re.search(r'(?<!["\\ ])%', cell.number_format) else f"{cell.value:.17e}"


def _split(lines: list[str], separator: str) -> list[tuple[int, list[str]]]:
    if separator == " ":
        return [(number, _words(line)) for number, line in enumerate(lines, 1)]
    reader, rows = csv.reader(lines, delimiter=separator, skipinitialspace=True), [(0, list[str]())]
    try:
        for row in reader:
            if reader.line_num > rows[-1][0] + 1 and any(map(NUMBER.fullmatch, row)):
                raise csv.Error("a quotation mark is not closed")
            rows.append((reader.line_num, row))
    except csv.Error as error:
        raise InputError(f"line {rows[-1][0] + 1}: {error}") from None
    return rows[1:]


def _is_commented_out(row: list[str]) -> bool:
    return row[0].startswith("#") and not MISSING.fullmatch(row[0]) and any(map(NUMBER.fullmatch, row))


def _words(line: str) -> list[str]:
    words = line.split()
    if not any(map(NUMBER.fullmatch, words)):  # a header may be a comment
        line = line.strip().lstrip("#%")
        words = line.split()
    if len(wide := re.split(r"\s{2,}", line.strip())) > 1 and not any(map(NUMBER.fullmatch, words)):
        return [word.strip('"') for word in wide]
    return [quoted or plain for quoted, plain in _WORD.findall(line)] if re.search(r'["(\[]', line) else words


def _numeric_characters(lines: list[str], separator: str) -> float:
    """How much of the text is numbers when it is split so. A line that stays whole scores nothing."""
    try:
        rows = [row for line in lines for _, row in _split([line], separator) if len(row) > 1]
    except InputError:
        return 0
    return sum(len(re.sub(r"\D", "", cell)) for row in rows for cell in row if NUMBER.fullmatch(cell.strip()))
