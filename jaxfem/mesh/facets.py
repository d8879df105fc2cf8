"""A surface of triangles: how they join, and which is nearest to a point."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int
from scipy.sparse import csr_array

from jaxfem.errors import ParameterError, first_of
from jaxfem.mesh.search import Boxes, tree_order
from jaxfem.solvers.indexing import take

Corners = Float[Array, "... 3 corners 3"]

_LEAF = 4  # triangles
_POINTS_AT_ONCE = 64


class Joins(NamedTuple):
    """Edge k of a triangle runs from its corner k to the next."""

    order: Int[Array, " leaves"]
    """The triangles in that of a search tree, with the last repeated to fill it."""
    neighbours: Int[Array, "triangles 3"]
    """Across each edge, or −1."""
    fans: Int[Array, "2 pairs"]
    """All pairs of corners that coincide, each counted as 3 × its triangle + its number."""

    @staticmethod
    def of(facets: Float[np.ndarray, "triangles 3 3"]) -> "Joins":
        areas = np.cross(facets[:, 1] - facets[:, 0], facets[:, 2] - facets[:, 0])
        if (flat := first_of(np.flatnonzero(~areas.any(axis=1)))) is not None:
            raise ParameterError(f"facet {flat} has no area")
        points, starts = np.unique(facets.reshape(-1, 3) + 0.0, axis=0, return_inverse=True)  # −0 + 0 is 0
        ends = np.roll(starts.reshape(-1, 3), -1, axis=1).ravel()
        keys = starts * len(points) + ends
        by_key = np.argsort(keys)
        if (twice := first_of(np.flatnonzero(np.diff(keys[by_key]) == 0))) is not None:
            first, second = by_key[twice : twice + 2] // 3
            raise ParameterError(f"facets {first} and {second} share an edge, but face opposite ways")
        reversed_keys = ends * len(points) + starts
        across = by_key[np.minimum(np.searchsorted(keys[by_key], reversed_keys), len(keys) - 1)]
        neighbours = np.where(keys[across] == reversed_keys, across // 3, -1).reshape(-1, 3)
        if (neighbours >= 0).all() and np.sum(areas * (facets[:, 0] - points.mean(axis=0))) < 0:
            raise ParameterError("the facets face inwards. Their corners must run anticlockwise, seen from outside")
        incidence = csr_array((np.ones(len(starts)), (np.arange(len(starts)), starts)))
        fans = np.array((incidence @ incidence.T).nonzero())
        with jax.ensure_compile_time_eval():
            order = np.asarray(jax.jit(tree_order)(facets.mean(axis=1)))
        leaves = max(_LEAF, 1 << (len(order) - 1).bit_length())
        plans = (np.pad(order, (0, leaves - len(order)), "edge"), neighbours, fans)
        return Joins(*(jax.device_put(each.astype(np.int32)) for each in plans))


def _dot(first: Array, second: Array) -> Array:
    return jnp.sum(first * second, axis=-1)


def closest(corners: Corners, points: Float[Array, "... 3"]) -> tuple[Float[Array, "... 3"], Float[Array, "... 3"]]:
    """The barycentric coordinates of each triangle's closest point, exactly 0 on its rim; and the way to the point."""
    arms = points[..., None, :] - corners
    edges = jnp.roll(corners, -1, axis=-2) - corners
    normal = jnp.cross(edges[..., 0, :], edges[..., 1, :])[..., None, :]
    inner = jnp.roll(_dot(jnp.cross(edges, arms), normal) / _dot(normal, normal), -1, axis=-1)
    shares = jnp.clip(_dot(arms, edges) / _dot(edges, edges), 0, 1)
    misses = arms - shares[..., None] * edges
    is_nearest = jnp.arange(3) == _dot(misses, misses).argmin(axis=-1, keepdims=True)
    on_rim = is_nearest * (1 - shares) + jnp.roll(is_nearest * shares, 1, axis=-1)
    weights = jnp.where((inner > 0).all(axis=-1, keepdims=True), inner, on_rim)
    return weights, jnp.sum(weights[..., None] * arms, axis=-2)


def nearest(facets: Corners, order: Int[Array, " leaves"], points: Float[Array, "... 3"]) -> Int[Array, "..."]:
    """The triangle nearest to each point, by a walk through a tree of boxes."""
    facets, points = lax.stop_gradient((facets, points))
    leaves = take(facets, order).reshape(-1, _LEAF, 3, 3)
    levels = [Boxes.round(leaves.reshape(len(leaves), -1, 3).swapaxes(0, 1))]
    while len(levels[-1].low) > 1:
        levels.append(levels[-1].grouped(2))
    # The children of box k are 2k and 2k + 1, and the root is 1.
    low, high = (jnp.concatenate([each[-1], *each[::-1]]) for each in zip(*levels, strict=True))

    def of_one(point: Array) -> Array:
        def to_box(box: Array) -> Array:
            outside = jnp.maximum(jnp.maximum(take(low, box) - point, point - take(high, box)), 0)
            return _dot(outside, outside)

        def in_leaf(box: Array) -> tuple[Array, Array]:
            leaf = jnp.maximum(box - len(leaves), 0)
            _, ways = closest(take(leaves, leaf), point)
            squares = _dot(ways, ways)
            return squares.min(), _LEAF * leaf + squares.argmin().astype(jnp.int32)

        def visit(at: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            box, least, best = at
            is_worth = to_box(box) < least
            is_leaf = box >= len(leaves)
            square, found = in_leaf(box)
            improves = is_worth & is_leaf & (square < least)
            following = (box + 1) // ((box + 1) & -(box + 1))  # up while it is a right child, and then across
            box = jnp.where(is_worth & ~is_leaf, 2 * box, following)
            return box, jnp.where(improves, square, least), jnp.where(improves, found, best)

        root = jnp.int32(1)
        guess = lax.fori_loop(1, len(levels), lambda _, box: 2 * box + (to_box(2 * box + 1) < to_box(2 * box)), root)
        first = jnp.int32(1 if len(leaves) == 1 else 2)
        return lax.while_loop(lambda at: at[0] != root, visit, (first, *in_leaf(guess)))[2]

    found = lax.map(of_one, points.reshape(-1, 3), batch_size=_POINTS_AT_ONCE)
    return take(order, found).reshape(points.shape[:-1])
