"""The end of a record: the neck beyond the greatest load, and the rows after the break."""

import numpy as np
from scipy.ndimage import find_objects, label, uniform_filter1d

from jaxfem.fitting.experiments.signals import noise_of, without_outliers

_NO_LOAD = (0.1, 0.35)  # of the greatest; a load cell may be off, or a ligament may hold
_LEAST_FALL = 0.004  # of the same
_LEAST_ADVANCE = 0.02  # of the travel to the greatest load
_ROUGHEST = 0.007  # of the load; more than that is the shape of the curve
_CYCLIC = 0.25  # of the travel: a necked bar springs back by far less
_SLOWER = 0.7


def break_row(drive: np.ndarray, load: np.ndarray, relaxes: bool, stiffens: bool = False) -> int | None:
    """The first row after the break, where the load vanishes at once and for good.

    Unloading differs in that the drive goes back in step with the load. A law that `relaxes` may lose it in a hold.
    If the specimen `stiffens`, its first slope says nothing of how far that would be.
    """
    rows = (_fall_to(share, drive, load, relaxes, stiffens) for share in _NO_LOAD)
    return next((row for row in rows if row is not None), None)


def _fall_to(share: float, drive: np.ndarray, load: np.ndarray, relaxes: bool, stiffens: bool) -> int | None:
    size = np.abs(without_outliers(load))
    peak = size.max()
    little = share * peak
    if size[0] == peak or size[-1] > little:  # a table may list a compression from its end back to rest
        return None
    gone = int(np.flatnonzero(size > little)[-1]) + 1
    # The load cell may ring, or its filter may spread the fall over a few rows.
    begin = max(gone - 1 - max(4, len(load) // 50), 0)
    sign = np.sign(load[begin + np.argmax(size[begin:gone])])
    carried = sign * load
    high = np.max(sign * without_outliers(load)[begin:gone])
    if high < 2.5 * little:
        return None
    last = begin + int(np.flatnonzero(carried[begin:gone] >= min(0.9 * high, carried[begin:gone].max()))[-1])
    empty = last + int(np.argmax(carried[last:] <= little))
    back = sign * (drive[last] - drive[empty])
    if relaxes and np.ptp(drive[last:]) < 0.01 * np.ptp(drive):
        return None
    elastic = (carried[last] - carried[empty]) * _first_compliance(drive, size)
    goes_on = sign * (drive[-1] - drive[last]) > 0
    gradual = relaxes or empty - last > 2
    in_one_step = len(load) - empty <= 2 and 0.5 * elastic < back < 2 * elastic
    if not goes_on and (in_one_step or (gradual and back > 0.2 * elastic) or (stiffens and back > 0)):
        return None
    step = max(4 * noise_of(load), 0.005 * peak)
    while last > begin and carried[last - 1] - carried[last] > step:
        last -= 1
    return last + 1


def stall_row(drive: np.ndarray, load: np.ndarray) -> int | None:
    """The first row from which the drive stands still while the load goes on growing, as once a gauge is taken off."""
    moving = np.flatnonzero(np.abs(drive - drive[-1]) > max(6 * noise_of(drive), 1e-9 * np.ptp(drive)))
    if not len(moving) or len(drive) - moving[-1] < 10:
        return None
    first = int(moving[-1]) + 1
    size = np.abs(without_outliers(load))
    grown = size[first:].max() - size[first] > max(0.02 * size.max(), 6 * noise_of(load))
    # Noise may hide a slow motion, so it must be far slower than in as many rows before.
    still = np.ptp(drive[first:]) < 0.1 * np.ptp(drive[max(2 * first - len(drive), 0) : first + 1])
    return first if grown and still and size[first] > size[:first].max() / 2 else None


def lifted_rows(drive: np.ndarray, load: np.ndarray, span: float) -> np.ndarray:
    """A mask of the rows in which a platen or a grip has left a specimen that had yielded, and travels freely.

    The load is positive when carried, and `span` is the specimen's elastic travel.
    """
    level = without_outliers(load)
    none = max(4 * noise_of(load), 0.005 * level.max())
    found = np.zeros(len(load), bool)
    if level[np.argmax(level > level.max() / 2) :].min() < -none:  # the machine holds on both ways
        return found
    free = (level < none) & np.logical_or.accumulate(level > level.max() / 2)
    for (rows,) in find_objects(label(free)[0]):
        found[rows] = np.ptp(drive[rows]) > 0.3 * span
    return found


def neck_row(travel: np.ndarray, stress: np.ndarray, load: np.ndarray, time: np.ndarray | None) -> int | None:
    """The first row beyond the greatest `load`, if the `stress` goes on falling while the specimen is pulled on.

    A true stress that keeps rising was measured in some way that allows for the neck. With a `time`,
    a fall that comes with a slower pull is relaxation.
    """
    peak = _greatest(load)
    reached = np.maximum.accumulate(travel)
    pulled = reached[peak] - travel[0]
    advance = reached[-1] - reached[peak]
    if load[peak] <= 0 or pulled <= 0 or np.max((reached - travel)[peak:]) > _CYCLIC * np.ptp(travel):
        return None
    if advance < max(_LEAST_ADVANCE * pulled, 8 * noise_of(travel)):
        return None
    onward = peak + np.flatnonzero(np.diff(reached[peak:], prepend=-np.inf) > 0)
    level = _smoothed(stress[onward], noise_of(stress))
    middle = min(int(np.searchsorted(reached[onward], reached[peak] + advance / 2)), len(onward) - 2)
    fall = level.max() - level[-1]
    # After an upper yield point the load drops, and then stays or rises.
    if (
        fall < max(_LEAST_FALL * level.max(), 4 * _roughness(stress[: peak + 1]))
        or level[middle] - level[-1] < 0.15 * fall
    ):
        return None
    if time is not None:
        before = int(np.searchsorted(reached, reached[peak] - min(advance, pulled / 2), "right")) - 1
        rate_before = (reached[peak] - reached[before]) * (time[onward[-1]] - time[peak])
        if advance * (time[peak] - time[before]) < _SLOWER * rate_before:
            return None
    return peak + 1


def _roughness(stress: np.ndarray) -> float:
    """The scatter of the last rows about a smooth curve, which includes slow noise and serrations."""
    last = without_outliers(stress)[len(stress) * 6 // 10 :]
    if len(last) < 20:
        return noise_of(stress)
    rows = np.linspace(-1, 1, len(last))
    slow = np.std(last - np.polyval(np.polyfit(rows, last, 3), rows))
    return max(noise_of(stress), min(float(slow), _ROUGHEST * np.abs(last).max()))


def _greatest(load: np.ndarray) -> int:
    """The top is flat, so the highest single row would lie wherever the noise put it."""
    level = without_outliers(load)
    near = np.flatnonzero(level >= level.max() - 5 * noise_of(load))
    width = (near[-1] - near[0]) // 2 | 1
    if width < 5:
        return int(near[np.argmax(load[near])])
    return int(np.argmax(uniform_filter1d(level, width, mode="nearest")))


def _smoothed(values: np.ndarray, noise: float) -> np.ndarray:
    width = len(values) // 10 | 1 if noise else 1
    return uniform_filter1d(without_outliers(values), width, mode="nearest")


def _first_compliance(drive: np.ndarray, size: np.ndarray) -> float:
    """Drive over load, between a tenth and a third of the greatest load."""
    level = np.maximum.accumulate(size)
    high = int(np.searchsorted(level, level[-1] / 3))
    low = max(int(np.searchsorted(level, level[-1] / 10)) - 1, 0)
    return abs(drive[high] - drive[low]) / (level[high] - level[low] or level[-1])
