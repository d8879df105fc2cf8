"""Which cells share a face."""

import numpy as np

from jaxfem.mesh.geometry import Cells, distinct_corners, face_corners, row_keys


def neighbours(points: np.ndarray, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of cells that share a face, as (pairs, 2), and the area within each face's corners."""
    faces, corners = face_corners(cells)
    keys = row_keys(distinct_corners(corners))
    order = np.argsort(keys)
    shared = np.flatnonzero(np.diff(keys[order]) == 0)
    a, b, c, d = points[corners[order[shared]].T]
    return faces[np.column_stack([order[shared], order[shared + 1]]), 0], np.linalg.norm(
        np.cross(c - a, d - b), axis=1
    ) / 2
