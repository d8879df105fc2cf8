"""The term of contact between nodes and a rigid obstacle, by penalty springs."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxfem.assembly.state import ContactState
from jaxfem.assembly.term import BlockDiagonal, Increment, Response, Term
from jaxfem.kernels import kernel
from jaxfem.mesh.arranged import ArrangedMesh
from jaxfem.model import Obstacle
from jaxfem.parameters import Curve, Value, at_time
from jaxfem.shapes import Nodal, Number, Time
from jaxfem.tensors import Vector, precision, safe_sqrt


class Contact(Term):
    obstacle: Obstacle
    number: int = eqx.field(static=True)
    """Among the model's obstacles."""
    offsets: Nodal
    """Of the nodes at rest, from where the obstacle starts."""
    clearances: Float[Array, " nodes"]
    """The gaps at those offsets."""
    travel: Value
    """Of the obstacle, from where it starts."""
    stiffness: Number
    springs: Float[Array, " nodes"]
    """The stiffness at each node; zero where the obstacle does not act."""
    dashpots: Float[Array, " nodes"]
    """Beside the springs. Without them, nodes chatter on the obstacle and friction loses its grip."""

    def __init__(
        self,
        obstacle: Obstacle,
        number: int,
        mesh: ArrangedMesh,
        stiffness: Number,
        springs: Float[Array, " nodes"],
        dashpots: Float[Array, " nodes"],
    ) -> None:
        self.obstacle = obstacle
        self.number = number
        self.stiffness = stiffness
        self.springs = springs
        self.dashpots = dashpots
        start = obstacle.point_from(mesh.origin)
        self.travel = jnp.zeros(3)
        if isinstance(start, Curve):
            start = start.values[0]
            path = obstacle.point_from(obstacle.point.values[0])
            self.travel = eqx.tree_at(lambda curve: curve.values, path, path.values - path.values[0])
        self.offsets = mesh.points - start

        # A node that only rounding parts from the obstacle lies on it, so that a body can rest there from the start.
        gaps, normal = obstacle.gap(Vector.of(self.offsets))
        lengths = jnp.abs(mesh.points).max(axis=0) + jnp.abs(self.offsets)
        rounding = 2 * precision().eps * jnp.sum(jnp.abs(normal.array) * lengths, axis=-1)
        rounding += 16 * np.finfo(float).eps * jnp.abs(mesh.origin + mesh.points).max()
        self.clearances = gaps - jax.lax.stop_gradient(jnp.where(jnp.abs(gaps) <= rounding, gaps, 0))

    def respond(self, increment: Increment) -> Response:
        state = self._after(increment)
        jump = state.forces - increment.before.contacts[self.number].forces
        return Response(state.forces, {f"contacts.{self.number}": state}, jump)

    @kernel
    def linearise(self, increment: Increment) -> tuple[Response, BlockDiagonal]:
        """With friction the tangent is not symmetric."""
        now = increment.displacement
        _, change = jax.linearize(lambda at: self._after(increment._replace(displacement=at)).forces, now)
        own = -jax.vmap(lambda axis: change(jnp.broadcast_to(axis, now.shape)), out_axes=2)(jnp.eye(3))
        return self.respond(increment), BlockDiagonal(own * (1 + increment.motion.lead) if increment.motion else own)

    def moved_on(self, increment: Increment, response: Response, change: Nodal) -> Response:
        """The `response` after a `change` of its forces that is too fine for the displacement. It never pulls."""
        assert response.changes is not None
        ((path, state),) = response.changes.items()
        _, normal = self.obstacle.gap(Vector.of(self.offsets + increment.displacement - self.drive(increment.time)))
        forces = state.forces + change
        forces = jnp.where(Vector.of(forces).dot(normal)[:, None] < 0, 0, forces)
        return response._replace(forces=forces, changes={path: state._replace(forces=forces)})

    def drive(self, time: Time) -> Float[Array, "3"]:
        return at_time(self.travel, time)

    def _after(self, increment: Increment) -> ContactState:
        before = increment.before
        earlier = before.contacts[self.number]
        springs = self.springs
        offsets = Vector.of(self.offsets)
        move = Vector.of(increment.displacement - self.drive(increment.time))
        earlier_move = Vector.of(before.displacement - self.drive(before.time))

        _, normal = self.obstacle.gap(offsets + move)
        gap = self.clearances + self.obstacle.opening(offsets, move)
        earlier_gap = self.clearances + self.obstacle.opening(offsets, earlier_move)
        # A node that only just touches has the spring's stiffness, which holds a body, but no force, which would pull.
        travelled = jnp.abs(increment.displacement).sum(axis=1) + jnp.abs(before.displacement).sum(axis=1)
        touching = gap <= 16 * precision().eps * travelled
        depth = jnp.where(touching, jax.lax.stop_gradient(jnp.maximum(gap, 0)) - gap, 0)
        sinking = depth - jnp.where(earlier_gap < 0, -earlier_gap, 0)
        moving = jnp.greater(increment.dt, 0)
        duration = jnp.where(moving, increment.dt, 1)
        damping = jnp.where(moving, self.dashpots * sinking / duration, earlier.damping)
        would_pull = (self.dashpots > 0) & (damping < -springs * depth)
        damping = jnp.where(would_pull, -springs * depth, damping)
        pressure = springs * depth + damping

        # Coulomb's friction, by return mapping.
        trial = Vector.of(earlier.friction) - springs * (move - earlier_move)
        trial = trial - trial.dot(normal) * normal
        size = safe_sqrt(trial.dot(trial))
        limit = self.obstacle.friction * jnp.where(pressure > 0, pressure, 0)
        sticks = touching & (self.obstacle.friction > 0) & (size <= limit)
        share = jnp.where(sticks, 1, limit / jnp.where(sticks | (size == 0), 1, size))

        compliance = 1 / jnp.where(springs > 0, springs, 1)
        lost = jnp.sum(share * (1 - share) * size**2 * compliance + damping * sinking)
        return ContactState(
            forces=(pressure * normal + share * trial).array,
            friction=(share * trial).array,
            damping=damping,
            stored=jnp.sum(((springs * depth) ** 2 + (share * size) ** 2) * compliance) / 2,
            dissipated=earlier.dissipated + lost,
            stiffness=self.stiffness,
        )
