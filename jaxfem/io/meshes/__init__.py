"""Mesh files: one reader a format, and one clean-up for all."""

import numbers
import pkgutil
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from jaxfem.errors import InputError, MeshError, unknown
from jaxfem.io.meshes.cleanup import check_omissions, clean
from jaxfem.io.meshes.limits import check_file
from jaxfem.mesh import Mesh

# By name, so that only the reader in use is imported.
_READERS = {
    **dict.fromkeys([".msh", ".msh2", ".msh4"], "gmsh:read_gmsh"),
    ".inp": "abaqus:read_abaqus",
    ".vtu": "vtu:read_vtu",
    ".vtk": "vtk_legacy:read_legacy_vtk",
    **dict.fromkeys([".node", ".ele"], "tetgen:read_tetgen"),
    ".mesh": "medit:read_medit",
    **dict.fromkeys([".e", ".exo", ".ex2", ".g", ".gen"], "exodus:read_exodus"),
    **dict.fromkeys([".xdmf", ".xmf"], "xdmf:read_xdmf"),
    **dict.fromkeys([".stl", ".obj"], "surface:read_filled"),
}


def read_mesh(path: str | PathLike[str], scale: float = 1.0, ignore: Sequence[str] = ()) -> Mesh:
    """Read a Gmsh, Abaqus, VTK, TetGen, Medit, Exodus or XDMF mesh with its sets, or fill an STL or OBJ surface.

    Nodes keep the file's order and are numbered from 0. What had to be mended or left out is in `mesh.repairs`.

    Args:
        path: the file, whose suffix tells its format.
        scale: multiplies the coordinates, as 0.001 does from millimetres to metres.
        ignore: keywords and types of element, such as "*TIE" or "S4R". The joints, shells and springs of a file are not
            read, so they are refused unless they are named here, to be given as conditions or done without.

    Example:
        part = jf.read_mesh("part.vtu", scale=0.001)
        print(part.cell_count, list(part.node_sets), part.repairs)
    """
    _check_scale(scale)
    names = [ignore] if isinstance(ignore, str) else ignore
    if not isinstance(names, Sequence) or not all(isinstance(name, str) for name in names):
        raise MeshError(f'ignore must be a list of names, such as ["*TIE"], not {ignore!r}')
    file = Path(path)
    try:
        if not file.is_file() and Path(f"{file}.node").is_file():  # a TetGen pair goes by its stem
            file = Path(f"{file}.node")
        check_file(file)
        if file.suffix.lower() not in _READERS:
            raise MeshError(unknown("mesh format", file.suffix, _READERS))
        reader = pkgutil.resolve_name(f"{__name__}.{_READERS[file.suffix.lower()]}")
        with np.errstate(all="ignore"):  # numbers that are not finite get an error of their own
            raw = reader(file)
            check_omissions(raw, names)
            return clean(raw, float(scale))
    except (InputError, OSError) as error:
        raise MeshError(f"{file}: {error}") from None
    except MemoryError:
        raise MeshError(f"{file}: there is not enough memory to read it") from None


def read_facets(path: str | PathLike[str], scale: float = 1.0) -> np.ndarray:
    """The triangles of an STL or OBJ file, for a `RigidSurface`, as (triangles, 3, 3). Those of no area are left out.

    Args:
        path: the file.
        scale: multiplies the coordinates, as 0.001 does from millimetres to metres.

    Example:
        from pathlib import Path

        Path("tool.obj").write_text("v 0 0 0\\nv 1 0 0\\nv 0 1 0\\nf 1 2 3")
        tool = jf.RigidSurface((0, 0, 0), jf.read_facets("tool.obj"))
    """
    from jaxfem.io.meshes.surface import facets_in

    _check_scale(scale)
    try:
        check_file(Path(path))
        facets = scale * facets_in(Path(path))
    except (InputError, OSError) as error:
        raise MeshError(f"{path}: {error}") from None
    return facets[np.cross(facets[:, 1] - facets[:, 0], facets[:, 2] - facets[:, 0]).any(axis=1)]


def _check_scale(scale: object) -> None:
    if isinstance(scale, bool) or not isinstance(scale, numbers.Real) or not 0 < float(scale) < np.inf:
        raise MeshError(f"scale must be a positive number, not {scale!r}")
