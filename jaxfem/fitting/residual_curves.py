"""The residuals of a fit, sorted into curves whose noise is estimated apart, and into the specimens that gave them.

Slow noise in a measured strain needs more. The few elastic rows are too short to show it: it tilts them, and the
modulus absorbs the tilt. But the same noise runs on through the plastic rows, as ripples in a strain that should
advance smoothly, so stretches of those rows serve as samples of it.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

from jaxfem.fitting.experiments.base import Comparison
from jaxfem.fitting.experiments.signals import turning_points
from jaxfem.fitting.problem import Problem, as_curve

_REVERSAL = 0.2  # of the range
_STEEP = 0.3  # of the slope at which the load is gained
_FEWEST_ROWS = 12
_TREND = 10  # times the elastic rows: the length over which the true drive is taken for a parabola
_UNFOLLOWED = 0.5
_SAME_RATE = 1.5  # a ratio


class ResidualCurve(NamedTuple):
    """Some of the residuals, whose noise is of one kind."""

    places: np.ndarray
    """Its entries in the vector of residuals, as (steps along the curve, columns)."""
    specimen: int = 0
    norm: float = np.inf
    """Of the weighted measurement."""
    size: float = 1.0
    """The measurement's norm over the model's. A relative misfit weights a specimen by 1 over its square."""
    steep: np.ndarray | None = None
    """The steps at which noise in the drive shows."""
    jitter: np.ndarray | float = 0.0
    """What steadying the drive took out of the residuals. Without it they are smooth, and their noise is unclear."""
    samples: tuple[slice, np.ndarray] | None = None
    """Some steps, and residuals that the drive's noise might as well have caused there."""
    kind: str = ""
    """Curves of one kind are repeats of a test."""
    along: np.ndarray | None = None
    """The length of the path up to each step, by which repeats are compared."""


def curves_of(problem: Problem, comparisons: Mapping[str, Comparison], point: np.ndarray) -> list[ResidualCurve]:
    """For the fitted `comparisons` at `point`. Each array of a plain function is one more curve."""
    arrays = [array for term in problem.errors(point) for array in term]
    ends = np.cumsum([array.size for array in arrays])
    places = [np.arange(end - array.size, end).reshape(array.shape) for array, end in zip(arrays, ends, strict=True)]
    # No specimen is known for them, so they count as the first one's, and add noise but no scatter.
    of_functions = [ResidualCurve(as_curve(each)) for each in places[len(comparisons) :] if each.size]
    names = specimen_names(comparisons)
    terms = zip(comparisons.values(), arrays, places, map(names.index, names), kinds_of(comparisons), strict=False)
    return [curve for term in terms for curve in _of_experiment(*term)] + of_functions


def specimen_names(comparisons: Mapping[str, Comparison]) -> list[str | int]:
    """For each experiment, the name of its specimen, or else its own number. A scan's is that of its test."""
    own = {name: each.experiment.specimen_name or number for number, (name, each) in enumerate(comparisons.items())}
    return [
        each.experiment.specimen_name or own.get(each.follows or name, own[name]) for name, each in comparisons.items()
    ]


def kinds_of(comparisons: Mapping[str, Comparison]) -> list[str]:
    """For each experiment, a name that its repeats share. No two machines hold quite the same rate."""
    rates = [each.rate or 0 for each in comparisons.values()]
    speeds = [next(other for other in rates if rate / _SAME_RATE <= other <= rate * _SAME_RATE) for rate in rates]
    return [f"{each.experiment.kind}, {speed:g}" for each, speed in zip(comparisons.values(), speeds, strict=True)]


def _of_experiment(
    comparison: Comparison, errors: np.ndarray, places: np.ndarray, specimen: int, kind: str
) -> Iterator[ResidualCurve]:
    readings = comparison.readings
    measured = comparison.weights * np.nan_to_num(readings.measured)
    path = readings.abscissa if comparison.drive is None else comparison.drive
    for number, columns in enumerate(readings.by_quantity):
        present = ~np.isnan(readings.measured[:, columns]).all(axis=1)
        norm = float(np.linalg.norm(measured[:, columns]))
        size = norm / (np.linalg.norm((measured + errors)[:, columns]) or np.inf)
        size = 1.0 if comparison.experiment.weighting == "absolute" else float(np.clip(size, 0.5, 2))
        curve = ResidualCurve(as_curve(places[present, columns]), specimen, norm, size)
        names = readings.columns[columns]
        if len(names) == 1:
            curve = _along_path(curve, path[present], f"{kind}, {names[0]}")
        if number == 0 and comparison.drive is not None:
            curve = _with_drive_noise(curve, comparison, path, errors[:, 0])
        yield curve


def _along_path(curve: ResidualCurve, path: np.ndarray, test: str) -> ResidualCurve:
    """Repeats are the same `test` with as many reversals."""
    turns = len(turning_points(path, _REVERSAL * np.ptp(path)))
    return curve._replace(kind=f"{test}, {turns}", along=np.cumsum(np.abs(np.diff(path, prepend=path[0]))))


def _with_drive_noise(
    curve: ResidualCurve, comparison: Comparison, drive: np.ndarray, errors: np.ndarray
) -> ResidualCurve:
    readings = comparison.readings
    weights = comparison.weights[:, 0]
    predicted = readings.measured[:, 0] + errors / np.where(weights > 0, weights, np.inf)
    slopes, steep = _slopes(drive, predicted)
    gains = weights * slopes
    jitter = gains * (readings.abscissa - drive)
    curve = curve._replace(steep=steep, jitter=jitter)
    if found := noise_samples(readings.abscissa, (errors + jitter) / np.where(gains > 0, gains, np.inf), steep):
        rows, samples = found
        return curve._replace(samples=(rows, gains[rows] * samples))
    return curve


def _slopes(drive: np.ndarray, load: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lesser slope on either side of each row, and whether the greater is steep."""
    runs = np.diff(drive)
    rises = np.diff(load)[runs != 0]
    if not rises.any():
        return np.zeros(len(drive)), np.zeros(len(drive), bool)
    slopes = (rises / runs[runs != 0]).clip(0)
    usual = np.quantile(slopes, 0.8, weights=np.abs(rises), method="inverted_cdf")
    # A row that repeats the drive is as steep as the step before it.
    steps = np.minimum(slopes, 2 * usual)[np.maximum(np.cumsum(runs != 0) - 1, 0)]
    sides = np.array([np.append(steps[0], steps), np.append(steps, steps[-1])])
    return sides.min(axis=0), sides.max(axis=0) > _STEEP * usual


def noise_samples(drive: np.ndarray, errors: np.ndarray, steep: np.ndarray) -> tuple[slice, np.ndarray] | None:
    """The first `steep` rows, and samples (count, rows) of the noise in the `drive` there.

    `errors` are the residuals in the drive's units. None unless they show that its wiggles are noise, not motion.
    """
    first = int(np.argmax(steep))
    count = int(np.argmin(steep[first:]))
    if count < _FEWEST_ROWS:
        return None
    rows = slice(first, first + count)
    inner = slice(first, first + count - count // 8)  # clear of the knee
    ripples = _detrended(drive[inner], 1)
    unfollowed = _detrended(errors[inner], 1)
    if ripples @ unfollowed <= _UNFOLLOWED * max(ripples @ ripples, 0.1 * unfollowed @ unfollowed):
        return None

    later = drive[first + 2 * count :]
    stretches = np.array_split(later, max(len(later) // (_TREND * count), 1))
    if len(stretches[0]) < 4 * count:
        return None
    windows = [sliding_window_view(_detrended(each, 2), count)[:: count // 4] for each in stretches]
    samples = np.concatenate(windows)
    sizes = np.std(_detrended(samples[:, : len(ripples)].T, 1), axis=0)
    if np.std(ripples) < 0.4 * np.percentile(sizes, 5):  # the later rows really move unevenly, as in serrated flow
        return None
    whole = np.sqrt(np.mean(samples**2, axis=1))
    t_factor = special.stdtrit(len(later) / count, 0.975) / special.ndtri(0.975)  # the samples are few
    return rows, t_factor * samples[whole < 4 * np.median(whole)]  # the rest hold a change of speed


def _detrended(values: np.ndarray, degree: int) -> np.ndarray:
    powers = np.vander(np.linspace(-1, 1, len(values)), degree + 1)
    return values - powers @ np.linalg.lstsq(powers, values)[0]
