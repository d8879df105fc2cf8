"""The mesh, and the checks that JAX would not make: it clamps a bad index silently."""

from collections.abc import Mapping
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from jaxfem.basis import LAYOUTS, Basis
from jaxfem.errors import MeshError, unknown
from jaxfem.mesh.geometry import point_volumes
from jaxfem.mesh.selections import Selection
from jaxfem.parameters import Declared, Value, is_traced, parameter
from jaxfem.solvers.sparse import Sparsity

NodeSets = Mapping[str, ArrayLike | Selection]

_FLAT = 1e-12  # a cell's volume over the cube of its extent


class Block(eqx.Module):
    """Cells of one kind, as (cells, nodes) indices of points."""

    element: str = eqx.field(static=True)
    cells: Array


class Mesh(Declared):
    """Points and cells, both numbered from 0 in the order given.

    A node set is a list of indices, a mask or a `Selection`. `repairs` says what a reader mended.
    """

    blocks: tuple[Block, ...] = eqx.field(metadata={"internal": True})
    node_sets: dict[str, Array] = eqx.field(metadata={"internal": True})
    sparsity: Sparsity = eqx.field(repr=False, metadata={"internal": True})
    repairs: tuple[str, ...] = eqx.field(static=True, metadata={"internal": True})
    points: Value = parameter(shapes=((None, 3),))

    def __init__(
        self,
        points: ArrayLike,
        cells: Mapping[str, ArrayLike],
        node_sets: NodeSets | None = None,
        repairs: tuple[str, ...] = (),
    ) -> None:
        shape = jnp.asarray(points).shape if is_traced(points) else _array("points", points).shape
        if len(shape) != 2 or shape[1] != 3:
            raise MeshError(f"points must have shape (nodes, 3), not {shape}")
        if not isinstance(cells, Mapping) or not cells:
            raise MeshError('cells must map each kind of element to its cells, as in {"tet4": array}')
        blocks = {element: checked_cells(element, block, shape[0]) for element, block in cells.items()}
        self.points = points
        self.blocks = tuple(Block(element, _on_device(block)) for element, block in blocks.items())
        self.node_sets = {
            name: _on_device(_node_set(name, nodes, points, blocks)) for name, nodes in (node_sets or {}).items()
        }
        self.sparsity = Sparsity.of(list(blocks.values()), shape[0])
        self.repairs = tuple(repairs)

    def check(self) -> None:
        if len(self.points) != len(self.sparsity.diagonal):
            raise MeshError(f"there are {len(self.points)} points for {len(self.sparsity.diagonal)} nodes")
        if is_traced(self.points, self.blocks):
            return
        points = np.asarray(self.points, float)
        for element, block in self.cells.items():
            cells = np.asarray(block)
            smallest = point_volumes(points, element, cells).min(axis=1)
            limit = _FLAT * np.ptp(points[cells], axis=1).max(axis=1) ** 3
            bad = np.flatnonzero(smallest <= limit)
            if len(bad):
                fault = "inside out" if smallest[bad[0]] < -limit[bad[0]] else "flat"
                raise MeshError(
                    f"{element} cell {bad[0]}, with nodes {cells[bad[0]].tolist()}, is {fault} "
                    f"({len(bad)} of {len(cells)} cells have no positive volume)"
                )

    @property
    def cells(self) -> dict[str, Array]:
        return {block.element: block.cells for block in self.blocks}

    @property
    def node_count(self) -> int:
        return len(self.points)

    @property
    def cell_count(self) -> int:
        return sum(len(block.cells) for block in self.blocks)

    @property
    def volume(self) -> float:
        points = np.asarray(self.points, float)
        return float(sum(point_volumes(points, kind, np.asarray(cells)).sum() for kind, cells in self.cells.items()))

    def nodes(self, name: str | None) -> Array:
        """The indices in a node set, or of every node for None."""
        if name is None:
            return jnp.arange(self.node_count)
        if not isinstance(name, str) or name not in self.node_sets:
            raise MeshError(unknown("node set", name, self.node_sets))
        if not len(self.node_sets[name]):
            raise MeshError(f"the node set {name!r} is empty")
        return self.node_sets[name]

    def with_node_sets(self, node_sets: NodeSets) -> "Mesh":
        """This mesh with more node sets."""
        return Mesh(self.points, self.cells, {**self.node_sets, **node_sets}, self.repairs)


def _array(name: str, value: Any) -> np.ndarray:
    if is_traced(value):
        raise MeshError(f"{name} cannot be traced; give a NumPy array")
    try:
        return np.asarray(value)
    except ValueError:
        raise MeshError(f"{name} must have rows of equal length") from None


def _on_device(indices: np.ndarray) -> Array:
    with jax.ensure_compile_time_eval():
        return jnp.asarray(indices.astype(np.int32))


def _check_indices(name: str, indices: np.ndarray, node_count: int) -> None:
    if indices.size and indices.dtype.kind not in "iu":
        raise MeshError(f"{name} must hold whole numbers, not {indices.dtype}")
    for place in np.argwhere((indices < 0) | (indices >= node_count))[:1]:
        raise MeshError(
            f"{name}: entry {place[0]} names node {indices[tuple(place)]}, but the nodes are 0 to {node_count - 1}"
        )


def checked_cells(element: str, block: ArrayLike, node_count: int) -> np.ndarray:
    if element not in LAYOUTS:
        raise MeshError(unknown("element", element, LAYOUTS))
    cells, size = _array(f"{element} cells", block), Basis.named(element).size
    if cells.ndim != 2 or cells.shape[1] != size or not len(cells):
        raise MeshError(f"{element} cells must have shape (cells, {size}) with at least one cell, not {cells.shape}")
    _check_indices(f"{element} cells", cells, node_count)
    for cell in np.flatnonzero((np.diff(np.sort(cells, axis=1), axis=1) == 0).any(axis=1))[:1]:
        raise MeshError(f"{element} cell {cell} repeats a node: {cells[cell].tolist()}")
    return cells


def _node_set(name: str, nodes: Any, points: Any, blocks: dict[str, np.ndarray]) -> np.ndarray:
    label = f"node set {name!r}"
    if isinstance(nodes, Selection):
        return nodes.nodes(_array(f"the points, to select {label},", points).astype(float), blocks)
    indices = _array(label, nodes)
    if indices.dtype == bool and indices.shape == (len(points),):
        return np.flatnonzero(indices)
    if indices.ndim != 1:
        raise MeshError(f"{label} must be a list of nodes, not an array of shape {indices.shape}")
    _check_indices(label, indices, len(points))
    return indices[np.sort(np.unique(indices, return_index=True)[1])]  # a repeat would be loaded twice
