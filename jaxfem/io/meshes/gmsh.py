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
    nodes, cells, triangles = (
        defaultdict(list, {name: [] for name in names.values()}),
        defaultdict(list),
        defaultdict(list),
    )
    first = 0
    for index, block in enumerate(contents.cells):
        tags = contents.cell_data["gmsh:physical"][index] if "gmsh:physical" in contents.cell_data else np.zeros(0)
        groups = [
            (names.get((block.dim, t), f"{block.dim}d_{t}"), np.flatnonzero(tags == t))
            for t in np.unique(tags[tags > 0])
        ]
        # In 4.1 the tags give only a cell's first group.
        groups += [(name, contents.cell_sets[name][index]) for name in names.values() if name in contents.cell_sets]
        for name, rows in ((name, rows.astype(int)) for name, rows in groups if rows is not None and len(rows)):
            nodes[name].append(block.data[rows].ravel())
            if block.dim == 3:
                cells[name].append(first + rows)
            if block.type == "triangle":
                triangles[name].append(block.data[rows])
        first += len(block.data) * (block.dim == 3)
    return RawMesh(
        contents.points,
        np.concatenate([block.data for block in solids]).astype(int),
        {name: np.unique(np.concatenate([np.zeros(0, int), *parts])) for name, parts in nodes.items()},
        *({name: np.concatenate(parts) for name, parts in sets.items()} for sets in (cells, triangles)),
    )
