"""Derivatives of a solution, rather than of the iterations that found it."""

from collections.abc import Callable
from typing import TypeVar

from jax import Array, lax

from jaxfem.solvers.krylov import Operator

Report = TypeVar("Report")


def differentiable_root(function: Operator, root: Array, solve: Operator, solve_transposed: Operator) -> Array:
    """A `root` of `function` that was found by any means, with its derivatives.

    `solve` inverts the Jacobian at the root, and is itself never differentiated.
    """

    def solve_tangent(linearised: Operator, change: Array) -> Array:
        return lax.custom_linear_solve(linearised, change, lambda _, b: solve(b), lambda _, b: solve_transposed(b))

    return lax.custom_root(function, root, lambda _, found: found, solve_tangent)


def solve_symmetric(
    product: Operator, right_side: Array, solve: Callable[[Array], tuple[Array, Report]]
) -> tuple[Array, Report]:
    """The x with product(x) = right_side, and `solve`'s report on it.

    `solve` runs first and apart, because `custom_linear_solve` would spread a report of its own
    over the batch of a `jacfwd`.
    """
    solution, report = solve(lax.stop_gradient(right_side))
    inverse = [lambda side: solve(side)[0]] * 2
    return differentiable_root(lambda x: product(x) - right_side, solution, *inverse), report
