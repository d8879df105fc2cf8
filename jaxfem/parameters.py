"""Declared parameters: their bounds, shapes and dimensions, and values that vary by cell or in time."""

from __future__ import annotations

import dataclasses
import inspect
import math
from collections.abc import Callable, Iterator
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple, TypeAlias

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import PyTree, ScalarLike

from jaxfem.dimensions import Dimension, powers_of
from jaxfem.errors import ParameterError, first_of, unknown
from jaxfem.kernels import fetched, frozen
from jaxfem.shapes import AnyArray

Value: TypeAlias = Any
"""Given as numbers, a `PerCell` or a `Curve`; numbers are held as an array."""

Shape: TypeAlias = tuple[int | None, ...]
"""An array's shape, with None for an axis of any length."""

_SHORT_CURVE = 2000  # times


def is_traced(*trees: PyTree) -> bool:
    """Whether any value is unknown because a JAX transformation is tracing it."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(trees))


def as_floats(value: object) -> Value:
    """Numbers as an array of JAX's default float. Anything else is left for validation to name."""
    if is_traced(value):
        return value if isinstance(value, eqx.Module) else jnp.asarray(value, float)
    try:
        array = np.asarray(value)
    except ValueError:
        return value
    if array.dtype.kind not in "iuf":
        return value
    with jax.ensure_compile_time_eval():  # so that it can be checked even inside `jit`
        return jax.device_put(array.astype(jnp.result_type(float)))  # `jnp.asarray` would compile for each shape


@jax.tree_util.register_static
class _StaticText(str):
    """Text that is part of a pytree's structure."""


@jax.tree_util.register_static
class _StaticInteger(int):
    """A count or a flag that is part of a pytree's structure."""


def as_floats_or_pytree(value: PyTree) -> PyTree:
    """Numbers as `as_floats` gives them, and any other pytree with only arrays as leaves, which `jit` needs.

    A network keeps its class and can still be called, but its functions, texts and counts become static.
    """
    listed = isinstance(value, list | tuple) and all(map(_is_numbers, value))
    if listed or (_is_numbers(value) and not isinstance(value, bool)):
        return as_floats(value)
    return jax.tree.map(_as_array_or_static, value)


def _is_numbers(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_numbers, value))
    return isinstance(value, int | float) or hasattr(value, "__array__")


def _as_array_or_static(leaf: object) -> PyTree:
    if isinstance(leaf, float) or eqx.is_inexact_array(leaf):
        return as_floats(leaf)
    if isinstance(leaf, str):
        return _StaticText(leaf)
    if isinstance(leaf, int):
        return _StaticInteger(leaf)
    return jax.tree_util.Partial(leaf) if callable(leaf) else leaf


@dataclasses.dataclass(frozen=True)
class Bounds:
    """An interval that excludes its ends, unless it `includes_lower`."""

    lower: float = -math.inf
    upper: float = math.inf
    includes_lower: bool = False

    def contains(self, value: Any) -> Any:
        return ((value >= self.lower) if self.includes_lower else (value > self.lower)) & (value < self.upper)

    def __str__(self) -> str:
        limits = []
        if self.lower > -math.inf:
            limits.append(f"{'at least' if self.includes_lower else 'above'} {self.lower:g}")
        limits.append(f"below {self.upper:g}" if self.upper < math.inf else "finite")
        return " and ".join(limits)


@dataclasses.dataclass(frozen=True)
class Declaration:
    """What a parameter accepts: the one source for checks, `fit`, units, configs and reports."""

    bounds: Bounds
    shapes: tuple[Shape, ...] | None
    """None allows any array or pytree."""
    varies: type | None
    optional: bool
    rough: bool
    dimension: str | None

    def check(self, name: str, value: Value) -> None:
        if value is None and self.optional:
            return
        varying = self.varies is not None and isinstance(value, self.varies)
        array = value.values if varying else value
        if self.shapes is None and not isinstance(array, Array):
            self._check_pytree(name, value)
            return
        if not isinstance(array, Array):
            raise ParameterError(f"{name} must be {self._expected()}, not {value!r}")
        shape = array.shape[1:] if varying else array.shape
        if not self._allows(shape):
            raise ParameterError(f"{name} must be {self._expected()}, not an array of shape {shape}")
        if is_traced(array):
            return
        numbers = np.asarray(array)
        outside = np.argwhere(~self.bounds.contains(numbers))
        if len(outside):
            index = tuple(outside[0])
            place = f" at index {', '.join(map(str, index))}" if index else ""
            raise ParameterError(f"{name} must be {self.bounds}, not {numbers[index]:g}{place}")

    def means_per_cell(self, shape: tuple[int, ...], present: Value) -> bool:
        """Whether an array of this `shape`, given in place of the `present` value, has a first axis of cells."""
        if self.varies is not PerCell:
            return False
        if isinstance(present, PerCell) and shape == present.values.shape:
            return True
        if self.shapes is None:
            return isinstance(present, Array | PerCell) and len(shape) == len(_shape_in_one_cell(present)) + 1
        return not self._allows(shape) and any(len(shape) == len(allowed) + 1 for allowed in self.shapes)

    def _allows(self, shape: tuple[int, ...]) -> bool:
        return self.shapes is None or any(_fits(shape, allowed) for allowed in self.shapes)

    def _check_pytree(self, name: str, tree: PyTree) -> None:
        arrays = list(declared_values(tree, f"{name}.", self.bounds))
        if not all(map(eqx.is_array, jax.tree.leaves(tree))) or (self.bounds != Bounds() and not arrays):
            raise ParameterError(f"{name} must be a number, an array, a PerCell or a pytree of them, not {tree!r}")
        for path, array, _ in arrays:
            self.check(path, array)

    def _expected(self) -> str:
        kinds = [
            f"an array of shape {str(shape).replace('None', 'n')}" if shape else "a number"
            for shape in self.shapes or ()
        ]
        return " or ".join(kinds + ([f"a {self.varies.__name__}"] if self.varies else []))


def _shape_in_one_cell(value: Value) -> tuple[int, ...]:
    return value.values.shape[1:] if isinstance(value, PerCell) else value.shape


def _fits(shape: tuple[int, ...], allowed: Shape) -> bool:
    return len(shape) == len(allowed) and all(want in (None, have) for have, want in zip(shape, allowed, strict=True))


def parameter(
    *,
    dimension: str | None = None,
    above: float = -math.inf,
    at_least: float | None = None,
    below: float = math.inf,
    shapes: tuple[Shape, ...] | None = ((),),
    varies: type | None = None,
    rough: bool = False,
    **field: Any,
) -> Any:
    """Declare a field of a load, or of another `Declared` class, as a number that can be differentiated and fitted.

    Args:
        dimension: a name such as "stress", "angle" (in radians) or "number" (a ratio), or a product such as
            "stress*time". It lets a config give the value with a unit, and a report print one.
        above, at_least, below: its bounds.
        shapes: those allowed; None allows any array, or a pytree of arrays.
        varies: `PerCell` or `Curve`, if the value may be one.
        rough: whether its exact derivative may stray from the trend.
        field: as for `dataclasses.field`. A `default` of None makes the parameter optional.

    Example:
        class Drag(jf.Load):
            force: float = jf.parameter(dimension="force", at_least=0, varies=jf.Curve)
    """
    bounds = Bounds(above, below) if at_least is None else Bounds(at_least, below, includes_lower=True)
    if dimension is not None:
        powers_of(dimension)  # a misspelt one is an error where it is written
    optional = field.get("default", ...) is None
    declaration = Declaration(bounds, shapes, varies, optional, rough, dimension)
    converter = as_floats_or_pytree if shapes is None else as_floats
    return eqx.field(converter=converter, metadata={"declaration": declaration}, **field)


def dimensions_of(constructor: Callable[..., object]) -> dict[str, str]:
    """The dimension of each argument that has one, as a declared parameter or by an annotation."""
    found = {
        name: mark.name
        for name, argument in inspect.signature(constructor).parameters.items()
        for mark in getattr(argument.annotation, "__metadata__", ())
        if isinstance(mark, Dimension)
    }
    if not dataclasses.is_dataclass(constructor):
        return found
    for field in dataclasses.fields(constructor):
        declaration = field.metadata.get("declaration")
        if declaration and declaration.dimension:
            found[field.name] = declaration.dimension
    return found


def option(*choices: str, **field: Any) -> Any:
    """Declare a field of a `Declared` class as one of several names, the first by default."""
    return eqx.field(static=True, default=choices[0], metadata={"choices": choices}, **field)


def internal(**field: Any) -> Any:
    """Declare a field that follows from the others, and that no dotted path may name."""
    return eqx.field(metadata={"internal": True}, **field)


class Declared(eqx.Module):
    """A pytree that checks its declared fields when it is made and when one is replaced."""

    def __check_init__(self) -> None:
        self._check_fields()
        self.check()

    def _check_fields(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if "declaration" in field.metadata:
                field.metadata["declaration"].check(field.name, value)
            if "choices" in field.metadata and value not in field.metadata["choices"]:
                raise ParameterError(unknown(field.name, value, field.metadata["choices"]))

    def check(self) -> None:
        """Raise if the fields, each valid alone, do not go together. Values may be traced."""

    def why_not_fittable(self, name: str) -> str | None:
        """The reason why no fit can find the parameter `name`, if there is one."""
        return None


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

    def _check_fields(self) -> None:
        given = getattr(self, self.precise_field)
        object.__setattr__(self, self.precise_field, as_floats(given))
        object.__setattr__(self, "rounding", Rounding.of(given) or self.rounding)
        super()._check_fields()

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


class PerCell(Declared):
    """A material parameter with one value for each cell.

    Args:
        values: the parameter's values, in its own unit, with a first axis of cells: (cells, 3) for a direction. The
            cells are those of the mesh, in its order, or those of the material's cell set.

    Example:
        jf.Elastic(young=jf.PerCell(np.linspace(1e3, 2e3, mesh.cell_count)), poisson=0.3)
    """

    values: Value = parameter(shapes=((None,), (None, None), (None, None, None)))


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
    return [leaf for leaf in jax.tree.leaves(tree, lambda node: isinstance(node, Curve)) if isinstance(leaf, Curve)]


def at_time(value: Value, time: ScalarLike) -> Array:
    """The value of a constant or of a `Curve`."""
    return value(time) if isinstance(value, Curve) else value


def numbers_of(value: Value) -> Any:
    """The array that holds a value, whether or not it varies."""
    return value.values if isinstance(value, PerCell | Curve) else value


def shape_at_one_time(value: Value) -> tuple[int, ...]:
    return value.values.shape[1:] if isinstance(value, Curve) else value.shape


def declared_values(
    tree: PyTree, prefix: str = "", bounds: Bounds | None = None
) -> Iterator[tuple[str, Array, Bounds]]:
    """The dotted path, numbers and bounds of every declared parameter in `tree`.

    A parameter that is a pytree gives each of its arrays of floats. `bounds` are given if `tree` lies inside one.
    """
    if bounds is not None and eqx.is_inexact_array(numbers_of(tree)):
        yield prefix[:-1], numbers_of(tree), bounds
    elif isinstance(tree, tuple | list | dict):
        for key, child in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from declared_values(child, f"{prefix}{key}.", bounds)
    elif isinstance(tree, Declared):
        for field in dataclasses.fields(tree):
            declaration = field.metadata.get("declaration")
            own_bounds = declaration.bounds if declaration else None
            yield from declared_values(getattr(tree, field.name), f"{prefix}{field.name}.", own_bounds)
    elif bounds is not None and isinstance(tree, eqx.Module):
        for field in dataclasses.fields(tree):
            yield from declared_values(getattr(tree, field.name), f"{prefix}{field.name}.", bounds)
