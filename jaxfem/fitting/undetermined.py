"""Numbers that the data do not determine: finding them, giving them back their values, and what that hides."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxfem.fitting.assessor import Assessor
from jaxfem.fitting.coordinates import Coordinates
from jaxfem.fitting.levenberg_marquardt import LevenbergMarquardt
from jaxfem.fitting.linearised import Linearised
from jaxfem.fitting.problem import Problem, cost_of
from jaxfem.fitting.search import Search
from jaxfem.tensors import precision

_SIGNIFICANT = 12.0  # in χ². A free kink that is fitted to noise often gains several
_MOST_RISE = 0.05  # of the cost, however correlated the noise
_FARTHEST_PROBE = 12.0
_ONE_ROW = 0.4  # of the variance
_BOUNDLESS = 5  # an error over the value, and over the start
_PROFILE = (1.0, 2.5, 5.0)  # changes of a logarithm
_BISECTIONS = 3
_ITERATIONS = 30
_DRAGGED = 0.5  # a change of a logarithm


class Settled(NamedTuple):
    """The `point`, at which the numbers that are `kept` have their given values, and the `linear` analysis there.

    That takes those which are `undetermined` as known. Where they lie elsewhere, each of the `rivals` fits as well.
    """

    point: np.ndarray
    linear: Linearised
    undetermined: np.ndarray
    kept: np.ndarray
    entanglement: np.ndarray
    rivals: list[np.ndarray]


def settle(assessor: Assessor, best: np.ndarray, others: Sequence[np.ndarray], converged: bool) -> Settled:
    """Hold the undetermined numbers one by one, at their given values where the data allow those.

    `others` are the ends of the descents that did not give the `best`.
    """
    problem = assessor.problem
    everything = np.ones(len(best), bool)
    first = linear = assessor.linearised(best)
    suspects = _undetermined(problem, best, linear, everything)
    held = np.zeros(len(best), bool)
    kept = held.copy()
    if not converged or not linear.inverse.any():  # there is no best cost, or no noise, to judge a refit by
        kept = suspects & ~linear.alive & (best == problem.coordinates.given_point)
        return Settled(best, linear, suspects, kept, linear.entanglement, [])

    refit = _Refit(problem, best, linear)
    if suspects.any():
        # Spare parameters fit the noise in outlandish ways, so take the good point that is nearest to the start.
        nearest = min([best, *filter(refit.is_as_good, others)], key=lambda point: float(np.linalg.norm(point)))
        if np.linalg.norm(nearest) < np.linalg.norm(best) - 1:
            best = nearest
            first = linear = assessor.linearised(best)
            suspects = _undetermined(problem, best, linear, everything)
            refit = _Refit(problem, best, linear)
    suspects |= refit.loose_at_kinks(best, linear, ~suspects)
    point = best
    pending = suspects
    while pending.any():
        dead = pending & ~linear.alive
        chosen = dead
        found = refit.at_given(point, dead, held) if dead.sum() > 1 else None
        if found is None:
            weakest = np.argmax(np.where(pending, np.where(dead, np.inf, linear.weakness), -1))
            chosen = np.arange(len(best)) == weakest
            found = refit.at_given(point, chosen, held)
        held |= chosen
        if found is not None:
            kept |= chosen
            point = found
        with problem.holding(held):
            linear = assessor.linearised(point)
            pending = _undetermined(problem, point, linear, pending & ~held)

    rivals = [best] if held.any() else []
    for index in np.flatnonzero(held & first.alive).tolist():
        rivals += refit.profile(point, index, held)
    undetermined = held | _dragged(problem.coordinates, point, rivals, suspects)
    combined = undetermined & (np.sum(undetermined & first.alive) > 1)
    entanglement = np.where(combined, first.entanglement, linear.entanglement)
    return Settled(point, linear, undetermined, kept, entanglement, rivals)


def _dragged(coordinates: Coordinates, point: np.ndarray, rivals: list[np.ndarray], suspects: np.ndarray) -> np.ndarray:
    """Which numbers move so far with the undetermined ones that only a combination is known."""
    points = np.array([point, *rivals])
    numbers = np.array([coordinates.numbers(each) for each in points])
    sizes = np.maximum(np.abs(numbers[0]), np.abs(coordinates.numbers(0 * point)))
    far = np.ptp(numbers, axis=0) > _DRAGGED * sizes
    return (np.abs(points - point).max(axis=0) > _DRAGGED) & (suspects | far)


class _Refit:
    """Fits with some numbers held, and whether they are as good as the best."""

    def __init__(self, problem: Problem, best: np.ndarray, linear: Linearised) -> None:
        self._problem = problem
        cost = cost_of(*problem.residuals([best]))
        white = _SIGNIFICANT * cost / linear.freedom
        self._by_chance = cost + _SIGNIFICANT * linear.variance / 2
        rise = max(min(_SIGNIFICANT * linear.variance / 2, _MOST_RISE * cost), white)
        # Exact data leave only rounding, against which any change would be significant.
        rounding = 1e4 * precision().eps ** 1.2 * cost_of(*problem.residuals([0 * best]))
        self._highest = cost + rise + min(rounding, 1e-9)

    def is_as_good(self, point: np.ndarray) -> bool:
        """For all that the correlated noise lets one tell."""
        return cost_of(*self._problem.residuals([point])) <= max(self._highest, self._by_chance)

    def _descended(self, point: np.ndarray, held: np.ndarray) -> np.ndarray | None:
        with self._problem.holding(held):
            (descent,) = Search(self._problem, LevenbergMarquardt(), _ITERATIONS).descend(point)
        return descent.point if descent.cost <= self._highest else None

    def at_given(self, point: np.ndarray, chosen: np.ndarray, held: np.ndarray) -> np.ndarray | None:
        """The best point with the `chosen` numbers at their given values, or None if it is worse."""
        trial = np.where(chosen, self._problem.coordinates.given_point, point)
        return point if np.array_equal(trial, point) else self._descended(trial, held | chosen)

    def loose_at_kinks(self, point: np.ndarray, linear: Linearised, among: np.ndarray) -> np.ndarray:
        """Which parameters rest on a row or two, and could be far larger if a kink moved past those.

        With no elastic row, a modulus is fitted so that the first plastic one passes for elastic.
        """
        parameters = self._problem.objective.trial.parameters
        found = np.zeros(len(point), bool)
        for index in np.flatnonzero(
            (among & _rest_on_few_rows(linear))[: parameters.size] & np.isfinite(parameters.limits[0])
        ):
            unit = np.arange(len(point)) == index
            if linear.spreads[index] < 0.2 and np.isinf(parameters.limits[1][index]):
                found[index] = self._descended(point + unit, unit) is not None
        return found

    def profile(self, point: np.ndarray, index: int, held: np.ndarray) -> list[np.ndarray]:
        """Points that fit as well, as far to either side along one coordinate as there are any."""
        unit = np.arange(len(point)) == index
        centre = np.clip(point[index], -_FARTHEST_PROBE, _FARTHEST_PROBE)
        found = []
        for side in (-1, 1):
            good = np.where(unit, centre, point)
            bad = None
            for step in _PROFILE:
                trial = self._descended(np.where(unit, centre + side * step, good), held)
                if trial is None:
                    bad = centre + side * step
                    break
                found.append(good := trial)
            for _ in range(0 if bad is None else _BISECTIONS):
                middle = (good[index] + bad) / 2
                if (trial := self._descended(np.where(unit, middle, good), held)) is None:
                    bad = middle
                else:
                    found.append(good := trial)
        return found


def _undetermined(problem: Problem, point: np.ndarray, linear: Linearised, among: np.ndarray) -> np.ndarray:
    coordinates = problem.coordinates
    unfelt = np.isinf(linear.spreads)
    errors = np.where(unfelt, 0, linear.spreads) * coordinates.slopes(point)
    lower, upper = coordinates.limits
    sizes = np.maximum(np.abs(coordinates.numbers(point)), np.abs(coordinates.numbers(0 * point)))
    # Its interval would span much of the range that it can have, as Poisson's ratio's does on a bare curve.
    anywhere = (errors > (upper - lower) / 8) & (errors > np.minimum(sizes / 2, (upper - lower) / 4))
    anywhere |= np.isfinite(lower) & (errors > _BOUNDLESS * sizes)
    confined = coordinates.each(each.confined for each in coordinates.unknowns) & (linear.spreads > 1)
    found = among & (unfelt | (anywhere & ~_rest_on_few_rows(linear)) | confined)
    return found | _open_above(problem, point, linear, among & ~found)


def _rest_on_few_rows(linear: Linearised) -> np.ndarray:
    squares = linear.inverse**2
    return squares.max(axis=1) > _ONE_ROW * squares.sum(axis=1)


def _reaches(spread: float) -> list[float]:
    """Changes of a logarithm that add at least six errors to the value. A loose one is also tried far beyond."""
    near = min(max(np.log1p(6 * spread), 1), _FARTHEST_PROBE)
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
        return rise * leverage[index] < _SIGNIFICANT * linear.spreads[index] ** 2

    found = np.zeros(len(point), bool)
    for (index, probe), far in zip(probes, problem.residuals([probe for _, probe in probes]), strict=True):
        # The Jacobian in hand can only rule a probe out; one that passes is worth its own.
        found[index] |= fits_as_well(index, far, jacobian) and fits_as_well(index, far, *problem.jacobians([probe]))
    return found
