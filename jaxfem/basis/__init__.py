"""Reference cells, their bases and their quadrature."""

from jaxfem.basis.basis import ELEMENTS, LAYOUTS, PLANE_ELEMENTS, AbstractBasis, Basis, CustomBasis
from jaxfem.basis.cells import CELLS
from jaxfem.basis.checks import check_basis
from jaxfem.basis.mapping import physical_derivatives
from jaxfem.basis.quadrature import Quadrature, quadrature

__all__ = [
    "CELLS",
    "ELEMENTS",
    "LAYOUTS",
    "PLANE_ELEMENTS",
    "AbstractBasis",
    "Basis",
    "CustomBasis",
    "Quadrature",
    "check_basis",
    "physical_derivatives",
    "quadrature",
]
