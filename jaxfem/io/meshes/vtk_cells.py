"""VTK's cell types, which XDMF shares. Their order of nodes is jaxfem's."""

import numpy as np

from jaxfem.errors import MeshError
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
    (32, 18): "wedge18",
}
_OTHERS = {
    **dict.fromkeys([0, 1, 2], "point"),
    **dict.fromkeys([3, 4, 21, 35, 68, 75], "line"),
    **dict.fromkeys([5, 22, 34, 69, 76], "triangle"),
    **dict.fromkeys([8, 9, 23, 28, 30, 70, 77], "quadrilateral"),
    **dict.fromkeys([6, 7, 36], "polygon"),
}
_CORNER_COUNTS = {"triangle": 3, "quadrilateral": 4}
_PIXEL, _VOXEL, _POLYGON = 8, 11, 7
_NAMES = {27: "quadratic pyramid", 42: "polyhedron", 71: "Lagrange tet", 72: "Lagrange hex", 73: "Lagrange wedge"}


def add_cells(raw: RawMesh, types: np.ndarray, starts: np.ndarray, sizes: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Add cells that lie in one run of `nodes`, and return their numbers."""

    def label(cell: int) -> str:
        return f"cell {cell}"

    if len(types) != len(starts):
        raise MeshError(f"there are {len(starts)} cells but {len(types)} cell types")
    for cell in np.flatnonzero((starts < 0) | (sizes < 0) | (sizes > len(nodes) - starts))[:1]:
        raise MeshError(f"{label(cell)} does not lie within the list of cells' nodes")
    numbers = np.zeros(len(types), int)
    for _, rows in classes_as_met(row_keys(np.column_stack([types.clip(-1, 256), sizes]))):
        code, size = int(types[rows[0]]), int(sizes[rows[0]])
        kind = _SOLIDS.get((code, size)) or _OTHERS.get(code)
        if code == _POLYGON:
            kind = {3: "triangle", 4: "quadrilateral"}.get(size, kind)
        if not kind or size < _CORNER_COUNTS.get(kind, 0):
            shape = f"a {_NAMES[code]}" if code in _NAMES else f"of VTK type {code}"
            raise unsupported(label(rows[0]), f"{shape} with {size} nodes")
        cells = gather(nodes, starts[rows], size)
        if code in (_PIXEL, _VOXEL):  # these list their corners row by row
            cells = cells[:, [0, 1, 3, 2, 4, 5, 7, 6][: 4 if code == _PIXEL else 8]]
        numbers[rows] = raw.add(kind, cells, of_rows(label, rows))
    return numbers
