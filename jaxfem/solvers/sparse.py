"""Sparse matrices of 3×3 blocks, one block for each pair of nodes that share a cell."""

from collections.abc import Sequence

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.sparse import csr_array, eye_array
from scipy.sparse.csgraph import connected_components

from jaxfem.solvers.direct import Levels
from jaxfem.tensors import Tensor, Vector


def take(values: Array, indices: Array) -> Array:
    """`values[indices]` without JAX's bounds handling, for indices that were checked on the host."""
    return values.at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)


def add_up(values: Array, indices: Array, size: int) -> Array:
    """The transpose of `take`."""
    flat = values.reshape(indices.size, *values.shape[indices.ndim :])
    return jax.ops.segment_sum(flat, indices.ravel(), size, mode="promise_in_bounds")


class Sparsity(eqx.Module):
    """Where the blocks are, sorted by row. `slots[k][a, b, cell]` is the block of two nodes of a cell."""

    rows: Array
    columns: Array
    diagonal: Array
    slots: tuple[Array, ...]
    levels: Levels | None
    bodies: Array
    """For each node, the number of the connected part that it belongs to."""
    body_count: int = eqx.field(static=True)

    @property
    def connected(self) -> Array:
        """Whether each node belongs to a cell."""
        return jnp.bincount(self.rows, length=len(self.diagonal)) > 1

    @staticmethod
    def of(cell_blocks: Sequence[np.ndarray], node_count: int) -> "Sparsity":
        graph = eye_array(node_count, dtype=bool, format="csr")
        for cells in cell_blocks:
            starts = np.arange(0, cells.size + 1, cells.shape[1])
            incidence = csr_array((np.ones(cells.size, bool), cells.ravel(), starts), (len(cells), node_count))
            graph = graph + incidence.T @ incidence
        graph.sum_duplicates()  # also sorts each row
        graph = csr_array((graph.data, graph.indices.astype(np.int32), graph.indptr.astype(np.int32)), graph.shape)
        slot_of = csr_array((np.arange(graph.nnz, dtype=np.int32), graph.indices, graph.indptr), graph.shape)

        def slots_from(nodes: np.ndarray, cells: np.ndarray) -> np.ndarray:
            return slot_of[np.repeat(nodes, cells.shape[1]), cells.ravel()].reshape(cells.shape).T

        cell_slots = tuple(np.array([slots_from(nodes, cells) for nodes in cells.T]) for cells in cell_blocks)
        plan = (np.repeat(np.arange(node_count), np.diff(graph.indptr)), graph.indices, slot_of.diagonal(), cell_slots)
        body_count, bodies = connected_components(graph, directed=False)
        with jax.ensure_compile_time_eval():
            rows, columns, diagonal, slots, labels = jax.tree.map(
                lambda x: jnp.asarray(x.astype(np.int32)), (*plan, bodies)
            )
            return Sparsity(rows, columns, diagonal, slots, Levels.of(graph, bodies), labels, body_count)


class BlockMatrix(eqx.Module):
    """A matrix that acts on arrays of shape (nodes, 3)."""

    sparsity: Sparsity
    blocks: Array

    def __matmul__(self, vector: Array) -> Array:
        gathered = take(vector, self.sparsity.columns)
        products = sum(self.blocks[:, :, j] * gathered[:, j, None] for j in range(3))
        return add_up(jnp.asarray(products), self.sparsity.rows, len(vector))

    def __rmul__(self, factor: Array) -> "BlockMatrix":
        return BlockMatrix(self.sparsity, factor * self.blocks)

    def plus_diagonal(self, entries: Array) -> "BlockMatrix":
        """With `entries`, of shape (nodes, 3) or (nodes, 1), added to the diagonal."""
        return BlockMatrix(
            self.sparsity,
            self.blocks.at[self.sparsity.diagonal].add(entries[..., None] * jnp.eye(self.blocks.shape[-1])),
        )

    def restricted(self, free: Array) -> "BlockMatrix":
        """With the identity's rows and columns wherever `free` is false."""
        kept = take(free, self.sparsity.rows)[:, :, None] & take(free, self.sparsity.columns)[:, None, :]
        return BlockMatrix(self.sparsity, jnp.where(kept, self.blocks, 0)).plus_diagonal(jnp.where(free, 0.0, 1.0))

    def block_jacobi(self) -> "BlockJacobi":
        diagonal = take(self.blocks, self.sparsity.diagonal)
        scale = 1 / jnp.sqrt(jnp.abs(jnp.diagonal(diagonal, axis1=1, axis2=2)))  # keeps the determinant in range
        scales = scale[:, :, None] * scale[:, None, :]
        return BlockJacobi(Tensor.of(Tensor.of(diagonal * scales).inverse.array * scales))


class BlockJacobi(eqx.Module):
    """The inverse of a matrix's diagonal blocks, as a preconditioner."""

    inverses: Tensor

    def __call__(self, vector: Array, transposed: bool = False) -> Array:
        return ((self.inverses.T if transposed else self.inverses) @ Vector.of(vector)).array
