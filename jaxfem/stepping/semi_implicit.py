"""Backward Euler, linearised once in each step with the corotated stiffness."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxfem.assembly import Body
from jaxfem.errors import InputError
from jaxfem.materials import CreepPlasticity, Elastic
from jaxfem.model import Model, Obstacle
from jaxfem.stepping.integrator import Progress, Solving
from jaxfem.stepping.state import State


class SemiImplicit(Solving):
    """First order, with long steps and numerical damping: OpenTissue's step."""

    def check_on(self, model: Model) -> None:
        super().check_on(model)
        for material in model.materials.values():
            if not isinstance(material, Elastic | CreepPlasticity) or material.strain_measure.stiffens:
                raise InputError(
                    f"SemiImplicit never iterates, so it needs a stiffness that only turns as the body deforms, "
                    f"and this {type(material).__name__} has none. Use Newmark or Explicit"
                )
        if model.conditions_of(Obstacle):
            raise InputError(
                "SemiImplicit never iterates, so it cannot find where the body touches. Use Newmark or Explicit"
            )

    def step(self, body: Body, plan: Any, progress: Progress, time: Array, dt: Array) -> Progress:
        state, _, status = progress
        model, free, tolerance = body.model, body.free, self.solve_tolerance
        internal, history = body.internal_forces(state.displacement, state.history, dt)
        forces = internal + body.applied_forces(time, state.displacement)
        stiffness = body.stiffness(state.displacement)
        drag = dt * model.mass_damping * body.mass
        weight = dt * (dt if model.stiffness_damping is None else dt + model.stiffness_damping)

        # Solving for the change of velocity starts the iteration from the last velocity.
        held = body.held_displacement(time)
        guess = jnp.where(free, state.velocity, (held - state.displacement) / dt)
        impulse = dt * forces - drag * guess - weight * (stiffness @ guess)
        change, convergence = stiffness.solver(body.mass + drag, weight, free, tolerance, self.max_iterations)(impulse)
        velocity = guess + change
        displacement = jnp.where(free, state.displacement + dt * velocity, held)
        reaction = body.mass * (guess - state.velocity) - impulse + weight * (stiffness @ change)
        damping = body.damping_forces(state.displacement, velocity)
        dissipated = state.dissipated - dt * jnp.sum(damping * velocity)
        state = State(time, displacement, velocity, history, jnp.where(free, 0, reaction / dt), (), dissipated)
        return Progress(state, None, self.judge(status, convergence, tolerance, time))
