"""Levenberg–Marquardt in its trust-region form, on forward-mode Jacobians."""

import dataclasses

import numpy as np
from scipy.optimize import brentq

from jaxfem.fitting.problem import Outcome, Problem, Watcher, cost_of
from jaxfem.tensors import precision

_LARGEST_RADIUS = 1.0  # a factor of e in a positive parameter
_SMALLEST_RADIUS = 1e-4
_NEGLIGIBLE_CHI_SQUARE = 1e-3  # a step of 3% of a standard error


@dataclasses.dataclass(frozen=True)
class LevenbergMarquardt:
    """The default for a few parameters: each Jacobian costs about one run for each of them."""

    def descend(self, problem: Problem, point: np.ndarray, max_iterations: int | None, watch: Watcher) -> Outcome:
        residuals, radius = problem.residuals(point), _LARGEST_RADIUS / 2
        cost, last_gain = cost_of(residuals), 0.0
        for _ in range(max_iterations or 60):
            if watch(point, cost) or cost == np.inf:
                return Outcome(point, cost, False)
            jacobian = problem.jacobian(point)
            if not np.isfinite(jacobian).all():
                return Outcome(point, cost, False)
            model = _LinearModel(jacobian, residuals)
            step, gain = model.best_step(_LARGEST_RADIUS)
            # A small gain that is growing means a long way to go; one that is shrinking, a bound.
            settling = np.linalg.norm(step) < 0.99 * _LARGEST_RADIUS or gain <= last_gain
            negligible, last_gain = gain * len(residuals) <= _NEGLIGIBLE_CHI_SQUARE * cost, gain
            if (negligible and settling) or np.abs(step).max() < precision().eps ** 0.6:
                return Outcome(point, cost, True, jacobian)
            while True:
                step, gain = model.best_step(radius)
                trial = problem.residuals(point + step)
                share_of_gain, length = (cost - cost_of(trial)) / gain, float(np.linalg.norm(step))
                if share_of_gain < 0.25:
                    radius = length / 4
                elif share_of_gain > 0.6:
                    radius = min(max(radius, 2 * length), _LARGEST_RADIUS)
                if share_of_gain > 0:
                    break
                if radius < _SMALLEST_RADIUS:
                    # The laws have kinks, so a minimum need not have a zero gradient. A wall of
                    # failed runs, though, is no minimum.
                    return Outcome(point, cost, cost_of(trial) < np.inf, jacobian)
            point, residuals, cost = point + step, trial, cost_of(trial)
        watch(point, cost)
        return Outcome(point, cost, False)


class _LinearModel:
    def __init__(self, jacobian: np.ndarray, residuals: np.ndarray) -> None:
        left, singular, right = np.linalg.svd(jacobian, full_matrices=False)
        felt = singular > 10 * precision().eps * singular[0]
        self.singular, self.directions = singular[felt], right[felt]
        self.projections = left[:, felt].T @ residuals

    def best_step(self, radius: float) -> tuple[np.ndarray, float]:
        """The best step no longer than `radius`, and the fall in cost that it promises."""

        def components(damping: float) -> np.ndarray:
            return -self.singular * self.projections / (self.singular**2 + damping)

        step = components(0)
        if np.linalg.norm(step) > radius:
            enough = 2 * np.linalg.norm(self.singular * self.projections) / radius
            step = components(
                enough * brentq(lambda share: np.linalg.norm(components(share * enough)) - radius, 0, 1, xtol=1e-30)
            )
        change = self.singular * step
        return step @ self.directions, float(-change @ (self.projections + change / 2))
