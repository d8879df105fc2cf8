"""Values that vary in time."""

from __future__ import annotations

from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import PyTree, ScalarLike

from jaxfem.errors import ParameterError, first_of
from jaxfem.parameters.declaration import parameter
from jaxfem.parameters.positions import Precise, precise
from jaxfem.parameters.values import Value, is_traced

_SHORT_CURVE = 2000  # times


class Curve(Precise):
    """A load or a displacement that is linear between `times` and constant before and after them.

    Args:
        times: at least two, increasing; in the model's unit of time.
        values: a number or an array for each time, in the unit of what the curve stands for.

    Example:
        jf.Prescribed("xmax", x=jf.Curve(times=[0, 1, 2], values=[0, 0.3, 0.1]))
    """

    times: Value = parameter(dimension="time", shapes=((None,),))
    values: Value = precise(shapes=((None,), (None, None), (None, None, None)))
    precise_field: ClassVar[str] = "values"
    is_varying: ClassVar[bool] = True

    def check(self) -> None:
        if len(self.times) != len(self.values) or len(self.times) < 2:
            raise ParameterError(
                "a Curve needs at least two times and one value for each, "
                f"not {len(self.times)} times and {len(self.values)} values"
            )
        check_increasing("the times of a Curve", self.times)

    def __call__(self, time: ScalarLike) -> Array:
        method = "compare_all" if len(self.times) <= _SHORT_CURVE else "scan"  # the first compiles to one loop
        after = jnp.searchsorted(self.times, time, side="right", method=method)
        after = jnp.clip(after, 1, len(self.times) - 1)
        share = (time - self.times[after - 1]) / (self.times[after] - self.times[after - 1])
        share = jnp.where(share < 0, 0, jnp.where(share > 1, 1, share))
        return (1 - share) * self.values[after - 1] + share * self.values[after]


def check_increasing(name: str, times: Array) -> None:
    """Raise, with their `name`, unless the `times` are finite and increase. Traced ones pass."""
    if is_traced(times):
        return
    numbers = np.asarray(times)
    if not np.isfinite(numbers).all():
        raise ParameterError(f"{name} must be finite, not {numbers[~np.isfinite(numbers)][0]:g}")
    if (index := first_of(np.flatnonzero(np.diff(numbers) <= 0))) is not None:
        raise ParameterError(
            f"{name} must increase, but {numbers[index + 1]:g} follows {numbers[index]:g} at index {index + 1}"
        )


def curves_in(tree: PyTree) -> list[Curve]:
    """Every `Curve` in a `tree`."""
    return [leaf for leaf in jax.tree.leaves(tree, lambda node: isinstance(node, Curve)) if isinstance(leaf, Curve)]


def at_time(value: Value, time: ScalarLike) -> Array:
    """The value of a constant or of a `Curve`."""
    return value(time) if isinstance(value, Curve) else value


def shape_at_one_time(value: Value) -> tuple[int, ...]:
    """That of a `value`, which is a constant or a `Curve`."""
    return value.values.shape[1:] if isinstance(value, Curve) else value.shape
