"""Which cells share a face."""

import numpy as np

from jaxfem.basis.elements import faces
from jaxfem.mesh.geometry import Cells, numbered


def neighbours(points: np.ndarray, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of cells that share a face, as (pairs, 2), and the area within each face's corners."""
    owners, keys, areas = [], [], []
    for element, block, first in numbered(cells):
        for face in faces(element):
            corners = block[:, face.nodes[: face.corner_count]]
            a, b, c, d = (points[corners[:, corner]] for corner in (0, 1, 2, -1))
            owners.append(first + np.arange(len(block)))
            keys.append(np.sort(corners, axis=1)[:, :3])
            areas.append(np.linalg.norm(np.cross(c - a, d - b), axis=1) / 2)
    key = np.concatenate(keys)
    order = np.lexsort(key.T)
    shared = np.flatnonzero((key[order[1:]] == key[order[:-1]]).all(axis=1))
    return np.concatenate(owners)[order[shared[:, None] + [0, 1]]], np.concatenate(areas)[order[shared]]
