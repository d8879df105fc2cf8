"""A least-squares problem as the optimisers see it: NumPy arrays, from stages that are compiled apart.

Each experiment's run is a stage, so that experiments of one shape, and later fits, share its program.
"""

import collections
import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import Partial
from jaxtyping import PyTree

from jaxfem.errors import ParameterError, SimulationError
from jaxfem.fitting.coordinates import Coordinates
from jaxfem.fitting.experiments.specimen import rig_of
from jaxfem.fitting.objective import Contribution, Objective, Trial
from jaxfem.fitting.spread import spread
from jaxfem.kernels import hot_kernel, kernel

_KEPT_BYTES = 2e6  # of earlier runs. The checks of a result come back to the same points


def cost_of(residuals: np.ndarray) -> float:
    """Half the sum of squares, or infinity where the simulation failed, so that any other point is better."""
    with np.errstate(over="ignore"):
        return float(residuals @ residuals) / 2 if np.isfinite(residuals).all() else np.inf


_trial_at = kernel(Trial.__call__)


def _run(simulate: Partial, model: PyTree, slack: Array) -> PyTree:
    return simulate(model, slack)


def _linearise(simulate: Partial, trial: Trial, slack_number: Array, points: Array) -> tuple[PyTree, PyTree]:
    """The derivatives of a run, along their last axis, and the run itself; for one point or for a batch."""
    both = jax.jacfwd(lambda point: (simulate(*trial(point, slack_number)),) * 2, has_aux=True)
    return both(points) if points.ndim == 1 else jax.vmap(both)(points)


def _linearise_spread(objective: Objective, points: Array) -> list[tuple[PyTree, PyTree]]:
    """As `_linearise` gives for each term, with a task for each term and point."""
    assert objective.grid is not None
    tasks = [(term.simulate, term.slack_number, point) for term in objective.terms for point in jnp.atleast_2d(points)]
    found = spread(lambda trial, task: _linearise(task[0], trial, *task[1:]), objective.trial, tasks, objective.grid)
    if points.ndim == 1:
        return found
    by_term = (found[first : first + len(points)] for first in range(0, len(found), len(points)))
    return [jax.tree.map(lambda *each: jnp.stack(each), *runs) for runs in by_term]


def _jacobian(objective: Objective, simulated: PyTree, slopes: PyTree, point: Array) -> Array:
    _, linear = jax.linearize(objective.residuals, simulated, point)
    still = jax.tree.map(jnp.zeros_like, simulated)
    deep = objective.trial.size
    units = jnp.eye(len(point))
    through_runs = jax.vmap(linear, (-1, 0), 1)(slopes, units[:deep])
    return jnp.hstack([through_runs, jax.vmap(linear, (None, 0), 1)(still, units[deep:])])


class _Stages(NamedTuple):
    run: Callable
    linearise: Callable
    linearise_spread: Callable
    errors: Callable
    residuals: Callable
    jacobian: Callable

    @staticmethod
    def fresh() -> "_Stages":
        functions = (
            _run,
            _linearise,
            _linearise_spread,
            Objective.errors,
            Objective.residuals,
            _jacobian,
        )
        return _Stages(*(hot_kernel(functools.partial(function)) for function in functions))


_SHARED = _Stages.fresh()


class Problem:
    """With a `batch`, that many points are run at once, and always with their derivatives.

    Programs are `shared` with other problems, unless they hold a user's function, which they would keep alive.
    """

    def __init__(self, objective: Objective, batch: int | None = None, shared: bool = True) -> None:
        self.objective = objective
        self.coordinates = objective.coordinates
        self.batch = batch or 1
        self._always_slopes = batch is not None
        self._stages = _SHARED if shared else _Stages.fresh()
        self._recent: collections.OrderedDict[bytes, tuple[PyTree, PyTree]] = collections.OrderedDict()
        self._held = np.zeros(self.coordinates.size, bool)

    def change(self, **settings: PyTree) -> None:
        """New settings of the objective, which leave its runs as they are."""
        self.objective = dataclasses.replace(self.objective, **settings)

    def restart(self, parameters: Coordinates) -> None:
        """With other starts for the same `parameters`."""
        self.change(trial=dataclasses.replace(self.objective.trial, parameters=parameters))
        self.coordinates = self.objective.coordinates
        self._recent.clear()

    def rerun_with(self, terms: Sequence[Contribution]) -> None:
        """With other `terms`, for which the runs so far do not hold."""
        self.change(terms=tuple(terms))
        self._recent.clear()

    def trial_at(self, point: np.ndarray, term: Contribution) -> tuple[PyTree, Array]:
        """The model and the slack with which a `term` is run at a `point`."""
        trial = self.objective.trial
        return _trial_at(trial, point[: trial.size], term.slack_number)

    @contextlib.contextmanager
    def holding(self, held: np.ndarray) -> Iterator[None]:
        """Inside, the Jacobian's columns are zero for the numbers that are `held`, so that no step moves those."""
        before = self._held
        self._held = held.copy()
        try:
            yield
        finally:
            self._held = before

    def residuals(self, points: Sequence[np.ndarray]) -> list[np.ndarray]:
        runs = zip(self._runs(points, self._always_slopes), points, strict=True)
        return [np.asarray(self._stages.residuals(self.objective, run, point), float) for (_, run), point in runs]

    def jacobians(self, points: Sequence[np.ndarray]) -> list[np.ndarray]:
        runs = zip(self._runs(points, True), points, strict=True)
        found = (self._stages.jacobian(self.objective, run, slopes, at) for (slopes, run), at in runs)
        return [np.where(self._held, 0, np.asarray(jacobian, float)) for jacobian in found]

    def simulated(self, point: np.ndarray) -> list[PyTree]:
        return self._runs([point], self._always_slopes)[0][1]

    def errors(self, point: np.ndarray) -> list[list[np.ndarray]]:
        """Each term's residuals in their own shapes, before the robust loss."""
        arrays = self._stages.errors(self.objective, self.simulated(point), point)
        return jax.tree.map(lambda array: np.asarray(array, float), arrays)

    def run_unguarded(self, term: int, point: np.ndarray) -> None:
        """Outside `jit`, where a run that fails says why."""
        chosen = self.objective.terms[term]
        chosen.simulate(*self.objective.trial(jnp.asarray(point, float), jnp.asarray(chosen.slack_number)))

    def _runs(self, points: Sequence[np.ndarray], with_slopes: bool) -> list[tuple[PyTree, PyTree]]:
        """Each point's derivatives, or None, and runs. The latest are kept: a nuisance quantity does not alter them."""
        wanted = [point[: self.objective.trial.size] for point in points]
        known = {key: found for key, found in self._recent.items() if found[0] is not None or not with_slopes}
        missing = list({point.tobytes(): point for point in wanted if point.tobytes() not in known}.values())
        for first in range(0, len(missing), self.batch):
            some = missing[first : first + self.batch]
            for point, found in zip(some, self._evaluate(some, with_slopes), strict=True):
                known[point.tobytes()] = self._recent[point.tobytes()] = found
        while len(self._recent) > 2 * self.batch and _bytes_of(list(self._recent.values())) > _KEPT_BYTES:
            self._recent.popitem(last=False)
        return [known[point.tobytes()] for point in wanted]

    def _evaluate(self, points: list[np.ndarray], with_slopes: bool) -> list[tuple[PyTree, PyTree]]:
        trial = self.objective.trial
        terms = self.objective.terms
        if not with_slopes or not trial.size:
            runs = _once_each(lambda term: self._run(term, points[0]), terms)
            return [(jax.tree.map(lambda leaf: np.zeros((*leaf.shape, 0)), runs) if not trial.size else None, runs)]
        padded = points[0] if self.batch == 1 else np.stack(points + points[:1] * (self.batch - len(points)))
        if self.objective.grid is None:
            pairs = _once_each(
                lambda term: self._stages.linearise(term.simulate, trial, term.slack_number, padded), terms
            )
        else:  # without the settings that change during a fit, which would compile it again
            settled = dataclasses.replace(self.objective, roughness=(), included=1.0)
            pairs = self._stages.linearise_spread(settled, padded)
        pairs = jax.device_get(pairs)
        both = [slopes for slopes, _ in pairs], [run for _, run in pairs]
        return [both] if self.batch == 1 else [jax.tree.map(lambda x, k=k: x[k], both) for k in range(len(points))]

    def _run(self, term: Contribution, point: np.ndarray) -> PyTree:
        arguments = (term.simulate, *self.trial_at(point, term))
        rig = rig_of(term.simulate)
        if term.from_host and not (rig and rig.repays_compiling):
            with contextlib.suppress(SimulationError, ParameterError):
                return _run(*arguments)
            # NaN, as a compiled run gives when it fails.
            return jax.tree.map(lambda leaf: np.full(leaf.shape, np.nan), jax.eval_shape(self._stages.run, *arguments))
        return self._stages.run(*arguments)


def _bytes_of(runs: PyTree) -> int:
    """With what Python spends on each array."""
    return sum(np.asarray(leaf).nbytes + 10_000 for leaf in jax.tree.leaves(runs))


def _once_each(run: Callable[[Contribution], PyTree], terms: Sequence[Contribution]) -> list[PyTree]:
    """`run` for each term. Meshed ones with the same inputs, as repeats of a test may have, share the outcome."""
    inputs = [(term.simulate, term.slack_number) for term in terms]
    found: list[PyTree] = []
    for term, own in zip(terms, inputs, strict=True):
        alike = (outcome for outcome, theirs in zip(found, inputs, strict=False) if _same(own, theirs))
        shared = next(alike, None) if term.from_host else None
        found.append(run(term) if shared is None else shared)
    return found


def _same(first: PyTree, second: PyTree) -> bool:
    structures = {jax.tree.structure(first), jax.tree.structure(second)}
    return len(structures) == 1 and jax.tree.all(jax.tree.map(np.array_equal, first, second))


def as_curve(array: np.ndarray, trailing: int = 0) -> np.ndarray:
    """A residual as (steps along the curve, columns, `trailing` axes). A short first axis gives way to the longest."""
    rank = array.ndim - trailing
    if rank > 1 and len(array) < 12:
        array = np.moveaxis(array, int(np.argmax(array.shape[:rank])), 0)
    return array.reshape(len(array) if rank else 1, -1, *array.shape[rank:])
