"""Declared parameters: their bounds, shapes and dimensions, and values that vary by cell or in time."""

from jaxfem.parameters.curves import Curve, at_time, check_increasing, curves_in, shape_at_one_time
from jaxfem.parameters.declaration import (
    Bounds,
    Declaration,
    Declared,
    PerCell,
    Shape,
    declared_values,
    dimensions_of,
    internal,
    numbers_of,
    option,
    parameter,
)
from jaxfem.parameters.positions import Precise, Rounding, precise, remainder_of
from jaxfem.parameters.values import Value, as_floats, as_floats_or_pytree, is_traced, padded

__all__ = [
    "Bounds",
    "Curve",
    "Declaration",
    "Declared",
    "PerCell",
    "Precise",
    "Rounding",
    "Shape",
    "Value",
    "as_floats",
    "as_floats_or_pytree",
    "at_time",
    "check_increasing",
    "curves_in",
    "declared_values",
    "dimensions_of",
    "internal",
    "is_traced",
    "numbers_of",
    "option",
    "padded",
    "parameter",
    "precise",
    "remainder_of",
    "shape_at_one_time",
]
