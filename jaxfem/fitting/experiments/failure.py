"""The end of a record: the neck beyond the greatest load, and the rows after the break."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from jaxfem.fitting.experiments.signals import noise_of, without_outliers

_NO_LOAD = 0.1  # of the greatest
_LEAST_FALL = 0.002  # of the same
_LEAST_ADVANCE = 0.02  # of the travel to the greatest load
_CYCLIC = 0.25  # of the travel: a necked bar springs back by far less
_SLOWER = 0.7


def break_row(drive: np.ndarray, load: np.ndarray, relaxes: bool) -> int | None:
    """The first row after the break, where the load vanishes at once and for good.

    Unloading differs in that the drive goes back in step with the load. A law that `relaxes` may lose it in a hold.
    """
    size = np.abs(without_outliers(load))
    peak = size.max()
    if not peak or size[-1] > _NO_LOAD * peak:
        return None
    gone = int(np.flatnonzero(size > _NO_LOAD * peak)[-1]) + 1
    # The load cell may ring, or its filter may spread the fall over a few rows.
    begin = max(gone - 1 - max(4, len(load) // 50), 0)
    sign = np.sign(load[begin + np.argmax(size[begin:gone])])
    carried = sign * load
    high = np.max(sign * without_outliers(load)[begin:gone])
    if high < 2.5 * _NO_LOAD * peak:
        return None
    last = begin + int(np.flatnonzero(carried[begin:gone] >= min(0.9 * high, carried[begin:gone].max()))[-1])
    empty = last + int(np.argmax(carried[last:] <= _NO_LOAD * peak))
    back = sign * (drive[last] - drive[empty])
    if relaxes and np.ptp(drive[last:]) < 0.01 * np.ptp(drive):
        return None
    elastic = (carried[last] - carried[empty]) * _first_compliance(drive, size)
    goes_on = sign * (drive[-1] - drive[last]) > 0
    if back > 0.2 * elastic and not goes_on and (empty - last > 2 or back < 3 * elastic):
        return None
    step = max(4 * noise_of(load), 0.005 * peak)
    while last > begin and carried[last - 1] - carried[last] > step:
        last -= 1
    return last + 1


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
    if fall < max(_LEAST_FALL * level.max(), 4 * noise_of(stress)) or level[middle] - level[-1] < 0.15 * fall:
        return None
    if time is not None:
        before = int(np.searchsorted(reached, reached[peak] - min(advance, pulled / 2), "right")) - 1
        rate_before = (reached[peak] - reached[before]) * (time[onward[-1]] - time[peak])
        if advance * (time[peak] - time[before]) < _SLOWER * rate_before:
            return None
    return peak + 1


def _greatest(load: np.ndarray) -> int:
    """The top is flat, so the highest single row would lie wherever the noise put it."""
    level = without_outliers(load)
    near = np.flatnonzero(level > level.max() - 5 * noise_of(load) - 1e-12 * abs(level.max()))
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
