"""Tests that mesh their own specimens, from a few dimensions."""

from jaxfem.fitting.experiments.dimensioned.bending import ThreePointBending
from jaxfem.fitting.experiments.dimensioned.bulge import Bulge
from jaxfem.fitting.experiments.dimensioned.compression import Compression
from jaxfem.fitting.experiments.dimensioned.indentation import Indentation
from jaxfem.fitting.experiments.dimensioned.torsion import Torsion

__all__ = ["Bulge", "Compression", "Indentation", "ThreePointBending", "Torsion"]
