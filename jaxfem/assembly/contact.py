"""Contact between nodes and a rigid obstacle, by penalty springs."""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from jaxfem.model import Obstacle
from jaxfem.parameters import at_time
from jaxfem.tensors import Vector, precision, safe_sqrt


class Touch(NamedTuple):
    """An obstacle's forces on the nodes, their parts from friction and damping, and the energy held and lost."""

    forces: Array
    friction: Array
    damping: Array
    stored: Array
    dissipated: Array
    stiffness: Array
    """The obstacle's, or 0 before any step. A run that goes on under another integrator keeps it."""

    @staticmethod
    def none(node_count: int) -> "Touch":
        vectors, zero = jnp.zeros((node_count, 3)), jnp.zeros(())
        return Touch(vectors, vectors, vectors[:, 0], zero, zero, zero)


class Contact(eqx.Module):
    obstacle: Obstacle
    points: Array
    stiffness: Array
    springs: Array
    """The stiffness at each node; zero where the obstacle does not act."""
    dashpots: Array
    """Beside the springs. Without them, nodes chatter on the obstacle and friction loses its grip."""

    def touch(self, before: Touch, start: Array, end: Array, was: Array, now: Array) -> Touch:
        """After a step from the time `start` to `end`, in which the displacement went from `was` to `now`."""
        obstacle, springs = self.obstacle, self.springs
        place = at_time(obstacle.point, end)
        gap, normal = obstacle.gap(Vector.of(self.points - place + now))
        # A node that only just touches counts, so that a body resting on an obstacle is held from the start.
        touching = gap <= 16 * precision().eps * jnp.abs(self.points).max()
        depth = jnp.where(touching, -gap, 0)
        earlier_gap, _ = obstacle.gap(Vector.of(self.points - at_time(obstacle.point, start) + was))
        sinking, moving = depth - jnp.where(earlier_gap < 0, -earlier_gap, 0), end > start
        damping = jnp.where(moving, self.dashpots * sinking / jnp.where(moving, end - start, 1), before.damping)
        damping = jnp.where(
            (self.dashpots > 0) & (damping < -springs * depth), -springs * depth, damping
        )  # never a pull
        pressure = springs * depth + damping
        slip = Vector.of(now - was - (place - at_time(obstacle.point, start)))
        trial = Vector.of(before.friction) - springs * slip
        trial = trial - trial.dot(normal) * normal
        size, limit = safe_sqrt(trial.dot(trial)), obstacle.friction * jnp.where(pressure > 0, pressure, 0)
        sticks = touching & (obstacle.friction > 0) & (size <= limit)
        share = jnp.where(sticks, 1, limit / jnp.where(sticks | (size == 0), 1, size))
        compliance = 1 / jnp.where(springs > 0, springs, 1)
        stored = jnp.sum(((springs * depth) ** 2 + (share * size) ** 2) * compliance) / 2
        lost = jnp.sum(share * (1 - share) * size**2 * compliance + damping * sinking)
        return Touch(
            (pressure * normal + share * trial).array,
            (share * trial).array,
            damping,
            stored,
            before.dissipated + lost,
            self.stiffness,
        )

    def tangent(self, before: Touch, start: Array, end: Array, was: Array, now: Array) -> Array:
        """−∂force/∂displacement at each node, as (nodes, 3, 3). With friction it is not symmetric."""
        _, change = jax.linearize(lambda now: self.touch(before, start, end, was, now).forces, now)
        return -jax.vmap(lambda axis: change(jnp.broadcast_to(axis, now.shape)), out_axes=2)(jnp.eye(3))
