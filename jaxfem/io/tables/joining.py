"""Blocks under a repeated header: one table if the test goes on, and otherwise several."""

import dataclasses
import itertools
import re

import numpy as np

from jaxfem.errors import RowError
from jaxfem.io.tables.blocks import Block
from jaxfem.io.tables.clocks import to_seconds
from jaxfem.io.tables.headings import is_time
from jaxfem.io.tables.numbers import NUMBER, decimal_marks, to_floats

_EDGE = 5
_LONGEST_PAUSE = 10  # in steps of the clock
_NEW_TEST = re.compile(r"\W*(?:step|specimen|sample|test|probe|versuch|éprouvette|probeta)(?![a-z])", re.IGNORECASE)
_COUNTER = re.compile(r"#|n[or]\.?|index|row|scan|frame|(?:data |meas\. )?(?:points?|pts\.)(?: no\.?)?", re.IGNORECASE)
_STAMP = re.compile(r"(?:time|zeit|temps|tiempo|tempo):", re.IGNORECASE)


def join(blocks: list[Block]) -> list[Block]:
    """The tables that the `blocks` of one sheet make."""
    tables: list[list[Block]] = []
    latest: dict[tuple[object, ...], list[Block]] = {}
    for block in blocks:
        parts = latest.get(tuple(block.headings))
        if parts and _goes_on(parts[-1], block):
            parts.append(block)
        else:
            tables.append([block])
            latest[tuple(block.headings)] = tables[-1]
    return [
        dataclasses.replace(
            parts[0],
            rows=[index for part in parts for index in part.rows],
            summaries=[index for part in parts for index in part.summaries],
            parts=len(parts),
        )
        for parts in tables
    ]


def time_columns(block: Block) -> list[int]:
    """The columns of `block` that hold clock times, or are headed as times."""
    columns = [column for column in block.columns if column < len(block.headings)]
    return [column for column in columns if block.shape[column] == "c" or is_time(block.headings[column])]


def _goes_on(before: Block, block: Block) -> bool:
    """Only on evidence: time that does not start again, or else a row counter or the blocks' time stamps."""
    for row in block.lead_in:
        if row == ["[step]"] or (_NEW_TEST.match(row[0]) and row not in before.lead_in):
            return False
    if columns := time_columns(before):
        return all(_time_goes_on(before, block, column) for column in columns)
    for column, heading in enumerate(before.headings):
        if _COUNTER.fullmatch(heading.name):
            counts = _numbers(before.column(column, slice(-1, None)) + block.column(column, slice(1)))
            return bool(counts[1] == counts[0] + 1)
    stamps = _numbers([_stamp(before), _stamp(block)])
    return bool(stamps[1] > stamps[0])


def _time_goes_on(before: Block, block: Block, column: int) -> bool:
    earlier = before.column(column, slice(-_EDGE, None))
    cells = earlier + block.column(column, slice(_EDGE))
    if before.shape[column] == "c":
        try:
            times = to_seconds(cells, before.headings[column].unit or "mm:ss")
        except RowError:
            return False
    else:
        times = _numbers(cells)
    steps = np.diff(times)
    pause = steps[len(earlier) - 1]
    # The time of day rises from one specimen to the next too, so it must go on at its own pace.
    if before.shape[column] == "c" and pause > _LONGEST_PAUSE * np.delete(steps, len(earlier) - 1).max(initial=1):
        return False
    return bool(pause >= 0 and times[len(earlier)] > times[0])


def _stamp(block: Block) -> str:
    """The running time that MTS writes in the line above each header."""
    pairs = itertools.pairwise(block.lead_in[-1] if block.lead_in else [])
    return next((value for label, value in pairs if _STAMP.fullmatch(label) and NUMBER.fullmatch(value)), "")


def _numbers(cells: list[str]) -> np.ndarray:
    """All NaN, and so no evidence, if they cannot be read."""
    marks = decimal_marks(cells) or {"," if "," in "".join(cells) else "."}
    try:
        return to_floats(cells, min(marks), 1)
    except RowError:
        return np.full(len(cells), np.nan)
