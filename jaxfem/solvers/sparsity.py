"""The matrices of a mesh, with a block for each pair of nodes that share a cell, and the plans for solving them."""

from collections.abc import Sequence
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.sparse import csr_array

from jaxfem.devices import on_device
from jaxfem.solvers.aggregation import Coarsening, coarsenings_of
from jaxfem.solvers.direct import Factorisation, Levels
from jaxfem.solvers.indexing import Indices, add_up, take
from jaxfem.solvers.multigrid import Multigrid
from jaxfem.solvers.pattern import Pattern
from jaxfem.solvers.sparse import BlockMatrix
from jaxfem.tensors import Tensor, Vector

_FEWEST_NODES_FOR_MULTIGRID = 2000


class BlockJacobi(eqx.Module):
    """The inverse of a matrix's diagonal blocks, as a preconditioner."""

    inverses: Tensor

    def __call__(self, vector: Array, transposed: bool = False) -> Array:
        return ((self.inverses.T if transposed else self.inverses) @ Vector.of(vector)).array


class Sparsity(eqx.Module):
    """On several devices, each holds the matrix of its own cells, so rows on a border are sums over devices."""

    pattern: Pattern
    diagonal: Indices
    """The slot of each node's own block."""
    chunk_diagonal: Indices
    """That of each chunk's row."""
    mirrored: Indices
    """The slot of each slot's transpose."""
    ghosts: tuple[Indices, Indices] | None = None
    """The slots of the diagonal blocks that other devices add to, and their nodes."""
    levels: Levels | None = None
    coarsenings: tuple[Coarsening, ...] = ()

    @staticmethod
    def of(graph: csr_array, cell_blocks: Sequence[np.ndarray]) -> tuple["Sparsity", list[np.ndarray]]:
        """On one device; with the slots of the cells."""
        pattern, levels = Pattern.of(graph), Levels.of(graph)
        diagonal, mirrored, slots = pattern.slots_on_host(graph, cell_blocks)
        coarsenings = coarsenings_of(graph) if levels is None or len(diagonal) >= _FEWEST_NODES_FOR_MULTIGRID else ()
        plan: Any = (pattern, diagonal, diagonal[pattern.rows], mirrored, None, levels, coarsenings)
        return Sparsity(*on_device(plan)), slots

    def assembled(self, blocks: Array, slots: Indices) -> Array:
        return add_up(blocks, slots, self.pattern.size)

    def completed(self, half: Array) -> Array:
        """A symmetric matrix that does not resist translation, from one block for each two nodes of each cell."""
        blocks = half + take(half, self.mirrored).mT
        sums = blocks.reshape(*self.pattern.columns.shape, 3, 3).sum(axis=1)
        return blocks - self.assembled(sums, self.chunk_diagonal)

    def plus_diagonal(self, blocks: Array, nodal: Array) -> Array:
        """`nodal` is a block for each node, or the entries on its diagonal."""
        own = nodal if nodal.ndim == 3 else nodal[..., None] * jnp.eye(blocks.shape[-1])
        if self.ghosts is None:
            return blocks.at[self.diagonal].add(own)
        return blocks + self.assembled(own, self.diagonal)

    def factorisation(self, blocks: Array, free: Array) -> Factorisation:
        """With the identity's rows and columns wherever `free` is false."""
        assert self.levels is not None and isinstance(self.diagonal, Array)
        blocks = self.plus_diagonal(BlockMatrix(self.pattern, blocks).scaled(free).blocks, jnp.where(free, 0.0, 1.0))
        return Factorisation(self.levels, *self.pattern.entries, blocks, self.diagonal)

    def multigrid(self, blocks: Array, free: Array, positions: Array) -> Multigrid:
        return Multigrid(BlockMatrix(self.pattern, blocks), self.coarsenings, free, positions)

    def block_jacobi(self, blocks: Array, free: Array, further: Array) -> BlockJacobi:
        """Of the matrix with `further` entries on its diagonal, where `free`."""
        own = take(blocks, self.diagonal) + further[..., None] * jnp.eye(3)
        if self.ghosts is not None:
            own += add_up(take(blocks, self.ghosts[0]), self.ghosts[1], len(own))
        own = jnp.where(free[:, :, None] & free[:, None, :], own, jnp.eye(3))
        scale = 1 / jnp.sqrt(jnp.abs(jnp.diagonal(own, axis1=1, axis2=2)))  # keeps the determinant in range
        scales = scale[:, :, None] * scale[:, None, :]
        return BlockJacobi(Tensor.of(Tensor.of(own * scales).inverse.array * scales))
