"""The start of a record: travel under no load, the toe that follows it, and where the straight part would begin.

Everything here takes a first loading, turned so that drive and load both rise.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from jaxfem.fitting.experiments.drive import resolution
from jaxfem.fitting.experiments.signals import envelope, noise_of, slow_noise_of, without_outliers
from jaxfem.fitting.experiments.straight import FEWEST_ROWS, Straight, line

_LEEWAY = 0.15  # of the straight part's travel
_LEAST_TOE = 0.04  # of the same
_SURE_TOE = 0.3  # of the same
_CLEAR_TOE = 8  # times the scatter about the straight part
_SIGNIFICANCE = 0.001
_FEWEST_IDLE = 5
_CLEAR_TOUCH = 12  # in χ²
_LEAST_GAP = 0.005  # of the depth


class Slack(NamedTuple):
    """The drive at which the specimen begins to carry load, to within `leeway`. The first `rows` are off the curve."""

    value: float
    leeway: float
    rows: int = 0


def idle_rows(load: np.ndarray) -> int:
    """How many rows pass before the load leaves its first value for good."""
    level = without_outliers(load)
    first = np.median(load[:_FEWEST_IDLE])
    return int(np.argmax(np.minimum.accumulate(level[::-1])[::-1] > first + 2 * _noise(load)))


def idle_reading(drive: np.ndarray, load: np.ndarray) -> float:
    """What the load cell reads while the drive travels freely, if that is clearly not zero."""
    count = idle_rows(load)
    if count < _FEWEST_IDLE:
        return 0.0
    early, late = (float(np.median(half)) for half in np.array_split(load[:count], 2))
    rise = np.searchsorted(envelope(load), early + 0.1 * (load.max() - early))
    travels = drive[count - 1] - drive[0] > 0.5 * (drive[min(rise, len(drive) - 1)] - drive[count - 1])
    clear = abs(early) > max(2 * _noise(load), 6 * _noise(load) / np.sqrt(count), 3 * abs(late - early))
    return early if travels and clear and abs(early) > 5e-4 * load.max() else 0.0


def toe(drive: np.ndarray, load: np.ndarray, straight: Straight) -> Slack | None:
    """The rows before the curve joins its straight part, if travel is lost in them."""
    offsets = straight.offsets(drive, load)
    smooth = offsets if straight.sparse else without_outliers(offsets)
    lost = smooth[straight.foot] - smooth[0]
    scatter = straight.scatter * (1.5 if straight.sparse else 1)
    slow_noise = min(
        _CLEAR_TOE * slow_noise_of(drive, straight.knee, straight.knee - straight.foot), _SURE_TOE * straight.span
    )
    if lost < max(_LEAST_TOE * straight.span, _CLEAR_TOE * scatter, slow_noise):
        return None
    if straight.sparse:  # the line may be too flat, and the foot anywhere in the toe
        step = drive[straight.foot + 1] - drive[straight.foot]
        no_toe = load[straight.foot - 1] < 3 * _noise(load) and load[straight.foot] > 0.15 * load[straight.knee]
        return Slack(straight.origin, max(2 * _LEEWAY * straight.span, 1.5 * step), straight.foot + (not no_toe))
    # A line through few rows is itself unsure down here.
    tolerance = straight.scatter * np.clip(15 / np.sqrt(straight.knee - straight.foot), 1, 3) + 1e-4 * straight.span
    joined = straight.foot + int(np.argmax(smooth[straight.foot :] >= -tolerance))
    # A toe fades, and what the noise hides of it would still lower the modulus.
    level = envelope(load)
    highest = max(0.5 * level[straight.knee], level[straight.first])
    rows = int(np.searchsorted(level, min(1.5 * level[max(joined - 1, 0)], highest), "right"))
    return Slack(straight.origin, _LEEWAY * straight.span, max(rows, 1))


def offset(drive: np.ndarray, load: np.ndarray, straight: Straight, reading: np.ndarray) -> Slack | None:
    """For a straight part that misses zero, as after a preload, or whose `reading` is rounded too coarsely to tell."""
    rows = slice(straight.foot, straight.end(drive, load) + 1)
    count = len(load[rows])
    if straight.sparse or count < FEWEST_ROWS:
        origin = drive[straight.foot] - load[straight.foot] / straight.slope
        clear = abs(origin) > max(5 * straight.scatter, 0.01 * straight.span)
        # A chord that reaches past the knee is too flat, and would point below zero from any first row.
        found = clear and (origin > 0 or drive[straight.foot] < -origin / 2)
    else:
        compliance, origin, scatter = line(load[rows], reading[rows])
        errors = reading[rows] - origin - compliance * load[rows]
        correlation = max(errors[1:] @ errors[:-1] / (errors @ errors or 1), 0)
        independent = max(count * (1 - correlation) / (1 + correlation), 1)
        uncertainty = max(scatter, straight.floor) * np.sqrt(
            np.mean(load[rows] ** 2) / np.var(load[rows]) / independent
        )
        dof = max(count - 2, 10)
        clear = abs(origin) > max(special.stdtrit(dof, 1 - _SIGNIFICANCE / 2) * uncertainty, 1e-3 * straight.span)
        # A line through a bent curve misses zero too, but then the first rows do not.
        at_first = np.mean((drive - compliance * load)[: max(count // 10, 1)])
        rounded = resolution(reading) > 0.003 * straight.span and (drive != reading)[rows].mean() > 0.3
        found = (clear and at_first / origin > 0.5) or rounded
    return Slack(origin, max(_LEEWAY * straight.span, min(2 * abs(origin), 0.5 * straight.span))) if found else None


def free_travel(drive: np.ndarray, load: np.ndarray) -> Slack | None:
    """Travel under no load that ends in a corner. A tissue's curve, which only rises out of the noise, has none."""
    level = envelope(load)
    noise = _noise(load)
    idle = int(np.searchsorted(level, 3 * noise, "right"))
    loaded = max(int(np.searchsorted(level, 15 * noise)), idle + 1)
    if idle < 2 or loaded >= len(load):
        return None
    corner = drive[idle - 1]
    travel = corner - drive[0]
    rise = drive[loaded] - corner
    if rise <= 0:
        return None
    # What the load would have gained in the travel, at the slope that follows it, in units of the noise.
    missing = (level[loaded] - level[idle - 1]) * travel / rise / noise
    if np.ptp(load[:idle]) > (0.25 * missing + 5) * noise:  # slow noise, which only began below zero
        return None
    sharp = missing > 30 and _early_share(drive, level, idle, min(travel, drive[-1] - corner)) > 0.19
    concave = missing > 12 and 5 * travel < drive[-1] - corner and _early_share(drive, level, idle, 5 * travel) > 0.25
    return Slack(corner, 1.5 * rise, idle) if sharp or concave else None


def first_touch(drive: np.ndarray, load: np.ndarray) -> Slack | None:
    """Where a load that grows as a power of the depth begins, unless that may as well be at 0.

    The power is 1 for a flat punch, 1.5 for an elastic ball and 2 for a cone. A real curve only nearly follows one.
    """
    level = envelope(load)
    count = int(np.searchsorted(level, level[-1] / 4)) + 1
    if count <= FEWEST_ROWS:
        count = len(load)
    early = drive[:count]
    loaded = drive[min(np.searchsorted(level, max(0.03 * level[-1], 3 * _noise(load))), count - 1)]
    reach = drive[-1] - loaded
    if not reach > 0:
        return None
    origins = np.append(0, loaded - reach * np.linspace(0, 0.4, 161))
    depths = np.clip(early - origins[:, None], 0, None) / reach
    shapes = depths[:, None] ** np.linspace(1, 2, 11)[:, None]
    explained = (shapes @ load[:count]) ** 2 / np.maximum(np.sum(shapes**2, axis=2), 1e-300)
    squares = load[:count] @ load[:count] - explained.max(axis=1)
    origin = float(origins[squares.argmin()])
    is_clear = squares[0] > squares.min() * (1 + _CLEAR_TOUCH / count)
    # A curve that starts from zero at zero is believed, even if a power of the depth misses it.
    is_zeroed = drive[0] == 0 and abs(load[0]) <= 3 * _noise(load) and origin < 0
    if is_zeroed or not is_clear or abs(origin) < _LEAST_GAP * reach:
        return None
    return Slack(origin, _LEEWAY * reach, int(np.searchsorted(drive, origin)))


def _early_share(drive: np.ndarray, level: np.ndarray, idle: int, reach: float) -> float:
    """Of the load that is gained over this `reach` after the `idle` rows, the share of its first quarter."""
    early, late = np.interp(drive[idle - 1] + np.array([0.25, 1]) * reach, drive, level) - level[idle - 1]
    return early / late if late > 0 else 0.0


def _noise(load: np.ndarray) -> float:
    return max(noise_of(load), resolution(load) / 2, 3e-5 * np.ptp(load))
