"""Equilibrium at each time, without inertia."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from jaxfem.assembly import Body
from jaxfem.parameters import at_time
from jaxfem.solvers.krylov import inner
from jaxfem.stepping.implicit import Implicit, Memory, Motion
from jaxfem.stepping.integrator import Progress
from jaxfem.stepping.state import State


class QuasiStatic(Implicit):
    """Each interval is one increment, cut only if it fails. Time matters only to curves and rate-dependent laws."""

    has_inertia: ClassVar[bool] = False

    def remember(self, body: Body, state: State) -> Memory:
        """The last increment's change of displacement, and of what drove it."""
        return Memory(jnp.zeros(()), (0 * state.displacement, _drive(body, state.time, state.time)))

    def predict(self, body: Body, progress: Progress, time: Array, dt: Array, cautious: Array) -> Array:
        """While the drive keeps its direction, extrapolate. Otherwise stay, so that the first step is elastic."""
        change, previous = progress.memory.own
        ratios, aligned = [], ~cautious
        for old, new in zip(previous, _drive(body, progress.state.time, time), strict=True):
            old_square, new_square, product = inner(old, old), inner(new, new), inner(old, new)
            aligned &= (product >= 0.95 * jnp.sqrt(old_square) * jnp.sqrt(new_square)) & (
                (old_square > 0) == (new_square > 0)
            )
            ratios.append(product / jnp.where(old_square > 0, old_square, 1))
        ratio = jnp.stack(ratios).max()
        return progress.state.displacement + jnp.where(aligned & (ratio < 4), ratio, 0) * change

    def motion(self, body: Body, progress: Progress, time: Array, dt: Array, displacement: Array) -> tuple[Motion, Any]:
        change = displacement - progress.state.displacement
        memory = jax.lax.stop_gradient((change, _drive(body, progress.state.time, time)))
        return Motion(0 * change, 0 * change, 0, 0), memory


def _drive(body: Body, start: Array, end: Array) -> list[Array]:
    def at(time: Array) -> list[Array]:
        places = [at_time(contact.obstacle.point, time) for contact in body.contacts]
        return [body.held_displacement(time), body.applied_forces(time, 0), *places]

    return [later - earlier for earlier, later in zip(at(start), at(end), strict=True)]
