"""The triangles of an STL or OBJ file, and a closed surface of them filled with tets."""

import importlib.util
import re
from pathlib import Path

import numpy as np

from jaxfem.errors import MeshError, unknown
from jaxfem.io.meshes.isolated import run_isolated
from jaxfem.io.meshes.raw import RawMesh, labelled
from jaxfem.io.meshes.scanner import Scanner, read_text, within
from jaxfem.mesh.sets import repeat_a_node

_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])
_MOST_SECONDS = 3600
_MOST_VOLUME_CHANGE = 0.05


def read_filled(path: Path) -> RawMesh:
    return _filled(facets_in(path))


def facets_in(path: Path) -> np.ndarray:
    """The corners of each triangle, as (triangles, 3, 3)."""
    readers = {".stl": _of_stl, ".obj": _of_obj}
    if path.suffix.lower() not in readers:
        raise MeshError(unknown("format of facets", path.suffix, readers))
    facets = readers[path.suffix.lower()](path)
    if not (np.abs(facets) < 1e30).all():
        raise MeshError("a vertex has a coordinate that is not finite or is beyond 1e30")
    return facets


def _of_stl(path: Path) -> np.ndarray:
    data = path.read_bytes()
    count = int.from_bytes(data[80:84], "little")
    if count and 0 <= len(data) - 84 - count * _FACET.itemsize < _FACET.itemsize:  # some binary files begin "solid"
        return np.frombuffer(data, _FACET, count, 84)["corners"].astype(float)
    text = read_text(path).lower()
    if not text.lstrip().startswith("solid") or "endsolid" not in text:
        raise MeshError("it is neither a whole binary STL file nor text from 'solid' to 'endsolid'")
    corners = _coordinates(text, "vertex")
    if len(corners) % 3:
        raise MeshError(f"{len(corners)} vertices do not make triangles")
    return corners.reshape(-1, 3, 3)


def _of_obj(path: Path) -> np.ndarray:
    text = read_text(path).replace("\\\n", " ")
    points = _coordinates(text, "v")
    seen = 0
    triangles = []
    for number, line in enumerate(text.split("\n"), 1):
        keyword, *words = line.partition("#")[0].split() or [""]
        seen += keyword == "v"
        if keyword == "f":
            ids = [int(each[0]) if (each := re.match(r"-?[0-9]{1,18}(?=/|$)", word)) else 0 for word in words]
            corners = [each - 1 if each >= 0 else seen + each for each in ids]  # negative ids count back
            if len(corners) < 3 or not all(0 <= corner < len(points) for corner in corners):
                raise MeshError(f"line {number}: a face needs three or more vertices that exist, not {line[:60]!r}")
            triangles += [(corners[0], *corners[index : index + 2]) for index in range(1, len(corners) - 1)]
    return points[np.array(triangles, int).reshape(-1, 3)]


def _coordinates(text: str, keyword: str) -> np.ndarray:
    """From the lines that begin with `keyword`. The others are blanked, which keeps line numbers."""
    kept = re.sub(rf"(?m)^(?:[ \t]*+{keyword}[ \t]([^#\n]*))?.*", r"\1", text)
    return Scanner(kept.encode()).rows(float).columns(3, "three coordinates")


def _filled(facets: np.ndarray) -> RawMesh:
    points, merged = np.unique(facets.reshape(-1, 3) + 0.0, axis=0, return_inverse=True)  # −0 + 0 is 0
    triangles = merged.reshape(-1, 3)
    triangles = triangles[~repeat_a_node(triangles)]
    _check_closed(points, triangles)
    enclosed = _volumes(points[triangles] - points.mean(axis=0)).sum()
    if abs(enclosed) <= 1e-12 * np.ptp(points, axis=0).max() ** 3:
        raise MeshError("the surface encloses no volume")
    if importlib.util.find_spec("pytetwild") is None:
        raise MeshError(
            'filling a surface with tets needs the extra "surface": pip install ".[surface]" in jaxfem\'s folder'
        )
    outward = (triangles if enclosed > 0 else triangles[:, ::-1]).astype(np.int32, order="C")
    with within("the surface could not be filled"):
        solid = run_isolated("tetrahedralize", _MOST_SECONDS, {"points": points, "triangles": outward})
    raw = RawMesh(solid["points"])
    tets = solid["tets"].astype(int).reshape(-1, 4)
    change = np.abs(_volumes(raw.points[tets[:, 1:]] - raw.points[tets[:, :1]])).sum() / abs(enclosed) - 1
    if abs(change) > _MOST_VOLUME_CHANGE:
        raise MeshError(
            f"the tets' volume differs by {change:+.0%} from the surface's, which may cross itself or be too thin"
        )
    raw.add("tet4", tets, labelled(np.arange(len(tets))))
    raw.notes.append(f"surface of {len(triangles)} triangles filled with tets; change of volume: {change:+.3%}")
    return raw


def _volumes(edges: np.ndarray) -> np.ndarray:
    return np.linalg.det(edges) / 6


def _check_closed(points: np.ndarray, triangles: np.ndarray) -> None:
    if not len(triangles):
        raise MeshError("there are no triangles")
    starts = triangles.ravel()
    ends = np.roll(triangles, -1, axis=1).ravel()
    keys = np.minimum(starts, ends) * len(points) + np.maximum(starts, ends)
    _, first, edge = np.unique(keys, return_index=True, return_inverse=True)
    faults = {
        "is not closed: {} edges border a gap": np.bincount(edge) % 2,
        "has triangles that face opposite ways along {} edges": np.bincount(edge, np.sign(ends - starts)),
    }
    for fault, at_edges in faults.items():
        if len(bad := first[at_edges != 0]):
            a, b = (", ".join(f"{x:g}" for x in points[nodes[bad[0]]]) for nodes in (starts, ends))
            raise MeshError(f"the surface {fault.format(len(bad))}, such as the one from ({a}) to ({b})")
