"""Implicit dynamics: the trapezoidal rule, or generalised-α."""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from jaxfem.assembly import Body
from jaxfem.errors import ParameterError
from jaxfem.stepping.implicit import Implicit, Memory, Motion
from jaxfem.stepping.integrator import Progress
from jaxfem.stepping.state import State


class Newmark(Implicit):
    """Second order, with long steps. `spectral_radius` is what a step leaves of a mode far too fast for it.

    At 1 there is no numerical damping. Below that it is generalised-α, in Arnold and Brüls' form,
    which balances the forces at the end of the step.
    """

    spectral_radius: float = eqx.field(static=True, default=1.0)

    def check(self) -> None:
        super().check()
        if not isinstance(self.spectral_radius, int | float) or not 0 <= self.spectral_radius <= 1:
            raise ParameterError(f"spectral_radius must be from 0 to 1, not {self.spectral_radius!r}")

    @property
    def contact_lead(self) -> float:
        """The mean of two contact forces creates energy when a node lifts off, so the later one acts throughout."""
        return self.spectral_radius

    def remember(self, body: Body, state: State) -> Memory:
        """The true acceleration, and the filtered one that moves the nodes."""
        forces = body.forces_at(state) + body.damping_forces(state.displacement, state.velocity)
        return Memory(jnp.zeros(()), (body.mobility * forces,) * 2)

    def predict(self, body: Body, progress: Progress, time: Array, dt: Array, cautious: Array) -> Array:
        return progress.state.displacement + jnp.where(cautious, 0, dt) * progress.state.velocity

    def motion(self, body: Body, progress: Progress, time: Array, dt: Array, displacement: Array) -> tuple[Motion, Any]:
        state, (true, filtered), radius = progress.state, progress.memory.own, self.spectral_radius
        alpha_m, alpha_f = (2 * radius - 1) / (radius + 1), radius / (radius + 1)
        gamma = 0.5 + alpha_f - alpha_m
        beta = (gamma + 0.5) ** 2 / 4
        mean_velocity = (displacement - state.displacement) / dt
        new_filtered = ((mean_velocity - state.velocity) / dt - (0.5 - beta) * filtered) / beta
        velocity = state.velocity + dt * ((1 - gamma) * filtered + gamma * new_filtered)
        new_true = ((1 - alpha_m) * new_filtered + alpha_m * filtered - alpha_f * true) / (1 - alpha_f)
        # The rule would ring for ever after a kink in a support's curve, so supports get differences.
        velocity = jnp.where(body.free, velocity, mean_velocity)
        new_true, new_filtered = (
            jnp.where(body.free, a, (velocity - state.velocity) / dt) for a in (new_true, new_filtered)
        )
        rates = (gamma / (beta * dt), (1 - alpha_m) / ((1 - alpha_f) * beta * dt**2))
        return Motion(velocity, new_true, *rates), (new_true, new_filtered)
