"""Whether a step has carried nodes past an obstacle, which its two ends would not show."""

import jax.numpy as jnp

from jaxfem.shapes import Flag, Nodal
from jaxfem.stepping.attempt import Attempt
from jaxfem.tensors import Vector

_SAME_SIDE = 0.9  # the cosine of the angle between the obstacle's normals


def passes_through(attempt: Attempt, displacement: Nodal) -> Flag:
    """Whether some node went far enough to touch an obstacle, and now faces another side of it."""
    before = attempt.before
    passes = jnp.array(False)
    for contact in attempt.body.contacts:
        first = contact.offsets - contact.drive(before.time) + before.displacement
        last = contact.offsets - contact.drive(attempt.time) + displacement
        first_gap, first_normal = contact.obstacle.gap(Vector.of(first))
        last_gap, last_normal = contact.obstacle.gap(Vector.of(last))
        could_touch = (contact.springs > 0) & (jnp.linalg.norm(last - first, axis=1) > first_gap + last_gap)
        passes |= (could_touch & (first_normal.dot(last_normal) < _SAME_SIDE)).any()
    return passes
