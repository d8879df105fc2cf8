"""Cells that repeat nodes, such as a hexahedron that stands for a wedge, as the cells that they are."""

import functools
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from jaxfem.basis import CELLS, Basis
from jaxfem.basis.cells import Cell
from jaxfem.basis.elements import nodes_at
from jaxfem.io.meshes.raw import classes_as_met
from jaxfem.mesh.geometry import row_keys

_SIMPLER = {
    "quad4": ("tri3",),
    "quad8": ("tri6",),
    "hex8": ("wedge6", "pyramid5", "tet4"),
    "wedge6": ("pyramid5", "tet4"),
    "pyramid5": ("tet4",),
    "hex20": ("wedge15", "tet10"),
    "wedge15": ("tet10",),
}


def uncollapsed(layout: str, cells: np.ndarray) -> Iterator[tuple[np.ndarray, tuple[str, list[int]] | None]]:
    """The rows that repeat nodes in one way, with the layout that they are and its columns, if there is one."""
    patterns = (cells[:, :, None] == cells[:, None, :]).argmax(axis=2)
    for _, rows in classes_as_met(row_keys(patterns)):
        yield rows, _simpler(layout, tuple(patterns[rows[0]].tolist()))


@functools.cache
def _simpler(layout: str, pattern: tuple[int, ...]) -> tuple[str, list[int]] | None:
    """`pattern` gives, for each node, the first column that holds it."""
    cell = CELLS[Basis.named(layout).topology]
    corners = sorted(set(pattern[: len(cell.vertices)]))
    outlines = _outlines(cell, pattern)
    for target in _SIMPLER.get(layout, ()):
        shape = CELLS[Basis.named(target).topology]
        if len(shape.vertices) != len(corners) or Basis.named(target).size != len(set(pattern)):
            continue
        for order in itertools.permutations(corners):
            if _outlines(shape, order) == outlines:
                columns = list(order)
                if len(columns) < Basis.named(target).size:
                    middles = nodes_at(layout, cell.vertices[np.array(cell.edges)].mean(axis=1))
                    on = {frozenset(pattern[end] for end in e): m for e, m in zip(cell.edges, middles, strict=True)}
                    columns += [on[frozenset(order[end] for end in edge)] for edge in shape.edges]
                return (target, columns) if {pattern[column] for column in columns} == set(pattern) else None
    return None


def _outlines(cell: Cell, nodes: Sequence[int]) -> set[frozenset[tuple[int, int]]]:
    """Each face that still has an area, as its directed edges. A plane cell counts as one face."""
    faces = cell.faces if cell.dimension == 3 else (tuple(range(len(cell.vertices))),)
    edges = ([(nodes[a], nodes[b]) for a, b in itertools.pairwise([*face, face[0]])] for face in faces)
    proper = (frozenset((a, b) for a, b in outline if a != b) for outline in edges)
    return {outline for outline in proper if len(outline) > 2}
