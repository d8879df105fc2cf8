"""Points, blocks of cells, named sets, generators and point location."""

from jaxfem.mesh.generators import box, cylinder, dogbone, panel, plate_with_hole, rectangle, round_bar
from jaxfem.mesh.joining import join, moved
from jaxfem.mesh.location import Location, locate
from jaxfem.mesh.mesh import Block, Mesh
from jaxfem.mesh.refinement import refine, second_order
from jaxfem.mesh.selections import InBox, Nearest, OnPlane, OnSurface, Selection, Within

__all__ = [
    "Block",
    "InBox",
    "Location",
    "Mesh",
    "Nearest",
    "OnPlane",
    "OnSurface",
    "Selection",
    "Within",
    "box",
    "cylinder",
    "dogbone",
    "join",
    "locate",
    "moved",
    "panel",
    "plate_with_hole",
    "rectangle",
    "refine",
    "round_bar",
    "second_order",
]
