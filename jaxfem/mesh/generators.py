"""Meshes of simple shapes."""

import itertools

import numpy as np
from numpy.typing import ArrayLike

from jaxfem.errors import MeshError, unknown
from jaxfem.mesh.mesh import Mesh, NodeSets


def box(
    size: ArrayLike = (1, 1, 1),
    divisions: ArrayLike = (1, 1, 1),
    element: str = "tet4",
    node_sets: NodeSets | None = None,
) -> Mesh:
    """A box from the origin to `size`, with the node sets xmin, xmax, … zmax and any others given."""
    lengths, counts = np.asarray(size), np.asarray(divisions)
    if lengths.shape != (3,) or lengths.dtype.kind not in "iuf" or not (lengths > 0).all():
        raise MeshError(f"size must be three positive lengths, not {size!r}")
    if counts.shape != (3,) or counts.dtype.kind not in "iu" or not (counts > 0).all():
        raise MeshError(f"divisions must be three positive whole numbers, not {divisions!r}")
    if element != "tet4":
        raise MeshError(unknown("element", element, ["tet4"]))
    lattice = np.indices((counts + 1).tolist()).reshape(3, -1).T
    origins = np.indices(counts.tolist()).reshape(3, -1).T[:, None, None]
    # Each cube mirrors its neighbours. With all split alike, a beam would swing sideways as it bends.
    corners = origins + (_tets_of_a_cube() ^ origins % 2)
    cells = np.ravel_multi_index(tuple(np.moveaxis(corners, -1, 0)), counts + 1)
    cells = np.where(origins.sum(axis=-1) % 2, cells[..., [0, 2, 1, 3]], cells)
    sides = {
        f"{name}{end}": lattice[:, axis] == index
        for axis, name in enumerate("xyz")
        for end, index in (("min", 0), ("max", counts[axis]))
    }
    return Mesh(lattice * lengths / counts, {element: cells.reshape(-1, 4)}, {**sides, **(node_sets or {})})


def _tets_of_a_cube() -> np.ndarray:
    """The six paths along edges from one corner to the opposite one, as (6, 4, 3)."""
    tets = []
    for axes in itertools.permutations(range(3)):
        steps = np.eye(3, dtype=int)[list(axes)]
        path = np.vstack([np.zeros(3, int), steps.cumsum(axis=0)])
        tets.append(path if np.linalg.det(steps) > 0 else path[[0, 1, 3, 2]])
    return np.array(tets)
