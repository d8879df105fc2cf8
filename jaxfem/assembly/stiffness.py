"""The corotated stiffness: Hooke's stiffness at rest, turned with each point.

It holds no derivative of the rotation or of the history, so it is symmetric and never indefinite.
"""

import math
from collections.abc import Callable, Sequence

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxfem.assembly.dilatation import CellProjection, Fields, Projection, project
from jaxfem.assembly.region import Region
from jaxfem.fusion import stage
from jaxfem.solvers.implicit import solve_symmetric
from jaxfem.solvers.indexing import add_up, take
from jaxfem.solvers.krylov import Convergence, Operator, conjugate_gradients
from jaxfem.solvers.loops import anywhere
from jaxfem.solvers.multigrid import Multigrid
from jaxfem.solvers.sparse import BlockMatrix
from jaxfem.solvers.sparsity import Sparsity
from jaxfem.tensors import IDENTITY, Symmetric, Tensor, Vector, total

_STAND_IN_BULK = 3  # shear moduli
_ITERATIONS_WORTH_MULTIGRID = 600


class Stiffness(eqx.Module):
    regions: tuple[Region, ...]
    projections: tuple[Projection, ...]
    sparsity: Sparsity
    rotations: tuple[Tensor, ...] | None
    """At each point of each region, or None at rest."""
    positions: Array
    """Of the nodes, in the shape whose rigid motions it does not resist."""

    def _frame(self, index: int) -> Tensor:
        return IDENTITY if self.rotations is None else self.rotations[index]

    def _moduli(self, index: int) -> tuple[Array, Array]:
        return self.regions[index].at_points(lambda law: (law.bulk_modulus, law.shear_modulus))

    def _strain(self, index: int, nodal: Array) -> Symmetric:
        return stage((self._frame(index).T @ self.regions[index].gradient(nodal)).symmetric)

    def _forces(self, index: int, stress: Symmetric) -> Array:
        region = self.regions[index]
        return region.divergence(self._frame(index) @ (stress * region.volumes), len(self.sparsity.diagonal))

    def _pressures(self, projections: Sequence[Projection], dilatations: Fields) -> Fields:
        seen = dilatations | project(projections, dilatations)
        pressures = {index: self._moduli(index)[0] * dilatation for index, dilatation in seen.items()}
        return pressures | project(projections, pressures)

    def __matmul__(self, nodal: Array) -> Array:
        """The product without the matrix, which is the cheap form to differentiate."""
        strains = {index: self._strain(index, nodal) for index in range(len(self.regions))}
        pressures = self._pressures(self.projections, {index: strain.trace for index, strain in strains.items()})
        return total(
            self._forces(index, 2 * self._moduli(index)[1] * strain.deviator + pressures[index] * IDENTITY)
            for index, strain in strains.items()
        )

    def diagonal(self) -> Array:
        """The largest eigenvalue that each node's diagonal block can have, as (nodes,)."""

        def of(index: int, region: Region) -> Array:
            (bulk, shear), slopes = self._moduli(index), region.shape_gradients(IDENTITY)
            own = jnp.sum((bulk + 4 / 3 * shear) * region.volumes * slopes.dot(slopes), axis=1)
            return add_up(own, region.nodes, len(self.sparsity.diagonal))

        return total(of(*each) for each in enumerate(self.regions))

    def solver(
        self, mass: Array, weight: Array, free: Array, tolerance: float, max_iterations: int, static: bool = False
    ) -> Callable[[Array], tuple[Array, Convergence]]:
        """From forces to the x that is zero unless `free`, and there has (mass + weight·K)x = forces.

        With little mass to help it, block Jacobi is slow, so a `static` solve gets a factorisation or
        multigrid. So does a long step on a large mesh.
        """

        def product(change: Array) -> Array:
            inside = jnp.where(free, change, 0)
            return jnp.where(free, mass * inside + weight * (self @ inside), change)

        # Derivatives go through `product` alone, so the matrix is assembled without them.
        frozen, frozen_mass, frozen_weight = jax.lax.stop_gradient((self, mass, weight))
        local, shared_diagonal = frozen.assembled()
        shared, sparsity = [each for each in frozen.projections if not isinstance(each, CellProjection)], self.sparsity
        matrix, levels, inertia = BlockMatrix(sparsity.pattern, local), sparsity.levels, frozen_mass / frozen_weight

        def fast_product(change: Array) -> Array:
            dilatations = {index: frozen._strain(index, change).trace for each in shared for index in each.volumes}
            parts = (frozen._forces(index, p * IDENTITY) for index, p in frozen._pressures(shared, dilatations).items())
            return jnp.where(free, frozen_mass * change + frozen_weight * total([matrix @ change, *parts]), 0)

        precondition: Operator
        if static and not shared and levels and levels.beats_iterating(sparsity.pattern.size):
            precondition = sparsity.factorisation(local, free)
        elif static and sparsity.coarsenings:
            precondition = frozen.multigrid(local, free)
        else:
            precondition = sparsity.block_jacobi(local, free, shared_diagonal + inertia)

        def solve(right_side: Array) -> tuple[Array, Convergence]:
            def iterate(precondition: Operator) -> tuple[Array, Convergence]:
                change, report = conjugate_gradients(
                    fast_product, precondition, jnp.where(free, right_side, 0), tolerance, max_iterations
                )
                return jnp.where(free, change, right_side), report

            if static or levels or not sparsity.coarsenings:
                return iterate(precondition)
            own = jnp.diagonal(take(local, sparsity.diagonal), axis1=1, axis2=2) + shared_diagonal
            expected = 0.75 * math.log(1 / tolerance) * jnp.sqrt(jnp.mean(own / inertia, where=free))
            return jax.lax.cond(
                anywhere(expected > _ITERATIONS_WORTH_MULTIGRID),
                lambda: iterate(frozen.multigrid(sparsity.plus_diagonal(local, inertia), free)),
                lambda: iterate(precondition),
            )

        return lambda forces: solve_symmetric(product, jnp.where(free, forces, 0), solve)

    def assembled(self) -> tuple[Array, Array]:
        """The matrix's blocks, less the volume term of a nodal projection, and an estimate of that term's diagonal.

        That term couples cells that share no node, so it is cheaper to apply than to store.
        """
        projection_of = {index: each for each in self.projections for index in each.volumes}
        halves, shared_diagonal = [], jnp.zeros((len(self.sparsity.diagonal), 3))
        for index, region in enumerate(self.regions):
            bulk, shear = (modulus * region.volumes for modulus in self._moduli(index))
            slopes, projection = region.shape_gradients(self._frame(index)), projection_of.get(index)
            sheared = _upper_pairs(shear, slopes)
            blocks = sheared.T + sheared.trace * IDENTITY - 2 / 3 * sheared
            if projection is None:
                blocks += _upper_pairs(bulk, slopes)
            elif isinstance(projection, CellProjection):
                blocks += _upper_pairs(bulk, slopes.map(lambda h, at=index, onto=projection: onto({at: h})[at]))  # type: ignore[misc]
            else:
                squares = jnp.sum(bulk[..., None] * slopes.array**2, axis=1)
                shared_diagonal += add_up(squares, region.nodes, len(shared_diagonal))
            halves.append(self._half(region, blocks))
        return self.sparsity.completed(total(halves)), shared_diagonal

    def multigrid(self, blocks: Array, free: Array) -> Multigrid:
        """For a matrix like this one, with a stand-in for the volume term that `assembled` leaves out.

        The stand-in is too soft to lock, so the iterations depend on Poisson's ratio and not on the mesh.
        """
        for index in (i for each in self.projections if not isinstance(each, CellProjection) for i in each.volumes):
            region, (bulk, shear) = self.regions[index], self._moduli(index)
            softened = jnp.minimum(bulk, _STAND_IN_BULK * shear) * region.volumes
            stand_in = _upper_pairs(softened, region.shape_gradients(self._frame(index)))
            blocks += self.sparsity.completed(self._half(region, stand_in))
        return self.sparsity.multigrid(blocks, free, self.positions)

    def _half(self, region: Region, blocks: Tensor) -> Array:
        slots = region.cells.slots[np.triu_indices(len(region.nodes), 1)]
        return self.sparsity.assembled(stage(blocks).array, slots)


def pairs(weights: Array, slopes: Vector) -> Array:
    """Σ_points weight·h_a⊗h_b, as (a, b, cells, 3, 3)."""
    return jnp.einsum("aqci,bqcj->abcij", weights[..., None] * slopes.array, slopes.array, precision="highest")


def _upper_pairs(weights: Array, slopes: Vector) -> Tensor:
    """Those with a < b, with entries of shape (pairs, cells)."""
    first, second = np.triu_indices(len(slopes[0]), 1)
    if len(weights) > 1:
        return Tensor.of(pairs(weights, slopes)[first, second])
    return (slopes.map(lambda h: h[first, 0]) * weights).outer(slopes.map(lambda h: h[second, 0]))
