"""Reference cells, their bases and their quadrature."""

from jaxfem.basis.basis import LAYOUTS, Basis
from jaxfem.basis.quadrature import Quadrature, quadrature

__all__ = ["LAYOUTS", "Basis", "Quadrature", "quadrature"]
