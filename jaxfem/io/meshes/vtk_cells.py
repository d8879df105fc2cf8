"""VTK's cell types, which XDMF shares. Their order of nodes is jaxfem's."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from jaxfem.errors import MeshError, first_of
from jaxfem.io.meshes.raw import RawMesh, classes_as_met, of_rows, unsupported
from jaxfem.io.meshes.scanner import gather
from jaxfem.mesh.geometry import row_keys

_SOLIDS = {  # by type and number of nodes
    **dict.fromkeys([(10, 4), (71, 4)], "tet4"),
    **dict.fromkeys([(24, 10), (71, 10)], "tet10"),
    **dict.fromkeys([(11, 8), (12, 8), (72, 8)], "hex8"),
    **dict.fromkeys([(13, 6), (73, 6)], "wedge6"),
    (14, 5): "pyramid5",
    (25, 20): "hex20",
    (26, 15): "wedge15",
    (29, 27): "hex27",
    **dict.fromkeys([(32, 18), (73, 18)], "wedge18"),
}
_OTHERS = {
    **dict.fromkeys([0, 1, 2], "point"),
    **dict.fromkeys([3, 4, 21, 35, 68, 75], "line"),
    **dict.fromkeys([5, 22, 34, 69, 76], "triangle"),
    **dict.fromkeys([8, 9, 23, 28, 30, 70, 77], "quadrilateral"),
    **dict.fromkeys([6, 7, 36], "polygon"),
}
_CORNER_COUNTS = {"triangle": 3, "quadrilateral": 4}
_PIXEL = 8
_VOXEL = 11
_POLYLINE = 4
_POLYGON = 7
_BEZIER = (76, 77)
_NAMES = {27: "quadratic pyramid", 42: "polyhedron", 71: "Lagrange tet", 72: "Lagrange hex", 73: "Lagrange wedge"}

# VTK 9.7 turned its plain wedges (13, 26 and 32) inside out, and its reader does not convert older files. Lagrange
# wedges have one order in every version. None has 15 nodes, so that one is written as a collapsed hex20.
_WRITTEN_TYPES = {"tet4": 10, "tet10": 24, "pyramid5": 14, "hex8": 12, "hex20": 25, "hex27": 29}
_WRITTEN_TYPES |= {"wedge6": 73, "wedge15": 25, "wedge18": 73}
_WRITTEN_TYPES |= {"tri3": 5, "tri6": 22, "quad4": 9, "quad8": 23, "quad9": 28}
_WEDGE15_AS_HEX20 = np.array([0, 1, 2, 2, 3, 4, 5, 5, 6, 7, 2, 8, 9, 10, 5, 11, 12, 13, 14, 14])
_HEX20_AS_WEDGE15 = np.unique(_WEDGE15_AS_HEX20, return_index=True)[1]


def as_vtk_cells(cells: Mapping[str, ArrayLike]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For a mesh's `cells`: the VTK type and the size of each, and all their nodes in one run."""
    blocks = [
        np.asarray(block)[:, _WEDGE15_AS_HEX20] if e == "wedge15" else np.asarray(block) for e, block in cells.items()
    ]
    counts = [len(block) for block in blocks]
    types = np.repeat([_WRITTEN_TYPES[element] for element in cells], counts).astype(np.uint8)
    sizes = np.repeat([block.shape[1] for block in blocks], counts)
    return types, sizes, np.concatenate([block.ravel() for block in blocks])


def add_cells(raw: RawMesh, types: np.ndarray, starts: np.ndarray, sizes: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Add cells that lie in one run of `nodes`, and return their numbers."""

    def label(cell: int) -> str:
        return f"cell {cell}"

    if len(types) != len(starts):
        raise MeshError(f"there are {len(starts)} cells but {len(types)} cell types")
    if (cell := first_of(np.flatnonzero((starts < 0) | (sizes < 0) | (sizes > len(nodes) - starts)))) is not None:
        raise MeshError(f"{label(cell)} does not lie within the list of cells' nodes")
    numbers = np.zeros(len(types), int)
    collapsed = _are_collapsed_to_wedge15(types, starts, sizes, nodes)
    for _, rows in classes_as_met(row_keys(np.column_stack([types.clip(-1, 256), sizes, collapsed]))):
        code = int(types[rows[0]])
        size = int(sizes[rows[0]])
        kind = _SOLIDS.get((code, size)) or _OTHERS.get(code)
        if code == _POLYGON:
            kind = {3: "triangle", 4: "quadrilateral"}.get(size, kind)
        if code == _POLYLINE and size > 2:
            kind = "polyline"
        if code in _BEZIER and size > 4:  # their further nodes do not lie on them
            kind = "polygon"
        if not kind or size < _CORNER_COUNTS.get(kind, 0):
            shape = f"a {_NAMES[code]}" if code in _NAMES else f"of VTK type {code}"
            raise unsupported(label(rows[0]), f"{shape} with {size} nodes")
        cells = gather(nodes, starts[rows], size)
        if code in (_PIXEL, _VOXEL):  # these list their corners row by row
            cells = cells[:, [0, 1, 3, 2, 4, 5, 7, 6][: 4 if code == _PIXEL else 8]]
        if collapsed[rows[0]]:
            kind = "wedge15"
            cells = cells[:, _HEX20_AS_WEDGE15]
        numbers[rows] = raw.add(kind, cells, of_rows(label, rows))
    return numbers


def _are_collapsed_to_wedge15(
    types: np.ndarray, starts: np.ndarray, sizes: np.ndarray, nodes: np.ndarray
) -> np.ndarray:
    """Which cells are a wedge15 as `as_vtk_cells` spells it, and so need no repair."""
    found = (types == _WRITTEN_TYPES["wedge15"]) & (sizes == len(_WEDGE15_AS_HEX20))
    cells = nodes[starts[found, None] + np.arange(len(_WEDGE15_AS_HEX20))]
    found[found] = (cells == cells[:, _HEX20_AS_WEDGE15[_WEDGE15_AS_HEX20]]).all(axis=1)
    return found
