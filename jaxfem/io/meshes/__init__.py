"""Mesh files: one reader a format, and one clean-up for all."""

import numbers
from os import PathLike
from pathlib import Path

import numpy as np

from jaxfem.errors import InputError, MeshError, unknown
from jaxfem.io.meshes.abaqus import read_abaqus
from jaxfem.io.meshes.cleanup import clean
from jaxfem.io.meshes.exodus import read_exodus
from jaxfem.io.meshes.gmsh import read_gmsh
from jaxfem.io.meshes.limits import check_file
from jaxfem.io.meshes.medit import read_medit
from jaxfem.io.meshes.surface import read_obj, read_stl
from jaxfem.io.meshes.tetgen import read_tetgen
from jaxfem.io.meshes.vtk_legacy import read_legacy_vtk
from jaxfem.io.meshes.vtu import read_vtu
from jaxfem.io.meshes.xdmf import read_xdmf
from jaxfem.mesh import Mesh

_READERS = {
    **dict.fromkeys([".msh", ".msh2", ".msh4"], read_gmsh),
    ".inp": read_abaqus,
    ".vtu": read_vtu,
    ".vtk": read_legacy_vtk,
    **dict.fromkeys([".node", ".ele"], read_tetgen),
    ".mesh": read_medit,
    **dict.fromkeys([".e", ".exo", ".ex2", ".g", ".gen"], read_exodus),
    **dict.fromkeys([".xdmf", ".xmf"], read_xdmf),
    ".stl": read_stl,
    ".obj": read_obj,
}


def read_mesh(path: str | PathLike[str], scale: float = 1.0) -> Mesh:
    """Read a Gmsh, Abaqus, VTK, TetGen, Medit, Exodus or XDMF mesh with its sets, or fill an STL or OBJ surface.

    Nodes keep the file's order and are numbered from 0, and `scale` multiplies their coordinates.
    What had to be mended or left out is in `mesh.repairs`.
    """
    if isinstance(scale, bool) or not isinstance(scale, numbers.Real) or not 0 < float(scale) < np.inf:
        raise MeshError(f"scale must be a positive number, not {scale!r}")
    file = Path(path)
    try:
        if not file.is_file() and Path(f"{file}.node").is_file():  # a TetGen pair goes by its stem
            file = Path(f"{file}.node")
        check_file(file)
        if file.suffix.lower() not in _READERS:
            raise MeshError(unknown("mesh format", file.suffix, _READERS))
        with np.errstate(all="ignore"):  # numbers that are not finite get an error of their own
            return clean(_READERS[file.suffix.lower()](file), float(scale))
    except (InputError, OSError) as error:
        raise MeshError(f"{file}: {error}") from None
    except MemoryError:
        raise MeshError(f"{file}: there is not enough memory to read it") from None
