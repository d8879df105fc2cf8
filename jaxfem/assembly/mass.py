"""The consistent mass matrix, ∫ ρ NᵀN dV."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxfem.assembly.body import Body
from jaxfem.assembly.region import Region
from jaxfem.assembly.term import Tangent
from jaxfem.basis.elements import load_rule
from jaxfem.mesh.interpolation import einsum, jacobian_at, point_volumes
from jaxfem.shapes import Nodal
from jaxfem.solvers.indexing import Indices, add_up, batched_like, take
from jaxfem.tensors import total


class ConsistentMass(Tangent):
    nodes: tuple[Indices, ...]
    matrices: tuple[Float[Array, "a b cells"], ...]
    """Of the cells of each region."""
    attached: Float[Array, "nodes 1"]
    """The masses at single nodes."""
    lumped: Float[Array, "nodes 1"]
    """The whole mass, as a diagonal that is positive."""

    def __init__(self, body: Body) -> None:
        """The `body` is that of a static run, whose mass at a node is the sum of this matrix's row."""
        regions = body.solid.regions
        points = body.mesh.points
        self.nodes = tuple(region.nodes for region in regions)
        self.matrices = tuple(_of_cells(region, points) for region in regions)
        summed, lumped = (
            (body.mesh.connected * total(region.nodal_masses(points, lumped) for region in regions))[:, None]
            for lumped in (False, True)
        )
        self.attached = body.mass - summed
        self.lumped = lumped + self.attached

    def __matmul__(self, nodal: Nodal) -> Nodal:
        product = self.attached * nodal
        for nodes, matrices in zip(self.nodes, self.matrices, strict=True):
            rows = jnp.sum(matrices[..., None] * take(nodal, nodes), axis=1)
            product += add_up(rows, batched_like(nodes, rows), len(nodal))
        return product


def _of_cells(region: Region, points: Nodal) -> Float[Array, "a b cells"]:
    rule = load_rule(region.element)
    volumes = point_volumes(rule, jacobian_at(rule, region.nodes, points, region.section))
    masses = region.cells.real * region.of_material(lambda law: law.density) * volumes
    return einsum("qab,qc->abc", rule.values[:, :, None] * rule.values[:, None], masses)
