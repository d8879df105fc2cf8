"""A least-squares problem as the optimisers see it."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxfem.fitting.coordinates import Coordinates
from jaxfem.paths import replace


class Outcome(NamedTuple):
    """Where one descent ended. The cost is half the sum of the squared residuals."""

    point: np.ndarray
    cost: float
    converged: bool
    jacobian: np.ndarray | None = None


Watcher: TypeAlias = Callable[[np.ndarray, float], bool]
"""Sees each iterate and its cost, and returns True to end the descent."""


def cost_of(residuals: np.ndarray) -> float:
    """Infinite where the simulation failed, so that any other point is better."""
    return float(residuals @ residuals) / 2 if np.isfinite(residuals).all() else np.inf


class Problem:
    """Each function is compiled when first used, with the target as an argument rather than a constant."""

    def __init__(self, residual: Callable[[Any], Any], target: Any, coordinates: Coordinates) -> None:
        def flat_residual(point: Array, target: Any) -> Array:
            parts = jax.tree.leaves(residual(replace(target, coordinates.values(point))))
            return jnp.concatenate([jnp.ravel(part) for part in parts])

        self.target = target
        self.flat_residual = flat_residual
        self._residuals = eqx.filter_jit(flat_residual)
        self._jacobian = eqx.filter_jit(jax.jacfwd(flat_residual))

    def residuals(self, point: np.ndarray) -> np.ndarray:
        return np.asarray(self._residuals(jnp.asarray(point, float), self.target), float)

    def jacobian(self, point: np.ndarray) -> np.ndarray:
        return np.asarray(self._jacobian(jnp.asarray(point, float), self.target), float)
