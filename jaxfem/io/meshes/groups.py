"""A file's groups and lists of sides, as sets of the cleaned mesh's nodes, cells and faces."""

import functools
from collections import Counter
from typing import TypeAlias

import numpy as np

from jaxfem.basis.elements import faces
from jaxfem.io.meshes.raw import FREE_FACES, RawMesh, classes, joined
from jaxfem.mesh.geometry import Cells, boundary_faces, distinct_corners, face_corners, row_keys
from jaxfem.mesh.sets import mask_of

Sets: TypeAlias = dict[str, np.ndarray]

_CORNERS = {2: {"line": [0, 1, 1, 1]}, 3: {"triangle": [0, 1, 2, 2], "quadrilateral": [0, 1, 2, 3]}}
"""Of the elements that may be faces, by the dimension of the cells."""


def named_sets(raw: RawMesh, cells: Cells, cell_of: np.ndarray, counts: Counter[str]) -> tuple[Sets, Sets, Sets]:
    """Node, cell and face sets. `cell_of` is the cell that each element became, or −1."""
    groups = {name: joined(parts) for name, parts in raw.groups.items()}
    with_sides = [pairs[:, 0] for parts in raw.sides.values() for pairs in parts]
    grouped = mask_of(joined([*groups.values(), *with_sides]), raw.element_count)
    face_of = _faces_under(raw, cells, grouped)
    dimensions = raw.dimensions()
    counts["surface, line and point elements in no set, left out"] += np.sum(~grouped & (cell_of < 0))
    of_cells = raw.dimension
    of_faces = of_cells - 1
    kind = "surface" if of_faces == 2 else "line"
    counts[f"{kind} elements that are no face of a cell, kept as nodes of their sets"] += np.sum(
        grouped & (dimensions == of_faces) & (face_of[:, 0] < 0)
    )
    node_sets = {}
    cell_sets = {}
    face_sets = {}
    for name, numbers in groups.items():
        is_cell = cell_of[numbers] >= 0
        is_face = face_of[numbers, 0] >= 0
        declared = None if len(numbers) else raw.declared.get(name, of_cells)
        if is_cell.any() or declared == of_cells:
            cell_sets[name] = cell_of[numbers[is_cell]]
        if (dimensions[numbers] == of_faces).any() or declared == of_faces:
            face_sets[name] = face_of[numbers[is_face]]
        if not (is_cell.all() or is_face.all()) or declared in range(of_faces):
            node_sets[name] = raw.nodes_of(numbers)
    node_sets |= {name: joined(parts) for name, parts in raw.node_sets.items()}
    return node_sets, cell_sets, face_sets | _sides(raw, cells, cell_of, face_of, counts)


def turning(corners: np.ndarray) -> np.ndarray:
    """0 or 1 for each face, by the way round that its corners go."""
    least = corners.min(axis=1, keepdims=True)
    after, before = (
        np.where((corners == least) & (beside != least), beside, -1).max(axis=1)
        for beside in (np.roll(corners, -1, axis=1), np.roll(corners, 1, axis=1))
    )
    is_line = corners[:, 1] == corners[:, 3]
    return np.where(is_line, corners[:, 0] > corners[:, 1], after > before).astype(int)


def _faces_under(raw: RawMesh, cells: Cells, chosen: np.ndarray) -> np.ndarray:
    """The face on which each chosen surface element lies, or −1. Between two cells, the one that faces its way."""
    corners = np.full((raw.element_count, 4), -1, np.int32)
    columns = _CORNERS[raw.dimension]
    for block in raw.blocks:
        if block.kind not in columns or block.nodes.shape[1] < 2:
            continue
        corners[block.first : block.first + len(block.nodes)] = block.nodes[:, columns[block.kind]]
    numbers = np.flatnonzero(chosen & (corners[:, 0] >= 0))
    face_of = np.full((raw.element_count, 2), -1)
    if len(numbers):
        wanted = corners[numbers]
        pairs, known = face_corners(cells, mask_of(wanted, len(raw.points)))
        for way in (1 - turning(wanted), turning(wanted)):
            found = _find(wanted, way, known, turning(known))
            face_of[numbers[found >= 0]] = pairs[found[found >= 0]]
    return face_of


def _sides(raw: RawMesh, cells: Cells, cell_of: np.ndarray, face_of: np.ndarray, counts: Counter[str]) -> Sets:
    """Faces are found again by their corners, since reordering a cell renumbers them."""
    if not raw.sides:
        return {}
    listed = {name: joined(parts, 2) for name, parts in raw.sides.items()}
    numbers, sides = joined(list(listed.values()), 2).T
    solid = np.flatnonzero((cell_of[numbers] >= 0) & (sides != FREE_FACES))
    wanted = np.zeros((len(solid), 4), int)
    for block, at in raw.by_block(numbers[solid]):
        for side, among in classes(sides[solid[at]]):
            face = faces(block.layout)[side]
            rows = numbers[solid[at[among]]] - block.first
            wanted[at[among]] = block.nodes[rows[:, None], face.four_corners]
    pairs, known = face_corners(cells, mask_of(wanted, len(raw.points)))
    found = _find(wanted, cell_of[numbers[solid]], known, pairs[:, 0])
    matched = face_of[numbers]
    matched[solid[found >= 0]] = pairs[found[found >= 0]]
    free = (cell_of[numbers] >= 0) & (sides == FREE_FACES)
    counts["listed sides that are no face of a cell, left out"] += np.sum(~free & (matched[:, 0] < 0))

    outside = functools.cache(lambda: boundary_faces(cells))
    face_sets = {}
    bounds = np.cumsum([0, *map(len, listed.values())])
    for name, own in zip(listed, map(slice, bounds, bounds[1:]), strict=True):
        face_sets[name] = matched[own][matched[own, 0] >= 0]
        if free[own].any():
            exposed = outside()[np.isin(outside()[:, 0], cell_of[numbers[own][free[own]]])]
            face_sets[name] = np.concatenate([face_sets[name], exposed])
    return face_sets


def _find(wanted: np.ndarray, marks: np.ndarray, known: np.ndarray, known_marks: np.ndarray) -> np.ndarray:
    """For each wanted face, the row of the known one with the same corners and the same mark, or −1."""
    corners = distinct_corners(np.concatenate([known, wanted]))
    keys = row_keys(np.column_stack([corners, np.concatenate([known_marks, marks])]))
    _, first, same = np.unique(keys, return_index=True, return_inverse=True)
    found = first[same[len(known) :]]
    return np.where(found < len(known), found, -1)
