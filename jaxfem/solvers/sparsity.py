"""Where a mesh's matrices have their blocks: one for each pair of nodes that share a cell."""

import zlib
from collections.abc import Sequence

import equinox as eqx
import numpy as np
from jaxtyping import Array, Float
from scipy.sparse import csr_array

from jaxfem.devices import on_device
from jaxfem.kernels import Struct
from jaxfem.shapes import Blocks
from jaxfem.solvers.direct import Plan, direct_plan
from jaxfem.solvers.hierarchy import Hierarchy
from jaxfem.solvers.indexing import Indices, add_up, take
from jaxfem.solvers.pattern import Pattern

_FEWEST_NODES_FOR_MULTIGRID = 2000


class Sparsity(Struct):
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
    direct: Plan | None = None
    """The plan of `Direct`. Solvers plan when the mesh is made, because under `jit` its cells cannot be seen."""
    hierarchy: Hierarchy | None = None
    """The plan of `Multigrid`."""
    has_flat_cells: bool = eqx.field(static=True, default=False)
    """On those, block Jacobi takes thousands of iterations."""
    checksum: int | None = eqx.field(static=True, default=None)
    """Of a pattern on one device that is large enough for multigrid. It tells patterns apart under `jit`."""

    @staticmethod
    def of(
        graph: csr_array,
        cell_blocks: Sequence[np.ndarray],
        has_flat_cells: bool,
        dimension: int,
        points: np.ndarray | None,
        pressures: np.ndarray,
        hierarchy: Hierarchy,
    ) -> tuple["Sparsity", list[np.ndarray]]:
        """On one device; with the slots of the cells. The `points`, if they are known, help to plan.

        `pressures` says which nodes may have one of their own.
        """
        pattern = Pattern.of(graph)
        diagonal, mirrored, slots = pattern.slots_on_host(graph, cell_blocks)
        plans = (direct_plan(graph, pattern, dimension, points, pressures), hierarchy)
        checksum = zlib.crc32(graph.indices) if graph.shape[0] >= _FEWEST_NODES_FOR_MULTIGRID else None
        sparsity = Sparsity(pattern, diagonal, diagonal[pattern.rows], mirrored, None, *plans, has_flat_cells, checksum)  # type: ignore[arg-type]
        return on_device(sparsity), slots

    @property
    def suits_multigrid(self) -> bool:
        """Whether the mesh has a plan for multigrid, and is large enough to repay its set-up."""
        return self.hierarchy is not None and len(self.diagonal) >= _FEWEST_NODES_FOR_MULTIGRID

    def assembled(self, blocks: Float[Array, "..."], slots: Indices) -> Float[Array, "slots ..."]:
        """The sum of the `blocks` in each slot."""
        return add_up(blocks, slots, self.pattern.size)

    def completed(self, half: Blocks) -> Blocks:
        """A symmetric matrix that does not resist translation, from one block for each two nodes of each cell."""
        blocks = half + take(half, self.mirrored).mT
        sums = blocks.reshape(*self.pattern.columns.shape, 3, 3).sum(axis=1)
        return blocks - self.assembled(sums, self.chunk_diagonal)

    def own_blocks(self, blocks: Float[Array, "slots n n"]) -> Float[Array, "nodes n n"]:
        """The block on the diagonal, for each node."""
        own = take(blocks, self.diagonal)
        if self.ghosts is None:
            return own
        return own + add_up(take(blocks, self.ghosts[0]), self.ghosts[1], len(own))

    def plus_diagonal(
        self, blocks: Float[Array, "slots n n"], own: Float[Array, "nodes n n"]
    ) -> Float[Array, "slots n n"]:
        """The `blocks`, with each node's `own` added on the diagonal."""
        if self.ghosts is None:
            return blocks.at[self.diagonal].add(own)
        return blocks + self.assembled(own, self.diagonal)
