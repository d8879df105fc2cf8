"""Derivatives of a solution, rather than of the iterations that found it."""

from collections.abc import Callable
from typing import TypeVar

from jax import Array, lax

from jaxfem.solvers.krylov import Operator

Report = TypeVar("Report")


def solve_symmetric(
    product: Operator, right_side: Array, solve: Callable[[Array], tuple[Array, Report]]
) -> tuple[Array, Report]:
    """The x with product(x) = right_side, and `solve`'s report on it.

    `solve` inverts `product` by any means and is never differentiated. It runs first and apart,
    because `custom_linear_solve` would spread a report of its own over the batch of a `jacfwd`.
    """
    solution, report = solve(lax.stop_gradient(right_side))

    def solve_tangent(linearised: Operator, change: Array) -> Array:
        return lax.custom_linear_solve(linearised, change, lambda _, side: solve(side)[0], symmetric=True)

    return lax.custom_root(lambda x: product(x) - right_side, solution, lambda _, found: found, solve_tangent), report
