"""Numbers that the data do not determine: giving them back their values, and what that hides from the others."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxfem.fitting.assessor import Assessor
from jaxfem.fitting.coordinates import Coordinates
from jaxfem.fitting.linearised import Linearised
from jaxfem.fitting.problem import Problem, cost_of
from jaxfem.fitting.refit import Refit
from jaxfem.fitting.suspects import loose_at_kinks, suspects_at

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
    """Hold the undetermined numbers, at their given values where the data allow those.

    `others` are the ends of the descents that did not give the `best`.
    """
    problem = assessor.problem
    first = assessor.linearised(best)
    suspects = suspects_at(assessor, best, first, np.ones(len(best), bool))
    if not converged or not first.inverse.any():  # there is no best cost, or no noise, to judge a refit by
        return _without_refit(problem, best, first, suspects)

    refit = Refit(problem, best, first, assessor.resolution)
    if suspects.any():
        # Spare parameters fit the noise in outlandish ways, so take the good point that is nearest to the start.
        nearest = min([best, *filter(refit.is_as_good, others)], key=lambda point: float(np.linalg.norm(point)))
        if np.linalg.norm(nearest) < np.linalg.norm(best) - 1:
            return settle(assessor, nearest, [], converged)
    suspects |= loose_at_kinks(problem, refit, best, first)
    point, linear, held, kept, *_ = _one_by_one(assessor, refit, best, first, suspects)

    rivals = [best] if held.any() else []
    felt = first.alive | (problem.jacobians([best])[0].any(axis=0) & np.isinf(problem.coordinates.limits[1]))
    for index in np.flatnonzero(held & felt).tolist():
        rivals += refit.profile(point, index, held)
    undetermined = held | _dragged(problem.coordinates, point, rivals, suspects)
    combined = undetermined & (np.sum(undetermined & first.alive) > 1)
    entanglement = np.where(combined, first.entanglement, linear.entanglement)
    return Settled(point, linear, undetermined, kept, entanglement, rivals)


def _without_refit(problem: Problem, best: np.ndarray, linear: Linearised, suspects: np.ndarray) -> Settled:
    """Only what has no effect at all goes back."""
    given = problem.coordinates.given_point
    dead = suspects & ~linear.alive
    point = np.where(dead, given, best)
    after, before = map(cost_of, problem.residuals([point, best]))
    if after > (1 + 1e-6) * before:
        point = best
    return Settled(point, linear, suspects, dead & (point == given), linear.entanglement, [])


def _one_by_one(
    assessor: Assessor, refit: Refit, point: np.ndarray, linear: Linearised, pending: np.ndarray
) -> Settled:
    """The weakest is held first, since the others may be determined once it is."""
    held = np.zeros(len(point), bool)
    kept = held.copy()
    while pending.any():
        chosen = pending & ~linear.alive
        found = refit.at_given(point, chosen, held) if chosen.sum() > 1 else None
        if found is None:
            weakness = np.where(linear.alive, linear.weakness, np.inf)
            chosen = np.arange(len(point)) == np.argmax(np.where(pending, weakness, -1))
            found = refit.at_given(point, chosen, held)
        if found is None:
            point = refit.nearer_to_given(point, int(np.argmax(chosen)), held)
        held |= chosen
        if found is not None:
            kept |= chosen
            point = found
        with assessor.problem.holding(held):
            linear = assessor.linearised(point)
            pending = suspects_at(assessor, point, linear, pending & ~held)
    return Settled(point, linear, held, kept, linear.entanglement, [])


def _dragged(coordinates: Coordinates, point: np.ndarray, rivals: list[np.ndarray], suspects: np.ndarray) -> np.ndarray:
    """Which numbers move so far with the undetermined ones that only a combination is known."""
    points = np.array([point, *rivals])
    numbers = np.array([coordinates.numbers(each) for each in points])
    sizes = np.maximum(np.abs(numbers[0]), np.abs(coordinates.numbers(0 * point)))
    far = np.ptp(numbers, axis=0) > _DRAGGED * sizes
    return (np.abs(points - point).max(axis=0) > _DRAGGED) & (suspects | far)
