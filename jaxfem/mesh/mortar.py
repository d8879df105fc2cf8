"""Quadrature over the part that two faces share, for the mortar method.

The second face is projected onto the plane of the first and clipped by it. Both bases are smooth within the polygon
that is left, so a uniform pressure gives the nodes of either side exactly their shares. In two dimensions the faces are
lines. Each array has the pairs of faces on its last axis.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float

from jaxfem.basis import LAYOUTS, quadrature
from jaxfem.basis.faces import corner_count, pressure_values, shape_values
from jaxfem.fusion import stage
from jaxfem.tensors import Vector, precision, safe_sqrt

Polygon = Float[Array, "2 corners pairs"]

# The first face is enlarged by this share, so that edges which coincide are clipped the same way whatever the rounding.
_OVERLAP = {32: 1e-5, 64: 1e-9}
_PARALLEL = (1e-3, 4e-3)  # between these angles, edges begin to be cut where they cross


class Faces(NamedTuple):
    """Faces of one `layout`, at the `positions` of their nodes, whose entries are (nodes of one face, faces)."""

    layout: str
    positions: Vector

    @property
    def corners(self) -> Vector:
        return self.positions.map(lambda entry: entry[: corner_count(self.layout)])

    @property
    def centres(self) -> Vector:
        return self.corners.map(lambda entry: entry.mean(axis=0))

    @property
    def area_vectors(self) -> Vector:
        """The outward normal, times the area within the corners, or the length of a line."""
        corners = [Vector(*entries) for entries in zip(*self.corners, strict=True)]
        if len(corners) == 2:
            along_x, along_y, _ = corners[1] - corners[0]
            return Vector(along_y, -along_x, 0 * along_x)
        return (corners[2] - corners[0]).cross(corners[-1] - corners[1]) / 2

    @property
    def normals(self) -> Vector:
        return unit(self.area_vectors)

    @property
    def sizes(self) -> Float[Array, " faces"]:
        """The side of a square of the same area, or the length of a line."""
        area = safe_sqrt(self.area_vectors.dot(self.area_vectors))
        return area if corner_count(self.layout) == 2 else safe_sqrt(area)


class Segments(NamedTuple):
    """Points in the part that each pair of faces shares."""

    weights: Float[Array, "points pairs"]
    """Areas in the first face's plane, or lengths."""
    first: Float[Array, "nodes points pairs"]
    second: Float[Array, "others points pairs"]
    """The shape functions of each face."""
    pressures: Float[Array, "nodes points pairs"]
    """The first face's functions for a pressure, which are never negative."""


def unit(vector: Vector) -> Vector:
    length = safe_sqrt(vector.dot(vector))
    return vector / jnp.where(length > 0, length, 1)


def smooth_step(value: Array, start: ArrayLike, end: ArrayLike) -> Array:
    """0 up to `start`, and 1 from `end`."""
    share = jnp.clip((value - start) / (end - start), 0, 1)  # type: ignore[operator]
    return share**2 * (3 - 2 * share)


def segments(first: Faces, second: Faces, degree: int | None = None) -> Segments:
    """For pairs of faces that look at each other. Those that share nothing get weights of 0.

    The rule on a polygon has this `degree`, or else twice the order of the faces.
    """
    own, other, size = _flattened(first, second)
    order = max(LAYOUTS[first.layout][1], LAYOUTS[second.layout][1])
    if own.shape[1] == 2:
        points, weights = _on_interval(own[0], other[0])
        weights *= size
    else:
        points, weights = _on_polygon(_clipped(other, own), degree or 2 * order)
        weights *= size**2
    on_first = _reference_points(own, points)
    on_second = _reference_points(other, points)
    return Segments(
        weights,
        shape_values(first.layout, *on_first),
        shape_values(second.layout, *on_second),
        pressure_values(first.layout, *on_first),
    )


def may_share(first: Faces, second: Faces) -> Bool[Array, " pairs"]:
    """Whether `segments` could find anything: no edge of either face has all of the other beyond it."""
    own, other, _ = _flattened(first, second)
    margin = 4 * _OVERLAP[precision().bits]
    if own.shape[1] == 2:
        return (other[0].min(axis=0) <= own[0, 1] + margin) & (other[0].max(axis=0) >= own[0, 0] - margin)

    def reaches(polygon: Polygon, inside: Polygon) -> Array:
        return jnp.stack([_depths(polygon, inside, k).max(axis=0) for k in range(inside.shape[1])]).min(axis=0)

    return (reaches(other, own) >= -margin) & (reaches(own, other[:, ::-1]) >= -margin)


def _flattened(first: Faces, second: Faces) -> tuple[Polygon, Polygon, Float[Array, " pairs"]]:
    """The corners of both in the plane of the first, which is anticlockwise there, in units of its size."""
    origin = first.centres
    normal = first.normals
    size = lax.stop_gradient(first.sizes)
    edge = first.positions.map(lambda entry: entry[1] - entry[0])
    along = unit(edge - edge.dot(normal) * normal)
    across = normal.cross(along)
    own, other = (
        jnp.stack(stage([(faces.corners - origin).dot(axis) / size for axis in (along, across)]))
        for faces in (first, second)
    )
    return own, other, size


def _cross(first: Array, second: Array) -> Array:
    return first[0] * second[1] - first[1] * second[0]


def _depths(polygon: Polygon, inside: Polygon, edge: int) -> Float[Array, "corners pairs"]:
    """How far the `polygon`'s corners are to the left of an `edge` of another, times its length."""
    start = inside[:, edge, None]
    end = inside[:, (edge + 1) % inside.shape[1], None]
    return _cross(end - start, polygon - start)


def _clipped(polygon: Polygon, inside: Polygon) -> Polygon:
    """Sutherland and Hodgman's algorithm. Each edge may add a corner, and the last corner fills the spare places.

    Where two edges nearly coincide, the least motion would take their crossing from end to end, and the points of
    the rule with it. Newton's method would stall on those jumps. So the end that is outside is moved in instead.
    """
    overlap = _OVERLAP[precision().bits]
    count = polygon.shape[1] + inside.shape[1]
    numbers = np.arange(1, count + 1, dtype=np.int32)[:, None]

    def cut(at: tuple[Polygon, Array], edge: tuple[Array, Array]) -> tuple[tuple[Polygon, Array], None]:
        polygon, is_corner = at
        start, along = edge
        depths = _cross(along, polygon - start) + overlap
        strides = jnp.roll(polygon, -1, axis=1) - polygon
        falls = -_cross(along, strides)
        kept = depths >= 0
        crosses = kept != jnp.roll(kept, -1, axis=0)
        steepness = smooth_step(jnp.abs(falls) / (jnp.abs(jnp.sum(strides * along, axis=0)) + overlap), *_PARALLEL)
        shares = steepness * depths / jnp.where(crosses & (steepness > 0), falls, 1) + (1 - steepness) * kept
        inwards = jnp.stack([-along[1], along[0]]) / (jnp.sum(along**2, axis=0) + precision().tiny ** 0.25)
        crossings = polygon + shares * strides + (shares * falls - depths) * inwards

        candidates = jnp.stack([polygon, crossings], axis=2).reshape(2, 2 * count, -1)
        chosen = jnp.stack([kept & is_corner, crosses], axis=1).reshape(2 * count, -1)
        ranks = jnp.cumsum(chosen, axis=0, dtype=jnp.int32)
        wanted = jnp.minimum(numbers, ranks[-1])
        places = jnp.sum(ranks < wanted[:, None], axis=1)
        clipped = jnp.take_along_axis(candidates, places[None], axis=1, mode="promise_in_bounds")
        return (clipped, numbers == wanted), None

    starts = jnp.moveaxis(inside[:, :, None], 1, 0)
    padded = jnp.pad(polygon, ((0, 0), (0, inside.shape[1]), (0, 0)), mode="edge")
    first = (padded, jnp.broadcast_to(numbers <= polygon.shape[1], padded.shape[1:]))
    return lax.scan(cut, first, (starts, jnp.roll(starts, -1, axis=0) - starts))[0][0]


def _on_polygon(polygon: Polygon, degree: int) -> tuple[Polygon, Float[Array, "points pairs"]]:
    """For a clockwise polygon, by triangles that meet at its centroid. They change smoothly as corners come and go."""
    fixed = lax.stop_gradient(polygon)
    arms = fixed - fixed[:, :1]
    following = jnp.roll(arms, -1, axis=1)
    areas = jnp.abs(_cross(arms, following))
    centroid = fixed[:, 0] + jnp.sum(areas * (arms + following), axis=1) / (3 * areas.sum(axis=0) + precision().tiny)
    arms = polygon - centroid[:, None]
    following = jnp.roll(arms, -1, axis=1)
    rule = quadrature("triangle", degree)
    xi, eta = (jnp.asarray(rule.points[:, axis, None, None], float) for axis in range(2))
    points = centroid[:, None, None] + xi * arms[:, None] + eta * following[:, None]
    weights = jnp.asarray(rule.weights[:, None, None], float) * _cross(following, arms)
    return points.reshape(2, -1, polygon.shape[2]), weights.reshape(-1, polygon.shape[2])


def _on_interval(own: Array, other: Array) -> tuple[Polygon, Float[Array, "points pairs"]]:
    """The `other` line runs against the first."""
    overlap = _OVERLAP[precision().bits]
    start, end = jnp.clip(other[::-1], own[0] - overlap, own[1] + overlap)
    rule = quadrature("line", 7)
    along = start + jnp.asarray(1 + rule.points[:, :1], float) * (end - start) / 2
    return jnp.stack([along, 0 * along]), jnp.asarray(rule.weights[:, None], float) * (end - start) / 2


def _reference_points(polygon: Polygon, points: Polygon) -> Float[Array, "2 points pairs"]:
    """The reference coordinates of `points`, in a face that is straight between these corners."""
    corners = jnp.unstack(polygon[:, :, None], axis=1)

    def solved(first: Array, second: Array, right: Array) -> Array:
        area = _cross(first, second)
        return jnp.stack([_cross(right, second), _cross(first, right)]) / jnp.where(jnp.abs(area) > 1e-12, area, 1)

    if len(corners) == 2:
        start, end = corners
        share = solved(end - start, jnp.array([0.0, 1.0])[:, None, None], points - start)[0]
        return jnp.stack([2 * jnp.clip(share, -0.1, 1.1) - 1, 0 * share])
    if len(corners) == 3:
        a, b, c = corners
        return jnp.clip(solved(b - a, c - a, points - a), -0.1, 1.1)
    a, b, c, d = corners
    offsets = points - (a + b + c + d) / 4
    along = (b + c - a - d) / 4
    across = (c + d - a - b) / 4
    twist = (a + c - b - d) / 4

    def newton(_: int, found: Array) -> Array:
        xi, eta = jnp.clip(found, -1.5, 1.5)
        return solved(along + eta * twist, across + xi * twist, offsets + xi * eta * twist)

    return jnp.clip(lax.fori_loop(0, 3, newton, jnp.zeros_like(offsets)), -1.2, 1.2)
