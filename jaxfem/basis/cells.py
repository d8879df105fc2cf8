"""The reference cells. All but the pyramid are products of simplices and intervals."""

import dataclasses
import itertools

import numpy as np
from numpy.typing import ArrayLike


@dataclasses.dataclass(frozen=True, eq=False)
class Cell:
    """The first `simplex_axes` axes span a unit simplex, and the rest span [−1, 1].

    Each face lists its corners anticlockwise as seen from outside. The faces of a plane cell are its edges.
    """

    dimension: int
    simplex_axes: int
    vertices: np.ndarray
    edges: tuple[tuple[int, ...], ...]
    faces: tuple[tuple[int, ...], ...]

    @property
    def centre(self) -> np.ndarray:
        return self.vertices.mean(axis=0)

    @property
    def walls(self) -> tuple[np.ndarray, np.ndarray]:
        """Unit normals n and offsets d: a solid or plane cell is where every n·ξ − d ≤ 0."""
        a, b, c = (self.vertices[[face[corner] for face in self.faces]] for corner in (0, 1, -1))
        normals = np.cross(b - a, c - a if self.dimension == 3 else (0, 0, 1))
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        return normals, (normals * a).sum(axis=1)


def _cell(dimension: int, simplex_axes: int, vertices: ArrayLike, edges: str = "", faces: str = "") -> Cell:
    padded = np.pad(np.asarray(vertices, float), ((0, 0), (0, 3 - dimension)))
    padded.flags.writeable = False
    edge_list, face_list = (tuple(tuple(map(int, word)) for word in text.split()) for text in (edges, faces))
    return Cell(dimension, simplex_axes, padded, edge_list, face_list)


def _extruded(section: list[tuple[int, int]]) -> list[tuple[int, int, int]]:
    return [(x, y, z) for z, (x, y) in itertools.product((-1, 1), section)]


_TRIANGLE = [(0, 0), (1, 0), (0, 1)]
_SQUARE = [(-1, -1), (1, -1), (1, 1), (-1, 1)]

CELLS = {
    "point": _cell(0, 0, [()]),
    "line": _cell(1, 0, [(-1,), (1,)], "01"),
    "triangle": _cell(2, 2, _TRIANGLE, "01 12 20", "01 12 20"),
    "quadrilateral": _cell(2, 0, _SQUARE, "01 12 23 30", "01 12 23 30"),
    "tetrahedron": _cell(3, 3, np.eye(4, 3, -1), "01 12 20 03 13 23", "021 013 123 032"),
    "hexahedron": _cell(
        3, 0, _extruded(_SQUARE), "01 12 23 30 45 56 67 74 04 15 26 37", "0321 4567 0154 1265 2376 3047"
    ),
    "wedge": _cell(3, 2, _extruded(_TRIANGLE), "01 12 20 34 45 53 03 14 25", "021 345 0143 1254 2035"),
    "pyramid": _cell(
        3, 0, [*((x, y, 0) for x, y in _SQUARE), (0, 0, 1)], "01 12 23 30 04 14 24 34", "0321 014 124 234 304"
    ),
}

FACE_TOPOLOGIES = {2: "line", 3: "triangle", 4: "quadrilateral"}
