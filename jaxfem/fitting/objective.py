"""The residuals of a fit, as one pytree whose methods can be compiled and differentiated."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import Partial
from jaxtyping import PyTree

from jaxfem.devices import Grid
from jaxfem.fitting.coordinates import Coordinates, Unknown
from jaxfem.fitting.experiments.base import Comparison
from jaxfem.fitting.penalties import Roughness
from jaxfem.fitting.spread import spread
from jaxfem.paths import replace
from jaxfem.shapes import AnyArray

Functions: TypeAlias = Mapping[str, Callable[[PyTree], PyTree]]
"""By name, functions of the model whose squares are minimised."""


class Trial(eqx.Module):
    """From the coordinates that the runs depend on to the model, and to each experiment's slack."""

    target: PyTree
    parameters: Coordinates
    slacks: Coordinates

    @property
    def size(self) -> int:
        return self.parameters.size + self.slacks.size

    def __call__(self, point: AnyArray, slack_number: Array) -> tuple[PyTree, Array]:
        """A `slack_number` counts from 1, and 0 is none."""
        point = jnp.asarray(point)
        slacks = jnp.stack([jnp.zeros(()), *self.slacks.values(point[self.parameters.size :]).values()])
        return replace(self.target, self.parameters.values(point)), slacks[slack_number]


class Contribution(eqx.Module):
    """`simulate(model, slack)`, and `residuals(simulated, nuisance)`, which is a list of arrays."""

    simulate: Partial
    residuals: Partial
    slack_number: PyTree = 0
    from_host: bool = eqx.field(static=True, default=False)
    """Whether `simulate` drives kernels from the host, and so should be called as it is."""


class Objective(eqx.Module):
    """A point is the model's parameters, then the slacks, then the other nuisance quantities."""

    trial: Trial
    nuisance: Coordinates
    terms: tuple[Contribution, ...]
    prefixes: tuple[str, ...] = eqx.field(static=True)
    softness: PyTree
    """For each term's columns, 1 over the size of residual at which the robust loss bends; 0 for least squares."""
    roughness: tuple[Roughness, ...] = ()
    included: PyTree = 1.0
    """0 for each residual that is held back to choose a penalty's weight."""
    grid: Grid | None = eqx.field(static=True, default=None)
    """The devices that the runs are spread over."""

    @staticmethod
    def of(
        comparisons: Mapping[str, Comparison], target: PyTree, parameters: Coordinates, functions: Functions
    ) -> "Objective":
        """The terms of the plain `functions` come after those of the `comparisons`. A lone one is named ""."""
        slacks: list[Unknown] = []
        others: list[Unknown] = []
        terms = []
        prefixes = tuple(f"experiments.{name}." for name in comparisons)
        for prefix, each in zip(prefixes, comparisons.values(), strict=True):
            for name, nuisance in each.nuisance.items():
                (slacks if name == "slack" else others).append(
                    Unknown(prefix + name, nuisance.start, nuisance.scale, confined=nuisance.found)
                )
        numbers = {each.path: number for number, each in enumerate(slacks, 1)}
        for name, each in comparisons.items():
            residuals = Partial(_weighted_errors, each.predict, np.nan_to_num(each.readings.measured), each.weights)
            slack_number = numbers.get(f"experiments.{each.follows or name}.slack", 0)
            terms.append(Contribution(each.simulate, residuals, slack_number, each.from_host))
        trial = Trial(target, parameters, Coordinates(slacks))
        softness = [np.zeros(len(each.readings.columns)) for each in comparisons.values()]
        terms += map(_of_function, functions.values())
        softness += [np.zeros(())] * len(functions)
        prefixes += tuple(f"experiments.{name}." if name else "" for name in functions)
        return Objective(trial, Coordinates(others), tuple(terms), prefixes, softness)

    @property
    def coordinates(self) -> Coordinates:
        return Coordinates((*self.trial.parameters.unknowns, *self.trial.slacks.unknowns, *self.nuisance.unknowns))

    def nuisance_of(self, term: int, point: PyTree) -> dict[str, Array]:
        values = self.nuisance.values(point[self.trial.size :])
        split = ((*path.rpartition("."), value) for path, value in values.items())
        return {name: value for owner, dot, name, value in split if owner + dot == self.prefixes[term]}

    def errors(self, simulated: Sequence[PyTree], point: Array) -> list[list[Array]]:
        """Each term's residuals, before the robust loss."""
        return [term.residuals(simulated[k], self.nuisance_of(k, point)) for k, term in enumerate(self.terms)]

    def residuals(self, simulated: Sequence[PyTree], point: Array) -> Array:
        """Half their squares add up to the cost."""
        data = [
            _softened(jnp.asarray(array, float), self.softness[k]).ravel()
            for k, arrays in enumerate(self.errors(simulated, point))
            for array in arrays
        ]
        fields = self.trial.parameters.split(point)
        penalties = [each.residuals(fields[each.path]) for each in self.roughness]
        return jnp.concatenate([self.included * jnp.concatenate([point[:0], *data]), *penalties])

    def __call__(self, point: Array) -> Array:
        tasks = [(term.simulate, term.slack_number, point) for term in self.terms]
        if self.grid is None:
            return self.residuals([run_task(self.trial, task) for task in tasks], point)
        return self.residuals(spread(run_task, self.trial, tasks, self.grid), point)


def run_task(trial: Trial, task: tuple[Partial, PyTree, Array]) -> PyTree:
    """A term's run, given its `simulate`, its slack's number and a point."""
    simulate, slack_number, point = task
    return simulate(*trial(point, slack_number))


def _of_function(residual: Callable[[PyTree], PyTree]) -> Contribution:
    return Contribution(Partial(lambda model, _: _real_arrays(residual(model))), Partial(_as_they_are))


def _as_they_are(arrays: list[Array], nuisance: PyTree) -> list[Array]:
    return arrays


def _real_arrays(residual: PyTree) -> list[Array]:
    """A complex array counts as its real and its imaginary part."""
    parts = ((leaf.real, leaf.imag) if jnp.iscomplexobj(leaf) else (leaf,) for leaf in jax.tree.leaves(residual))
    return [part for each in parts for part in each]


def _weighted_errors(
    predict: Partial, measured: Array, weights: Array, simulated: PyTree, nuisance: PyTree
) -> list[Array]:
    return [weights * (predict(simulated, nuisance) - measured)]


def _softened(residuals: Array, softness: Array) -> Array:
    """The root of Cauchy's loss, log(1 + (softness·r)²)/softness², with the sign of r."""
    square = (softness * residuals) ** 2
    small = square < 1e-4
    far = jnp.where(small, 1, square)
    return residuals * jnp.sqrt(jnp.where(small, 1 - square / 2 + square**2 / 3, jnp.log1p(far) / far))
