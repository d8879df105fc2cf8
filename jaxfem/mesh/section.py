"""How a plane mesh stands for a solid.

Each cell is given a third reference coordinate, which runs once through the thickness or once round the axis. Its
Jacobian then holds the width as its zz entry, and volumes, gradients and forces follow as they do in a solid.
"""

import math

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxfem.basis.elements import Rule
from jaxfem.kernels import Struct
from jaxfem.shapes import AnyArray

SECTIONS = ("plane_stress", "plane_strain", "axisymmetric")
ON_AXIS = 1e-6  # of the mesh's reach along x


class Section(Struct):
    """The width is linear in x: the thickness, or 2π times the radius."""

    kind: str = eqx.field(static=True)
    width_at_origin: Float[Array, ""]

    def __init__(self, kind: str, thickness: AnyArray | None, origin: Float[Array, "3"]) -> None:
        """For positions that are measured from an `origin`."""
        self.kind = kind
        self.width_at_origin = jnp.asarray(self.widening * origin[0] if thickness is None else thickness)

    @property
    def is_axisymmetric(self) -> bool:
        return self.kind == "axisymmetric"

    @property
    def is_plane_stress(self) -> bool:
        return self.kind == "plane_stress"

    @property
    def widening(self) -> float:
        """The slope of the width along x."""
        return 2 * math.pi * self.is_axisymmetric

    def width(self, positions: Float[Array, "... 3"]) -> Float[Array, "..."]:
        return self.width_at(positions[..., 0])

    def width_at(self, x: Array) -> Array:
        return self.width_at_origin + self.widening * x

    def on_axis(self, points: Float[Array, "nodes 3"]) -> Array:
        """A mask of the nodes that have no width."""
        widths = self.width(points)
        return widths <= ON_AXIS * widths.max()

    def unit_gradients(self, rule: Rule) -> Float[np.ndarray, "5 points nodes 3"]:
        """The entries of the `Planar` reference gradient, for a unit of each of a cell's displacements."""
        units = np.zeros((5, *rule.values.shape, 3))
        for row, column in np.ndindex(2, 2):
            units[2 * row + column, :, :, row] = rule.gradients[:, :, column]
        units[4, :, :, 0] = self.widening * rule.values
        return units
