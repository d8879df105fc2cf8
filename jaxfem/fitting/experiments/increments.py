"""From thousands of noisy rows to the path that drives a run."""

import itertools

import numpy as np

from jaxfem.fitting.experiments.base import divided
from jaxfem.fitting.experiments.signals import noise_of

_TOLERANCE = 0.003  # of the range of each column
_STEPS_FOR_FORCE = 0.25  # for its whole range, as a share of those for the displacement's
_SHARP = 4  # a ratio of slopes


def corners(curve: np.ndarray) -> np.ndarray:
    """The rows of `curve` (rows, columns) whose polyline follows it to within its noise, by Douglas and Peucker.

    They include every reversal and the bend at yield.
    """
    points = _scaled(curve)
    tolerance = max(_TOLERANCE, 6 * max(map(noise_of, points.T)))
    kept = {0, len(points) - 1}
    pending = [(0, len(points) - 1)]
    while pending:
        first, last = pending.pop()
        offsets = points[first : last + 1] - points[first]
        chord = points[last] - points[first]
        along = np.clip(offsets @ chord / max(chord @ chord, 1e-300), 0, 1)
        distances = np.linalg.norm(offsets - along[:, None] * chord, axis=1)
        if distances.max() > tolerance:
            kept.add(farthest := first + int(distances.argmax()))
            pending += [(first, farthest), (farthest, last)]
    return np.array(sorted(kept))


def stations(polyline: np.ndarray, increments: int, total: int = 0) -> np.ndarray:
    """Where the steps end, as fractional rows of a polyline of displacement, perhaps time, and force.

    There are `increments` for the displacement's range, and `total` steps at least. They shrink
    towards a sharp bend, since a model's yield is near the data's but not at it.
    """
    legs = np.diff(_scaled(polyline), axis=0)
    sizes = np.maximum(np.abs(legs[:, :-1]).max(axis=1), _STEPS_FOR_FORCE * np.abs(legs[:, -1]))
    parts = np.maximum(np.ceil(sizes * increments - 1e-9), 1).astype(int)
    places = [divided(np.arange(len(polyline), dtype=float), parts)]
    travel = legs[:, 0]
    rise = np.abs(legs[:, -1])
    for steep in np.flatnonzero((travel[:-1] * travel[1:] > 0) & (rise[:-1] > 0.1)):
        if rise[steep] * abs(travel[steep + 1]) > _SHARP * rise[steep + 1] * abs(travel[steep]):
            for leg, side in ((steep, -1), (steep + 1, 1)):
                offsets = travel[steep] / (8 * parts[steep]) * 3.0 ** np.arange(6) / travel[leg]
                places.append(steep + 1 + side * offsets[offsets < 0.5 / parts[leg]])
    found = np.unique(np.concatenate(places))
    while len(found) <= total:
        longest = np.argmax(np.diff(found) * sizes[found[:-1].astype(int)])
        found = np.insert(found, longest + 1, found[longest : longest + 2].mean())
    return found


def sampled(abscissa: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """At most `count` values of the `abscissa`, between which a curve like that of the `values` is nearly straight.

    Half are evenly spaced. The rest halve, one by one, the interval whose rows bend most.
    """
    abscissa, groups = np.unique(abscissa, return_inverse=True)
    if len(abscissa) <= count:
        return abscissa
    curve = np.c_[abscissa, np.bincount(groups, values) / np.bincount(groups)]
    kept = set(np.searchsorted(abscissa, np.linspace(abscissa[0], abscissa[-1], count // 2)).tolist())
    bends = {(first, last): _bend(curve, first, last) for first, last in itertools.pairwise(sorted(kept))}
    while len(kept) < count:
        first, last = max(bends, key=bends.__getitem__)
        del bends[first, last]
        kept.add(middle := (first + last) // 2)
        bends[first, middle] = _bend(curve, first, middle)
        bends[middle, last] = _bend(curve, middle, last)
    return abscissa[sorted(kept)]


def _bend(curve: np.ndarray, first: int, last: int) -> float:
    """The sum of squares that a cubic explains and a line does not, around the rows from `first` to `last`.

    As many rows again on each side bring out a kink that noise would hide. It is −1 if there is no row between the two.
    """
    count = last - first
    if count < 2:
        return -1
    abscissa, values = curve[max(first - count, 0) : last + count + 1].T
    polynomials, _ = np.linalg.qr(np.vander((abscissa - abscissa[0]) / np.ptp(abscissa), 4, increasing=True))
    return float(np.sum((values @ polynomials[:, 2:]) ** 2))


def steps_of(
    rows: np.ndarray, along: np.ndarray, knots: np.ndarray, places: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the step between two reversals that holds its value of `along`, and its share of that."""
    directions = np.sign(np.diff(along[knots]))
    ends = np.interp(places, np.arange(len(knots)), along[knots])
    turns = [0, *(np.flatnonzero(np.diff(directions)) + 1), len(knots) - 1]
    steps = np.zeros(len(rows), int)
    for turn, following in itertools.pairwise(turns):
        own = rows >= knots[turn] + bool(turn)
        first, last = np.searchsorted(places, [turn, following])
        steps[own] = first + np.searchsorted(
            directions[turn] * ends[first + 1 : last], directions[turn] * along[rows[own]]
        )
    lengths = np.diff(ends)[steps]
    return steps, np.clip((along[rows] - ends[steps]) / np.where(lengths != 0, lengths, np.inf), -1, 2)


def _scaled(curve: np.ndarray) -> np.ndarray:
    ranges = np.ptp(curve, axis=0)
    return curve / np.where(ranges > 0, ranges, 1)
