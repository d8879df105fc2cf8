"""Gmsh 2.2 and 4.1, through meshio."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from jaxfem.errors import MeshError
from jaxfem.io.meshes.cleanup import RawMesh


def read_gmsh(path: Path) -> RawMesh:
    import meshio

    try:
        contents = meshio.gmsh.read(path)  # `meshio.read` would exit the process on a bad file
    except Exception as error:  # on a bad file it raises nearly anything
        raise MeshError(f"it cannot be read as Gmsh ({error or type(error).__name__})") from None
    solids = [block for block in contents.cells if block.dim == 3]
    if {block.type for block in solids} != {"tetra"}:
        found = ", ".join(sorted({block.type for block in contents.cells})) or "no cells"
        raise MeshError(f"only meshes of 4-node tets can be read, and this one has {found}")

    names = {(dimension, tag): name for name, (tag, dimension) in contents.field_data.items()}
    members = defaultdict(list, {name: [] for name in names.values()})
    for block, tags in zip(contents.cells, contents.cell_data.get("gmsh:physical", []), strict=False):
        for tag in np.unique(tags[tags > 0]):
            members[names.get((block.dim, tag), f"{block.dim}d_{tag}")].append(block.data[tags == tag].ravel())
    for name in members.keys() & contents.cell_sets.keys():  # in 4.1 the tags give a cell's first group only
        chosen = zip(contents.cells, contents.cell_sets[name], strict=True)
        members[name] += [block.data[rows].ravel() for block, rows in chosen if rows is not None]
    node_sets = {name: np.unique(np.concatenate([np.zeros(0, int), *parts])) for name, parts in members.items()}
    return RawMesh(contents.points, np.concatenate([block.data for block in solids]).astype(int), node_sets)
