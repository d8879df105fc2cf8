"""Units: jaxfem computes in any consistent system, and converts what it reads into the one that a config declares."""

from jaxfem.io.units.convert import converts, factor, is_unit, needs_scale, words_of
from jaxfem.io.units.system import KINDS, Units, conversion

__all__ = ["KINDS", "Units", "conversion", "converts", "factor", "is_unit", "needs_scale", "words_of"]
