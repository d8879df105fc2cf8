"""How far an obstacle has entered the faces between the nodes, as it does if they are coarse beside its curves."""

import functools

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxfem.assembly.body import Body
from jaxfem.assembly.contact.obstacles import NodesOnObstacle
from jaxfem.assembly.region import Region
from jaxfem.assembly.state import State
from jaxfem.basis import LAYOUTS
from jaxfem.basis.elements import faces, on_host
from jaxfem.basis.quadrature import quadrature
from jaxfem.solvers.indexing import take
from jaxfem.solvers.krylov import largest
from jaxfem.tensors import Vector, precision

_DEGREE = 8  # five points along an edge


def intrusion_shares(body: Body, state: State) -> Float[Array, " cells"]:
    """The share of the motion that is missing because an obstacle lies inside faces, spread over their cells."""
    regions = body.solid.regions
    depths = jnp.zeros(body.mesh.cell_count)
    interfaces = (lining.interface for contact in body.contacts for lining in contact.linings.values())
    for contact in (each for each in interfaces if isinstance(each, NodesOnObstacle)):
        depths = jnp.maximum(depths, body.by_cell(_depths(region, contact, state) for region in regions))
    depths = jnp.where(depths > 64 * precision().eps * largest(body.mesh.points), depths, 0)
    is_entered = depths.any()
    share = depths.max() / jnp.where(is_entered, depths.max() + largest(state.displacement), 1)
    return share * depths / jnp.where(is_entered, depths.sum(), 1)


def _depths(region: Region, contact: NodesOnObstacle, state: State) -> Float[Array, " cells"]:
    """By how much the obstacle is deeper in each cell's faces than at any node that it acts on."""
    offsets = contact.placed.offsets + contact.placed.moves(state.displacement, state.time)
    acts = contact.members
    at_nodes = jnp.max(-contact.placed.obstacle.gap(Vector.of(offsets))[0], where=acts, initial=0)
    positions = take(offsets, region.nodes)
    ignored = take(~acts, region.nodes)

    def deepen(depths: Array, values: Array) -> tuple[Array, None]:
        gaps, _ = contact.placed.obstacle.gap(Vector.of(jnp.sum(values[:, None, None] * positions, axis=0)))
        is_ignored = (ignored & (values[:, None] != 0)).any(axis=0)
        return jnp.maximum(depths, jnp.where(is_ignored, 0, -gaps - at_nodes)), None

    return lax.scan(deepen, jnp.zeros(region.nodes.shape[1]), jnp.asarray(_on_faces(region.element), float))[0]


@functools.cache
def _on_faces(element: str) -> Float[np.ndarray, "points nodes"]:
    """The shape functions at points all over the element's faces."""
    points = [quadrature(LAYOUTS[element][0], _DEGREE, number).points for number in range(len(faces(element)))]
    values, _ = on_host(element, np.concatenate(points))
    return np.where(np.abs(values) > 1e-12, values, 0)
