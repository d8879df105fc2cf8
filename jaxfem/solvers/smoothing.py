"""Multigrid's smoother: Chebyshev's iteration on the inverses of each node's or each line's own block."""

from typing import Protocol

import jax.numpy as jnp
from jax import Array, lax

from jaxfem.kernels import Struct
from jaxfem.solvers.hierarchy import Lines
from jaxfem.solvers.indexing import take
from jaxfem.solvers.krylov import Operator, lanczos, top_eigenvalue
from jaxfem.tensors import total

_LANCZOS_STEPS = 12
_MARGIN = 1.08  # on the largest eigenvalue, which Lanczos's method finds from below
_SKEWED = 0.05
_FEWEST_STEPS = 2
_MOST_STEPS = 32
_LARGE_SHARE = 0.55
_STEPS_FOR_A_ROOT = 0.9  # of the ratio of the extreme eigenvalues


class Product(Protocol):
    def __matmul__(self, vector: Array) -> Array: ...

    def transposed_times(self, vector: Array) -> Array: ...


class BlockInverses(Struct):
    """Of the blocks on a matrix's diagonal, made positive definite on the unknowns that move."""

    inverses: Array
    """(nodes or lines, n, n)."""
    lines: Lines | None

    @staticmethod
    def of_nodes(blocks: Array, floor: float) -> "BlockInverses":
        """From `blocks` with 1 or 0 on their diagonals. No pivot counts for less than the `floor`."""
        return BlockInverses(_definite_inverses(blocks, floor), None)

    @staticmethod
    def of_lines(blocks: Array, floor: float, lines: Lines) -> "BlockInverses":
        """The same, from (lines, length, length, n, n)."""
        count, length, _, size, _ = blocks.shape
        is_real = jnp.arange(length) < lines.sizes[:, None]
        blocks *= (is_real[:, :, None] & is_real[:, None])[..., None, None]
        joined = blocks.swapaxes(2, 3).reshape(count, length * size, length * size)
        return BlockInverses(_definite_inverses(joined, floor), lines)

    def __call__(self, nodal: Array) -> Array:
        """For (nodes, n, ...)."""
        if self.lines is None:
            inverses = jnp.expand_dims(self.inverses, range(3, nodal.ndim + 1))
            return total(inverses[:, :, k] * nodal[:, None, k] for k in range(nodal.shape[1]))
        gathered = take(nodal, self.lines.nodes).reshape(*self.inverses.shape[:2], -1)
        solved = jnp.matmul(self.inverses, gathered, precision="highest")
        return take(solved.reshape(-1, *nodal.shape[1:]), self.lines.places)


def are_skewed(blocks: Array) -> Array:
    """Which of the `blocks`, with 1 or 0 on their diagonals, are far from symmetric."""
    return jnp.abs(blocks - blocks.mT).max(axis=(1, 2)) > _SKEWED


def _definite_inverses(blocks: Array, floor: float) -> Array:
    """By Gauss–Jordan, with each pivot made positive."""
    size = blocks.shape[-1]
    moves = jnp.diagonal(blocks, axis1=1, axis2=2) != 0

    def sweep(index: Array, blocks: Array) -> Array:
        unit = jnp.arange(size) == index
        pivot = jnp.maximum(jnp.abs(blocks[:, index, index]), floor)[:, None]
        row = jnp.where(unit, 1, blocks[:, index]) / pivot
        column = jnp.where(unit, -1, blocks[:, :, index])
        return jnp.where(unit[:, None] | unit, 0, blocks) - column[:, :, None] * row[:, None]

    # A node that slides with friction is far from symmetric, and does better with its diagonal alone.
    symmetric = jnp.where(are_skewed(blocks)[:, None, None], jnp.eye(size), (blocks + blocks.mT) / 2)
    return lax.fori_loop(0, size, sweep, symmetric) * (moves[:, :, None] & moves[:, None])


class Smoother(Struct):
    """It has the polynomials of the fourth kind (Lottes), which need no lower end of the spectrum."""

    matrix: Product
    inverses: BlockInverses
    spectrum: Array
    """Lanczos's tridiagonal matrix, from a random start."""
    largest_eigenvalue: Array

    def __init__(self, matrix: Product, inverses: BlockInverses, like: Array) -> None:
        """For vectors `like` the one given."""
        start = jnp.sin(jnp.arange(like.size, dtype=float) ** 2).reshape(like.shape).astype(like.dtype)
        self.matrix = matrix
        self.inverses = inverses
        self.spectrum = lanczos(matrix.__matmul__, inverses, start, _LANCZOS_STEPS)
        largest, _ = top_eigenvalue(self.spectrum)
        self.largest_eigenvalue = jnp.where(largest > 0, largest, 1)

    def steps_needed(self, is_symmetric: Array) -> Array:
        """More where a large share of the eigenvalues is small, as in rubber: no coarser level has room for so many."""
        reversed_spectrum = jnp.eye(_LANCZOS_STEPS, dtype=self.spectrum.dtype) - self.spectrum / self.largest_eigenvalue
        highest, share = top_eigenvalue(reversed_spectrum)
        steps = _STEPS_FOR_A_ROOT * jnp.minimum(share / _LARGE_SHARE, 1) * lax.rsqrt(1 - highest)
        # A long polynomial would magnify the modes of negative or complex eigenvalues.
        return jnp.clip(jnp.where(is_symmetric & (highest < 1), steps, 0), _FEWEST_STEPS, _MOST_STEPS).astype(jnp.int32)

    def product(self, transposed: Array | None) -> Operator:
        """With the matrix, or with its transpose if that is asked for. That takes about three times as long."""
        if transposed is None:
            return self.matrix.__matmul__
        return lambda vector: lax.cond(transposed, self.matrix.transposed_times, self.matrix.__matmul__, vector)

    def first_guess(self, product: Operator, right_side: Array, steps: Array) -> tuple[Array, Array]:
        """Smoothed from zero; and its residual."""

        def improve(index: Array, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            solution, residual, change = carry
            # The product comes first, or XLA would work out a node's change again for each of its neighbours.
            residual -= product(change)
            return solution + change, residual, self._next_change(index + 1, change, residual)

        zero = jnp.zeros_like(right_side)
        first = self._next_change(jnp.int32(0), zero, right_side)
        return lax.fori_loop(jnp.int32(0), steps, improve, (zero, right_side, first))[:2]

    def smoothed(self, product: Operator, guess: Array, right_side: Array, steps: Array) -> Array:
        def improve(index: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
            solution, change = carry
            change = self._next_change(index, change, right_side - product(solution))
            return solution + change, change

        return lax.fori_loop(jnp.int32(0), steps, improve, (guess, jnp.zeros_like(guess)))[0]

    def _next_change(self, index: Array, last: Array, residual: Array) -> Array:
        odd = 2 * index.astype(residual.dtype) + 1
        gain = 4 * odd / (_MARGIN * self.largest_eigenvalue)
        return ((odd - 2) * last + gain * self.inverses(residual)) / (odd + 2)
