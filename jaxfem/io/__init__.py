"""Mesh files, tables, results and configs. Third-party readers are imported only when used."""

from jaxfem.io.config import Config, read_config
from jaxfem.io.meshes import read_mesh
from jaxfem.io.paraview import Series

__all__ = ["Config", "Series", "read_config", "read_mesh"]
