"""The signed distance from points to a mesh's faces, wherever their nodes have moved."""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxfem.basis import LAYOUTS, Basis
from jaxfem.basis.faces import shape_values
from jaxfem.mesh.mesh import Block
from jaxfem.shapes import Nodal
from jaxfem.tensors import precision

Point = Float[Array, "3"]
Place = Float[Array, "2"]
"""In a face's own coordinates."""
Face = Float[Array, "nodes 3"]

_CANDIDATES = 4  # faces, as many as usually meet at a corner
_ITERATIONS = 6
_AT_ONCE = 256  # points, each of which is compared with every face
_ASIDE = 1.001  # a distance, over its part along the normal


def signed_distances(points: Float[Array, "points 3"], faces: Sequence[Block], positions: Nodal) -> Array:
    """From each point to the nearest of the `faces`, whose nodes are at `positions`. It is negative inside the body.

    The search has no derivatives, and needs none: to first order, a least distance does not depend on where it is.
    """
    by_block = jnp.stack([_to_block(points, block.element, positions[block.cells]) for block in faces])
    return jnp.take_along_axis(by_block, jnp.abs(by_block).argmin(axis=0)[None], axis=0)[0]


def _to_block(points: Array, layout: str, faces: Float[Array, "faces nodes 3"]) -> Array:
    search = functools.partial(_nearest, layout, jax.lax.stop_gradient(faces))
    numbers, places, directions = jax.lax.map(search, jax.lax.stop_gradient(points), batch_size=_AT_ONCE)
    nearest = jax.vmap(functools.partial(_position, layout))(faces[numbers], places)
    return jnp.sum(directions * (points - nearest), axis=1)


def _nearest(layout: str, faces: Array, point: Point) -> tuple[Array, Place, Point]:
    """The number of the nearest face, the place on it, and the direction in which the signed distance grows."""
    middle = jnp.asarray(Basis.named(layout).nodes[:, :2].mean(axis=0), float)

    def roughly(face: Face) -> Array:
        """With the face taken for flat."""
        move = _closer(layout, face, point, middle) - middle
        position, along = jax.jvp(functools.partial(_position, layout, face), (middle,), (move,))
        return jnp.sum((point - position - along) ** 2)

    def exactly(face: Face) -> tuple[Place, Point]:
        place = jax.lax.fori_loop(0, _ITERATIONS, lambda _, place: _closer(layout, face, point, place), middle)
        return place, point - _position(layout, face, place)

    squares = jax.vmap(roughly)(faces)
    picks = []
    for _ in range(min(_CANDIDATES, len(faces))):
        picks.append(squares.argmin())
        squares = jnp.where(jnp.arange(len(faces)) == picks[-1], jnp.inf, squares)
    numbers = jnp.stack(picks)
    places, aways = jax.vmap(exactly)(faces[numbers])
    normals = jax.vmap(functools.partial(_normal, layout))(faces[numbers], places)
    distances = jnp.linalg.norm(aways, axis=1)
    heights = jnp.sum(aways * normals, axis=1)
    # Of faces that share the nearest edge, the one that looks at the point tells best which side it is on.
    best = jnp.argmin(distances - 1e-3 * jnp.abs(heights))
    rounding = 100 * precision().eps * jnp.abs(faces[numbers[best]]).max()
    is_beside = distances[best] > _ASIDE * jnp.abs(heights[best]) + rounding
    to_edge = aways[best] / jnp.where(is_beside, jnp.copysign(distances[best], heights[best]), 1)
    return numbers[best], places[best], jnp.where(is_beside, to_edge, normals[best])


def _position(layout: str, face: Face, place: Place) -> Point:
    return jnp.sum(shape_values(layout, place[0], place[1])[:, None] * face, axis=0)


def _tangents(layout: str, face: Face, place: Place) -> tuple[Point, Point]:
    """The second of a line is along z."""
    first, second = jax.jacfwd(functools.partial(_position, layout, face))(place).T
    return first, jnp.array([0.0, 0.0, 1.0]) if layout.startswith("line") else second


def _normal(layout: str, face: Face, place: Place) -> Point:
    vector = jnp.cross(*_tangents(layout, face, place))
    return vector / jnp.linalg.norm(vector)


def _closer(layout: str, face: Face, point: Point, place: Place) -> Place:
    """One step of Gauss and Newton's method, which stays on the face."""
    first, second = _tangents(layout, face, place)
    normal = jnp.cross(first, second)
    duals = jnp.stack([jnp.cross(second, normal), jnp.cross(normal, first)]) / jnp.sum(normal**2)
    moved = place + jnp.sum(duals * (point - _position(layout, face, place)), axis=1)
    corners = np.asarray(Basis.named(layout).nodes[:, :2])
    if LAYOUTS[layout][0] == "triangle":
        moved -= jnp.maximum(moved.sum() - 1, 0) / 2
    return jnp.clip(moved, corners.min(axis=0), corners.max(axis=0))
