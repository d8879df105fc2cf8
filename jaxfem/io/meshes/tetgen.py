"""The .node and .ele files of TetGen or Triangle, and the .face or .edge file if there is one."""

from pathlib import Path

import numpy as np

from jaxfem.errors import MeshError
from jaxfem.io.meshes.limits import check_file, count_of
from jaxfem.io.meshes.raw import Numbering, RawMesh, labelled, node_order, unsupported
from jaxfem.io.meshes.scanner import Rows, whole, within, without_comments

_LAYOUTS = {  # by dimension and number of nodes
    (2, 3): ("tri3", ""),
    (2, 6): ("tri6", "12 02 01"),
    (3, 4): ("tet4", ""),
    (3, 10): ("tet10", "23 03 01 12 13 02"),
}


def read_tetgen(path: Path) -> RawMesh:
    (dimension, attributes, marked), rows = _table(_sibling(path, ".node"), "nodes", (3, 0, 0))
    if dimension not in (2, 3):
        raise MeshError(f"the nodes have {dimension} coordinates, and must have 2 or 3")
    is_solid = dimension == 3
    nodes = rows.columns(1 + dimension, f"a node's id and {'three' if is_solid else 'two'} coordinates")
    raw = RawMesh(nodes[:, 1:], Numbering(whole(nodes[:, 0], "ids", rows.place)))
    if marked:
        _add_markers(raw, rows, 1 + dimension + attributes, np.arange(len(nodes)), 0)

    (size, attributes), rows = _table(_sibling(path, ".ele"), "elements", (dimension + 1, 0))
    if (dimension, size) not in _LAYOUTS:
        raise unsupported("each element", f"a {'tet' if is_solid else 'triangle'} with {size} nodes")
    layout, between = _LAYOUTS[dimension, size]
    numbers = _add_elements(raw, layout if is_solid else "triangle", rows, 1 + node_order(layout, between))
    if attributes:  # the region is the last
        _add_markers(raw, rows, size + attributes, numbers, dimension)

    if (face_file := _sibling(path, ".face" if is_solid else ".edge")).is_file():
        (marked,), rows = _table(face_file, "faces", (0,))
        if marked:
            quadratic = layout == "tet10" and rows.widths.min(initial=8) >= 8
            faces = _add_elements(raw, "triangle" if is_solid else "line", rows, 1 + np.arange(dimension))
            _add_markers(raw, rows, 7 if quadratic else 1 + dimension, faces, dimension - 1)
    return raw


def _sibling(path: Path, suffix: str) -> Path:
    if path.suffix.lower() == suffix:
        return path
    return upper if (upper := path.with_suffix(suffix.upper())).is_file() else path.with_suffix(suffix)


def _table(path: Path, things: str, defaults: tuple[int, ...]) -> tuple[list[int], Rows]:
    """The header after its count, and the rows."""
    check_file(path, path.name)
    scan = without_comments(path, path.name)
    scan.data = scan.data.replace(b",", b" ")
    with within(f"the header of {path.name}"):
        announced, *header = scan.line().split() or [""]
        count = count_of(things, announced)
        header = header[: len(defaults)]
        fields = [count_of("columns", word) for word in header]
    rows = scan.rows(float)
    if len(rows.starts) != count:
        raise MeshError(f"{path.name} announces {count} {things} but has {len(rows.starts)}")
    return [*fields, *defaults[len(fields) :]], rows


def _add_elements(raw: RawMesh, kind: str, rows: Rows, columns: np.ndarray) -> np.ndarray:
    table = whole(rows.columns(1 + len(columns), f"an id and {len(columns)} nodes"), "ids", rows.place)
    return raw.add(kind, table[:, columns], labelled(table[:, 0], rows.place))


def _add_markers(raw: RawMesh, rows: Rows, column: int, numbers: np.ndarray, dimension: int) -> None:
    present = rows.widths > column  # TetGen takes a missing marker for 0
    markers = np.zeros(len(numbers))
    markers[present] = rows.values[rows.starts[present] + column]
    if (markers.astype(int) == markers).all():
        raw.add_tags(markers.astype(int), numbers, dimension)
    else:
        raw.notes.append(f"{dimension}d markers are not whole numbers, and make no sets")
