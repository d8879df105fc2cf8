"""Central differences with lumped mass."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxfem.assembly import Body
from jaxfem.assembly.frequency import highest_frequency
from jaxfem.stepping.integrator import Integrator, Progress, largest_at
from jaxfem.stepping.state import State
from jaxfem.stepping.status import Failure, Status

_MARGIN = 0.75  # leaves room for the stiffness to grow by three quarters as the body deforms
_ESTIMATE_ERROR = 0.01
_MOST_STEPS = 1e9
_RUNAWAY = 10  # no resolved motion accelerates a node through this many body lengths in one step


class _Plan(NamedTuple):
    critical_step: Array
    stiffest_node: Array
    uneven: Array
    extent: Array
    mobility: Array


class Explicit(Integrator):
    """Second order and free of numerical damping. Unless told, it takes as many substeps as stability needs."""

    def plan(self, body: Body, times: Array) -> _Plan:
        frozen, spans = jax.lax.stop_gradient((body, jnp.diff(times)))
        frequency, node = highest_frequency(frozen)
        critical = 2 / frequency
        if frozen.model.stiffness_damping is not None:
            critical /= jnp.maximum(1, frozen.model.stiffness_damping * frequency)
        uneven = spans.max(initial=0) > 1.01 * spans.min(initial=jnp.inf)
        return _Plan(critical, node, uneven, jnp.linalg.norm(jnp.ptp(frozen.model.mesh.points, axis=0)), body.mobility)

    def remember(self, body: Body, state: State) -> Array:
        """The net force, damping aside."""
        internal, _ = body.internal_forces(state.displacement, state.history, 0.0)
        return internal + body.applied_forces(state.time, state.displacement)

    def count_steps(
        self, plan: _Plan, start: Array, end: Array, substeps: Array | None, status: Status
    ) -> tuple[Array, Status]:
        fewest = jax.lax.stop_gradient(end - start) / plan.critical_step
        needed = jnp.maximum(jnp.ceil(fewest / _MARGIN), 1)
        # A step that keeps changing length pumps energy into the modes near its limit. Uneven
        # intervals therefore get steps far from the limit, or enough that they differ little.
        needed = jnp.where(plan.uneven, jnp.maximum(needed, jnp.minimum(jnp.ceil(4 * fewest), 10)), needed)
        if substeps is not None:
            too_long = substeps < fewest * (1 + _ESTIMATE_ERROR)
            return substeps, status.unless(too_long, Failure.STEP_TOO_LONG, start, plan.stiffest_node, needed)
        status = status.unless(~(needed < _MOST_STEPS), Failure.TOO_MANY_STEPS, start, plan.stiffest_node, needed)
        return needed.astype(jnp.int32), status

    def step(self, body: Body, plan: _Plan, progress: Progress, time: Array, dt: Array) -> Progress:
        state, forces, status = progress
        drag, viscosity = body.model.mass_damping * dt / 2, body.model.stiffness_damping
        impulse = dt / 2 * forces
        if viscosity is not None:
            impulse -= dt * viscosity * (body.stiffness(state.displacement) @ state.velocity)
        midway = (1 - drag) * state.velocity + plan.mobility * impulse
        displacement = jnp.where(body.free, state.displacement + dt * midway, body.held_displacement(time))

        internal, history = body.internal_forces(displacement, state.history, dt)
        forces = internal + body.applied_forces(time, displacement)
        kick = dt / 2 * plan.mobility * forces
        velocity = jnp.where(body.free, (midway + kick) / (1 + drag), (displacement - state.displacement) / dt)

        largest, node = largest_at(kick)
        status = status.unless(~(2 * dt * largest < _RUNAWAY * plan.extent), Failure.UNSTABLE, time, node)
        return Progress(State(time, displacement, velocity, history), forces, status)
