"""Eigenvalue problems of a model: its modes of vibration and of buckling."""

from jaxfem.spectra.imperfection import with_imperfection
from jaxfem.spectra.linear_buckling import Buckling, buckling
from jaxfem.spectra.vibration import Modes, modes

__all__ = ["Buckling", "Modes", "buckling", "modes", "with_imperfection"]
