"""The directions in which contact could hold a body, for the check of free motions. The body need not touch yet."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxfem.assembly.contact.obstacles import members_of
from jaxfem.mesh.arranged import ArrangedMesh
from jaxfem.mesh.mortar import Faces
from jaxfem.model import Contact, Obstacle, Touching
from jaxfem.parameters import at_time
from jaxfem.shapes import Nodal, Time
from jaxfem.solvers.indexing import add_up, take
from jaxfem.tensors import Vector, total

_NEARLY_FIRST = 0.1  # of the size of the mesh, beyond a body's least gap

Directions = Float[Array, "nodes 3 3"]


def could_hold(condition: Touching, mesh: ArrangedMesh, positions: Nodal, time: Time) -> Directions:
    """A matrix for each node, whose range is the normal or, with friction, every direction."""
    if isinstance(condition, Contact):
        normals = _of_faces(condition, mesh, positions)
    else:
        normals = _of_obstacle(condition, mesh, positions, time)
    return jnp.where(condition.friction > 0, normals.any(axis=(1, 2), keepdims=True) * jnp.eye(3), normals)


def _of_obstacle(obstacle: Obstacle, mesh: ArrangedMesh, positions: Nodal, time: Time) -> Directions:
    gaps, normal = obstacle.gap(Vector.of(positions - at_time(obstacle.point_from(mesh.origin), time)))
    gaps = jnp.where(members_of(obstacle, mesh), gaps, jnp.inf)
    bodies = mesh.arrangement.bodies
    least = jax.ops.segment_min(gaps, bodies, mesh.arrangement.body_count + 1)[bodies]
    is_near = gaps < jnp.maximum(least, 0) + _NEARLY_FIRST * jnp.ptp(positions, axis=0).max()
    return is_near[:, None, None] * normal.outer(normal).array


def _of_faces(contact: Contact, mesh: ArrangedMesh, positions: Nodal) -> Directions:
    def of(layout: str, nodes: Array) -> Directions:
        normal = Faces(layout, Vector.of(take(positions, nodes))).normals
        return add_up(jnp.broadcast_to(normal.outer(normal).array, (*nodes.shape, 3, 3)), nodes, mesh.node_count)

    if contact.other is None and mesh.arrangement.body_count == 1:  # a body cannot hold itself
        return jnp.zeros((mesh.node_count, 3, 3))
    blocks = (*mesh.faces(contact.set), *mesh.faces(contact.other or contact.set))
    return total(of(block.element, block.cells.T) for block in blocks)
