"""Central differences with lumped mass."""

from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int

from jaxfem.assembly import Body
from jaxfem.assembly.frequency import highest_frequency
from jaxfem.assembly.state import State
from jaxfem.assembly.term import Increment, changed
from jaxfem.kernels import hot_kernel
from jaxfem.model import Model, Obstacle
from jaxfem.shapes import AnyArray, Flag, Nodal, Number, Time, Times
from jaxfem.solvers.krylov import inner, worst_row
from jaxfem.stepping.integrator import Carry, Integrator
from jaxfem.stepping.status import Failure, Status
from jaxfem.tensors import total

_MARGIN = 0.75  # leaves room for the stiffness to grow by three quarters as the body deforms
_SMALLEST_MARGIN = 0.85
_ESTIMATE_ERROR = 0.01
_MOST_STEPS = 1e9
_MOST_STIFFENING = 1e5  # a cell that is collapsing then fails the run, rather than stalling it
_RUNAWAY = 10  # no resolved motion accelerates a node through this many body lengths in one step


class _Plan(NamedTuple):
    frequency: Number
    contact_square: Number
    contact_drag: Number
    viscosity: Number
    stiffest_node: Int[Array, ""]
    uneven: Flag
    extent: Number
    mobility: Nodal

    def critical_step(self, stiffening: Number | float = 1.0) -> Number:
        frequency = jnp.sqrt(stiffening * self.frequency**2 + self.contact_square)
        damped = jnp.hypot(frequency, self.contact_drag / 2) + self.contact_drag / 2
        return 2 / jnp.maximum(damped, self.viscosity * self.frequency**2)


class Explicit(Integrator):
    """Dynamics of second order, free of numerical damping. Unless told, it takes as many substeps as stability needs.

    Example:
        integrator = jf.Explicit()
    """

    contact_stiffness: ClassVar[float] = 2.0

    def plan(self, body: Body, times: Times) -> _Plan:
        fixed, spans = jax.lax.stop_gradient((body, jnp.diff(times)))
        assert fixed.damping is not None
        frequency, node = highest_frequency(fixed)
        springs = sum((contact.springs for contact in fixed.contacts), jnp.zeros(body.node_count))
        dashpots = sum((contact.dashpots for contact in fixed.contacts), jnp.zeros(body.node_count))
        return _Plan(
            frequency=frequency,
            contact_square=jnp.max(springs[:, None] * fixed.mobility),
            contact_drag=jnp.max(dashpots[:, None] * fixed.mobility),
            viscosity=jnp.zeros(()) if fixed.damping.viscosity is None else fixed.damping.viscosity,
            stiffest_node=node,
            uneven=spans.max(initial=0) > 1.01 * spans.min(initial=jnp.inf),
            extent=jnp.linalg.norm(jnp.ptp(fixed.mesh.points, axis=0)),
            mobility=body.mobility,
        )

    def remember(self, body: Body, state: State) -> Nodal:
        """The net force, damping aside."""
        return body.forces_at(state)

    def count_steps(
        self, plan: _Plan, start: Time, end: Time, substeps: Int[AnyArray, ""] | None, status: Status
    ) -> tuple[Int[AnyArray, ""], Status]:
        fewest = jax.lax.stop_gradient(end - start) / plan.critical_step()
        needed = jnp.maximum(jnp.ceil(fewest / _MARGIN), 1)
        # A step that keeps changing length pumps energy into the modes near its limit. Uneven
        # intervals therefore get steps far from the limit, or enough that they differ little.
        needed = jnp.where(plan.uneven, jnp.maximum(needed, jnp.minimum(jnp.ceil(4 * fewest), 10)), needed)
        if substeps is not None:
            too_long = substeps < fewest * (1 + _ESTIMATE_ERROR)
            return substeps, status.failing_if(too_long, Failure.STEP_TOO_LONG, start, plan.stiffest_node, needed)
        status = status.failing_if(~(needed < _MOST_STEPS), Failure.TOO_MANY_STEPS, start, plan.stiffest_node, needed)
        return needed.astype(jnp.int32), status

    @hot_kernel
    def substeps_for(self, model: Model, times: Times) -> Int[AnyArray, ""]:
        """The steps that the longest interval of `times` is given, while the body is at rest."""
        body = Body(model, contact_stiffness=[self.contact_stiffness] * len(model.conditions_of(Obstacle)))
        longest = jnp.diff(times).max()
        return self.count_steps(self.plan(body, times), 0 * longest, longest, None, Status.success())[0]

    def recount(self, body: Body, plan: _Plan, state: State, dt: Time, left: Int[Array, ""]) -> Int[Array, ""]:
        """A cell that is crushed or a rubber that stiffens shortens the steps that are left."""
        if not any(region.material.strain_measure.stiffens for region in body.solid.regions):
            return left
        solid, displacement, dt = jax.lax.stop_gradient((body.solid, state.displacement, dt))
        share = dt / plan.critical_step(jnp.clip(solid.stiffening(displacement), 1, _MOST_STIFFENING))
        more = jnp.minimum(jnp.ceil(left * share / _MARGIN), _MOST_STEPS)
        return jnp.where(share > _SMALLEST_MARGIN, more, left).astype(left.dtype)

    def step(self, body: Body, plan: _Plan, carry: Carry, time: Time, dt: Time) -> Carry:
        before, forces, status = carry
        constraints = body.constraints
        damping = body.damping
        assert damping is not None

        # Damping in proportion to the mass is centred in time. That in proportion to the stiffness has to lag.
        drag = damping.rate * dt / 2
        viscous = damping.viscous_forces(before.displacement, before.velocity)
        first_kick = dt * plan.mobility * (forces / 2 + viscous) - drag * before.velocity
        midway = before.velocity + first_kick
        displacement, travel_left = before.plus("displacement", dt * midway)
        displacement = constraints.enforce(displacement, time)
        mean_velocity = constraints.blend(midway, (displacement - before.displacement) / dt)

        responses = body.static_responses(Increment(before, time, dt, displacement), travel_left)
        forces = total(response.forces for response in responses)
        kick = dt / 2 * plan.mobility * forces
        velocity, speed_left = before.plus("velocity", (first_kick + kick - drag * before.velocity) / (1 + drag))
        velocity = constraints.blend(velocity, mean_velocity)

        resistance = viscous - damping.rate * body.mass * (before.velocity + velocity) / 2
        dissipated, energy_left = before.plus("dissipated", -dt * inner(resistance, mean_velocity))
        state = changed(
            before,
            responses,
            time=time,
            displacement=displacement,
            velocity=velocity,
            reaction=constraints.reaction(forces + resistance - body.mass * (velocity - before.velocity) / dt),
            dissipated=dissipated,
            remainders=before.remainders._replace(
                displacement=travel_left, velocity=speed_left, dissipated=energy_left
            ),
        )
        runaway = ~(2 * dt * jnp.abs(kick) < _RUNAWAY * plan.extent).all()
        node = jax.lax.cond(runaway, lambda: worst_row(kick), lambda: jnp.zeros((), int))  # the search is slow
        return Carry(state, forces, status.failing_if(runaway, Failure.UNSTABLE, time, node))
