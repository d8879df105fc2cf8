"""Newton's method for the few unknowns of one material point."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxfem.tensors import Scalar

_MOST_ITERATIONS = 50


def local_root(function: Callable[[Array], Array], guess: Array, tolerance: Scalar) -> Array:
    """The number, or pair of numbers, at which `function` is zero to within `tolerance`; NaN if none is found.

    It is differentiated implicitly, to any order.
    """

    def solve_linear(linear: Callable[[Array], Array], right: Array) -> Array:
        if right.ndim == 0:
            return right / linear(jnp.ones_like(right))
        (a, c), (b, d) = jax.vmap(linear)(jnp.eye(2))
        return jnp.stack([d * right[0] - b * right[1], a * right[1] - c * right[0]]) / (a * d - b * c)

    def solve(function: Callable[[Array], Array], guess: Array) -> Array:
        def improve(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            count, root, _ = carry
            value, linear = jax.linearize(function, root)
            return count + 1, root - solve_linear(linear, value), jnp.abs(value).max()

        start = (jnp.array(0), guess, jnp.array(jnp.inf, guess.dtype))
        _, root, error = lax.while_loop(lambda at: (at[0] < _MOST_ITERATIONS) & (at[2] > tolerance), improve, start)
        return jnp.where(error <= tolerance, root, jnp.nan)

    return lax.custom_root(function, lax.stop_gradient(guess), solve, solve_linear)
