"""The strain or displacement that the specimen really went through, from a noisy or rounded reading of it.

A reversal that is only noise would unload a plastic model, and a spike would harden it for good.
So the load is asked: a specimen that is really let back carries less.
"""

import itertools

import numpy as np
from scipy.ndimage import median_filter
from scipy.optimize import isotonic_regression

from jaxfem.fitting.experiments.signals import noise_of, turning_points, without_outliers

_FEWEST_ROWS = 20
_JITTER = 8  # standard deviations of the drive
_CLEAR = 4.5  # standard deviations of the load
_SMALL_LEG = 0.03  # of the drive's range
_LONE_SPIKE = 10  # times the steps around it
_FEWEST_PLATEAUS = 5


def spikes(drive: np.ndarray, load: np.ndarray) -> np.ndarray:
    """A mask of the rows at which `drive` leaps away and is back within two rows, as no specimen does."""
    found = np.zeros(len(drive), bool)
    if len(drive) < _FEWEST_ROWS:
        return found
    offsets = np.abs(drive - without_outliers(drive))
    steps = median_filter(np.abs(np.diff(drive, append=drive[-1])), 11, mode="mirror")
    least = max(_JITTER * noise_of(drive), 3 * resolution(drive))
    clear = _CLEAR * noise_of(load)
    for first, last in itertools.pairwise(turning_points(drive, least)):
        leap = drive[last] - drive[first]
        if last - first > 2 or abs(leap) <= max(least, 1.5 * steps[first]):
            continue
        followed = np.sign(leap) * (load[last] - load[first]) > clear
        if followed and abs(leap) < _LONE_SPIKE * max(steps[first], least):
            continue
        near = slice(max(first - 1, 0), last + 2)
        found[near] |= offsets[near] > max(0.6 * offsets[near].max(), 0.5 * abs(leap))
    # A coarse cyclic record is all leaps.
    return found if found.mean() < 0.05 else np.zeros_like(found)


def steadied(drive: np.ndarray, load: np.ndarray) -> np.ndarray:
    """`drive` without its jitter and its rounding: the centred isotonic regression between its true reversals."""
    if len(drive) < _FEWEST_ROWS:
        return drive
    steady = drive.copy()
    for first, last in itertools.pairwise(reversals(drive, load)):
        leg = slice(first, last + 1)
        direction = 1.0 if drive[last] >= drive[first] else -1.0
        steady[leg] = direction * _steadied_leg(direction * drive[leg], direction * load[leg])
    return steady


def reversals(drive: np.ndarray, load: np.ndarray) -> list[int]:
    """The ends, and the rows at which the drive turns back and the load goes with it."""
    small = _SMALL_LEG * np.ptp(drive)
    clear = _CLEAR * noise_of(load)
    stiffness = np.ptp(load) / (np.ptp(drive) or 1)

    def is_noise(first: int, last: int) -> bool:
        move = drive[last] - drive[first]
        answer = np.sign(move) * (load[last] - load[first])
        return abs(move) < small and answer <= max(clear, 0.1 * stiffness * abs(move))

    def length(first: int, last: int) -> float:
        return abs(drive[last] - drive[first])

    kept: list[int] = []
    for point in turning_points(drive, _jitter(drive, load)):
        kept.append(point)
        # As in rainflow counting, a leg goes only if those on both sides of it are longer.
        while len(kept) > 3:
            before, first, last, after = kept[-4:]
            if length(first, last) > min(length(before, first), length(last, after)) or not is_noise(first, last):
                break
            del kept[-3:-1]
    if len(kept) > 2 and is_noise(*kept[-2:]):
        del kept[-2]
    if len(kept) > 2 and is_noise(*kept[:2]):
        del kept[1]
    return kept


def _jitter(drive: np.ndarray, load: np.ndarray) -> float:
    """The size below which no reversal counts. A machine that really shakes moves the load with it."""
    shaken = np.mean(np.sign(np.diff(drive, 2) * np.diff(load, 2))) > 0.4
    moves = np.diff(drive)[np.diff(drive) != 0]
    # With rare reversals, what looks like noise is only an uneven spacing of the rows.
    rare = np.sum(moves[1:] * moves[:-1] < 0) < 0.1 * len(moves)
    return 0.0 if shaken or rare else _JITTER * noise_of(drive)


def resolution(drive: np.ndarray) -> float:
    """The step to which a column is rounded, if it often repeats a value."""
    moves = np.abs(np.diff(drive))
    plateaus = np.sum((moves[1:] == 0) & (moves[:-1] > 0))
    return float(moves[moves > 0].min()) if plateaus >= _FEWEST_PLATEAUS else 0.0


def _steadied_leg(drive: np.ndarray, load: np.ndarray) -> np.ndarray:
    """For a drive that rises. If it jitters or is rounded, each plateau becomes a ramp through its middle."""
    moves = np.diff(drive)
    rising = isotonic_regression(drive).x if (moves < 0).any() else drive
    moving = np.diff(rising) > 0
    starts = np.flatnonzero(np.append(True, moving))
    lengths = np.diff(starts, append=len(drive))
    # The load climbs on a plateau that hides a motion, and sinks or stays during a hold.
    if np.sum(lengths > 1) < _FEWEST_PLATEAUS or np.diff(load)[~moving].mean() <= 0.2 * abs(np.diff(load).mean()):
        return rising
    holds = lengths > 10 * median_filter(lengths, 9, mode="mirror")
    middles = starts + (lengths - 1) / 2
    corners = np.column_stack([np.where(holds, starts, middles), np.where(holds, starts + lengths - 1, middles)])
    ramps = np.interp(np.arange(len(drive)), corners.ravel(), np.repeat(rising[starts], 2))
    _straighten_end(ramps, 0 if holds[0] else lengths[0])
    _straighten_end(ramps[::-1], 0 if holds[-1] else lengths[-1])
    # Where the rows are far apart, a ramp would move them by more than the reading can be wrong.
    error = resolution(drive) / 2 + 3 * (-np.median(moves[moves < 0]) if np.mean(moves < 0) > 0.05 else 0)
    return np.sort(np.clip(ramps, rising - error, rising + error))


def _straighten_end(values: np.ndarray, plateau: int) -> None:
    """The first plateau is cut short, or is the noise's extreme. So the line beside it is carried on in its place."""
    inner = 2 * plateau + 2
    outer = 5 * inner
    if plateau and outer < len(values) // 2:
        line = np.polyfit(np.arange(inner, outer), values[inner:outer], 1)
        values[:inner] = np.polyval(line, np.arange(inner))
