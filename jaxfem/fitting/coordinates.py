"""Unbounded coordinates of order one for parameters that have bounds and units."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxfem.errors import ParameterError
from jaxfem.parameters import Bounds, PerCell, as_floats
from jaxfem.paths import fitting_bounds, replace


@dataclasses.dataclass(frozen=True)
class _Unknown:
    """One path's numbers: a logarithm if bounded on one side, a logit if on both, else an inverse sinh."""

    path: str
    start: np.ndarray
    bounds: Bounds

    def value(self, coordinates: Array) -> Array:
        """The start, at coordinates of zero."""
        lower, upper, shift = self.bounds.lower, self.bounds.upper, coordinates.reshape(self.start.shape)
        if math.isfinite(lower) and math.isfinite(upper):
            return lower + (upper - lower) * jax.nn.sigmoid(np.log((self.start - lower) / (upper - self.start)) + shift)
        if math.isfinite(lower):
            return lower + (self.start - lower) * jnp.exp(shift)
        if math.isfinite(upper):
            return upper - (upper - self.start) * jnp.exp(-shift)
        return self.start + (np.abs(self.start).max() or 1.0) * jnp.sinh(shift)


class Coordinates:
    """The map from one flat vector to the values at several paths. The origin is the start."""

    def __init__(self, target: Any, start: Mapping[str, Any], bounds: Mapping[str, tuple[float, float]]) -> None:
        if not isinstance(start, Mapping) or not start:
            raise ParameterError('start must map at least one path to its first guess, as in {"material.young": 1e6}')
        for path in bounds.keys() - start.keys():
            raise ParameterError(f"there are bounds for {path}, but it is not being fitted")
        self.unknowns = [_unknown(target, path, value, bounds.get(path)) for path, value in start.items()]
        replace(target, {unknown.path: unknown.start for unknown in self.unknowns})  # checks the shapes
        self.size = sum(unknown.start.size for unknown in self.unknowns)

    def near_upper_bounds(self) -> dict[str, np.ndarray]:
        """For each path that is bounded on both sides, the largest value that a fit may reach."""
        return {
            each.path: np.full(each.start.shape, each.bounds.upper - 1e-6 * (each.bounds.upper - each.bounds.lower))
            for each in self.unknowns
            if math.isfinite(each.bounds.upper - each.bounds.lower)
        }

    def split(self, flat: Any) -> dict[str, Any]:
        ends = np.cumsum([unknown.start.size for unknown in self.unknowns])
        return {
            unknown.path: flat[end - unknown.start.size : end].reshape(unknown.start.shape)
            for unknown, end in zip(self.unknowns, ends, strict=True)
        }

    def values(self, point: Any) -> dict[str, Array]:
        parts = self.split(jnp.asarray(point, float))
        return {unknown.path: unknown.value(parts[unknown.path]).astype(float) for unknown in self.unknowns}

    def same(self, a: np.ndarray, b: np.ndarray) -> bool:
        """Whether two points are within 2%. Near a bound, coordinates far apart give one value."""
        first, second = (np.concatenate([np.ravel(each) for each in self.values(point).values()]) for point in (a, b))
        return bool(((np.abs(a - b) < 0.02) | (np.abs(first - second) < 0.005 * np.abs(first))).all())

    def bounds_reached(self, point: np.ndarray) -> dict[str, float]:
        """The bound of each path whose value has all but reached one."""
        values = self.values(point)
        return {
            each.path: bound
            for each in self.unknowns
            for bound in (each.bounds.lower, each.bounds.upper)
            if math.isfinite(bound)
            and np.any(
                np.abs(values[each.path] - bound)
                < 0.01 * np.minimum(np.abs(each.start - bound), abs(bound) or 0.01 * np.abs(each.start))
            )
        }

    def slopes(self, point: np.ndarray) -> np.ndarray:
        """The derivative of each value with respect to its own coordinate."""
        _, slopes = jax.jvp(self.values, (jnp.asarray(point, float),), (jnp.ones(self.size),))
        return np.concatenate([np.ravel(slopes[unknown.path]) for unknown in self.unknowns])


def _unknown(target: Any, path: str, value: Any, limits: tuple[float, float] | None) -> _Unknown:
    bounds = fitting_bounds(target, path)
    if limits is not None:
        if np.shape(limits) != (2,) or np.asarray(limits).dtype.kind not in "iuf":
            raise ParameterError(f"the bounds of {path} must be two numbers, lower and upper, not {limits!r}")
        if not limits[0] < limits[1]:
            raise ParameterError(f"the lower bound of {path} must be below the upper, not {limits!r}")
        bounds = Bounds(max(bounds.lower, limits[0]), min(bounds.upper, limits[1]))
    numbers = value.values if isinstance(value, PerCell) else as_floats(value)
    if not isinstance(numbers, Array):
        raise ParameterError(f"the start of {path} must be a number or an array, not {value!r}")
    start, inside = np.asarray(numbers, float), Bounds(bounds.lower, bounds.upper)
    for bad in start[~inside.contains(start)][:1]:
        raise ParameterError(f"the start of {path} must be {inside}, not {bad:g}")
    return _Unknown(path, start, bounds)
