"""TetGen's pair of files, .node and .ele."""

import warnings
from pathlib import Path

import numpy as np

from jaxfem.errors import MeshError
from jaxfem.io.meshes.cleanup import RawMesh


def read_tetgen(path: Path) -> RawMesh:
    case = str.upper if path.suffix.isupper() else str.lower
    _, nodes = _table(path.with_suffix(case(".node")), float, columns=4)
    header, elements = _table(path.with_suffix(case(".ele")), int, columns=5)
    if header[1:2] != ["4"]:
        raise MeshError(f"only 4-node tets can be read, but the header of the .ele file is {' '.join(header)!r}")
    ids, corners = nodes[:, 0], elements[:, 1:]
    if len(np.unique(ids)) < len(ids):
        raise MeshError("two nodes have the same number")
    order = np.argsort(ids)
    tets = order[np.searchsorted(ids, corners, sorter=order).clip(max=len(ids) - 1)]
    for cell, corner in np.argwhere(ids[tets] != corners)[:1]:
        raise MeshError(f"element {elements[cell, 0]} names node {corners[cell, corner]}, which does not exist")
    return RawMesh(nodes[:, 1:], tets)


def _table(path: Path, dtype: type, columns: int) -> tuple[list[str], np.ndarray]:
    with path.open(encoding="utf-8-sig", errors="replace") as file, warnings.catch_warnings(action="ignore"):
        header = next(filter(None, (line.partition("#")[0].split() for line in file)), ["?"])
        try:
            count = int(header[0])
            rows: np.ndarray = np.loadtxt(file, dtype, usecols=range(columns), ndmin=2)
        except ValueError as error:
            raise MeshError(f"{path.name} is not a TetGen table: {error}") from None
    if len(rows) != count or not count:
        raise MeshError(f"{path.name} announces {count} rows but has {len(rows)}")
    return header, rows
