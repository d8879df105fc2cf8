"""Conjugate gradients that never pass off a poor answer, and the largest eigenvalue by Lanczos."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import jax.numpy as jnp
from jax import Array, lax

Operator: TypeAlias = Callable[[Array], Array]

_LANCZOS_STEPS = 32


class Convergence(NamedTuple):
    relative_residual: Array
    worst_row: Array


def inner(a: Array, b: Array) -> Array:
    return jnp.sum(a * b)  # not `vdot`, which a GPU may do in reduced precision


def conjugate_gradients(
    product: Operator, precondition: Operator, right_side: Array, tolerance: float, max_iterations: int
) -> tuple[Array, Convergence]:
    """Solve a symmetric positive-definite system to |residual| ≤ tolerance·|right side|, or give NaN."""
    scale = jnp.max(jnp.abs(right_side))  # adjoint right sides can be small enough to underflow when squared
    scale = jnp.where(scale == 0, 1, scale)
    first_residual = right_side / scale
    first_square = jnp.maximum(inner(first_residual, first_residual), 1)

    def unfinished(carry: tuple[Array, ...]) -> Array:
        count, _, residual, _, _ = carry
        return (count < max_iterations) & (inner(residual, residual) > tolerance**2 * first_square)

    def iterate(carry: tuple[Array, ...]) -> tuple[Array, ...]:
        count, solution, residual, direction, alignment = carry
        image = product(direction)
        step = alignment / inner(direction, image)
        residual = residual - step * image
        preconditioned = precondition(residual)
        new_alignment = inner(residual, preconditioned)
        new_direction = preconditioned + new_alignment / alignment * direction
        return count + 1, solution + step * direction, residual, new_direction, new_alignment

    direction = precondition(first_residual)
    start: tuple[Array, ...] = (
        jnp.array(0),
        jnp.zeros_like(right_side),
        first_residual,
        direction,
        inner(first_residual, direction),
    )
    _, solution, residual, _, _ = lax.while_loop(unfinished, iterate, start)
    relative = jnp.sqrt(inner(residual, residual) / first_square)
    worst_row = jnp.argmax(jnp.abs(residual).reshape(len(residual), -1).max(axis=1))
    return solution * jnp.where(relative <= tolerance, scale, jnp.nan), Convergence(relative, worst_row)


def largest_eigenvalue(product: Operator, start: Array) -> Array:
    """An estimate from below for a symmetric positive semi-definite operator, usually within 0.5%."""

    def normalised(vector: Array) -> tuple[Array, Array]:
        length = jnp.sqrt(inner(vector, vector))
        return vector / jnp.where(length > 0, length, 1), length

    def extend(carry: tuple[Array, Array, Array], _: None) -> tuple[tuple[Array, Array, Array], tuple[Array, Array]]:
        previous, current, coupling = carry
        image = product(current) - coupling * previous
        diagonal = inner(image, current)
        following, coupling = normalised(image - diagonal * current)
        return (current, following, coupling), (diagonal, coupling)

    first, _ = normalised(start)
    _, (diagonal, couplings) = lax.scan(extend, (0 * first, first, jnp.zeros(())), length=_LANCZOS_STEPS)
    tridiagonal = jnp.diag(diagonal) + jnp.diag(couplings[:-1], 1) + jnp.diag(couplings[:-1], -1)

    # Repeated squaring leaves the top eigenvector's projector, with no call to a LAPACK.
    def square(_: int, power: Array) -> Array:
        return normalised(jnp.matmul(power, power, precision="highest"))[0]

    projector = lax.fori_loop(0, 14, square, normalised(tridiagonal)[0])
    return inner(projector, tridiagonal) / jnp.maximum(jnp.trace(projector), 1)
