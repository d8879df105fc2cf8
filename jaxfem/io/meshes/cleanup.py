"""From what a file holds to a valid mesh, with every change reported."""

import dataclasses

import numpy as np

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


def clean(raw: RawMesh) -> Mesh:
    if not np.isfinite(raw.points).all():
        raise MeshError(f"node {np.argwhere(~np.isfinite(raw.points))[0, 0]} has a coordinate that is not finite")
    listed, repairs = checked_cells("tet4", raw.tets, len(raw.points)), []
    tets = listed[np.sort(np.unique(np.sort(listed, axis=1), axis=0, return_index=True)[1])]
    if len(tets) < len(listed):
        repairs.append(f"repeated cells merged: {len(listed) - len(tets)}")
    inverted = jacobians(raw.points, tets, stiffness_rule("tet4"))[:, 0] < 0
    if inverted.any():
        tets[inverted] = tets[inverted][:, mirrored("tet4")]
        repairs.append(f"mirrored cells reordered: {inverted.sum()}")
    if unused := len(raw.points) - len(np.unique(tets)):
        repairs.append(f"nodes in no cell, kept at rest: {unused}")
    return Mesh(raw.points, {"tet4": tets}, raw.node_sets, repairs=tuple(repairs))
