"""A fit's Jacobian and residuals, made fit for the linear analysis of its errors."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from jaxfem.fitting.curves import curves_of
from jaxfem.fitting.experiments.base import Comparison
from jaxfem.fitting.linearised import Linearised, linearise
from jaxfem.fitting.problem import Problem

_FINEST_MISFIT = 1e-4


@dataclasses.dataclass(frozen=True)
class Assessor:
    """`comparisons` are the experiments that the `problem` fits; a residual function has none."""

    problem: Problem
    comparisons: Mapping[str, Comparison]

    @property
    def resolution(self) -> float:
        """The norm of the least change of the residuals that a test can be trusted to show, even with no noise."""
        weights = [each.experiment.weight for each in self.comparisons.values()]
        return _FINEST_MISFIT * min(weights, default=0) ** 0.5

    def linearised(self, point: np.ndarray) -> Linearised:
        """The analysis at `point`. A robust loss counts as least squares on the residuals that would scatter alike."""
        problem = self.problem
        softness = problem.objective.softness
        terms = zip(problem.errors(point), softness, strict=True)
        residuals = np.concatenate([_influence(array, soft).ravel() for arrays, soft in terms for array in arrays])
        problem.change(softness=[0 * each for each in softness])
        try:
            return self._least_squares(point, residuals)
        finally:
            problem.change(softness=softness)

    def _least_squares(self, point: np.ndarray, residuals: np.ndarray) -> Linearised:
        problem = self.problem
        coordinates = problem.coordinates
        curves = curves_of(problem, self.comparisons, point)
        gains = np.maximum(coordinates.slopes(0 * point) / np.maximum(coordinates.slopes(point), 1e-300), 1)
        jacobian = problem.jacobians([point])[0].copy()
        linear = linearise(jacobian, residuals, curves, gains)
        rough = np.flatnonzero(coordinates.each(u.rough for u in coordinates.unknowns) & np.isfinite(linear.spreads))
        for index in rough:  # the trend across the interval matters, not the slope at its middle
            step = np.clip(2 * linear.spreads[index], 1e-4, 0.1) * np.eye(len(point))[index]
            above, below = problem.residuals([point + step, point - step])
            if np.isfinite(above + below).all():
                jacobian[:, index] = (above - below) / (2 * step[index])
        return linearise(jacobian, residuals, curves, gains) if len(rough) else linear


def _influence(residuals: np.ndarray, softness: np.ndarray) -> np.ndarray:
    """The residuals that would make least squares scatter as the robust loss does, by Huber's formula."""
    square = (softness * residuals) ** 2
    slopes = ((1 - square) / (1 + square) ** 2)[residuals != 0]
    return residuals / (1 + square) / (max(slopes.mean(), 0.1) if len(slopes) else 1)
