"""The residuals of a fit, sorted into curves whose noise is judged apart, and into the specimens that gave them."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from jaxfem.fitting.drive_noise import noise_samples
from jaxfem.fitting.experiments.base import Comparison
from jaxfem.fitting.experiments.signals import turning_points
from jaxfem.fitting.problem import Problem, as_curve

_REVERSAL = 0.2  # of the range
_STEEP = 0.3  # of the slope at which the load is gained


class ResidualCurve(NamedTuple):
    """`places` are its entries in the vector of residuals, as (steps along the curve, columns).

    `norm` is that of the weighted measurement, and `size` is that over that of the model: a relative misfit gives a specimen that reads high
    less weight, by its square. `steep` marks the steps at which noise in the drive shows. `jitter` is what steadying
    the drive took out of the residuals. Without it they would be smooth, and their noise hard to judge.
    `samples` are some steps, and residuals that the drive's noise might as well have caused there.
    Curves of one `kind` are repeats, and are compared at equal distances `along` their paths.
    """

    places: np.ndarray
    specimen: int = 0
    norm: float = np.inf
    size: float = 1.0
    steep: np.ndarray | None = None
    jitter: np.ndarray | float = 0.0
    samples: tuple[slice, np.ndarray] | None = None
    kind: str = ""
    along: np.ndarray | None = None


def curves_of(problem: Problem, comparisons: Mapping[str, Comparison], point: np.ndarray) -> list[ResidualCurve]:
    """For the fitted `comparisons` at `point`. With none, each array of a residual function is one curve."""
    arrays = [array for term in problem.errors(point) for array in term]
    ends = np.cumsum([array.size for array in arrays])
    places = [np.arange(end - array.size, end).reshape(array.shape) for array, end in zip(arrays, ends, strict=True)]
    if not comparisons:
        return [ResidualCurve(as_curve(each)) for each in places if each.size]
    names = specimen_names(comparisons)
    terms = zip(comparisons.values(), arrays, places, map(names.index, names), strict=True)
    return [curve for term in terms for curve in _of_experiment(*term)]


def specimen_names(comparisons: Mapping[str, Comparison]) -> list[str | int]:
    """For each experiment, the name of its specimen, or else its own number."""
    return [each.experiment.specimen_name or number for number, each in enumerate(comparisons.values())]


def _of_experiment(
    comparison: Comparison, errors: np.ndarray, places: np.ndarray, specimen: int
) -> Iterator[ResidualCurve]:
    readings = comparison.readings
    measured = comparison.weights * np.nan_to_num(readings.measured)
    for columns in readings.by_quantity:
        present = ~np.isnan(readings.measured[:, columns]).all(axis=1)
        predicted = (measured + errors)[present, columns]
        norm = float(np.linalg.norm(measured[:, columns]))
        size = norm / (np.linalg.norm(predicted) or np.inf)
        curve = ResidualCurve(as_curve(places[present, columns]), specimen, norm, float(np.clip(size, 0.5, 2)))
        if curve.places.shape == (present.sum(), 1) and readings.positions is None:
            path = (readings.abscissa if comparison.drive is None else comparison.drive)[present]
            turns = len(turning_points(path, _REVERSAL * np.ptp(path)))
            kind = f"{type(comparison.experiment).__name__}, {readings.columns[columns.start or 0]}, {turns}"
            curve = curve._replace(kind=kind, along=np.cumsum(np.abs(np.diff(path, prepend=path[0]))))
        if comparison.drive is None or columns.start is not None:
            yield curve
            continue
        weights = comparison.weights[:, 0]
        loads = readings.measured[:, 0] + errors[:, 0] / np.where(weights > 0, weights, np.inf)
        slopes, steep = _slopes(comparison.drive, loads)
        gains = weights * slopes
        curve = curve._replace(steep=steep, jitter=gains * (readings.abscissa - comparison.drive))
        as_drive = (errors[:, 0] + curve.jitter) / np.where(gains > 0, gains, np.inf)
        if found := noise_samples(readings.abscissa, as_drive, steep):
            rows, samples = found
            curve = curve._replace(samples=(rows, gains[rows] * samples))
        yield curve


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
