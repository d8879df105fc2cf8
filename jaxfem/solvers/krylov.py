"""Krylov solvers that never pass off a poor answer, and the largest eigenvalue by Lanczos."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

Operator: TypeAlias = Callable[[Array], Array]


class Convergence(NamedTuple):
    relative_residual: Array
    worst_row: Array
    iterations: Array


def inner(a: Array, b: Array) -> Array:
    return jnp.sum(a * b)  # not `vdot`, which a GPU may do in reduced precision


def largest(array: Array) -> Array:
    """The largest magnitude, with NaN as infinite: XLA's own maximum skips it in a large or a divided array."""
    return jnp.max(jnp.where(jnp.isnan(array), jnp.inf, jnp.abs(array)))


def conjugate_gradients(
    product: Operator, precondition: Operator, right_side: Array, tolerance: float, max_iterations: int
) -> tuple[Array, Convergence]:
    """Solve a symmetric positive-definite system to |residual| ≤ tolerance·|right side|, or give NaN."""
    scale = largest(right_side)  # adjoint right sides can be small enough to underflow when squared
    scale = jnp.where(scale == 0, 1, scale)
    first_residual = right_side / scale
    first_square = jnp.maximum(inner(first_residual, first_residual), 1)

    def unfinished(carry: tuple[Array, ...]) -> Array:
        count, square, *_ = carry
        return (count < max_iterations) & (square > tolerance**2 * first_square)

    def iterate(carry: tuple[Array, ...]) -> tuple[Array, ...]:
        count, _, solution, residual, direction, last_alignment = carry
        preconditioned = precondition(residual)
        alignment = inner(residual, preconditioned)
        direction = preconditioned + alignment / last_alignment * direction
        image = product(direction)
        step = alignment / inner(direction, image)
        residual = residual - step * image
        return count + 1, inner(residual, residual), solution + step * direction, residual, direction, alignment

    zero, square = jnp.zeros_like(right_side), inner(first_residual, first_residual)
    start: tuple[Array, ...] = (jnp.array(0), square, zero, first_residual, zero, jnp.ones(()))
    count, square, solution, residual, _, _ = lax.while_loop(unfinished, iterate, start)
    relative = jnp.sqrt(square / first_square)
    worst_row = jnp.argmax(jnp.abs(residual).reshape(len(residual), -1).max(axis=1))
    return solution * jnp.where(relative <= tolerance, scale, jnp.nan), Convergence(relative, worst_row, count)


class _Stabilised(NamedTuple):
    products: Array
    solution: Array
    residual: Array
    shadow: Array
    direction: Array
    image: Array
    alignment: Array
    length: Array


def biconjugate_gradients(
    product: Operator, precondition: Operator, right_side: Array, tolerance: float, most_products: Array | int
) -> Array:
    """BiCGSTAB, for a system that need not be symmetric. NaN unless |residual| ≤ tolerance·|right side|.

    Each pass of the loop is half an iteration, so that the operator is compiled once, and an exact
    preconditioner costs one product.
    """
    scale = largest(right_side)
    first = right_side / jnp.where(scale == 0, 1, scale)
    goal = tolerance**2 * inner(first, first)

    def half_iteration(at: _Stabilised) -> _Stabilised:
        smoothing = at.products % 2 == 1
        search = precondition(jnp.where(smoothing, at.residual, at.direction))
        image = product(search)
        overlap, square = inner(image, at.residual), inner(image, image)
        # Sleijpen and van der Vorst's floor on the smoothing step keeps the recurrence from stalling.
        floor = 0.7 * jnp.sqrt(inner(at.residual, at.residual) / square)
        smoothing_length = jnp.where(overlap < 0, -1, 1) * jnp.maximum(jnp.abs(overlap) / square, floor)
        length = jnp.where(smoothing, smoothing_length, at.alignment / inner(at.shadow, image))
        residual = at.residual - length * image
        moved = at._replace(products=at.products + 1, solution=at.solution + length * search, residual=residual)

        alignment, size = inner(at.shadow, residual), inner(residual, residual)
        direction = residual + alignment / at.alignment * at.length / length * (at.direction - length * at.image)
        lost = alignment**2 < 100 * jnp.finfo(size.dtype).eps ** 2 * size * inner(at.shadow, at.shadow)
        restarted = moved._replace(shadow=residual, direction=residual, alignment=size)
        turned = _choose(lost, restarted, moved._replace(direction=direction, alignment=alignment))
        return _choose(smoothing, turned, moved._replace(image=image, length=length))

    start = _Stabilised(jnp.array(0), 0 * first, first, first, first, 0 * first, inner(first, first), jnp.ones(()))
    end = lax.while_loop(
        lambda at: (at.products < most_products) & (inner(at.residual, at.residual) > goal), half_iteration, start
    )
    return end.solution * jnp.where(inner(end.residual, end.residual) <= goal, scale, jnp.nan)


def _choose(condition: Array, chosen: _Stabilised, otherwise: _Stabilised) -> _Stabilised:
    return _Stabilised(*(a if a is b else jnp.where(condition, a, b) for a, b in zip(chosen, otherwise, strict=True)))


def chebyshev_weights(smallest: float, steps: int) -> np.ndarray:
    """For eigenvalues from `smallest` to 1, each step's weights on the last change and on the residual.

    A fixed count of such steps is a linear operator, as CG is not.
    """
    centre, radius = (1 + smallest) / 2, (1 - smallest) / 2
    weights, ratio = [(0.0, 1 / centre)], radius / centre
    for _ in range(steps - 1):
        ratio, previous = 1 / (2 * centre / radius - ratio), ratio
        weights.append((ratio * previous, 2 * ratio / radius))
    return np.array(weights)


def largest_eigenvalue(product: Operator, start: Array, steps: int = 32) -> Array:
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
    _, (diagonal, couplings) = lax.scan(extend, (0 * first, first, jnp.zeros(())), length=steps)
    tridiagonal = jnp.diag(diagonal) + jnp.diag(couplings[:-1], 1) + jnp.diag(couplings[:-1], -1)

    # Repeated squaring leaves the top eigenvector's projector, with no call to a LAPACK.
    def square(_: int, power: Array) -> Array:
        return normalised(jnp.matmul(power, power, precision="highest"))[0]

    projector = lax.fori_loop(0, 14, square, normalised(tridiagonal)[0])
    return inner(projector, tridiagonal) / jnp.maximum(jnp.trace(projector), 1)
