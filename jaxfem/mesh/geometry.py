"""Measures, faces and neighbours of blocks of cells, on the host.

A face is a pair: a cell's number in the whole mesh, and the number of one of its faces.
"""

from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

from jaxfem.basis.elements import Face, Rule, dimension_of, faces

Cells: TypeAlias = Mapping[str, Any]
"""For each element, its (cells, nodes), on the host or on a device."""

_CELLS_AT_ONCE = 20_000
_MOST_FACES = 6  # of one cell


def dimension(cells: Cells) -> int:
    """2 for triangles and quadrilaterals, and 3 for solid cells."""
    return dimension_of(next(iter(cells)))


def mappings(points: np.ndarray, cells: np.ndarray, rule: Rule) -> Iterator[np.ndarray]:
    """∂X/∂ξ as (cells, X, points of the rule, ξ), for some cells at a time. A plane cell is 1 thick."""
    gradients = np.hstack(list(rule.gradients))
    for some in np.split(cells, range(_CELLS_AT_ONCE, len(cells), _CELLS_AT_ONCE)):
        # One small product for each cell: BLAS would thread a large one, which is 15 times slower on a busy machine.
        positions = points.take(some, axis=0)
        mapping = ((positions - positions[:, :1]).mT @ gradients).reshape(len(some), 3, len(rule.weights), 3)
        if rule.dimension == 2:
            mapping[:, 2, :, 2] = 1
        yield mapping


def determinants(mapping: np.ndarray) -> np.ndarray:
    a, b, c = np.moveaxis(mapping, -1, 0)
    return (a * np.cross(b, c, axis=1)).sum(axis=1)


def jacobians(points: np.ndarray, cells: np.ndarray, rule: Rule) -> np.ndarray:
    """det(∂X/∂ξ) as (cells, points of the rule)."""
    return np.concatenate([determinants(mapping) for mapping in mappings(points, cells, rule)])


def row_keys(rows: np.ndarray) -> np.ndarray:
    """One integer for each row of indices from −1, equal where rows are. It sorts far faster than they do."""
    keys = np.zeros(len(rows), np.int64)
    for column in rows.T:
        span = int(column.max(initial=0)) + 2
        if (int(keys.max(initial=0)) + 1) * span >= 2**63:
            keys = np.unique(keys, return_inverse=True)[1]
        keys = keys * span + column + 1
    return keys


def numbered(cells: Cells) -> Iterator[tuple[str, np.ndarray, int]]:
    """Each block's element, its cells, and the number of its first cell."""
    first = 0
    for element, block in cells.items():
        yield element, np.asarray(block), first
        first += len(block)


def _sides(cells: Cells) -> Iterator[tuple[np.ndarray, int, int, Face]]:
    for element, block, first in numbered(cells):
        for side, face in enumerate(faces(element)):
            yield block, first, side, face


def face_corners(cells: Cells, among: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Every face, or those whose corners are all in a mask of nodes, and its `four_corners`."""
    pairs = []
    found = []
    for block, first, side, face in _sides(cells):
        corners = block[:, face.four_corners]
        rows = np.arange(len(block)) if among is None else np.flatnonzero(among[corners].all(axis=1))
        pairs.append(np.column_stack([first + rows, np.full(len(rows), side)]))
        found.append(corners[rows].astype(np.int32))
    return np.concatenate(pairs), np.concatenate(found)


def distinct_corners(corners: np.ndarray) -> np.ndarray:
    """Each row sorted, with −1 for repeats: the same for a face however it is listed."""
    return np.sort(np.where(corners == np.roll(corners, 1, axis=1), -1, corners), axis=1)


def boundary(cells: Cells, among: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Like `face_corners`, for the faces of one cell only."""
    pairs, corners = face_corners(cells, among)
    keys = row_keys(distinct_corners(corners)[:, 1:])  # in a valid mesh, three corners settle a face
    order = np.argsort(keys)
    same_as_next = np.diff(keys[order], append=-1) == 0
    alone = order[~(same_as_next | np.roll(same_as_next, 1))]
    alone = alone[np.argsort(row_keys(pairs[alone]))]
    return pairs[alone], corners[alone]


def boundary_faces(cells: Cells, among: np.ndarray | None = None) -> np.ndarray:
    """The faces of one cell only, as (faces, 2); with a mask of nodes, those whose corners are all in it."""
    return boundary(cells, among)[0]


def face_nodes(cells: Cells, pairs: np.ndarray) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each face layout among `pairs`, the faces' nodes and their cells."""
    found: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {}
    for block, first, side, face in _sides(cells):
        owners = pairs[(pairs[:, 1] == side) & (pairs[:, 0] >= first) & (pairs[:, 0] < first + len(block)), 0]
        if len(owners):
            found.setdefault(face.layout, []).append((block[owners - first][:, face.nodes], owners))
    return {
        layout: (np.concatenate([nodes for nodes, _ in parts]), np.concatenate([owners for _, owners in parts]))
        for layout, parts in found.items()
    }


def nodes_of_faces(cells: Cells, pairs: np.ndarray) -> np.ndarray:
    return np.unique(
        np.concatenate([np.zeros(0, int), *(nodes.ravel() for nodes, _ in face_nodes(cells, pairs).values())])
    )


def area_vectors_within(corners: np.ndarray) -> np.ndarray:
    """For the (faces, corners, 3) of faces: the outward normal times the area, or times the length of a line."""
    if corners.shape[1] == 2:
        return np.cross(corners[:, 1] - corners[:, 0], [0, 0, 1])
    return np.cross(corners[:, 2] - corners[:, 0], corners[:, -1] - corners[:, 1]) / 2


def cell_centres(points: np.ndarray, cells: Cells) -> np.ndarray:
    return np.concatenate([points[block].mean(axis=1) for _, block, _ in numbered(cells)])


def shared_faces(cells: Cells) -> np.ndarray:
    """The faces that two cells share, as (faces, 2 sides, 2). Each is known by a sum of its corners' random keys."""
    salts = np.random.default_rng(0).integers(0, 2**64, 1 + max(map(np.max, cells.values())), dtype=np.uint64)
    keys = np.zeros((sum(map(len, cells.values())), _MOST_FACES), np.uint64)
    for element, block, first in numbered(cells):
        of_nodes = salts[block.T]
        for side, face in enumerate(faces(element)):
            keys[first : first + len(block), side] = of_nodes[face.nodes[: face.corner_count]].sum(axis=0)
    return np.stack(np.divmod(_equal_pairs(keys.ravel()), _MOST_FACES), axis=2, dtype=np.int32, casting="same_kind")


def _equal_pairs(keys: np.ndarray) -> np.ndarray:
    """The indices of random keys that are equal and not 0, as (pairs, 2).

    `sort` is far quicker than `argsort`, so each index rides in its key's lowest bits. A few keys differ only there.
    """
    lowest = np.uint64(2 ** len(keys).bit_length() - 1)
    used = np.flatnonzero(keys)
    order = (np.sort(keys[used] & ~lowest | used.view(np.uint64)) & lowest).view(np.int64)
    keys = keys[order]
    firsts = {apart: np.flatnonzero(keys[apart:] == keys[:-apart]) for apart in (1, 2, 3)}
    return np.concatenate([np.column_stack([order[each], order[each + apart]]) for apart, each in firsts.items()])


def surface_bits(cell_count: int, shared: np.ndarray) -> np.ndarray:
    """For each cell, a number whose bit k is set unless its face k is among the `shared`."""
    cells, sides = shared.reshape(-1, 2).T
    return 2**_MOST_FACES - 1 - np.bincount(cells, 1 << sides, cell_count).astype(int)


def faces_of_bits(bits: np.ndarray) -> np.ndarray:
    """The faces that `surface_bits` marks, and some that a cell with fewer faces does not have."""
    return np.argwhere(bits[:, None] >> np.arange(_MOST_FACES) & 1)


def neighbours(points: np.ndarray, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of cells that share a face, as (pairs, 2), and the area within each face's corners."""
    pairs, corners = face_corners(cells)
    keys = row_keys(distinct_corners(corners))
    order = np.argsort(keys)
    shared = np.flatnonzero(np.diff(keys[order]) == 0)
    a, b, c, d = points[corners[order[shared]].T]
    areas = np.linalg.norm(np.cross(c - a, d - b) / 2 if dimension(cells) == 3 else b - a, axis=1)
    return pairs[np.column_stack([order[shared], order[shared + 1]]), 0], areas
