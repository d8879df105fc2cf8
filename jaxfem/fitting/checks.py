"""Whether a fit's gradients are right, and whether its mesh and its steps are fine enough."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from jaxfem.errors import JaxfemError
from jaxfem.fitting.coordinates import Coordinates
from jaxfem.fitting.experiments import Experiment
from jaxfem.fitting.experiments.base import Target
from jaxfem.fitting.fit import FEW_PARAMETERS
from jaxfem.fitting.held_steps import hold_steps
from jaxfem.fitting.levels import CELLS_HALVED, FACETS_ROUNDED, ORDER_RAISED, STEPS_HALVED, Change, is_linear
from jaxfem.fitting.posing import differences, pose, pose_at
from jaxfem.fitting.prediction import first_cost
from jaxfem.fitting.zero_start import size_zeros
from jaxfem.tensors import precision

# Kinks spoil a long step, and a solver's tolerance a short one, so the best of several counts.
_STEPS = {64: (1e-6, 1e-8, 1e-4, 1e-3), 32: (3e-3, 1e-3, 1e-2)}
_TOLERANCE = {64: 1e-3, 32: 5e-2}
_TREND_STEP = 0.02


class GradientCheck(NamedTuple):
    """The relative `error` of a derivative against central differences at the best `step`.

    `trend` is how far it is from the slope over ±2%. All are NaN if the value has no effect.
    """

    path: str
    error: float
    step: float
    trend: float

    @property
    def ok(self) -> bool:
        return not self.error > _TOLERANCE[precision().bits]


class Sensitivity(NamedTuple):
    """`shifts` are each experiment's rms and largest change, over its peak.

    `bias` is the relative change in each parameter that would make up for it. `failure` says why there are none.
    """

    change: str
    shifts: dict[str, tuple[float, float]]
    bias: dict[str, float]
    failure: str | None = None


class Checker:
    """At the values in `start`, over all experiments, held out or not."""

    def __init__(
        self,
        experiments: Mapping[str, Experiment],
        model: Target,
        start: Mapping[str, ArrayLike],
        bounds: Mapping[str, tuple[float, float]] | None,
    ) -> None:
        everyone = {name: dataclasses.replace(each, held_out=False) for name, each in experiments.items()}
        self._posed = pose(everyone, model, Coordinates.of(model, start, bounds or {}))
        self._problem = self._posed.problem
        hold_steps(self._problem, np.zeros(self._problem.coordinates.size))
        size_zeros(self._problem)
        first_cost(self._problem)
        self._parameters = self._problem.objective.trial.parameters
        self._origin = np.zeros(self._problem.coordinates.size)
        self._predictions = self._posed.predicted(self._origin)
        self._few = self._parameters.size <= FEW_PARAMETERS
        self._jacobian = self._problem.jacobians([self._origin])[0] if self._few else None

    def gradients(self) -> Iterator[GradientCheck]:
        """Forward mode for each of a few numbers. For many, reverse mode along a random direction in each path."""
        units = np.eye(len(self._origin), self._parameters.size if self._few else 0).T
        if self._jacobian is not None:
            for label, direction in zip(self._parameters.labels, units, strict=True):
                yield self._compare(label, direction, self._jacobian @ direction, 1.0)
            return
        (residuals,) = self._problem.residuals([self._origin])
        random = np.random.default_rng(0)
        slope = jax.jit(jax.grad(lambda point, objective: jnp.sum(objective(point) * residuals)))
        gradient = np.asarray(slope(self._origin, self._problem.objective))
        paths = self._problem.coordinates
        for unknown in self._parameters.unknowns:
            direction = random.uniform(0, 1, len(gradient)) * paths.each(u.path == unknown.path for u in paths.unknowns)
            yield self._compare(unknown.path, direction, gradient @ direction, residuals)

    def _compare(
        self, label: str, direction: np.ndarray, exact: np.ndarray, weights: float | np.ndarray
    ) -> GradientCheck:
        def difference(step: float) -> np.ndarray:
            above, below = self._problem.residuals([step * direction, -step * direction])
            return (above - below) / (2 * step) if self._few else (above - below) @ weights / (2 * step)

        def error(slope: np.ndarray) -> float:
            size = max(np.linalg.norm(slope), np.linalg.norm(exact))
            return float(np.linalg.norm(slope - exact) / size) if np.isfinite(size + np.sum(slope)) and size else np.inf

        trend = difference(_TREND_STEP)
        if self._few and max(np.linalg.norm(trend), np.linalg.norm(exact)) < 10 * np.sqrt(precision().eps):
            return GradientCheck(label, np.nan, np.nan, np.nan)
        errors = {}
        for step in _STEPS[precision().bits]:
            errors[step] = error(difference(step))
            if not errors[step] > 0.01 * _TOLERANCE[precision().bits]:
                break
        best = min(errors, key=errors.__getitem__)
        return GradientCheck(label, errors[best], best, error(trend))

    def refinements(self) -> Iterator[Sensitivity]:
        """The first of each kind that a fit would correct for."""
        meshes = self._posed.level.meshes.values()
        tried = [[STEPS_HALVED], [ORDER_RAISED], [ORDER_RAISED, FACETS_ROUNDED]]
        for changes in tried + [[CELLS_HALVED]] * (not all(map(is_linear, meshes))):
            if found := self._refined(changes):
                yield found

    def _refined(self, changes: list[Change]) -> Sensitivity | None:
        """None if the last of the `changes` has nothing to change."""
        change = changes[-1].name
        level = self._posed.level
        try:
            for each in changes:
                finer = each.make(level)
                level = finer or level
            if finer is None:
                return None
            defects = differences(pose_at(level, self._posed).predicted(self._origin), self._predictions)
        except JaxfemError as error:
            return Sensitivity(change, {}, {}, str(error))
        shifts = {}
        for name, before in self._predictions.items():
            shift = defects[name][:, before.by_quantity[0]]
            shifts[name] = (np.sqrt(np.mean(shift**2)) / before.peak, np.abs(shift).max() / before.peak)
        if self._jacobian is None:
            return Sensitivity(change, shifts, {})
        weighted = [(each.weights * defects[name]).ravel() for name, each in self._posed.comparisons.items()]
        # The cut-off keeps only what is well determined.
        step = -np.linalg.lstsq(self._jacobian, np.concatenate(weighted), rcond=1e-3)[0]
        numbers = self._parameters.numbers(self._origin)
        relative = step[: len(numbers)] * self._parameters.slopes(self._origin) / np.where(numbers, numbers, np.nan)
        return Sensitivity(change, shifts, dict(zip(self._parameters.labels, relative.tolist(), strict=True)))
