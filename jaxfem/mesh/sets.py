"""Users' descriptions of nodes, cells and faces, as checked arrays of indices."""

from collections.abc import Iterable, Mapping

import numpy as np

from jaxfem.basis import ELEMENTS, PLANE_ELEMENTS, Basis
from jaxfem.basis.elements import faces
from jaxfem.errors import MeshError, first_of, unknown
from jaxfem.mesh.geometry import Cells, boundary, boundary_faces, cell_centres, numbered
from jaxfem.mesh.selections import Selection, Zone
from jaxfem.parameters import Value, is_traced


def on_host(name: str, value: object) -> np.ndarray:
    if is_traced(value):
        raise MeshError(f"{name} cannot be traced; give a NumPy array")
    try:
        return np.asarray(value)
    except ValueError:
        raise MeshError(f"{name} must have rows of equal length") from None


def check_element(element: str) -> None:
    if element not in ELEMENTS + PLANE_ELEMENTS:
        raise MeshError(unknown("element", element, ELEMENTS + PLANE_ELEMENTS))


def checked_cells(element: str, block: object, node_count: int) -> np.ndarray:
    check_element(element)
    cells = on_host(f"{element} cells", block)
    size = Basis.named(element).size
    if cells.ndim != 2 or cells.shape[1] != size or not len(cells):
        raise MeshError(f"{element} cells must have shape (cells, {size}) with at least one cell, not {cells.shape}")
    _check_range(f"{element} cells", cells, "node", node_count)
    if (cell := first_of(np.flatnonzero(repeat_a_node(cells)))) is not None:
        raise MeshError(f"{element} cell {cell} repeats a node: {cells[cell].tolist()}")
    return cells


def repeat_a_node(cells: np.ndarray) -> np.ndarray:
    return (np.diff(np.sort(cells, axis=1), axis=1) == 0).any(axis=1)


def nodes_of_cells(blocks: Iterable[np.ndarray], node_count: int) -> np.ndarray:
    return np.flatnonzero(mask_of(np.concatenate([block.ravel() for block in blocks]), node_count))


def node_set(name: str, nodes: object, points: Value, cells: Cells) -> np.ndarray:
    label = f"node set {name!r}"
    if isinstance(nodes, Selection):
        return nodes.nodes(_positions(points, label), cells)
    indices = _indices(label, nodes, "node", len(points))
    return indices[np.sort(np.unique(indices, return_index=True)[1])]  # a repeat would be loaded twice


def cell_set(name: str, members: object, points: Value, cells: Cells) -> np.ndarray:
    label = f"cell set {name!r}"
    if isinstance(members, Zone):
        positions = _positions(points, label)
        return np.flatnonzero(members.contains(cell_centres(positions, cells), positions))
    count = sum(map(len, cells.values()))
    return np.flatnonzero(mask_of(_indices(label, members, "cell", count), count))


def face_set(name: str, members: object, points: Value, cells: Cells) -> np.ndarray:
    label = f"face set {name!r}"
    if isinstance(members, Selection):
        return faces_among(members.nodes(_positions(points, label), cells), len(points), cells)
    pairs = on_host(label, members)
    if pairs.size and (pairs.ndim != 2 or pairs.shape[1] != 2):
        raise MeshError(f"{label} must be pairs of a cell and one of its faces, not an array of shape {pairs.shape}")
    sides = np.concatenate([np.full(len(block), len(faces(element))) for element, block, _ in numbered(cells)])
    _check_range(label, pairs.reshape(-1, 2)[:, 0], "cell", len(sides))
    pairs = pairs.reshape(-1, 2).astype(int)
    if (pair := first_of(pairs[(pairs[:, 1] < 0) | (pairs[:, 1] >= sides[pairs[:, 0]])])) is not None:
        cell, side = pair
        raise MeshError(f"{label} names face {side} of cell {cell}, whose faces are 0 to {sides[cell] - 1}")
    return np.unique(pairs, axis=0)


def faces_among(nodes: np.ndarray, node_count: int, cells: Cells) -> np.ndarray:
    """The boundary faces whose corners are all among `nodes`."""
    return boundary_faces(cells, mask_of(nodes, node_count))


def faces_among_each(node_sets: Mapping[str, np.ndarray], node_count: int, cells: Cells) -> dict[str, np.ndarray]:
    """`faces_among` for many sets, with one search for the boundary."""
    if not node_sets:
        return {}
    pairs, corners = boundary(cells, mask_of(np.concatenate(list(node_sets.values())), node_count))
    return {name: pairs[mask_of(nodes, node_count)[corners].all(axis=1)] for name, nodes in node_sets.items()}


def mask_of(indices: np.ndarray, count: int) -> np.ndarray:
    mask = np.zeros(count, bool)
    mask[indices] = True
    return mask


def _positions(points: Value, label: str) -> np.ndarray:
    return on_host(f"the points, to select {label},", points).astype(float)


def _indices(label: str, members: object, kind: str, count: int) -> np.ndarray:
    indices = on_host(label, members)
    if indices.dtype == bool and indices.shape == (count,):
        return np.flatnonzero(indices)
    if indices.ndim != 1:
        raise MeshError(f"{label} must be a list of {kind}s or a selection of them, not {members!r}")
    _check_range(label, indices, kind, count)
    return indices.astype(int)


def _check_range(label: str, indices: np.ndarray, kind: str, count: int) -> None:
    if indices.size and indices.dtype.kind not in "iu":
        raise MeshError(f"{label} must hold whole numbers, not {indices.dtype}")
    if (place := first_of(np.argwhere((indices < 0) | (indices >= count)))) is not None:
        raise MeshError(
            f"{label}: entry {place[0]} names {kind} {indices[tuple(place)]}, but the {kind}s are 0 to {count - 1}"
        )
