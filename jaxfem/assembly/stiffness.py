"""The corotated stiffness: Hooke's stiffness at rest, turned with each point.

It holds no derivative of the rotation or of the history, so it is symmetric and never indefinite.
"""

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from jaxfem.assembly.region import Region
from jaxfem.fusion import stage
from jaxfem.materials import Isotropic
from jaxfem.solvers.sparse import BlockMatrix, Sparsity, add_up
from jaxfem.tensors import IDENTITY, Tensor, Vector, total


class Stiffness(eqx.Module):
    regions: tuple[Region, ...]
    frames: tuple[Tensor | None, ...]
    """The rotation at each point of each region, or None at rest."""

    @staticmethod
    def at(regions: tuple[Region, ...], displacement: Array | None) -> "Stiffness":
        def frames(region: Region) -> Tensor | None:
            if displacement is None:
                return None
            return region.at_points(lambda law, at: law.strain_measure.frame(at), region.gradient(displacement))

        return Stiffness(regions, tuple(map(frames, regions)))

    def __matmul__(self, nodal: Array) -> Array:
        """The product without the matrix, which is the cheap form to differentiate."""

        def stress(law: Isotropic, frame: Tensor | None, gradient: Tensor) -> Tensor:
            frame = frame or IDENTITY
            return frame @ stage(law.hooke((frame.T @ gradient).symmetric))

        return total(
            region.integrate_stress(region.at_points(stress, frames, region.gradient(nodal)), len(nodal))
            for region, frames in zip(self.regions, self.frames, strict=True)
        )

    def assembled(self, sparsity: Sparsity) -> BlockMatrix:
        """The matrix, which is the cheap form to apply many times."""
        parts = zip(self.regions, self.frames, sparsity.slots, strict=True)
        return BlockMatrix(sparsity, total(add_up(_blocks(r, f), slots, len(sparsity.rows)) for r, f, slots in parts))

    def diagonal(self, node_count: int) -> Array:
        """The largest eigenvalue that each node's diagonal block can have, as (nodes,)."""

        def of(region: Region) -> Array:
            modulus = region.at_points(lambda law: law.lame_modulus + 2 * law.shear_modulus)
            slopes = region.all_shape_gradients
            return region.to_nodes(jnp.sum(modulus * region.volumes * slopes.dot(slopes), axis=1), node_count)

        return total(map(of, self.regions))


def _blocks(region: Region, frames: Tensor | None) -> Array:
    """K_ab = ∫ λ h_a⊗h_b + μ h_b⊗h_a + μ (h_a·h_b) I dV with h = R∇N, as (a, b, cells, 3, 3)."""
    lame, shear = region.at_points(lambda law: (law.lame_modulus, law.shear_modulus))
    turned: Vector = stage((frames or IDENTITY) @ region.all_shape_gradients)
    left, right = turned.map(lambda entry: entry[:, None]), turned.map(lambda entry: entry[None])
    pair = left.outer(right)
    block = region.volumes * (lame * pair + shear * (pair.T + pair.trace * IDENTITY))
    return jax.tree.map(lambda entry: jnp.sum(entry, axis=2), block).array
