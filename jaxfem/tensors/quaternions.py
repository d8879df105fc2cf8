"""Finite rotations as unit quaternions (w, x, y, z), and the rigid motion that fits a displacement best."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

Quaternion = Float[Array, "4"]
Triple = Float[Array, "3"]
Arms = Float[Array, "*points 3"]

_REFINEMENTS = 2  # each makes one more order of derivatives exact


def quaternion_of(rotation: Triple) -> Quaternion:
    """From a vector along the axis, whose length is the angle."""
    square = jnp.sum(rotation**2)
    is_small = square < 1e-6
    angle = jnp.sqrt(jnp.where(is_small, 1, square))
    cosine = jnp.where(is_small, 1 - square / 8 + square**2 / 384, jnp.cos(angle / 2))
    ratio = jnp.where(is_small, 1 / 2 - square / 48 + square**2 / 3840, jnp.sin(angle / 2) / angle)
    return jnp.append(cosine, ratio * rotation)


def rotation_of(quaternion: Quaternion) -> Triple:
    """The inverse of `quaternion_of`, with an angle of at most π."""
    w, v = jnp.split(jnp.where(quaternion[0] < 0, -quaternion, quaternion), [1])
    square = jnp.sum(v**2)
    is_small = square < 1e-6
    sine = jnp.sqrt(jnp.where(is_small, 1, square))
    return 2 * v * jnp.where(is_small, 1 + square / 6 + 3 * square**2 / 40, jnp.arctan2(sine, w) / sine)


def composed(later: Quaternion, earlier: Quaternion) -> Quaternion:
    a, u = later[0], later[1:]
    b, v = earlier[0], earlier[1:]
    return jnp.append(a * b - jnp.sum(u * v), a * v + b * u + jnp.cross(u, v))


def swing(quaternion: Quaternion, arms: Arms) -> Arms:
    """How far the rotation moves the ends of some `arms`, with all the digits of a small one."""
    twice = 2 * jnp.cross(quaternion[1:], arms)
    return quaternion[0] * twice + jnp.cross(quaternion[1:], twice)


def inertia_of(
    arms: Float[Array, "points 3"], weights: Float[Array, "points 1"], in_plane: bool
) -> Float[Array, "3 3"]:
    """The moments of inertia. Points `in_plane` may be in line, so they are given some about x and y."""
    spread = jnp.sum((weights * arms)[:, :, None] * arms[:, None], axis=0)
    return jnp.trace(spread) * (np.eye(3) + in_plane * np.diag([1, 1, 0])) - spread


class Pose(NamedTuple):
    """A rigid motion: a `turn` about a centre, and a `shift` of that centre."""

    shift: Triple
    turn: Quaternion

    @staticmethod
    def at_rest() -> "Pose":
        return Pose(jnp.zeros(3), jnp.eye(4)[0])

    @staticmethod
    def fitting(arms: Arms, weights: Float[Array, "points 1"], displacement: Arms, in_plane: bool) -> "Pose":
        """By least squares. The `arms` start at the points' centre, and their `weights` sum to 1."""
        shift = jnp.sum(weights * displacement, axis=0)
        relative = displacement - shift
        turn = _horns_rotation(*lax.stop_gradient((arms, weights * (arms + relative))), in_plane)
        turn = jnp.where(relative.any(), turn, Pose.at_rest().turn)
        for _ in range(_REFINEMENTS):  # by Newton's method, which also finds the digits of a small rotation
            swung = swing(turn, arms)
            turned = arms + swung
            moment = jnp.sum(weights * jnp.cross(turned, relative - swung), axis=0)
            spread = jnp.sum((weights * turned)[:, :, None] * (arms + relative)[:, None], axis=0)
            slope = jnp.trace(spread) * (np.eye(3) + in_plane * np.diag([1, 1, 0])) - spread
            turn = composed(quaternion_of(jnp.linalg.solve(slope, moment)), turn)
        return Pose(shift, turn)

    def displacements(self, arms: Arms) -> Arms:
        return self.shift + swing(self.turn, arms)

    def moved(self, shift: Triple, rotation: Triple) -> "Pose":
        return Pose(self.shift + shift, composed(quaternion_of(rotation), self.turn))


def _horns_rotation(arms: Arms, images: Arms, in_plane: bool) -> Quaternion:
    """The one that takes the `arms` nearest to their `images`, from the largest eigenvalue of a 4×4 matrix."""
    products = jnp.sum(arms[:, :, None] * images[:, None], axis=0)
    products += in_plane * jnp.linalg.norm(products) * np.diag([0, 0, 1])
    axial = jnp.sum(jnp.cross(arms, images), axis=0)
    trace = jnp.trace(products)
    form = jnp.block([[trace[None, None], axial[None]], [axial[:, None], products + products.T - trace * np.eye(3)]])
    return jnp.linalg.eigh(form)[1][:, -1]
