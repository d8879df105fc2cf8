"""The blocks of a file: each header, and the rows of data under it."""

import collections
import dataclasses
import functools
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from jaxfem.errors import InputError
from jaxfem.io.tables.cells import Cells, cell_at
from jaxfem.io.tables.headings import Heading, are_units, names_a_quantity, read_heading
from jaxfem.io.tables.summaries import summary_rows
from jaxfem.io.units import is_unit

_LEAD_IN = 12


class _Header(NamedTuple):
    """The indices of the rows of names and of units."""

    names: int
    units: int | None

    @property
    def end(self) -> int:
        return (self.units or self.names) + 1


@dataclasses.dataclass
class Block:
    """`rows` and `summaries` are indices into `cells`, and `shape` is that of the typical row.

    `lead_in` holds the last rows of text above the header. `parts` counts the blocks that were joined to make this one.
    """

    cells: Cells
    headings: list[Heading]
    has_header: bool
    lead_in: list[list[str]]
    start: int
    shape: str
    rows: list[int]
    summaries: list[int]
    parts: int = 1

    @property
    def columns(self) -> list[int]:
        """Those that hold values."""
        return _value_columns(self.shape)

    @property
    def is_prose(self) -> bool:
        """Whether it has as many words as values, and no header that names them all."""
        is_named = self.has_header and len(self.headings) >= len(self.shape)
        return not is_named and self.shape.count("t") >= len(self.columns)

    @property
    def title(self) -> str:
        return " ".join(filter(None, self.lead_in[-1])) if self.lead_in else ""

    @property
    def place(self) -> str:
        return f"lines {self.cells.lines[self.start]} to {self.cells.lines[self.rows[-1]]}"

    def column(self, column: int, part: slice = slice(None)) -> list[str]:
        return [cell_at(self.cells.rows[index], column) for index in self.rows[part]]


def find_blocks(cells: Cells) -> list[Block]:
    """Every block of `cells` that has data, lists of settings included."""
    headers = list(_headers(cells))
    ends = [header.names for header in headers] + [len(cells.rows)]
    blocks: list[Block] = []
    after = 0
    for header, end in zip([None, *headers], ends, strict=True):
        for rows in _stretches(cells, range(header.end if header else 0, end)):
            block = _block(cells, header, rows, after)
            if block and blocks and header and rows.start > header.end and block.columns != blocks[-1].columns:
                block = _block(cells, None, rows, after)  # a footer, which the header does not describe
            if block:
                blocks.append(block)
                after = after if block.is_prose else max([block.rows[-1], *block.summaries]) + 1
    return blocks


def check_rows(block: Block) -> None:
    """Raise for a row of `block` whose values cannot be put in their columns."""
    cells = block.cells
    width = len(block.headings)
    columns = block.columns
    for shape in dict.fromkeys(map(cells.shapes.__getitem__, block.rows)):
        is_short = cells.separator == " " and block.has_header and len(shape) < width and _holds_data(shape, columns)
        is_text = _is_text_row(shape, columns)
        if is_text or is_short or len(shape) > width:
            index = next(index for index in block.rows if cells.shapes[index] == shape)
            line = cells.lines[index]
            if is_text:
                text = next(cells.rows[index][column] for column in columns if shape[column : column + 1] == "t")
                raise InputError(f"line {line}: {text!r} is not a number, and has rows of data above and below it")
            raise InputError(f"line {line} has {len(shape)} values under {width} names, so their columns are unclear")


@functools.lru_cache(maxsize=1024)
def _value_columns(shape: str) -> list[int]:
    return [column for column, kind in enumerate(shape) if kind in "nc"]


def _kinds_at(shape: str, columns: list[int]) -> str:
    return "".join(shape[column : column + 1] or "-" for column in columns).replace("c", "n")


def _holds_data(shape: str, columns: list[int]) -> bool:
    own = _kinds_at(shape, columns)
    return "n" in own and own[0] != "t" and own.count("n") >= own.count("t")


def _is_text_row(shape: str, columns: list[int]) -> bool:
    return not _value_columns(shape) and "t" in _kinds_at(shape, columns)


def _runs_without_values(cells: Cells, rows: range) -> Iterator[range]:
    """Each run among `rows` that has no values, and has a row of values after it."""
    start = rows.start
    position = rows.start
    for shape, alike in itertools.groupby(cells.shapes[rows.start : rows.stop]):
        count = len(list(alike))
        if _value_columns(shape) and not (count == 1 and _is_units_with_a_one(cells, position)):
            if start < position:
                yield range(start, position)
            start = position + count
        position += count


def _is_units_with_a_one(cells: Cells, index: int) -> bool:
    """As in s, 1, MPa, where 1 is the unit of a strain."""
    if not 0 < index < len(cells.rows) - 1 or "t" not in cells.shapes[index] or "n" in cells.shapes[index - 1]:
        return False
    return all(map(is_unit, cells.rows[index])) and "t" not in cells.shapes[index + 1][: len(cells.rows[index])]


def _headers(cells: Cells) -> Iterator[_Header]:
    for run in _runs_without_values(cells, range(len(cells.rows))):
        naming = [index for index in run if _names_columns(cells.shapes[index], cells.shapes[run.stop])]
        if naming:
            yield _header(cells, naming, run)


def _names_columns(shape: str, data: str) -> bool:
    columns = _value_columns(data)
    named = _kinds_at(shape, columns).count("t")
    is_title = shape.count("t") == 1 and len(data.replace("-", "")) > 1 and shape[0] == "t"
    # The first column may be an index with no name.
    return not is_title and named >= max(len(columns) / 2, min(len(columns) - (shape[0] == "-"), 2), 1)


def _header(cells: Cells, naming: list[int], run: range) -> _Header:
    """`naming` are the rows of the `run` of text that have a word over most columns of values."""
    for units in reversed(range(max(run.start, naming[-1] - 1), min(run.stop, naming[-1] + 3))):
        above = [index for index in naming if units - 2 <= index < units]
        row = cells.rows[units]
        if above and are_units(row):
            # A row of specimens' or channels' names may stand between the names and their units.
            wide = [index for index in above if len(cells.rows[index]) >= len(row)]
            named = [index for index in wide if names_a_quantity(cells.rows[index])]
            return _Header((named or above)[-1], units)
        if names_a_quantity(row) and units == naming[-1]:
            break
    return _Header(naming[-1], None)


def _stretches(cells: Cells, rows: range) -> Iterator[range]:
    """The `rows` under one header, parted wherever an empty line and then a title stand between rows of numbers."""
    start = rows.start
    for run in _runs_without_values(cells, rows):
        index = run.start
        is_set_apart = index > rows.start and cells.lines[index] > cells.lines[index - 1] + 1
        if is_set_apart and _is_text_row(cells.shapes[index], _value_columns(cells.shapes[index - 1])):
            yield range(start, index)
            start = index
    yield range(start, rows.stop)


def _typical_shape(counts: collections.Counter[str]) -> str:
    """By the rows that have the most values, among those that are not a few odd ones."""
    usual = {shape: count for shape, count in counts.items() if _value_columns(shape)}
    least = max(usual.values(), default=0) / 100
    most = max((len(_value_columns(shape)) for shape, count in usual.items() if count >= least), default=0)
    columns: dict[int, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    for shape, count in usual.items():
        if 2 * len(_value_columns(shape)) > most:
            for column, kind in enumerate(shape):
                columns[column][kind] += count * (kind != "-")
    return "".join(max("nct", key=kinds.__getitem__) if kinds.total() else "-" for kinds in columns.values())


def _block(cells: Cells, header: _Header | None, rows: range, after: int) -> Block | None:
    """`after` is the index of the first row below the data of the block before."""
    counts = collections.Counter(cells.shapes[rows.start : rows.stop])
    shape = _typical_shape(counts)
    columns = _value_columns(shape)
    if not columns:
        return None
    data = {each for each in counts if _holds_data(each, columns)}
    is_headed = header is not None and header.end == rows.start
    # Under a header, a first row with a fault in it is to be reported, and one of missing values is to be counted.
    opening = {each for each in counts if not _is_text_row(each, columns)} if is_headed else data
    first = next((index for index in rows if cells.shapes[index] in opening and not _is_rule(cells, index)), None)
    last = next((index for index in reversed(rows) if cells.shapes[index] in data), None)
    if first is None or last is None:
        return None
    kept = list(range(first, last + 1))
    summaries = []
    if any("t" in each for each in counts):
        summaries = summary_rows(cells, range(first, rows.stop), last, columns)
        left_out = set(summaries)
        kept = [index for index in kept if index not in left_out and not _is_remark(cells, index)]
        del kept[_footer(cells, kept, shape) :]
        while kept and cells.shapes[kept[-1]] not in data:
            kept.pop()
    if not kept:
        return None
    start = header.names if header and is_headed else first
    lead_in = cells.rows[max(after, start - _LEAD_IN) : start]
    width = max(map(len, map(cells.shapes.__getitem__, kept)))
    if header:
        headings = _headings(cells, header, width)
    else:
        headings = [Heading(str(number), str(number), None) for number in range(1, width + 1)]
    return Block(cells, headings, header is not None, lead_in, start, shape, kept, summaries)


def _footer(cells: Cells, rows: list[int], typical: str) -> int:
    """Where lines such as "Points:, 250" begin at the end of `rows`. Their label may displace no value."""
    footer = len(rows)
    for place in reversed(range(1, len(rows))):
        index = rows[place]
        shape = cells.shapes[index]
        has_colon = cells.rows[index][0].endswith(":")
        if shape[0] != "t" or not (has_colon or len(_value_columns(shape)) < len(_value_columns(typical))):
            break
        if has_colon or typical[0] == "-" or cells.lines[index] > cells.lines[index - 1] + 1:
            footer = place
    return footer


def _is_rule(cells: Cells, index: int) -> bool:
    return not "".join(cells.rows[index]).strip("-–—")


def _is_remark(cells: Cells, index: int) -> bool:
    return cells.shapes[index][0] == "t" and cells.rows[index][0].startswith("#")


def _headings(cells: Cells, header: _Header, width: int) -> list[Heading]:
    names = cells.rows[header.names]
    units = [] if header.units is None else cells.rows[header.units]
    for row in cells.rows[max(0, header.names - _LEAD_IN) : header.names]:
        if row[0] == "Y_Unit_Label":  # where LabVIEW writes them
            units = row
    if units and re.fullmatch(r"#?\s*(?:units?|einheit(?:en)?|Y_Unit_Label):?", units[0], re.IGNORECASE):
        units = ["", *units[1:]]
    count = max(len(names), min(width, cells.widths.get(header.names, 0)))
    return [read_heading(cell_at(names, column), cell_at(units, column).lstrip("# ")) for column in range(count)]
