"""An obstacle of any shape, given by triangles."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float

from jaxfem.errors import ParameterError
from jaxfem.mesh import Mesh
from jaxfem.mesh.facets import Corners, Joins, closest, nearest
from jaxfem.model.frames import unit
from jaxfem.model.obstacles import Obstacle
from jaxfem.model.tools import SMOOTH_TURN
from jaxfem.parameters import Value, internal, is_traced, parameter
from jaxfem.solvers.indexing import add_up, take
from jaxfem.tensors import Vector, safe_sqrt


class _Triangles(NamedTuple):
    """Those of a surface, or the nearest to each of some points."""

    corners: Corners
    normal: Float[Array, "... 3"]
    smooth_normals: Corners
    """At the corners, of the smooth surface that the triangle is part of."""
    rim_normals: Float[Array, "... 2 3 3"]
    """At the corners and on the edges. They tell inside from outside there, and are zero where the surface ends."""

    def gap_after(self, offset: Vector, move: Vector, less: ArrayLike = 0.0) -> tuple[Array, Vector]:
        weights, away = closest(self.corners, (offset + move).array)
        on_edge = (weights > 0) & (jnp.roll(weights, -1, axis=-1) > 0)
        feature: Bool[Array, "... 2 3"] = jnp.stack([weights == 1, on_edge], axis=-2)
        rim_normal = jnp.sum(feature[..., None] * self.rim_normals, axis=(-3, -2))
        sign = jnp.where(jnp.sum(away * rim_normal, axis=-1) < 0, -1, 1)
        distance = safe_sqrt(jnp.sum(away**2, axis=-1))
        height = jnp.sum(away * self.normal, axis=-1)

        # Straight over the rim, the triangle's own plane gives the same gap, and a derivative even at no distance.
        size = jnp.abs(self.corners).max(axis=(-2, -1))
        is_beside = distance - jnp.abs(height) > 100 * jnp.finfo(away.dtype).eps * size
        gap = jnp.where(is_beside, sign * distance, height)
        normal = unit(jnp.sum(weights[..., None] * self.smooth_normals, axis=-2))
        direction = sign[..., None] * unit(away)
        at_corner = is_beside & (jnp.sum(direction * normal, axis=-1) < math.cos(SMOOTH_TURN))
        return gap - less, Vector.of(jnp.where(at_corner[..., None], direction, normal))


class RigidSurface(Obstacle):
    """An obstacle bounded by triangles, such as a tool from an STL file. It may be closed, or only the side that works.

    Args:
        point: the position from which the facets are measured, or a `Curve` of it.
        facets: (triangles, 3, 3), the corners of each, anticlockwise as seen from outside; see `read_facets`.

    Example:
        ramp = jf.RigidSurface((0, 0, -1), [[(-5, -5, 0), (5, -5, 0), (0, 5, 1)]])
    """

    facets: Value = parameter(dimension="length", shapes=((None, 3, 3),))
    joins: Joins | None = internal(init=False, default=None, repr=False)

    def check(self) -> None:
        if not len(self.facets):
            raise ParameterError("there are no facets")
        if not is_traced(self.facets):
            object.__setattr__(self, "joins", Joins.of(np.asarray(self.facets, float)))
        if self.joins is None or len(self.joins.neighbours) != len(self.facets):
            raise ParameterError("make the RigidSurface outside jit, grad and vmap, and replace its facets inside")

    def check_on(self, mesh: Mesh) -> None:
        super().check_on(mesh)
        if mesh.dimension == 2:
            raise ParameterError("it needs a solid mesh. In two dimensions, give the outline as a RigidRevolution")

    def _triangles(self) -> _Triangles:
        assert self.joins is not None
        _, neighbours, (corners, others) = self.joins
        edges = unit(jnp.roll(self.facets, -1, axis=1) - self.facets)
        normals = unit(jnp.cross(edges[:, 0], edges[:, 1]))
        angles = jnp.arccos(jnp.clip(-jnp.sum(edges * jnp.roll(edges, 1, axis=1), axis=2), -1 + 1e-7, 1 - 1e-7))
        own = take(normals, corners // 3)
        other = take(normals, others // 3)
        weighted = other * take(angles.ravel(), others)[:, None]

        def round_corners(values: Array) -> Array:
            return add_up(values, corners, neighbours.size).reshape(len(neighbours), 3, -1)

        is_smooth = jnp.sum(own * other, axis=1, keepdims=True) > math.cos(SMOOTH_TURN)
        is_open = neighbours < 0
        at_ends = round_corners(take(is_open.ravel(), others).astype(float)) > 0
        on_edges = (normals[:, None] + normals[neighbours]) * ~is_open[..., None]
        rim_normals = jnp.stack([round_corners(weighted) * ~at_ends, on_edges], axis=1)
        return _Triangles(self.facets, normals, unit(round_corners(weighted * is_smooth)), rim_normals)

    def near(self, offset: Vector) -> _Triangles:
        assert self.joins is not None
        rows = nearest(self.facets, self.joins.order, offset.array)
        return jax.tree.map(lambda leaf: take(leaf, rows), self._triangles())

    def gap(self, offset: Vector) -> tuple[Array, Vector]:
        return self.near(offset).gap_after(offset, 0 * offset)
