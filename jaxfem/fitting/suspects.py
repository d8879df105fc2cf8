"""Signs that the data do not determine a number."""

import numpy as np

from jaxfem.fitting.assessor import Assessor
from jaxfem.fitting.linearised import Linearised
from jaxfem.fitting.problem import Problem, cost_of
from jaxfem.fitting.refit import FARTHEST_PROBE, SIGNIFICANT, Refit

_ONE_ROW = 0.4  # of the variance
_BOUNDLESS = 5  # an error over the value, and over the start


def suspects_at(assessor: Assessor, point: np.ndarray, linear: Linearised, among: np.ndarray) -> np.ndarray:
    """Which numbers `among` those marked seem undetermined, by the `linear` analysis at `point`."""
    problem = assessor.problem
    coordinates = problem.coordinates
    unfelt = np.isinf(linear.spreads)
    lower, upper = coordinates.limits
    finest = assessor.resolution * np.sqrt(linear.leverage) * np.isfinite(upper - lower)
    errors = np.maximum(np.where(unfelt, 0, linear.spreads), finest) * coordinates.slopes(point)
    sizes = np.maximum(np.abs(coordinates.numbers(point)), np.abs(coordinates.numbers(0 * point)))
    # Its interval would span much of the range that it can have, as Poisson's ratio's does on a bare curve.
    anywhere = (errors > (upper - lower) / 8) & (errors > np.minimum(sizes / 2, (upper - lower) / 4))
    # One that may be zero is well enough known by an upper limit.
    positive = np.isfinite(lower) & ~coordinates.each(each.bounds.includes_lower for each in coordinates.unknowns)
    anywhere |= positive & (errors > _BOUNDLESS * sizes)
    confined = coordinates.each(each.confined for each in coordinates.unknowns) & (linear.spreads > 1)
    found = among & (unfelt | (anywhere & ~_rest_on_few_rows(linear)) | confined)
    return found | _open_above(problem, point, linear, among & ~found)


def _rest_on_few_rows(linear: Linearised) -> np.ndarray:
    squares = linear.inverse**2
    return squares.max(axis=1) > _ONE_ROW * squares.sum(axis=1)


def _reaches(spread: float) -> list[float]:
    """Changes of a logarithm that add at least six errors to the value. A loose one is also tried far beyond."""
    near = min(max(np.log1p(6 * spread), 1), FARTHEST_PROBE)
    return [near, 5] if spread > 0.03 and near < 4 else [near]


def _open_above(problem: Problem, point: np.ndarray, linear: Linearised, among: np.ndarray) -> np.ndarray:
    """Which parameters fit nearly as well when they are far larger, though their slope says otherwise.

    A yield stress that is never reached is fitted to the noise of the last few points, and gets a small error.
    """
    coordinates = problem.objective.trial.parameters
    numbers = coordinates.numbers(point)
    slopes = coordinates.slopes(point)
    probes = []
    for index in np.flatnonzero(np.isfinite(coordinates.limits[0]) & among[: coordinates.size]).tolist():
        for probe in point + np.outer(_reaches(linear.spreads[index]), np.eye(len(point))[index]):
            if coordinates.numbers(probe)[index] - numbers[index] > 5 * slopes[index] * linear.spreads[index] > 0:
                probes.append((index, probe))
    (jacobian,) = problem.jacobians([point])
    cost = cost_of(*problem.residuals([point]))
    leverage = linear.leverage

    def fits_as_well(index: int, far: np.ndarray, jacobian: np.ndarray) -> bool:
        """Once the other values have adapted along `jacobian`."""
        others = np.delete(jacobian, index, axis=1)
        if not (np.isfinite(far).all() and np.isfinite(others).all()):
            return False
        rise = 2 * (cost_of(far - others @ np.linalg.lstsq(others, far)[0]) - cost)
        return rise * leverage[index] < SIGNIFICANT * linear.spreads[index] ** 2

    found = np.zeros(len(point), bool)
    for (index, probe), far in zip(probes, problem.residuals([probe for _, probe in probes]), strict=True):
        # The Jacobian in hand can only rule a probe out; one that passes is worth its own.
        found[index] |= fits_as_well(index, far, jacobian) and fits_as_well(index, far, *problem.jacobians([probe]))
    return found


def loose_at_kinks(problem: Problem, refit: Refit, point: np.ndarray, linear: Linearised) -> np.ndarray:
    """Which parameters rest on a row or two, and could be far larger if a kink moved past those.

    With no elastic row, a modulus is fitted so that the first plastic one passes for elastic.
    """
    parameters = problem.objective.trial.parameters
    lower, upper = parameters.limits
    sharp = (_rest_on_few_rows(linear) & (linear.spreads < 0.2))[: parameters.size]
    found = np.zeros(len(point), bool)
    for index in np.flatnonzero(sharp & np.isfinite(lower) & np.isinf(upper)):
        unit = np.arange(len(point)) == index
        found[index] = refit.descended(point + unit, unit) is not None
    return found
