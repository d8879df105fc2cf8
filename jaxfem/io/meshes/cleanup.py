"""From what a file holds to a valid mesh, with every change reported."""

import dataclasses

import numpy as np

from jaxfem.basis import CELLS
from jaxfem.basis.elements import mirrored, stiffness_rule
from jaxfem.errors import MeshError
from jaxfem.mesh import Mesh
from jaxfem.mesh.geometry import jacobians
from jaxfem.mesh.sets import checked_cells


@dataclasses.dataclass
class RawMesh:
    points: np.ndarray
    tets: np.ndarray
    node_sets: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    cell_sets: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    """Rows of `tets`."""
    face_sets: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    """The corners of triangles."""


def clean(raw: RawMesh) -> Mesh:
    if not np.isfinite(raw.points).all():
        raise MeshError(f"node {np.argwhere(~np.isfinite(raw.points))[0, 0]} has a coordinate that is not finite")
    listed, repairs = checked_cells("tet4", raw.tets, len(raw.points)), []
    _, first, copy_of = np.unique(np.sort(listed, axis=1), axis=0, return_index=True, return_inverse=True)
    tets, renumbered = listed[np.sort(first)], np.argsort(np.argsort(first))[copy_of]
    if len(tets) < len(listed):
        repairs.append(f"repeated cells merged: {len(listed) - len(tets)}")
    inverted = jacobians(raw.points, tets, stiffness_rule("tet4"))[:, 0] < 0
    if inverted.any():
        tets[inverted] = tets[inverted][:, mirrored("tet4")]
        repairs.append(f"mirrored cells reordered: {inverted.sum()}")
    if unused := len(raw.points) - len(np.unique(tets)):
        repairs.append(f"nodes in no cell, kept at rest: {unused}")
    cell_sets = {name: renumbered[rows] for name, rows in raw.cell_sets.items()}
    face_sets = {name: _faces(tets, triangles) for name, triangles in raw.face_sets.items()}
    return Mesh(raw.points, {"tet4": tets}, raw.node_sets, cell_sets, face_sets, tuple(repairs))


def _faces(tets: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """For each triangle, one cell that has it as a face, and which face that is."""
    corners = tets[:, CELLS["tetrahedron"].faces]
    pairs = np.argwhere(np.isin(corners, triangles).all(axis=2))
    keys = np.sort(np.concatenate([corners[tuple(pairs.T)], triangles]), axis=1)
    _, first, same = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    found = first[same[len(pairs) :]]
    return pairs[found[found < len(pairs)]]
