"""A region of enhanced hex8, which lock neither in shear nor in volume: its forces and its stiffness."""

import dataclasses
from collections.abc import Sequence
from typing import TypeAlias

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from jaxfem.assembly.brick import Brick, Corners, Terms
from jaxfem.assembly.locking import seen_gradient
from jaxfem.assembly.moduli import AtRest, Corotated, Deformation, Flux, Table, linear_law
from jaxfem.assembly.part import Part, Stresses, ToForces
from jaxfem.assembly.region import Points, Region
from jaxfem.assembly.term import Tangent
from jaxfem.fusion import stage
from jaxfem.kernels import hot_kernel, in_chunks_of_cells, kernel
from jaxfem.shapes import Blocks, Nodal
from jaxfem.solvers.indexing import Indices, add_up, batched_like, take
from jaxfem.solvers.sparsity import Sparsity
from jaxfem.tensors import Tensor

Columns: TypeAlias = Float[Array, "24 8 3 cells"]
"""The forces on a cell's nodes, for a unit of each of its displacements."""


class Enhanced(Part):
    regions: tuple[Region, ...]
    """One alone."""
    brick: Brick

    def __init__(self, region: Region, points: Nodal) -> None:
        self.regions = (region,)
        positions = _gathered(region.nodes, points)
        self.brick = Brick(region, positions - positions[0])

    @property
    def region(self) -> Region:
        return self.regions[0]

    @property
    def centred(self) -> Region:
        """The region, with the reference coordinates of each cell's centre at all its points."""
        inverse = self.brick.inverse_jacobian.map(lambda entry: lax.broadcast(entry, (len(self.region.volumes),)))
        return dataclasses.replace(self.region, inverse_jacobian=inverse)

    @property
    def points(self) -> list[Points]:
        return [self.centred.points]

    def terms(self, nodal: Nodal) -> Terms:
        return self.brick.terms(_gathered(self.region.nodes, nodal))

    def deformed(self, displacement: Nodal) -> tuple[list[Deformation], ToForces]:
        deformation, pull_back = jax.vjp(self.brick.deformation, self.terms(displacement))

        def to_forces(fluxes: Sequence[Flux]) -> Nodal:
            (on_terms,) = pull_back(Deformation(*fluxes[0]))
            return -_scattered(self.region.nodes, self.brick.on_corners(on_terms), displacement)

        return [deformation], to_forces

    def linearised(
        self, displacement: Nodal, deformations: Sequence[Deformation], fluxes: Sequence[Flux], tables: Sequence[Table]
    ) -> tuple[Nodal, Tangent]:
        corners = _gathered(self.region.nodes, displacement)
        forces, columns = in_chunks_of_cells(_forces_and_columns, self.brick, corners, fluxes[0], tables[0])
        return _scattered(self.region.nodes, forces, displacement), _CellMatrices(self.region, columns)

    def stiffness(self, moduli: Sequence[AtRest], displacement: Nodal | None) -> Tangent:
        rotation = None
        if displacement is not None:
            rotation = self.region.material.strain_measure.frame(self.brick.mean_gradient(self.terms(displacement)))
        return _Turned(self, Corotated(moduli[0], rotation))

    def gradients(self, displacement: Nodal) -> list[Tensor]:
        return [seen_gradient(self.centred, self.brick.deformation(self.terms(displacement)))]

    def outer_gradients(self, displacement: Nodal) -> list[Tensor]:
        brick = self.brick.unreduced(self.region) if self.region.material.isochoric else self.brick
        return [seen_gradient(self.centred, brick.deformation(self.terms(displacement)))]

    def working_stresses(self, displacement: Nodal, stresses: Sequence[Stresses]) -> Sequence[Stresses]:
        """An isochoric law sees no change of volume across a cell, so its stress lacks the pressure of bending."""
        if not self.region.material.isochoric:
            return stresses
        return [self.brick.working_stress(self.terms(displacement), stresses[0])]


@kernel
def _gathered(nodes: Indices, nodal: Nodal) -> Corners:
    return take(nodal, nodes).transpose(0, 2, 1)


@kernel
def _scattered(nodes: Indices, forces: Corners, like: Nodal) -> Nodal:
    rows = forces.transpose(0, 2, 1)
    return add_up(rows, batched_like(nodes, rows), len(like))


@hot_kernel
def _forces_and_columns(brick: Brick, corners: Corners, flux: Flux, table: Table) -> tuple[Corners, Columns]:
    """The forces of each cell on its nodes, and their tangent. It knows no law and no mesh."""

    def resistance(terms: Terms) -> Corners:
        deformation, pull_back = jax.vjp(brick.deformation, terms)
        return brick.on_corners(*pull_back(Deformation(*linear_law(deformation, flux, table))))

    terms = brick.terms(corners)

    def column(_: Corners, index: Int[Array, ""]) -> tuple[Corners, Corners]:
        # Without the barrier, XLA would move hundreds of small results out of the loop, and compile each apart.
        here, unit = lax.optimization_barrier((terms, brick.unit_terms(index)))
        return jax.jvp(resistance, (here,), (unit,))

    value, columns = lax.scan(column, jnp.zeros_like(corners), jnp.arange(24))
    return -value, columns


class _CellMatrices(Tangent):
    region: Region
    columns: Columns

    def __matmul__(self, nodal: Nodal) -> Nodal:
        corners = _gathered(self.region.nodes, nodal)
        changes = (corners - corners[0]).reshape(24, -1)
        return _scattered(
            self.region.nodes, jnp.einsum("naic,nc->aic", self.columns, changes, precision="highest"), nodal
        )

    def added_to(self, blocks: Blocks, sparsity: Sparsity) -> Blocks:
        own = self.columns.reshape(8, 3, 8, 3, -1).transpose(2, 0, 4, 3, 1)
        return blocks + sparsity.assembled(own, self.region.cells.slots)


class _Turned(Tangent):
    """Hooke's stiffness at rest, turned with each cell."""

    part: Enhanced
    moduli: Corotated

    def __matmul__(self, nodal: Nodal) -> Nodal:
        return _scattered(self.part.region.nodes, self._resistance(self.part.terms(nodal)), nodal)

    def added_to(self, blocks: Blocks, sparsity: Sparsity) -> Blocks:
        columns = lax.map(lambda index: self._resistance(self.part.brick.unit_terms(index)), jnp.arange(24))
        return _CellMatrices(self.part.region, columns).added_to(blocks, sparsity)

    def _resistance(self, terms: Terms) -> Corners:
        brick = self.part.brick
        change, pull_back = jax.vjp(lambda terms: brick.turned(terms, self.moduli.frame), terms)
        return brick.on_corners(*pull_back(Deformation(*stage(self.moduli(self.part.centred, change)))))
