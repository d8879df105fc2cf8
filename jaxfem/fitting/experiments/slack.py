"""The start of a record: travel under no load, the toe that follows it, and where the straight part would begin.

Everything here takes a first loading, turned so that drive and load both rise.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from jaxfem.fitting.experiments.drive import resolution
from jaxfem.fitting.experiments.signals import noise_of, without_outliers

_FEWEST_STRAIGHT = 4
_LEEWAY = 0.15  # of the straight part's travel
_LEAST_TOE = 0.05  # of the same
_CLEAR_TOE = 8  # times the scatter about that
_HIGHEST_TOE = 0.3  # of the load at the knee
_ELASTIC = 0.75  # of the same
_FALSE_ALARMS = 0.001


class Slack(NamedTuple):
    """The drive at which the specimen begins to carry load, to within `leeway`.

    The first `idle` rows carry nothing, and the first `rows` are off the curve.
    """

    value: float
    leeway: float
    idle: int = 0
    rows: int = 0


class Straight(NamedTuple):
    """The steepest part: load = `slope`·(drive − `origin`), between the bends at the rows `foot` and `knee`."""

    foot: int
    knee: int
    slope: float
    origin: float
    scatter: float
    span: float

    def offsets(self, drive: np.ndarray, load: np.ndarray) -> np.ndarray:
        """How far each row's drive lies beyond the line."""
        return drive - self.origin - load / self.slope

    def end(self, drive: np.ndarray, load: np.ndarray) -> int:
        """The last row that is on the line."""
        offsets = without_outliers(self.offsets(drive, load))[: self.knee + 1]
        return int(np.flatnonzero(offsets <= max(3 * self.scatter, 0.02 * self.span, offsets.min()))[-1])

    def elastic_end(self, drive: np.ndarray, load: np.ndarray) -> int:
        """The last row that is safely elastic. Some grains yield well before the curve is seen to bend."""
        level = np.maximum.accumulate(without_outliers(load))
        return min(self.end(drive, load), max(int(np.searchsorted(level, _ELASTIC * level[self.knee])) - 1, 2))


def straight_part(drive: np.ndarray, load: np.ndarray) -> Straight | None:
    """None if it has too few rows, or if the curve does not start low or keeps growing steeper."""
    level = np.maximum.accumulate(without_outliers(load))
    steepest, middle = _steepest_chord(drive, level)
    if not steepest:
        return None
    knee = middle + int(np.argmax((level - 0.5 * steepest * drive)[middle:]))
    foot = int(np.argmin((level - 0.6 * steepest * drive)[: knee + 1]))
    top = level[knee]
    if not level[foot] < _HIGHEST_TOE * top:
        return None
    first, last = np.searchsorted(level, [np.clip(3 * level[foot], 0.2 * top, 0.5 * top), 0.8 * top])
    if last - first < _FEWEST_STRAIGHT:
        first, last = foot + (foot > 0), knee
    if last - first < _FEWEST_STRAIGHT:
        return None
    compliance, origin, scatter = _line(load[first:last], drive[first:last])
    if not compliance > 0:
        return None
    return Straight(foot, knee, 1 / compliance, origin, scatter, top * compliance)


def toe(drive: np.ndarray, load: np.ndarray, straight: Straight) -> Slack | None:
    """The rows before the curve joins its straight part, if travel is lost in them."""
    offsets = without_outliers(straight.offsets(drive, load))
    lost = offsets[straight.foot] - offsets[0]
    if lost < max(_LEAST_TOE * straight.span, _CLEAR_TOE * straight.scatter):
        return None
    level = np.maximum.accumulate(without_outliers(load))
    half = int(np.searchsorted(level, 0.5 * level[straight.knee]))
    # A line through few rows is itself unsure down here.
    tolerance = straight.scatter * np.clip(15 / np.sqrt(straight.knee - straight.foot), 1, 3) + 1e-4 * straight.span
    joined = straight.foot + int(np.argmax(offsets[straight.foot :] >= -tolerance))
    # A toe fades, and what the noise hides of it would still lower the modulus.
    rows = int(np.searchsorted(level, 1.5 * level[max(joined - 1, 0)], "right"))
    rows = max(min(rows, half), 1)
    idle = np.sum(level[:rows] <= level[rows // 4] + 3 * noise_of(load))
    return Slack(straight.origin, _LEEWAY * straight.span, int(idle), rows)


def offset(drive: np.ndarray, load: np.ndarray, straight: Straight, reading: np.ndarray) -> Slack | None:
    """For a straight part that misses zero, as after a preload, or whose `reading` is rounded too coarsely to tell."""
    rows = slice(straight.foot, straight.end(drive, load) + 1)
    count = len(load[rows])
    if count < _FEWEST_STRAIGHT:
        return None
    compliance, origin, scatter = _line(load[rows], reading[rows])
    errors = reading[rows] - origin - compliance * load[rows]
    correlation = max(errors[1:] @ errors[:-1] / (errors @ errors or 1), 0)
    independent = max(count * (1 - correlation) / (1 + correlation), 1)
    uncertainty = scatter * np.sqrt(np.mean(load[rows] ** 2) / np.var(load[rows]) / independent)
    clear = abs(origin) > max(special.stdtrit(count - 2, 1 - _FALSE_ALARMS / 2) * uncertainty, 1e-3 * straight.span)
    # A line through a bent curve misses zero too, but then the first rows do not.
    at_first = np.mean((drive - compliance * load)[: max(count // 10, 1)])
    rounded = resolution(reading) > 0.003 * straight.span and (drive != reading)[rows].mean() > 0.3
    if not (clear and at_first / origin > 0.5) and not rounded:
        return None
    return Slack(origin, max(_LEEWAY * straight.span, min(2 * abs(origin), 0.5 * straight.span)))


def free_travel(drive: np.ndarray, load: np.ndarray) -> Slack | None:
    """Travel under no load that ends in a corner. A tissue's curve, which only rises out of the noise, has none."""
    level = np.maximum.accumulate(without_outliers(load))
    noise = max(noise_of(load), 3e-5 * level[-1])
    idle = int(np.searchsorted(level, 3 * noise, "right"))
    loaded = max(int(np.searchsorted(level, 15 * noise)), idle + 1)
    if idle < 2 or loaded >= len(load):
        return None
    corner = drive[idle - 1]
    travel = corner - drive[0]
    rise = drive[loaded] - corner
    if rise <= 0 or level[loaded] * travel / rise < 30 * noise:
        return None
    reach = min(travel, drive[-1] - corner)
    early, late = np.interp(corner + np.array([0.25, 1]) * reach, drive, level) - level[idle - 1]
    if early < 0.19 * late:
        return None
    return Slack(corner, 1.5 * rise, idle, idle)


def _steepest_chord(drive: np.ndarray, level: np.ndarray) -> tuple[float, int]:
    """Its slope and its middle row, among chords that span a fifth of the load, which noise hardly tilts."""
    if not level[-1] > max(level[0], 0):
        return 0.0, 0
    loads = np.linspace(max(level[0], 0), level[-1], 41)
    firsts = np.searchsorted(level, loads[1:-8], "right") - 1
    lasts = np.searchsorted(level, loads[9:])
    runs = drive[lasts] - drive[firsts]
    slopes = (level[lasts] - level[firsts]) / np.where(runs > 0, runs, np.inf)
    chosen = np.argsort(slopes)[-3]
    return float(slopes[chosen]), int(firsts[chosen] + lasts[chosen]) // 2


def _line(load: np.ndarray, drive: np.ndarray) -> tuple[float, float, float]:
    """The slope and intercept of drive against load, and the scatter about them. Outliers do not count."""
    kept = np.ones(len(load), bool)
    half = len(load) // 2
    rises = load[-half:] - load[:half]
    slope = np.median((drive[-half:] - drive[:half])[rises > 0] / rises[rises > 0]) if (rises > 0).any() else 0.0
    errors = np.abs(drive - slope * load - np.median(drive - slope * load))
    if len(load) > 2 * _FEWEST_STRAIGHT:
        kept = errors <= 8 * np.median(errors) + 1e-3 * np.ptp(drive)
    design = np.column_stack([load[kept] / np.abs(load).max(), np.ones(kept.sum())])
    solution = np.linalg.lstsq(design, drive[kept])[0]
    squares = np.sum((design @ solution - drive[kept]) ** 2)
    return solution[0] / np.abs(load).max(), solution[1], np.sqrt(squares / max(kept.sum() - 2, 1))
