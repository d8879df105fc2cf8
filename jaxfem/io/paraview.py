"""A time series for ParaView: one VTU file a frame, and a PVD file that lists them."""

import base64
import time
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Self
from xml.etree.ElementTree import Element, ElementTree, SubElement

import numpy as np
from numpy.typing import ArrayLike

from jaxfem.io.files import replacing
from jaxfem.mesh import Mesh

_CELL_TYPES = dict(tet4=10, hex8=12, wedge6=13, pyramid5=14, tet10=24, hex20=25, wedge15=26, hex27=29, wedge18=32)  # noqa: C408
_SECONDS_BETWEEN_LISTINGS = 1.0  # relisting after every frame would take quadratic time


class Series:
    """Writes `NAME.pvd` and `NAME/00000.vtu`, … as frames come. Use it in a `with` block.

    The points are the displaced ones, so the series plays without a filter.
    """

    def __init__(self, path: str | PathLike[str], mesh: Mesh) -> None:
        self._path, self._mesh = Path(path), mesh
        self._folder = self._path.with_suffix("")
        self._folder.mkdir(parents=True, exist_ok=True)
        self._listing = Element("VTKFile", type="Collection", version="1.0")
        self._frames = SubElement(self._listing, "Collection")
        self._listed_at = -np.inf

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        _save(self._listing, self._path)

    def add(
        self,
        at: float,
        displacement: ArrayLike,
        node_fields: Mapping[str, ArrayLike] | None = None,
        cell_fields: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        name = f"{len(self._frames):05d}.vtu"
        points = np.asarray(self._mesh.points) + np.asarray(displacement)
        grid = _grid(self._mesh, points, {"displacement": displacement, **(node_fields or {})}, cell_fields or {})
        _save(grid, self._folder / name)
        SubElement(self._frames, "DataSet", timestep=repr(float(at)), file=f"{self._folder.name}/{name}")
        if time.monotonic() - self._listed_at > _SECONDS_BETWEEN_LISTINGS:
            _save(self._listing, self._path)
            self._listed_at = time.monotonic()


def _grid(
    mesh: Mesh, points: np.ndarray, node_fields: Mapping[str, ArrayLike], cell_fields: Mapping[str, ArrayLike]
) -> Element:
    root = Element("VTKFile", type="UnstructuredGrid", version="1.0", byte_order="LittleEndian", header_type="UInt64")
    counts = {"NumberOfPoints": str(mesh.node_count), "NumberOfCells": str(mesh.cell_count)}
    piece = SubElement(SubElement(root, "UnstructuredGrid"), "Piece", counts)
    blocks = {element: np.asarray(cells) for element, cells in mesh.cells.items()}
    lengths = [len(cells) for cells in blocks.values()]
    topology = {
        "connectivity": np.concatenate([cells.ravel() for cells in blocks.values()]),
        "offsets": np.repeat([cells.shape[1] for cells in blocks.values()], lengths).cumsum(),
        "types": np.repeat([_CELL_TYPES[element] for element in blocks], lengths).astype(np.uint8),
    }
    sections = {"Points": {"points": points}, "Cells": topology, "PointData": node_fields, "CellData": cell_fields}
    for tag, arrays in sections.items():
        section = SubElement(piece, tag)
        for name, values in arrays.items():
            section.append(_data_array(name, np.asarray(values)))
    return root


def _data_array(name: str, values: np.ndarray) -> Element:
    kind = {"f": "Float", "i": "Int", "u": "UInt"}[values.dtype.kind] + str(8 * values.itemsize)
    element = Element("DataArray", Name=name, type=kind, format="binary")
    if values.ndim > 1:
        element.set("NumberOfComponents", str(values[0].size))
    raw = values.astype(values.dtype.newbyteorder("<")).tobytes()
    element.text = base64.b64encode(len(raw).to_bytes(8, "little") + raw).decode()
    return element


def _save(root: Element, path: Path) -> None:
    with replacing(path) as draft:
        ElementTree(root).write(draft, encoding="utf-8", xml_declaration=True)
