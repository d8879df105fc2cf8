"""Clock times, durations and date-times, as seconds."""

import contextlib
import datetime
import re
from collections.abc import Sequence

import numpy as np

from jaxfem.errors import RowError
from jaxfem.io.tables.numbers import MISSING

_HOUR = 3600
DAY = 24 * _HOUR
CLOCK = re.compile(
    r"(?:(?P<date>\d{1,4}[-/. ](?:\d\d?|[a-z]{3})[-/. ]\d{1,4})(?:T|,?\s+)"
    r"|(?P<sign>-)?(?:(?P<days>\d+)(?: ?days?,? |d ?|[. ](?=\d\d:\d\d:)))?)"
    r"(?P<first>\d+):(?P<second>[0-5]\d)(?::(?P<third>[0-6]\d))?(?P<fraction>[.,]\d+)?"
    r"(?: ?(?P<half>[ap])\.?m\.?)?(?: ?(?:Z|UTC|(?P<zone>[+-]\d\d):?(?P<zone_minutes>\d\d)))?",
    re.IGNORECASE | re.ASCII,
)
_DATE_FORMATS = ("%Y %m %d", "%d %b %Y", "%d %b %y", "%d %m %Y", "%d %m %y", "%m %d %Y", "%m %d %y")


def to_seconds(cells: Sequence[str], written: str | None) -> np.ndarray:
    """NaN for a missing value. Times of day count from the midnight before the first.

    `written` is the header's unit, which tells hh:mm from mm:ss.
    """
    found = {}
    for row, cell in enumerate(cells):
        if match := CLOCK.fullmatch(cell):
            found[row] = match
        elif not MISSING.fullmatch(cell):
            raise RowError(f"{cell!r} is not a clock time, as the others are", row)
    values = np.full(len(cells), np.nan)
    if not found:
        return values
    in_minutes = _starts_with_minutes(found, written or "")
    seconds = np.array([_seconds(match, in_minutes) for match in found.values()])
    if any(match["date"] for match in found.values()):
        seconds = _dated(seconds, found)
    elif any(match["third"] for match in found.values()) or not in_minutes:
        seconds = _unwrapped(seconds, DAY, 12 * _HOUR)
    else:
        # A spreadsheet saves a time of day as mm:ss.0, which starts again each hour.
        seconds = _unwrapped(seconds, _HOUR, _HOUR - 300)
    values[list(found)] = seconds
    return values


def _starts_with_minutes(found: dict[int, re.Match[str]], written: str) -> bool:
    """Whether a time of two parts, such as 12:30, is minutes and seconds."""
    short = [row for row, match in found.items() if not (match["third"] or match["date"] or match["half"])]
    if not short or re.fullmatch(r"\[?h+\]?(?::m+|:min)?(?::s+)?", written, re.IGNORECASE):
        return any(found[row]["fraction"] for row in short)
    if any(found[row]["fraction"] for row in short) or re.match(r"\[?[ms]", written, re.IGNORECASE):
        return True
    fault = f"{found[short[0]][0]!r} may be hours or minutes; write (hh:mm) or (mm:ss) after the column's name"
    raise RowError(fault, short[0])


def _seconds(match: re.Match[str], in_minutes: bool) -> float:
    first = int(match["first"])
    if match["half"]:
        first = first % 12 + 12 * (match["half"] in "pP")
    whole = 60 * first + int(match["second"])
    if match["third"] or match["date"] or match["half"] or not in_minutes:
        whole = 60 * whole + int(match["third"] or 0)
    seconds = DAY * int(match["days"] or 0) + whole + float("0." + (match["fraction"] or ".")[1:])
    return -seconds if match["sign"] else seconds


def _unwrapped(seconds: np.ndarray, period: int, least_fall: int) -> np.ndarray:
    if seconds.max() >= period:  # a duration, which does not start again
        return seconds
    return seconds + period * np.cumsum(np.diff(seconds, prepend=seconds[0]) < -least_fall)


def _dated(seconds: np.ndarray, found: dict[int, re.Match[str]]) -> np.ndarray:
    for row, match in found.items():
        if not match["date"]:
            raise RowError(f"{match[0]!r} has no date, as the others have", row)
    dates = [match["date"] for match in found.values()]
    zones = np.array([_zone(match) for match in found.values()])
    readings = [seconds + DAY * days - (zones - zones[0]) for days in _day_counts(dates)]
    rows = list(found)
    if not readings:
        raise RowError(f"the dates from {dates[0]!r} on are not in one known form, such as 2024-01-31", rows[0])
    # Of 1/9 and 1/10, the reading in which the test goes on overnight is meant.
    unbroken = [each for each in readings if np.all(np.abs(np.diff(each)) <= DAY)]
    readings = unbroken or readings
    for other in readings[1:]:
        differs = np.flatnonzero(other != readings[0])
        if differs.size:
            fault = f"{dates[differs[0]]!r} may have the day or the month first; write dates as 2024-01-31"
            raise RowError(fault, rows[differs[0]])
    return readings[0]


def _zone(match: re.Match[str]) -> int:
    if not match["zone"]:
        return 0
    return _HOUR * int(match["zone"]) + 60 * int(match["zone"][0] + match["zone_minutes"])


def _day_counts(dates: list[str]) -> list[np.ndarray]:
    """The days since the first date, for each format that fits them all."""
    counts = []
    distinct = set(dates)
    for form in _DATE_FORMATS:
        if form.startswith("%m") and "." in dates[0]:  # nobody writes the month first with dots
            continue
        with contextlib.suppress(ValueError):
            days = {date: datetime.datetime.strptime(re.sub("[-/.]", " ", date), form).toordinal() for date in distinct}
            counts.append(np.array([days[date] - days[dates[0]] for date in dates]))
    return counts
