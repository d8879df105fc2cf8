"""The rigid motions that a model's supports leave free, which make a static problem singular."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxfem.mesh.arranged import ArrangedMesh
from jaxfem.model.model import Model
from jaxfem.model.obstacles import Obstacle
from jaxfem.model.supports import AXES, Support
from jaxfem.parameters import at_time
from jaxfem.solvers.indexing import add_up
from jaxfem.tensors import Vector, precision

_TOUCHING = 1e-6  # of the size of the mesh


def free_motions(model: Model, mesh: ArrangedMesh, time: Array, displacement: ArrayLike) -> Array:
    """For each body, the projector (6, 6) onto its free translations and rotations.

    An obstacle holds the nodes that touch it: along its normal, or with friction in every direction.
    """
    model, mesh, time, displacement = jax.lax.stop_gradient((model, mesh, time, displacement))
    bodies, count = mesh.arrangement.bodies, mesh.arrangement.body_count + 1  # the last gathers the nodes in no cell
    positions, held = mesh.points + displacement, jnp.zeros((mesh.node_count, 3, 3))
    for support in model.conditions_of(Support):
        for axis in support.displacements:
            held = held.at[mesh.nodes(support.set), axis, axis].add(1)
    for obstacle in model.conditions_of(Obstacle):
        nodes = mesh.nodes(obstacle.set)
        gap, normal = obstacle.gap(Vector.of(positions[nodes] - at_time(obstacle.point, time)))
        directions = jnp.where(obstacle.friction > 0, jnp.eye(3), normal.outer(normal).array)
        held = held.at[nodes].add((gap <= _TOUCHING * jnp.ptp(positions, axis=0).max())[:, None, None] * directions)

    def mean(values: Array) -> Array:
        return (add_up(values, bodies, count) / add_up(jnp.ones((len(bodies), 1)), bodies, count))[bodies]

    arms = positions - mean(positions)
    size = jnp.sqrt(mean(jnp.sum(arms**2, axis=1, keepdims=True)))
    turning = Vector.of(-arms / jnp.where(size > 0, size, 1)).skew.array
    motions = jnp.concatenate([jnp.broadcast_to(jnp.eye(3), turning.shape), turning], axis=2)
    resistance = add_up(jnp.einsum("nia,nij,njb->nab", motions, held, motions, precision="highest"), bodies, count)
    values, vectors = jnp.linalg.eigh(mesh.whole(resistance)[:-1])
    free = values <= 8 * precision().eps * values[:, -1:]
    return mesh.whole(jnp.einsum("bik,bk,bjk->bij", vectors, free.astype(float), vectors, precision="highest"))


def describe(model: Model, projectors: Array) -> str | None:
    """A sentence on the first body that is not held, if there is one."""
    loose = np.flatnonzero(np.trace(projectors, axis1=1, axis2=2) > 0.5)
    if not len(loose):
        return None
    projector, mesh = np.asarray(projectors[loose[0]], float), model.mesh
    sliding = _directions(projector[:3, :3], 0.999)
    turning = _directions(projector[3:, 3:], 1e-4)
    motions = " and ".join(
        text + names for text, names in (("slide along ", sliding), ("turn about ", turning)) if names
    )
    nodes, subject = np.flatnonzero(mesh.bodies == loose[0]), "the body"
    if len(nodes) < np.sum(mesh.bodies >= 0):
        within = [
            repr(name) for name, members in mesh.set_nodes.items() if len(members) and np.isin(members, nodes).all()
        ]
        sets = f", and the sets {', '.join(within[:5])}" if within else ""
        subject = f"a loose part of the mesh ({len(nodes)} nodes from node {nodes[0]}{sets})"
    return f"{subject} is not held: it can {motions}. Add supports, or use a dynamic integrator"


def _directions(block: np.ndarray, threshold: float) -> str:
    """Names for a basis of the space in which `block` exceeds the threshold, coordinate axes first."""
    values, vectors = np.linalg.eigh(block)
    space = vectors[:, values > threshold] @ vectors[:, values > threshold].T
    aligned = np.diag(space) > 0.9999
    values, vectors = np.linalg.eigh(space - np.diag(aligned))
    slanted = [f"({', '.join(f'{x:.2f}' for x in vector)})" for vector in vectors.T[values > 0.5]]
    return ", ".join([*(name for name, free in zip(AXES, aligned, strict=True) if free), *slanted])
