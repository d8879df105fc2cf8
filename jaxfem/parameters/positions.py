"""Positions that keep, in float32, the digits with which they were given."""

from __future__ import annotations

from collections.abc import Sequence
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple, Self

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxfem.kernels import fetched, frozen
from jaxfem.parameters.declaration import Declared, parameter
from jaxfem.parameters.values import Value, as_floats, is_traced, padded
from jaxfem.shapes import AnyArray


class Rounding(NamedTuple):
    """Numbers that were given in float64, as two arrays of float32 whose sum they are."""

    rounded: Array
    remainder: Array

    @staticmethod
    def of(given: Value) -> Rounding | None:
        """None if JAX is set to float64, or if the numbers have no more digits than it keeps."""
        if jnp.result_type(float) == np.float64 or is_traced(given) or isinstance(given, Array):
            return None
        rounded = as_floats(given)
        if not isinstance(rounded, Array) or np.asarray(given).dtype == np.float32 or not np.isfinite(given).all():
            return None
        return Rounding(rounded, as_floats(np.asarray(given, float) - np.asarray(rounded)))


def remainder_of(numbers: AnyArray, rounding: Rounding | None) -> AnyArray | float:
    """What the `numbers` lack. It is zero for any that has been changed since the `rounding`."""
    if rounding is None or rounding.rounded.shape != numbers.shape:
        return 0.0
    numbers, (rounded, remainder) = fetched(frozen((numbers, rounding)))
    return (numbers == rounded) * remainder


def precise(**declaration: Any) -> Any:
    """Declare, as `parameter` would, the one field of a `Precise` class whose digits are all kept."""
    field = parameter(**declaration)
    field.metadata = MappingProxyType({"declaration": field.metadata["declaration"]})  # the class converts it
    return field


class Precise(Declared):
    """One that holds positions. Far from the origin, their differences lie in digits that float32 drops."""

    precise_field: ClassVar[str]
    rounding: Rounding | None = eqx.field(init=False, default=None, repr=False, metadata={"internal": True})

    def _convert_fields(self) -> None:
        given = getattr(self, self.precise_field)
        object.__setattr__(self, self.precise_field, as_floats(given))
        object.__setattr__(self, "rounding", Rounding.of(given) or self.rounding)

    def _padded(self, names: Sequence[str]) -> Self:
        copy = super()._padded(names)
        if self.precise_field in names and self.rounding is not None:
            object.__setattr__(copy, "rounding", Rounding(*map(padded, self.rounding)))
        return copy

    def measured_from(self, origin: AnyArray) -> Array:
        """The positions less an `origin` near them."""
        numbers = getattr(self, self.precise_field)
        return numbers - origin + remainder_of(numbers, self.rounding)

    def uncertainty(self) -> Array:
        """What float32 may have rounded off each number before it was given. A short one, like 1000.5, is exact."""
        numbers = getattr(self, self.precise_field)
        in_doubt = jnp.frexp(numbers)[0] * 2**22 % 1 != 0
        if self.rounding is not None and self.rounding.rounded.shape == numbers.shape:
            in_doubt &= numbers != self.rounding.rounded
        return in_doubt * jnp.abs(numbers) * np.finfo(np.float32).eps / 2
