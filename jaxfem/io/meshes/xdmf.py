"""XDMF 2 and 3: unstructured grids, with their data inline, in HDF5 or in plain binary files."""

import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from jaxfem.errors import MeshError, first_of
from jaxfem.io.meshes.isolated import read_isolated
from jaxfem.io.meshes.limits import check_file, count_of
from jaxfem.io.meshes.markup import child, own_text, parse_xml
from jaxfem.io.meshes.raw import RawMesh, joined, unsupported
from jaxfem.io.meshes.scanner import Scanner, record_starts, whole, within
from jaxfem.io.meshes.vtk_cells import add_cells

_TOPOLOGIES = {  # code in a mixed list: names, VTK type, and nodes, or 0 where the file gives them
    1: ("polyvertex", 2, 0),
    2: ("polyline", 4, 0),
    3: ("polygon", 7, 0),
    4: ("triangle", 5, 3),
    5: ("quadrilateral", 9, 4),
    6: ("tetrahedron", 10, 4),
    7: ("pyramid", 14, 5),
    8: ("wedge", 13, 6),
    9: ("hexahedron", 12, 8),
    34: ("edge_3", 21, 3),
    35: ("quadrilateral_9 quad_9", 28, 9),
    36: ("triangle_6 tri_6", 22, 6),
    37: ("quadrilateral_8 quad_8", 23, 8),
    38: ("tetrahedron_10 tet_10", 24, 10),
    39: ("pyramid_13", 27, 13),
    40: ("wedge_15", 26, 15),
    41: ("wedge_18", 32, 18),
    48: ("hexahedron_20 hex_20", 25, 20),
    50: ("hexahedron_27 hex_27", 29, 27),
}
_BY_NAME = {name: (vtk_type, size) for names, vtk_type, size in _TOPOLOGIES.values() for name in names.split()}
_NUMBER_KINDS = {"float": "f", "int": "i", "uint": "u", "char": "i", "uchar": "u"}
_MOST_REFERENCES = 32


def read_xdmf(path: Path) -> RawMesh:
    file = _File(path)
    grids = list(file.grids())
    file.fetch([item for grid in grids for part in file.parts(grid) for item in part.findall("DataItem")])
    points: list[np.ndarray] = []
    spans = []  # each grid's first node and number of nodes
    for grid in grids:
        own = _points(file, grid) if grid.find("Geometry") is not None or not points else points[0]
        index = next((i for i, earlier in enumerate(points) if np.array_equal(own, earlier)), len(points))
        points[index : index + 1] = [own]
        spans.append((sum(map(len, points[:index])), len(own)))
    raw = RawMesh(joined(points, 3))
    if len(points) > 1:
        if any(grid.find("Geometry") is None for grid in grids):
            raise MeshError("there are several meshes, and a grid that has no <Geometry> to tell which it belongs to")
        raw.notes.append(f"grids that share no nodes, read side by side: {len(points)}")
    for grid, (first, node_count) in zip(grids, spans, strict=True):
        with within(f"grid {grid.get('Name', '')!r}"):
            types, starts, sizes, nodes = _cells(file, file.resolved(child(grid, "Topology")))
            numbers = add_cells(raw, types, starts, sizes, nodes + first)
            if len(grids) > 1 and grid.get("Name"):
                raw.groups[grid.attrib["Name"]].append(numbers)
            _add_sets(raw, file, grid, numbers, np.arange(first, first + node_count))
    return raw


def _option(element: Element, *names: str, default: str = "") -> str:
    return next((element.attrib[name] for name in names if name in element.attrib), default).strip().lower()


def _points(file: "_File", grid: Element) -> np.ndarray:
    geometry = file.resolved(child(grid, "Geometry"))
    kind = _option(geometry, "GeometryType", "Type", default="xyz")
    arrays = [file.array(item) for item in geometry.findall("DataItem")]
    count = len(kind.replace("_", ""))
    if kind in ("xyz", "xy") and len(arrays) == 1 and arrays[0].size % count == 0:
        points = arrays[0].reshape(-1, count)
    elif kind in ("x_y_z", "x_y") and len(arrays) == count and len({len(array) for array in arrays}) == 1:
        points = np.column_stack(arrays)
    else:
        raise MeshError(
            f"the geometry must be XYZ, X_Y_Z, XY or X_Y, with those coordinates for each node, and is {kind.upper()}"
        )
    return np.pad(points, ((0, 0), (0, 3 - count)))


def _cells(file: "_File", topology: Element) -> tuple[np.ndarray, ...]:
    """Each cell's VTK type, start and size, and the run of nodes."""
    kind = _option(topology, "TopologyType", "Type")
    if "Order" in topology.attrib or (kind != "mixed" and kind not in _BY_NAME):
        raise unsupported("cell 0", f"of topology {kind!r}{' with an Order' if 'Order' in topology.attrib else ''}")
    values = whole(file.array(child(topology, "DataItem")), "nodes")
    if kind == "mixed":
        starts = record_starts(values, _mixed_length)
        table = np.zeros((max(_TOPOLOGIES) + 1, 2), int)
        table[list(_TOPOLOGIES)] = [each[1:] for each in _TOPOLOGIES.values()]
        types, fixed = table[values[starts]].T
        sizes = np.where(fixed, fixed, values[starts + 1])
        starts = starts + np.where(fixed, 1, 2)
    else:
        vtk_type, size = _BY_NAME[kind]
        size = size or count_of("nodes of a cell", topology.get("NodesPerElement", 2 if kind == "polyline" else 1))
        if not size or len(values) % size:
            raise MeshError(f"{len(values)} nodes do not make cells of {size}")
        starts = np.arange(0, len(values), size)
        types = np.full(len(starts), vtk_type)
        sizes = np.full(len(starts), size)
    if "NumberOfElements" in topology.attrib and count_of("cells", topology.get("NumberOfElements")) != len(starts):
        raise MeshError(f"{topology.get('NumberOfElements')} cells are announced, but there are {len(starts)}")
    return types, starts, sizes, values - count_of("ids before the first", topology.get("BaseOffset", 0))


def _mixed_length(values: memoryview, at: int) -> int:
    if values[at] not in _TOPOLOGIES:
        raise unsupported(f"the cell at entry {at} of the mixed list", f"of XDMF type {values[at]}")
    if size := _TOPOLOGIES[values[at]][2]:
        return 1 + size
    return 2 + values[at + 1] if at + 1 < len(values) and values[at + 1] >= 0 else 0


def _add_sets(raw: RawMesh, file: "_File", grid: Element, cells: np.ndarray, nodes: np.ndarray) -> None:
    for part in file.parts(grid):
        if part.tag not in ("Attribute", "Set"):
            continue
        name = part.get("Name", part.tag)
        values = file.array(child(part, "DataItem"))
        if part.tag == "Attribute":
            on = _option(part, "Center", default="node")
            if on == "cell" and len(values) == len(cells):
                raw.add_cell_array(name, whole(values, name), cells)
            elif on == "node" and len(values) == len(nodes) > 0:
                raw.add_node_array(name, whole(values, name), nodes[0])
        elif (of := _option(part, "SetType", "Type")) in ("node", "cell"):
            target, known = (raw.node_sets, nodes) if of == "node" else (raw.groups, cells)
            members = whole(values, f"the members of {name!r}")
            if (member := first_of(members[(members < 0) | (members >= len(known))])) is not None:
                raise MeshError(f"the set {name!r} names {of} {member}, which does not exist")
            target[name].append(known[members])
        else:
            raw.notes.append(f"set {name!r} of type {of!r} is not read")


class _File:
    def __init__(self, path: Path) -> None:
        self._folder = path.parent
        self._root = parse_xml(path.read_bytes())
        self._heavy: dict[tuple[str, str], np.ndarray] = {}

    def grids(self) -> Iterator[Element]:
        """The grids that have cells of their own; of a series in time, only the first."""
        waiting = [child(self._root, "Domain")]
        while waiting:
            parent = waiting.pop()
            members = [
                each for each in parent if each.tag == "Grid" or ("href" in each.attrib and "include" in each.tag)
            ]
            if parent.tag not in ("Domain", "Grid"):
                raise MeshError(f"grids included from other files are not read; open {parent.get('href')!r} itself")
            if parent.find("Topology") is not None and not parent.findall("Grid"):
                yield parent
            else:
                waiting += members[:1] if _option(parent, "CollectionType") == "temporal" else members[::-1]

    def parts(self, grid: Element) -> Iterator[Element]:
        """What describes a grid's mesh and its sets. Fields of real numbers do not."""
        for part in (self.resolved(each) for each in grid if each.tag in ("Topology", "Geometry", "Attribute", "Set")):
            items = [self.resolved(item) for item in part.findall("DataItem")]
            if part.tag != "Attribute" or (len(items) == 1 and _number_kind(items[0]) != "f"):
                yield part

    def resolved(self, element: Element) -> Element:
        for _ in range(_MOST_REFERENCES):
            if (reference := element.get("Reference")) is None:
                return element
            path = own_text(element) if reference.upper() == "XML" else reference
            try:
                target = self._root.find("." + path.removeprefix("/Xdmf"))
            except (SyntaxError, TypeError, KeyError):  # how ElementTree refuses a path
                target = None
            if target is None:
                raise MeshError(f"the reference {path[:200]!r} leads nowhere")
            element = target
        raise MeshError("references lead round in a circle")

    def fetch(self, items: list[Element]) -> None:
        """Read the items that are in HDF5, opening each file once."""
        wanted = defaultdict(list)
        for item in map(self.resolved, items):
            if _option(item, "Format") == "hdf" and _is_plain(item):
                name, dataset = _address(item)
                wanted[name].append(dataset)
        for name, datasets in wanted.items():
            path = self._beside(name)
            with within(name):
                self._heavy |= {(name, key): each for key, each in read_isolated("hdf5", path, names=datasets).items()}

    def array(self, item: Element) -> np.ndarray:
        """An item's numbers, in one run."""
        item = self.resolved(item)
        if not _is_plain(item):
            raise MeshError(f"a DataItem of type {_option(item, 'ItemType', 'Type')!r} is not supported")
        shape = [count_of("values along an axis", word) for word in item.get("Dimensions", "").split()]
        if (storage := _option(item, "Format", default="xml")) == "hdf":
            values = self._heavy[_address(item)].ravel()
        elif storage == "binary":
            scan = Scanner(self._beside(own_text(item)).read_bytes())
            scan.byte_order = ">" if _option(item, "Endian") == "big" else "<"
            scan.records(count_of("bytes to skip", item.get("Seek", 0)), "u1")
            values = scan.numbers(math.prod(shape), _dtype(item))
        else:
            with within("inline data"):
                values = Scanner(own_text(item).encode()).rest(float)
        if values.dtype.kind == "S" or (shape and len(values) != math.prod(shape)):
            raise MeshError(f"a DataItem has dimensions {shape} but holds {len(values)} values of {values.dtype}")
        return values

    def _beside(self, name: str) -> Path:
        check_file(path := self._folder / name.replace("\\", "/"), name or "''")
        return path


def _is_plain(item: Element) -> bool:
    return _option(item, "ItemType", "Type") not in ("hyperslab", "coordinates", "function", "collection", "tree")


def _address(item: Element) -> tuple[str, str]:
    name, _, dataset = own_text(item).rpartition(":")
    return name.strip(), dataset.strip()


def _number_kind(item: Element) -> str:
    return _NUMBER_KINDS.get(_option(item, "NumberType", "DataType"), "f")


def _dtype(item: Element) -> str:
    size = "1" if "char" in _option(item, "NumberType", "DataType") else _option(item, "Precision", default="4")
    if size not in (("4", "8") if _number_kind(item) == "f" else ("1", "2", "4", "8")):
        raise MeshError(f"a DataItem cannot have precision {size!r}")
    return _number_kind(item) + size
