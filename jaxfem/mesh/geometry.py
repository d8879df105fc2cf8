"""Measures and faces of blocks of cells, on the host.

A face is a pair: a cell's number in the whole mesh, and the number of one of its faces.
"""

from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

from jaxfem.basis.elements import Face, Rule, faces

Cells: TypeAlias = Mapping[str, Any]

_CELLS_AT_ONCE = 20_000


def jacobians(points: np.ndarray, cells: np.ndarray, rule: Rule) -> np.ndarray:
    """det(∂X/∂ξ) as (cells, points of the rule)."""
    parts = []
    for some in np.split(cells, range(_CELLS_AT_ONCE, len(cells), _CELLS_AT_ONCE)):
        a, b, c = np.moveaxis(np.tensordot(points[some] - points[some[:, :1]], rule.gradients, (1, 1)), -1, 0)
        parts.append((a * np.cross(b, c, axis=1)).sum(axis=1))
    return np.concatenate(parts)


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


def boundary_faces(cells: Cells, among: np.ndarray | None = None) -> np.ndarray:
    """The faces of one cell only, as (faces, 2); with a mask of nodes, those whose corners are all in it."""
    pairs, keys = [], []
    for block, first, side, face in _sides(cells):
        corners = block[:, face.nodes[: face.corner_count]]
        rows = np.arange(len(block)) if among is None else np.flatnonzero(among[corners].all(axis=1))
        pairs.append(np.column_stack([first + rows, np.full(len(rows), side)]))
        keys.append(np.sort(corners[rows], axis=1)[:, :3])  # in a valid mesh, three corners settle a face
    key = np.concatenate(keys)
    order = np.lexsort(key.T)
    same_as_next = np.append((key[order[1:]] == key[order[:-1]]).all(axis=1), False)[: len(order)]
    alone = np.concatenate(pairs)[order[~(same_as_next | np.roll(same_as_next, 1))]]
    return alone[np.lexsort(alone.T[::-1])]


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


def cell_centres(points: np.ndarray, cells: Cells) -> np.ndarray:
    return np.concatenate([points[block].mean(axis=1) for _, block, _ in numbered(cells)])
