"""From a patch of quadrilaterals to a mesh of any element."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from jaxfem.basis import CELLS, LAYOUTS
from jaxfem.basis.elements import linear_layout
from jaxfem.mesh.memory import check_cells_fit
from jaxfem.mesh.mesh import Mesh
from jaxfem.mesh.refinement import second_order
from jaxfem.mesh.sets import check_element, faces_among

_CELLS_IN_A_CUBE = {"tetrahedron": 6, "pyramid": 6, "wedge": 2, "hexahedron": 1, "triangle": 2, "quadrilateral": 1}

OfPoints = Callable[[np.ndarray], np.ndarray]


class Patch(NamedTuple):
    """Points (n, 2), anticlockwise quadrilaterals, and how many of each point's grid indices are odd."""

    points: np.ndarray
    quads: np.ndarray
    parities: np.ndarray


def grid(xs: np.ndarray, ys: np.ndarray) -> Patch:
    i, j = np.indices((len(xs), len(ys)))
    number = i * len(ys) + j
    quads = np.stack([number[:-1, :-1], number[1:, :-1], number[1:, 1:], number[:-1, 1:]], axis=-1).reshape(-1, 4)
    return Patch(np.column_stack([xs[i].ravel(), ys[j].ravel()]), quads, (i % 2 + j % 2).ravel())


def joined(patches: Sequence[Patch]) -> Patch:
    """One patch, in which points that coincide are one."""
    points, parities = (np.concatenate([patch[part] for patch in patches]) for part in (0, 2))
    firsts = np.cumsum([0, *(len(patch.points) for patch in patches)])
    quads = np.concatenate([patch.quads + first for patch, first in zip(patches, firsts, strict=False)])
    rounded = np.rint(points / np.abs(points).max() * 2**30 + 0.3183)  # offset, so that no tie is a round number
    _, kept, renumbered = np.unique(rounded, axis=0, return_index=True, return_inverse=True)
    return Patch(points[kept], renumbered[quads], parities[kept])


def check_extrusion(element: str, *divisions: float) -> None:
    """Before any array is made, raise unless the product of these `divisions` is a number of cubes that can be held."""
    check_element(element)
    check_cells_fit({element: math.prod(map(float, divisions)) * _CELLS_IN_A_CUBE[LAYOUTS[element][0]]})


def extrude(
    patch: Patch,
    heights: np.ndarray | None,
    element: str,
    surfaces: Mapping[str, OfPoints],
    bend: OfPoints = lambda flat: flat,
) -> Mesh:
    """`surfaces` pick the named sides from the straight mesh's points; `bend` then moves their x and y.

    A plane `element` has no `heights`.
    """
    topology = LAYOUTS[element][0]
    if heights is None:
        ranks = patch.parities * len(patch.points) + np.arange(len(patch.points))
        cells = _triangles(patch.quads, ranks).reshape(-1, 3) if topology == "triangle" else patch.quads
        return _finished(np.pad(patch.points, ((0, 0), (0, 1))), cells, element, surfaces, bend)
    layers = np.arange(len(heights))
    points = np.column_stack([patch.points.repeat(len(heights), axis=0), np.tile(heights, len(patch.points))])
    # Cuts run to the corner of lowest rank, so neighbours agree. Ranking by parity makes each cube
    # mirror the next; with all cut alike, a beam would swing sideways as it bends.
    ranks = ((patch.parities[:, None] + layers % 2).ravel() * len(points)) + np.arange(len(points))
    bottom = patch.quads * len(heights)
    if topology == "wedge":
        bottom = _triangles(bottom, ranks).reshape(-1, 3)
    bottom = (bottom[:, None] + layers[:-1, None]).reshape(-1, bottom.shape[1])
    cells = np.hstack([bottom, bottom + 1])
    if topology in ("tetrahedron", "pyramid"):
        inward_faces = cells[:, np.array(CELLS["hexahedron"].faces)[:, ::-1]]
        if topology == "pyramid":
            apexes = len(points) + np.arange(len(cells))
            points = np.vstack([points, points[cells].mean(axis=1)])
            cells = np.column_stack([inward_faces.reshape(-1, 4), apexes.repeat(6)])
        else:
            apexes = np.take_along_axis(cells, ranks[cells].argmin(axis=1)[:, None], axis=1)
            far_faces = inward_faces[(inward_faces != apexes[:, :, None]).all(axis=2)]
            cells = np.column_stack([_triangles(far_faces, ranks).reshape(-1, 3), apexes.repeat(6)])
    return _finished(points, cells, element, surfaces, bend)


def _finished(
    points: np.ndarray,
    cells: np.ndarray,
    element: str,
    surfaces: Mapping[str, OfPoints],
    bend: OfPoints,
) -> Mesh:
    """From linear `cells`."""
    _, order, family = LAYOUTS[element]
    blocks = {linear_layout(element): cells}
    node_sets = {name: np.flatnonzero(choose(points)) for name, choose in surfaces.items()}
    face_sets = {name: faces_among(nodes, len(points), blocks) for name, nodes in node_sets.items()}
    with_order = Mesh(points, blocks, node_sets, face_sets=face_sets)
    if order == 2:
        with_order = second_order(with_order, complete=family == "lagrange")
    return with_order.mapped(lambda straight: np.column_stack([bend(straight[:, :2]), straight[:, 2]]))


def _triangles(quads: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    turned = np.take_along_axis(quads, (ranks[quads].argmin(axis=1)[:, None] + np.arange(4)) % 4, axis=1)
    return turned[:, [[0, 1, 2], [0, 2, 3]]]
