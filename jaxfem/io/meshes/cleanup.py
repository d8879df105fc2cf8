"""From what a file holds to a valid mesh, with every change reported."""

import dataclasses

import numpy as np

from jaxfem.errors import MeshError
from jaxfem.mesh import Mesh
from jaxfem.mesh.geometry import point_volumes
from jaxfem.mesh.mesh import NodeSets, checked_cells


@dataclasses.dataclass
class RawMesh:
    points: np.ndarray
    tets: np.ndarray
    node_sets: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)


def clean(raw: RawMesh, node_sets: NodeSets) -> Mesh:
    if not np.isfinite(raw.points).all():
        raise MeshError(f"node {np.argwhere(~np.isfinite(raw.points))[0, 0]} has a coordinate that is not finite")
    listed, repairs = checked_cells("tet4", raw.tets, len(raw.points)), []
    tets = listed[np.sort(np.unique(np.sort(listed, axis=1), axis=0, return_index=True)[1])]
    if len(tets) < len(listed):
        repairs.append(f"repeated cells merged: {len(listed) - len(tets)}")
    mirrored = point_volumes(raw.points, "tet4", tets)[:, 0] < 0
    if mirrored.any():
        tets[mirrored] = tets[mirrored][:, [0, 2, 1, 3]]
        repairs.append(f"mirrored cells reordered: {mirrored.sum()}")
    if unused := len(raw.points) - len(np.unique(tets)):
        repairs.append(f"nodes in no cell, kept at rest: {unused}")
    return Mesh(raw.points, {"tet4": tets}, {**raw.node_sets, **node_sets}, tuple(repairs))
