"""Mesh files: one reader a format, and one clean-up for all."""

from os import PathLike
from pathlib import Path

from jaxfem.errors import InputError, MeshError, unknown
from jaxfem.io.meshes.cleanup import clean
from jaxfem.io.meshes.gmsh import read_gmsh
from jaxfem.io.meshes.tetgen import read_tetgen
from jaxfem.mesh import Mesh

_READERS = {".msh": read_gmsh, ".msh2": read_gmsh, ".node": read_tetgen, ".ele": read_tetgen}


def read_mesh(path: str | PathLike[str]) -> Mesh:
    """Read Gmsh or TetGen tets. Physical groups become sets.

    Nodes keep the file's order and are numbered from 0. What had to be mended is in `mesh.repairs`.
    """
    file = Path(path)
    if not file.is_file() and Path(f"{file}.node").is_file():  # a TetGen pair goes by its stem
        file = Path(f"{file}.node")
    try:
        if not file.is_file():
            raise MeshError("there is no such file")
        if file.suffix.lower() not in _READERS:
            raise MeshError(unknown("mesh format", file.suffix, _READERS))
        return clean(_READERS[file.suffix.lower()](file))
    except (InputError, OSError) as error:
        raise MeshError(f"{file}: {error}") from None
