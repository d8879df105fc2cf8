"""Exodus II, in any of netCDF's formats."""

import io
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from jaxfem.basis.basis import LAYOUTS
from jaxfem.errors import MeshError, first_of
from jaxfem.io.meshes.isolated import read_isolated
from jaxfem.io.meshes.raw import Numbering, RawMesh, labelled, node_order, unsupported
from jaxfem.io.meshes.scanner import whole, within

_VARIABLES = (
    r"coord[xyz]?|(connect|facconn|node_ns|elem_ss|side_ss)\d+|(eb|ns|ss)_(prop1|names|status)|(node|elem)_num_map"
)
_SOLIDS = {"TET": "tet", "HEX": "hex", "WED": "wedge", "PYR": "pyramid"}
_BETWEEN = {
    "tet": "01 12 02 03 13 23",
    "hex": "01 12 23 03 04 15 26 37 45 56 67 47 01234567 0123 4567 0347 1256 0145 2367",
    "wedge": "01 12 02 03 14 25 34 45 35 0134 1245 0235",
    "pyramid": "",
}
# jaxfem's number for each side, which Exodus counts from 1.
_FACES = {
    "triangle": [0, 1, 2],
    "quadrilateral": [0, 1, 2, 3],
    "tetrahedron": [1, 2, 3, 0],
    "hexahedron": [2, 3, 4, 5, 0, 1],
    "wedge": [2, 3, 4, 0, 1],
    "pyramid": [1, 2, 3, 4, 0],
}
_FRONT_OR_BACK = -2
_OTHERS = {"TRI": "triangle", "QUA": "quadrilateral", "SHE": "quadrilateral", "SPH": "point", "CIR": "point"}
_OTHERS |= dict.fromkeys(["BAR", "BEA", "TRU", "EDG", "ROD", "LIN"], "line")


def read_exodus(path: Path) -> RawMesh:
    file = _File(path)
    points = file.points()
    raw = RawMesh(points, Numbering(file.ids("node", len(points))))
    blocks = list(file.entities("eb", "block", "connect"))
    tables = [file.integers(f"connect{index}", 2) if filled else np.zeros((0, 0), int) for index, _, filled in blocks]
    ids = file.ids("elem", sum(map(len, tables)))
    shells = set()
    for (index, name, _), table in zip(blocks, tables, strict=True):
        members = raw.groups[name]
        if len(table):
            label = labelled(ids[raw.element_count :])
            kind, columns = _kind(file.element_type(index), table.shape[1], label(0))
            if (entry := first_of(np.argwhere((table < 1) | (table > len(points))))) is not None:
                row, column = entry
                raise MeshError(f"{label(row)} names node {table[row, column]}, which does not exist")
            if points.shape[1] == 3 and file.element_type(index)[:3].upper() in ("SHE", "TRI"):
                shells.add(raw.element_count)
            members.append(raw.add(kind, raw.numbering.ids[table[:, columns] - 1], label))
    for index, name, filled in file.entities("ns", "nodeset", "node_ns"):
        raw.node_sets[name] += [_rows(file.integers(f"node_ns{index}"), len(points), name, "node")] if filled else []
    for index, name, filled in file.entities("ss", "sideset", "elem_ss"):
        raw.sides[name] += [_sides(raw, file, index, name, shells)] if filled else []
    return raw


def _kind(element_type: str, size: int, first_element: str) -> tuple[str, np.ndarray]:
    prefix = element_type[:3].upper()
    if prefix in _SOLIDS and (layout := f"{_SOLIDS[prefix]}{size}") in LAYOUTS:
        return layout, node_order(layout, _BETWEEN[_SOLIDS[prefix]])
    if prefix not in _OTHERS:
        raise unsupported(first_element, f"of type {element_type!r} with {size} nodes")
    kind = _OTHERS[prefix]
    if kind in ("triangle", "quadrilateral"):  # a shell's type does not tell its shape
        kind = "line" if size < 3 else "triangle" if size in (3, 6, 7) else kind
    return kind, np.arange(size)


def _rows(positions: np.ndarray, count: int, name: str, thing: str) -> np.ndarray:
    if (position := first_of(positions[(positions < 1) | (positions > count)])) is not None:
        raise MeshError(f"the set {name!r} names {thing} {position}, which does not exist")
    return positions - 1


def _sides(raw: RawMesh, file: "_File", index: int, name: str, shells: set[int]) -> np.ndarray:
    """`shells` has the first element of each block of them."""
    numbers = _rows(file.integers(f"elem_ss{index}"), raw.element_count, name, "element")
    sides = file.integers(f"side_ss{index}")
    if len(sides) != len(numbers):
        raise MeshError(f"the set {name!r} has {len(numbers)} elements but {len(sides)} sides")
    for block, at in raw.by_block(numbers):
        if block.dimension == raw.dimension and block.layout:
            faces = np.array(_FACES[LAYOUTS[block.layout][0]])
            if block.first in shells:  # their first two sides are their front and back
                faces = np.append([_FRONT_OR_BACK] * 2, faces)
            sides[at] = faces[_rows(sides[at], len(faces), name, f"{block.kind} side")]
    if (on_front := sides == _FRONT_OR_BACK).any():
        raw.notes.append(f"side set {name!r}: the front and back of plane cells are left out")
    on_edge = (raw.dimensions()[numbers] < raw.dimension) & (sides > 2)
    if on_edge.any():
        raw.notes.append(f"side set {name!r}: edges of shells are left out")
    return np.column_stack([numbers, sides])[~(on_edge | on_front)]


class _File:
    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            classic = file.read(4) in (b"CDF\1", b"CDF\2")
        with within("it cannot be read as netCDF"):
            self._arrays = _read_classic(path) if classic else read_isolated("netcdf", path, pattern=_VARIABLES)
        if any(name.startswith("facconn") for name in self._arrays):
            raise unsupported("an element", "a polyhedron")

    def numbers(self, name: str, axes: int = 1) -> np.ndarray:
        array = self._arrays.get(name)
        if array is None or array.ndim != axes or array.dtype.kind not in "iuf":
            raise MeshError(f"the variable {name!r} of an Exodus mesh is missing or malformed")
        return array

    def integers(self, name: str, axes: int = 1) -> np.ndarray:
        return whole(self.numbers(name, axes), f"the values of {name}")

    def points(self) -> np.ndarray:
        separate = "coord" not in self._arrays
        axes = (
            [self.numbers(f"coord{a}") for a in "xyz" if f"coord{a}" in self._arrays]
            if separate
            else self.numbers("coord", 2)
        )
        if len(axes) not in (2, 3) or len({len(axis) for axis in axes}) != 1:
            raise MeshError(f"there are {len(axes)} lists of coordinates, and a mesh needs 2 or 3 of one length")
        return np.column_stack(list(axes))

    def ids(self, kind: str, count: int) -> np.ndarray:
        """What users call the nodes or elements. The file itself refers to them by position."""
        ids = self.integers(f"{kind}_num_map") if f"{kind}_num_map" in self._arrays else np.zeros(0, int)
        return ids if len(ids) == len(np.unique(ids)) == count else np.arange(1, count + 1)

    def element_type(self, index: int) -> str:
        return _text(self._arrays[f"connect{index}.elem_type"])

    def entities(self, prefix: str, default: str, variable: str) -> Iterator[tuple[int, str, bool]]:
        """The position and name of each block or set, and whether it has members."""
        stored = [name for name in self._arrays if re.fullmatch(rf"{variable}\d+", name)]
        ids = self.integers(f"{prefix}_prop1") if stored or f"{prefix}_prop1" in self._arrays else np.zeros(0)
        names = [_text(row) for row in np.atleast_1d(self._arrays.get(f"{prefix}_names", np.zeros(0)))]
        status = self._arrays.get(f"{prefix}_status", np.zeros(0)).ravel()
        if len(stored) > len(ids):
            raise MeshError(f"there are {len(stored)} {default}s, but ids for {len(ids)}")
        for index, number in enumerate(ids):
            name = names[index] if index < len(names) else ""
            filled = f"{variable}{index + 1}" in stored or (index < len(status) and status[index] == 1)
            yield index + 1, name or f"{default}_{number}", filled


def _text(characters: np.ndarray) -> str:
    return characters.tobytes().partition(b"\0")[0].decode(errors="backslashreplace").strip()


def _read_classic(path: Path) -> dict[str, np.ndarray]:
    """Through SciPy, because the netCDF library fills a truncated file with zeros."""
    from scipy.io import netcdf_file

    try:
        with netcdf_file(io.BytesIO(path.read_bytes())) as file:
            chosen = {name: each for name, each in file.variables.items() if re.fullmatch(_VARIABLES, name)}
            types = {f"{name}.elem_type": np.array(getattr(each, "elem_type", b"")) for name, each in chosen.items()}
            return {name: each.data for name, each in chosen.items()} | types
    except Exception:  # on a bad file it raises nearly anything
        raise MeshError("it is damaged or cut short") from None
