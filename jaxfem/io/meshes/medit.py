"""Medit's text format."""

import re
from pathlib import Path

import numpy as np

from jaxfem.errors import MeshError
from jaxfem.io.meshes.limits import count_of
from jaxfem.io.meshes.raw import RawMesh, classes, joined, labelled, unsupported
from jaxfem.io.meshes.scanner import Place, Scanner, whole, without_comments

_ELEMENTS = {  # kind, dimension, nodes
    "edges": ("line", 1, 2),
    "edgesp2": ("line", 1, 3),
    "triangles": ("triangle", 2, 3),
    "trianglesp2": ("triangle", 2, 6),
    "quadrilaterals": ("quadrilateral", 2, 4),
    "quadrilateralsq2": ("quadrilateral", 2, 9),
    "tetrahedra": ("tet4", 3, 4),
    "tetrahedrap2": ("tet10", 3, 10),
    "pyramids": ("pyramid5", 3, 5),
    **dict.fromkeys(["prisms", "pentahedra"], ("wedge6", 3, 6)),
    **dict.fromkeys(["hexahedra", "hexaedra"], ("hex8", 3, 8)),
}
_SOLIDS = ("tetrahedra", "pyramids", "prisms", "hexahedra", "polyhedra")
_KEYWORD = re.compile(rb"[A-Za-z](?<!\S.)\w*")
_FOR_MESHERS = ("meshversion", "dimension", "corners", "ridges", "required", "normal", "tangent", "identifier")


def read_medit(path: Path) -> RawMesh:
    scan = without_comments(path)
    if scan.data.lstrip()[:11].lower() != b"meshversion":
        raise MeshError("it does not begin with MeshVersionFormatted, so it is not a Medit text file")
    vertices: list[np.ndarray] = []
    sections = []
    notes = []
    dimension = 3
    while keyword := _KEYWORD.search(scan.data, scan.position):
        scan.position = keyword.end()
        name = keyword[0].decode().lower()
        if name == "end":
            break
        if name == "dimension" and ((dimension := scan.number(int)) not in (2, 3) or vertices):
            raise scan.error(f"the mesh has dimension {dimension}; it must be 2 or 3, and come before the vertices")
        if name == "vertices":
            vertices.append(_table(scan, name, dimension + 1, float)[0])
        elif name in _ELEMENTS:
            sections.append((name, *_table(scan, name, _ELEMENTS[name][2] + 1, int)))
        elif name.startswith(_SOLIDS):
            raise unsupported(f"the section at {scan.place()}", keyword[0].decode())
        elif not name.startswith(_FOR_MESHERS):
            notes.append(f"the section {keyword[0][:40].decode()} is not read")

    nodes = joined(vertices, dimension + 1)
    raw = RawMesh(nodes[:, :-1], 1)
    raw.notes += notes
    raw.add_tags(whole(nodes[:, -1], "references"), np.arange(len(nodes)), 0)
    numbers = [
        raw.add(_ELEMENTS[name][0], table[:, :-1], labelled(np.arange(len(table)) + 1, place))
        for name, table, place in sections
    ]
    references = joined([table[:, -1] for _, table, _ in sections])
    for dimension, rows in classes(raw.dimensions()):
        raw.add_tags(references[rows], joined(numbers)[rows], dimension)
    return raw


def _table(scan: Scanner, things: str, width: int, dtype: type) -> tuple[np.ndarray, Place]:
    count = count_of(things, scan.number(int))
    place = scan.ahead(width)
    table = scan.numbers(count * width, dtype).reshape(count, width)
    if surplus := re.compile(rb"\s*+[^A-Za-z]").match(scan.data, scan.position):
        raise MeshError(f"{scan.place(surplus.end() - 1)}: there are more {things} than the {count} announced")
    return table, place
