"""Central differences with lumped mass."""

from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxfem.assembly import Body
from jaxfem.assembly.frequency import highest_frequency
from jaxfem.model import Model, Obstacle
from jaxfem.parameters import Value
from jaxfem.stepping.integrator import Integrator, Progress, largest_at
from jaxfem.stepping.state import State
from jaxfem.stepping.status import Failure, Status

_MARGIN = 0.75  # leaves room for the stiffness to grow by three quarters as the body deforms
_SMALLEST_MARGIN = 0.85
_ESTIMATE_ERROR = 0.01
_MOST_STEPS = 1e9
_MOST_STIFFENING = 1e5  # a cell that is collapsing then fails the run, rather than stalling it
_RUNAWAY = 10  # no resolved motion accelerates a node through this many body lengths in one step


class _Plan(NamedTuple):
    frequency: Array
    contact_square: Array
    contact_drag: Array
    viscosity: Array
    stiffest_node: Array
    uneven: Array
    extent: Array
    mobility: Array

    def critical_step(self, stiffening: Array | float = 1.0) -> Array:
        frequency = jnp.sqrt(stiffening * self.frequency**2 + self.contact_square)
        damped = jnp.hypot(frequency, self.contact_drag / 2) + self.contact_drag / 2
        return 2 / jnp.maximum(damped, self.viscosity * self.frequency**2)


class Explicit(Integrator):
    """Second order and free of numerical damping. Unless told, it takes as many substeps as stability needs."""

    contact_stiffness: ClassVar[float] = 2.0

    def plan(self, body: Body, times: Array) -> _Plan:
        frozen, spans = jax.lax.stop_gradient((body, jnp.diff(times)))
        model, (frequency, node) = frozen.model, highest_frequency(frozen)
        springs = sum((contact.springs for contact in frozen.contacts), jnp.zeros(body.node_count))
        dashpots = sum((contact.dashpots for contact in frozen.contacts), jnp.zeros(body.node_count))
        square, drag = (jnp.max(each[:, None] * frozen.mobility) for each in (springs, dashpots))
        viscosity = jnp.zeros(()) if model.stiffness_damping is None else model.stiffness_damping
        uneven = spans.max(initial=0) > 1.01 * spans.min(initial=jnp.inf)
        extent = jnp.linalg.norm(jnp.ptp(frozen.mesh.points, axis=0))
        return _Plan(frequency, square, drag, viscosity, node, uneven, extent, body.mobility)

    def remember(self, body: Body, state: State) -> Array:
        """The net force, damping aside."""
        return body.forces_at(state)

    def count_steps(
        self, plan: _Plan, start: Array, end: Array, substeps: Array | None, status: Status
    ) -> tuple[Array, Status]:
        fewest = jax.lax.stop_gradient(end - start) / plan.critical_step()
        needed = jnp.maximum(jnp.ceil(fewest / _MARGIN), 1)
        # A step that keeps changing length pumps energy into the modes near its limit. Uneven
        # intervals therefore get steps far from the limit, or enough that they differ little.
        needed = jnp.where(plan.uneven, jnp.maximum(needed, jnp.minimum(jnp.ceil(4 * fewest), 10)), needed)
        if substeps is not None:
            too_long = substeps < fewest * (1 + _ESTIMATE_ERROR)
            return substeps, status.unless(too_long, Failure.STEP_TOO_LONG, start, plan.stiffest_node, needed)
        status = status.unless(~(needed < _MOST_STEPS), Failure.TOO_MANY_STEPS, start, plan.stiffest_node, needed)
        return needed.astype(jnp.int32), status

    def substeps_for(self, model: Model, times: Value) -> int:
        """The steps that the longest interval of `times` is given, while the body is at rest."""
        springs, longest = [self.contact_stiffness] * len(model.conditions_of(Obstacle)), jnp.diff(times).max()
        plan = jax.jit(lambda model: self.plan(Body(model, True, springs), times))(model)
        return int(self.count_steps(plan, 0 * longest, longest, None, Status.success())[0])

    def recount(self, body: Body, plan: _Plan, state: State, dt: Array, left: Array) -> Array:
        """A cell that is crushed or a rubber that stiffens shortens the steps that are left."""
        if not any(region.material.strain_measure.stiffens for region in body.regions):
            return left
        body, displacement, dt = jax.lax.stop_gradient((body, state.displacement, dt))
        share = dt / plan.critical_step(jnp.clip(body.stiffening(displacement), 1, _MOST_STIFFENING))
        return jnp.where(
            share > _SMALLEST_MARGIN, jnp.minimum(jnp.ceil(left * share / _MARGIN), _MOST_STEPS), left
        ).astype(left.dtype)

    def step(self, body: Body, plan: _Plan, progress: Progress, time: Array, dt: Array) -> Progress:
        state, forces, status = progress
        drag, viscous = body.model.mass_damping * dt / 2, body.viscous_forces(state.displacement, state.velocity)
        midway = (1 - drag) * state.velocity + dt * plan.mobility * (forces / 2 + viscous)
        displacement = jnp.where(body.free, state.displacement + dt * midway, body.held_displacement(time))
        mean_velocity = jnp.where(body.free, midway, (displacement - state.displacement) / dt)

        internal, history = body.internal_forces(displacement, state.history, dt)
        contact, touches = body.contact_forces(state.contacts, state.time, time, state.displacement, displacement)
        forces = internal + contact + body.applied_forces(time, displacement)
        kick = dt / 2 * plan.mobility * forces
        velocity = jnp.where(body.free, (midway + kick) / (1 + drag), mean_velocity)

        damping = viscous - body.model.mass_damping * body.mass * (state.velocity + velocity) / 2
        reaction = jnp.where(body.free, 0, body.mass * (velocity - state.velocity) / dt - forces - damping)
        dissipated = state.dissipated - dt * jnp.sum(damping * mean_velocity)
        runaway = ~(2 * dt * jnp.abs(kick) < _RUNAWAY * plan.extent).all()
        node = jax.lax.cond(runaway, lambda: largest_at(kick)[1], lambda: jnp.zeros((), int))  # the search is slow
        status = status.unless(runaway, Failure.UNSTABLE, time, node)
        return Progress(State(time, displacement, velocity, history, reaction, touches, dissipated), forces, status)
