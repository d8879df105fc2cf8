"""The stiffness that a stress gives a body, as tension does a string: ∫ ∇δu : (∇u σ) dV."""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp

from jaxfem.assembly.moduli import AtRest, Consistent, Corotated, Deformation, Flux, tabulated
from jaxfem.assembly.part import Stresses
from jaxfem.assembly.region import Region
from jaxfem.assembly.solid import Solid
from jaxfem.assembly.term import Tangent
from jaxfem.mesh.interpolation import einsum
from jaxfem.shapes import Blocks, Nodal, Number
from jaxfem.solvers.sparsity import Sparsity
from jaxfem.tensors import Tensor, total


class StressStiffness(Tangent):
    """On the shape at rest. A law with finite kinematics has it in its own tangent."""

    regions: Sequence[Region]
    stresses: Sequence[Stresses]

    def __matmul__(self, nodal: Nodal) -> Nodal:
        return total(
            region.divergence(_flux(region, stress, Deformation(region.gradient(nodal), None)).stress, len(nodal))
            for region, stress in zip(self.regions, self.stresses, strict=True)
        )

    def added_to(self, blocks: Blocks, sparsity: Sparsity) -> Blocks:
        for region, stress in zip(self.regions, self.stresses, strict=True):
            table = tabulated(functools.partial(_flux, region, stress), Deformation(region.inverse_jacobian, None))
            blocks += Consistent(table).assembled(region, False, sparsity, None)
        return blocks

    def of_tension(self, factor: Number) -> "StressStiffness":
        """For a `factor` times the positive part of the stresses, which is never negative."""

        def tension(stress: Stresses) -> Stresses:
            principal, axes = jnp.linalg.eigh(stress)
            return einsum("qcik,qck,qcjk->qcij", axes, factor * jnp.maximum(principal, 0), axes)

        return StressStiffness(self.regions, list(map(tension, self.stresses)))


def _flux(region: Region, stress: Stresses, change: Deformation) -> Flux:
    points = region.points
    return Flux(points.pulled_back(points.spatial(change.gradient) @ Tensor.of(stress) * region.volumes), None)


def small_gradients(solid: Solid, displacement: Nodal) -> list[Tensor]:
    """What the laws see of a `displacement`, to first order."""
    return jax.jvp(solid.nodal_gradients, (jnp.zeros_like(displacement),), (displacement,))[1]


def hookes_stresses(solid: Solid, gradients: Sequence[Tensor]) -> list[Stresses]:
    """For these small `gradients`, by each law's moduli at rest."""

    def of(at_rest: AtRest, gradient: Tensor) -> Stresses:
        return Corotated(at_rest, None).hooke(gradient.symmetric).full.array

    stresses = list(map(of, solid.moduli_at_rest(), gradients))
    return solid.working_stresses(jnp.zeros((solid.node_count, 3)), stresses)
