"""Points, blocks of cells, named sets and generators."""

from jaxfem.mesh.generators import box
from jaxfem.mesh.mesh import Block, Mesh
from jaxfem.mesh.selections import InBox, Nearest, OnPlane, OnSurface, Selection

__all__ = ["Block", "InBox", "Mesh", "Nearest", "OnPlane", "OnSurface", "Selection", "box"]
