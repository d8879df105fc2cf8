"""The terms of a model's obstacles and contacts, with springs that suit its cells."""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike

from jaxfem.assembly.contact.coupling import rank_for
from jaxfem.assembly.contact.obstacles import FacesOnObstacle, NodesOnObstacle, Placed, faces_for
from jaxfem.assembly.contact.pairs import FacesOnFaces
from jaxfem.assembly.contact.sites import AtNodes, Interface
from jaxfem.assembly.contact.term import ContactTerm, Inertial, Lining
from jaxfem.assembly.moduli import AtRest, mean_moduli
from jaxfem.assembly.solid import Solid
from jaxfem.mesh.arranged import ArrangedMesh
from jaxfem.model import Contact, Obstacle, Touching
from jaxfem.solvers.indexing import add_up
from jaxfem.tensors import total

_AUGMENTING = 0.3  # shear moduli
_ENOUGH = 30  # times a rubber's bulk modulus


class Firmness(NamedTuple):
    """Of the cells round each node."""

    stiffness: AtNodes
    modulus: AtNodes
    """That of a layer which cannot spread."""
    shear: AtNodes
    thickness: AtNodes
    """Somewhat less than the cells' smallest dimension."""

    @staticmethod
    def of(solid: Solid, moduli: Sequence[AtRest]) -> "Firmness":
        sums = []
        for region, at_rest in zip(solid.regions, moduli, strict=True):
            bulk, shear = mean_moduli(at_rest)
            slope = jnp.sqrt(region.slopes.dot(region.slopes).sum(axis=0).mean(axis=0))
            values = jnp.stack(jnp.broadcast_arrays(1.0, bulk + 4 / 3 * shear, shear, slope), axis=1)
            sums.append(add_up(jnp.broadcast_to(values, (*region.nodes.shape, 4)), region.nodes, solid.node_count))
        cells, *summed = jnp.unstack(total(sums), axis=1)
        modulus, shear, slope = (jnp.where(each > 0, each / jnp.maximum(cells, 1), 1) for each in summed)
        stiffness = solid.nodal_stiffness(moduli)
        return Firmness(jnp.where(stiffness > 0, stiffness, 1), modulus, shear, 1 / slope)


def contact_term(
    condition: Touching, number: int, mesh: ArrangedMesh, firmness: Firmness, default: ArrayLike, mobility: Array | None
) -> ContactTerm:
    """With a `default` for its stiffness. A static run has no `mobility`, the reciprocal of each node's mass."""
    factor = jnp.asarray(default if condition.stiffness is None else condition.stiffness, float)
    softness = firmness.shear / firmness.modulus
    factors = jnp.minimum(factor, _ENOUGH + 10 * factor * softness)

    def lined(interface: Interface, own: AtNodes, rank: int) -> Lining:
        return Lining(
            interface,
            factors * own,
            _AUGMENTING * softness * own,
            firmness.stiffness,
            firmness.thickness,
            rank,
            mesh.dimension,
        )

    per_area = firmness.modulus / firmness.thickness
    rank = rank_for(len(mesh.nodes(condition.set)), mesh)
    travel = jnp.zeros(3)
    if isinstance(condition, Contact):
        linings = {"on_faces": lined(FacesOnFaces(condition, mesh, firmness.thickness), per_area, rank)}
    else:
        assert isinstance(condition, Obstacle)
        placed = Placed(condition, mesh, firmness.thickness)
        travel = placed.travel
        linings = {"at_nodes": lined(NodesOnObstacle(placed, mesh), firmness.stiffness, 0)}
        if faces_for(condition, mesh):
            linings["on_faces"] = lined(FacesOnObstacle(placed, mesh), per_area, rank)

    inertial = None
    if mobility is not None:
        members = next(iter(linings.values())).interface.members
        inertial = Inertial(mobility, jnp.max(members * factors * firmness.stiffness * mobility), condition.damping)
    is_flat = isinstance(condition, Obstacle) and condition.is_flat
    return ContactTerm(linings, number, condition.friction, factor, travel, inertial, is_flat)
