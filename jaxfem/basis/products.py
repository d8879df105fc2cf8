"""Polynomials as products of linear factors, and their derivatives by the product rule.

Every Lagrange function is such a product, and so is every product of Legendre polynomials.
Unlike a sum of monomials, a product loses no digits at high order.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array


class Factor(NamedTuple):
    """(direction·ξ − root) / divisor."""

    direction: np.ndarray
    root: float
    divisor: float


class Tabulation(NamedTuple):
    """Values (..., n), gradients (..., n, 3) and Hessians (..., n, 3, 3)."""

    values: Array
    gradients: Array
    hessians: Array


@dataclasses.dataclass(frozen=True, eq=False)
class Products:
    """n functions, padded with factors of 1 to one degree. Each array begins (degree, n)."""

    directions: np.ndarray
    roots: np.ndarray
    divisors: np.ndarray

    @staticmethod
    def of(functions: Sequence[Sequence[Factor]]) -> "Products":
        degree, one = max(1, *map(len, functions)), Factor(np.zeros(3), -1.0, 1.0)
        padded = [[*factors, *[one] * (degree - len(factors))] for factors in functions]
        return Products(*(np.array([[f[part] for f in row] for row in padded]).swapaxes(0, 1) for part in range(3)))

    def __call__(self, xi: Array | np.ndarray, derivatives: int = 2) -> Tabulation:
        """With NumPy points, everything is done in NumPy. Derivatives beyond those asked for are left zero."""
        numpy = np if isinstance(xi, np.ndarray) else jnp
        shape = (*xi.shape[:-1], self.roots.shape[1])
        values = numpy.ones(shape, xi.dtype)
        gradients, hessians = numpy.zeros((*shape, 3), xi.dtype), numpy.zeros((*shape, 3, 3), xi.dtype)
        tables = (table.astype(xi.dtype) for table in (self.directions, self.roots, self.divisors))
        for direction, root, divisor in zip(*tables, strict=True):
            used = np.flatnonzero(direction.any(axis=0))  # so that an axis beyond the dimension is never read
            factor = (sum(xi[..., axis, None] * direction[:, axis] for axis in used) - root) / divisor
            slope = direction / divisor[:, None]
            if derivatives > 1:
                cross = gradients[..., :, None] * slope[:, None, :] + slope[:, :, None] * gradients[..., None, :]
                hessians = hessians * factor[..., None, None] + cross
            if derivatives > 0:
                gradients = gradients * factor[..., None] + values[..., None] * slope
            values = values * factor
        return Tabulation(values, gradients, hessians)
