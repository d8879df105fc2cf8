"""The driver: one loop over `times` for every integrator."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxfem.assembly import Body
from jaxfem.assembly.renumbering import converted_memory, divided, inward, outward
from jaxfem.errors import InputError, SimulationError, check_count
from jaxfem.model import Model, Obstacle
from jaxfem.parameters import Value, as_floats, check_increasing, is_traced
from jaxfem.paths import replace
from jaxfem.solvers.loops import blocked_scan, recomputed, repeat
from jaxfem.stepping.integrator import Integrator, Progress
from jaxfem.stepping.observables import Observable, placed
from jaxfem.stepping.screening import check_held, screen
from jaxfem.stepping.state import State, check_belongs, starting_state, touches_of
from jaxfem.stepping.status import Status

Observers: TypeAlias = Mapping[str, Observable | Callable[[State], Any]]


class Run(eqx.Module):
    """`observed[name]` has one row for each of `times`, the first included; `state` is the last."""

    times: Array
    observed: dict[str, Any]
    state: State
    status: Status


class Frame(NamedTuple):
    """A run at one of its times. `memory` is what the integrator carries beside the state."""

    number: int
    state: State
    observed: dict[str, Any]
    memory: list[Any]


def simulate(
    model: Model,
    integrator: Integrator,
    times: Value,
    observe: Observers | None = None,
    substeps: int | None = None,
    state: State | None = None,
    callback: Callable[[Frame], None] | None = None,
) -> Run:
    """Step `model` through `times`, from `state` or from rest.

    `substeps` is the number of equal steps in each interval: by default 1, or under `Explicit` as
    many as stability needs. `callback` sees each frame as it is finished, outside `jit` only.

    A failure raises `SimulationError`. Under a transformation that hides the values, such as `jit`,
    it is reported in `status` instead, and every output is NaN.
    """
    times, state = as_floats(times), _released(state, model)
    job = _job(model, integrator, times, observe, substeps, state)
    if callback is None:
        run, finished = _run(job, model, times, state)
    elif is_traced(model, times, state):
        raise InputError("a callback cannot be used under jit, grad or vmap")
    else:
        run, finished = _run_frame_by_frame(job, model, times, state, callback)

    if is_traced(run.status.code):
        return _poisoned_if_failed(run, (model, times, state))
    if not run.status.ok:
        times, observed = jax.tree.map(lambda rows: rows[: int(finished)], (times, run.observed))
        raise SimulationError(run.status.explain(model), Run(times, observed, run.state, run.status))
    return run


def frames(
    model: Model,
    integrator: Integrator,
    times: Value,
    observe: Observers | None = None,
    substeps: int | None = None,
    state: State | None = None,
    after: Frame | None = None,
) -> Iterator[Frame]:
    """The frames of `simulate` one by one, with none kept. Those `after` one of them come out the same to the bit."""
    times, state, after = as_floats(times), _released(state, model), _released(after, model)
    job = _job(model, integrator, times, observe, substeps, state)
    for number, progress, row in _stepped(job, model, times, state, after):
        if not progress.status.ok:
            raise SimulationError(progress.status.explain(model))
        yield Frame(number, progress.state, row, jax.tree.leaves(progress.memory))


def _released(given: Any, model: Any) -> Any:
    """From the devices of an earlier run, which may not be this mesh's."""
    partitioned = isinstance(model, Model) and model.mesh.devices
    return jax.device_get(given) if partitioned and not is_traced(given) else given


def _job(model: Model, integrator: Integrator, times: Any, observe: Any, substeps: Any, state: Any) -> "_Job":
    check_arguments(model, integrator, times, observe or {}, substeps, state)
    return _Job(integrator, placed(observe or {}, model), None if substeps is None else np.asarray(substeps, np.int32))


@jax.jit
def _poisoned_if_failed(run: Run, inputs: Any) -> Run:
    """The poison is tied to every input, so that derivatives are NaN too, even if no step was taken."""
    tie = sum(leaf.mean() for leaf in jax.tree.leaves(inputs) if eqx.is_inexact_array(leaf) and leaf.size)
    poison = jnp.where(run.status.ok, 0, jnp.nan) * tie
    observed, state = jax.tree.map(
        lambda x: x + poison.astype(x.dtype) if eqx.is_inexact_array(x) else x, (run.observed, run.state)
    )
    return Run(run.times, observed, state, run.status)


def measure(model: Model, state: State, observe: Observers) -> dict[str, Any]:
    """Observables of a state that is already in hand."""
    check_belongs(state, model)
    return _measure_anew(model, _released(state, model), placed(observe, model))


@eqx.filter_jit
def _measure_anew(model: Model, state: State, observe: dict[str, Any]) -> dict[str, Any]:
    body = Body(model)
    return _measure(body, starting_state(body, state), observe)


def _measure(body: Body, state: State, observe: dict[str, Any]) -> dict[str, Any]:
    def value(observer: Any) -> Any:
        if isinstance(observer, Observable):
            return observer.measure(body, state)
        return jax.tree.map(jnp.asarray, observer(outward(body, state)))

    return body.mesh.whole({name: value(each) for name, each in observe.items()})


def check_arguments(model: Any, integrator: Any, times: Any, observe: Any, substeps: Any, state: Any = None) -> None:
    """Raise what `simulate` would, before the run is compiled."""
    times = as_floats(times)
    if not isinstance(model, Model):
        raise InputError(f"model must be a Model, not {type(model).__name__}")
    if not isinstance(integrator, Integrator):
        raise InputError(f"integrator must be an object such as Explicit() or SemiImplicit(), not {integrator!r}")
    if not isinstance(times, Array) or times.ndim != 1 or not len(times):
        raise InputError("times must be a list of one or more numbers")
    if substeps is not None:
        check_count("substeps", substeps)
    if not isinstance(observe, Mapping):
        raise InputError('observe must map names to observables, as in {"energy": Energy()}')
    for name, observer in observe.items():
        if isinstance(observer, type) or not (isinstance(observer, Observable) or callable(observer)):
            raise InputError(f"observe[{name!r}] must be an observable or a function of the state, not {observer!r}")
    check_increasing("times", times)
    integrator.check_on(model)
    if state is not None:
        check_belongs(state, model)
    if not integrator.has_inertia:
        check_held(model, times, state)


class _Job(eqx.Module):
    """The stages of a run, which the two drivers below put in order."""

    integrator: Integrator
    observe: dict[str, Any]
    substeps: Any

    @eqx.filter_jit
    def begin(self, model: Model, times: Array, state: State | None) -> tuple[Body, Any, Progress, dict[str, Any]]:
        model, state = jax.tree.map(lambda x: x.astype(float) if eqx.is_inexact_array(x) else x, (model, state))
        default, touches = self.integrator.contact_stiffness, touches_of(model, state) or ()
        springs = [jnp.where(touch.stiffness > 0, touch.stiffness, default) for touch in touches]
        body = Body(model, self.integrator.has_inertia, springs or [default] * len(model.conditions_of(Obstacle)))
        state = replace(starting_state(body, state), {"time": times[0]})
        status = screen(model, body, times, state, self.observe.values(), self.integrator.has_inertia)
        progress = Progress(*divided(body, state, self.integrator.remember(body, state)), status)
        return body, self.integrator.plan(body, times), progress, _measure(body, state, self.observe)

    @eqx.filter_jit
    def advance(self, body: Body, plan: Any, progress: Progress, end: Any) -> tuple[Progress, dict[str, Any]]:
        start = progress.state.time
        count, status = self.integrator.count_steps(plan, start, end, self.substeps, progress.status)
        progress = progress._replace(status=status)
        if count is None:
            progress = recomputed(lambda: self.integrator.step(body, plan, progress, end, end - start))
        else:
            constants = (self.integrator, body, plan, end, self.substeps)
            progress, _, _ = repeat(_substep, _steps_left, constants, (progress, (end - start) / count, count))
        progress = Progress(*divided(body, progress.state, progress.memory), progress.status)
        return progress, recomputed(lambda: _measure(body, progress.state, self.observe))


def _substep(constants: tuple[Any, ...], carry: tuple[Progress, Array, Array]) -> tuple[Progress, Array, Array]:
    (integrator, body, plan, end, substeps), (progress, dt, left) = constants, carry
    if substeps is None:
        needed = integrator.recount(body, plan, progress.state, dt, left)
        dt, left = dt * (left / needed).astype(dt.dtype), needed
    return integrator.step(body, plan, progress, end - (left - 1) * dt, dt), dt, left - 1


def _steps_left(carry: tuple[Progress, Array, Array]) -> Array:
    return (carry[2] > 0) & carry[0].status.ok


@eqx.filter_jit
def _run(job: _Job, model: Model, times: Array, state: State | None) -> tuple[Run, Array]:
    """The run, and the number of frames that it finished."""
    body, plan, first, first_row = job.begin(model, times, state)

    def advance(progress: Progress, end: Array) -> tuple[Progress, tuple[Any, Array]]:
        progress, row = job.advance(body, plan, progress, end)
        return progress, (row, progress.status.ok)

    last, (rows, finished) = blocked_scan(advance, first, times[1:])
    observed = jax.tree.map(lambda row, rows: jnp.concatenate([row[None], rows]), first_row, rows)
    last = _for_user(body, last)
    return Run(times, body.mesh.whole(observed), last.state, last.status), finished.sum() + first.status.ok


def _for_user(body: Body, progress: Progress) -> Progress:
    return _outward(body, progress) if body.mesh.is_reordered else progress


@jax.jit
def _outward(body: Body, progress: Progress) -> Progress:
    (state, memory, status), mesh = progress, body.mesh
    return Progress(outward(body, state), converted_memory(memory, mesh.outward), status.renumbered(mesh.node_at))


def _stepped(
    job: _Job, model: Model, times: Array, state: State | None, after: Frame | None = None
) -> Iterator[tuple[int, Progress, dict[str, Any]]]:
    """A loop on the host over one compiled interval. It ends with the first frame that fails."""
    body, plan, progress, row = job.begin(model, times, state)
    if after is None or not progress.status.ok:
        yield 0, _for_user(body, progress), jax.device_get(row)
    else:
        state, (fresh, structure) = inward(body, after.state), jax.tree.flatten(_for_user(body, progress).memory)
        fits = list(map(np.shape, fresh)) == list(map(np.shape, after.memory))
        if fits:
            memory = converted_memory(jax.tree.unflatten(structure, after.memory), body.mesh.inward)
        else:
            memory = job.integrator.remember(body, state)
        progress = Progress(*divided(body, state, memory), progress.status)
    first = after.number + 1 if after else 1
    for number, end in enumerate(np.asarray(times)[first:], first):
        if not progress.status.ok:
            return
        progress, row = job.advance(body, plan, progress, np.asarray(end))
        yield number, _for_user(body, progress), jax.device_get(row)


def _run_frame_by_frame(
    job: _Job, model: Model, times: Array, state: State | None, callback: Callable[[Frame], None]
) -> tuple[Run, Any]:
    rows = []
    for number, progress, row in _stepped(job, model, times, state):
        rows.append(row)
        if progress.status.ok:
            callback(Frame(number, progress.state, row, jax.tree.leaves(progress.memory)))
    observed = jax.tree.map(lambda *each: jnp.asarray(np.stack(each)), *rows)
    return Run(times, observed, progress.state, progress.status), len(rows) - (not progress.status.ok)
