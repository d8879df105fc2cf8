"""The largest eigenvalues of A x = μ B x, by Knyazev's locally optimal block method (LOBPCG).

A and B are symmetric, and B is positive definite. Unlike subspace iteration, it needs only a rough inverse of B, and it
finds the largest positive values even where negative ones are larger in size, as they may be in buckling.
Vectors lie along the first axis.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxfem.shapes import Flag, Number
from jaxfem.tensors import precision

Vectors = Float[Array, "vectors nodes 3"]
Values = Float[Array, " vectors"]

_PATIENCE = 8  # iterations that gain nothing
_ACCEPTABLE = {32: 1e-2, 64: 1e-4}  # an error at which rounding may stop the search. That of a value is its square

matmul = functools.partial(jnp.matmul, precision="highest")


class Pencil(Protocol):
    """Each method takes and gives several vectors."""

    def products(self, vectors: Vectors) -> tuple[Vectors, Vectors]:
        """With A and with B."""

    def preconditioned(self, forces: Vectors) -> Vectors:
        """About B⁻¹ times them."""

    def projected(self, vectors: Vectors) -> Vectors:
        """Onto the space in which the eigenvectors are sought."""


class Eigenpairs(NamedTuple):
    """From the largest value down. The vectors are orthonormal in B, or zero where the space has too few.

    The values are NaN if the preconditioner failed.
    """

    values: Values
    vectors: Vectors
    converged: Bool[Array, " vectors"]
    is_finished: Flag
    """Whether more iterations would gain nothing."""
    is_definite: Flag
    """Whether B was positive for all that the search met."""


class _Basis(NamedTuple):
    vectors: Vectors
    by_a: Vectors
    by_b: Vectors

    def mixed(self, weights: Float[Array, "vectors new"]) -> "_Basis":
        return _Basis(*(combined(weights.T, each) for each in self))


class _Search(NamedTuple):
    kept: _Basis
    """The eigenvectors so far, and then the directions in which they last moved."""
    trials: Vectors
    values: Values
    errors: Values
    is_definite: Flag
    error: Number
    least_error: Number
    idle: Int[Array, ""]
    iterations: Int[Array, ""]


def inners(left: Vectors, right: Vectors) -> Float[Array, "left right"]:
    return matmul(left.reshape(len(left), -1), right.reshape(len(right), -1).T)


def combined(weights: Float[Array, "new vectors"], vectors: Vectors) -> Vectors:
    return jnp.tensordot(weights, vectors, 1, precision="highest")


def largest_eigenpairs(
    pencil: Pencil, start: Vectors, allowance: Callable[[Values], Values], most_iterations: Int[ArrayLike, ""]
) -> Eigenpairs:
    """As many as there are vectors in the `start`, of which the last few only speed up the search.

    From the values, `allowance` gives a factor on the error that each vector may keep: infinite if any will do.
    """
    width = len(start)
    tolerance = precision().eps ** 0.45
    acceptable = _ACCEPTABLE[precision().bits]

    def improve(last: _Search) -> _Search:
        trials = pencil.projected(_normal_to(last.kept, last.trials))
        basis = jax.tree.map(lambda *parts: jnp.concatenate(parts), last.kept, _Basis(trials, *pencil.products(trials)))
        values, weights, is_definite = _rayleigh_ritz(basis, width)
        kept = basis.mixed(weights)
        residuals = kept.by_a[:width] - values[:, None, None] * kept.by_b[:width]
        residuals /= jnp.where(values == 0, 1, jnp.abs(values))[:, None, None]
        trials = pencil.preconditioned(residuals)
        errors = jnp.sqrt(jnp.abs(jnp.sum(trials * residuals, axis=(1, 2)))) / allowance(values)
        error = jnp.where(jnp.isnan(errors).any(), jnp.nan, errors.max())
        gains = error < 0.9 * last.least_error
        least_error = jnp.where(gains, error, last.least_error)
        idle = jnp.where(gains, 0, last.idle + 1)
        return _Search(kept, trials, values, errors, is_definite, error, least_error, idle, last.iterations + 1)

    def may_gain(at: _Search) -> Flag:
        stalled = (at.idle >= _PATIENCE) & (at.error < acceptable)
        return at.is_definite & (at.error > tolerance) & ~stalled

    nothing = jnp.zeros((2 * width, *start.shape[1:]))
    unknown = jnp.full(width, jnp.inf, float)
    none = jnp.zeros((), int)
    first = _Search(
        _Basis(*[nothing] * 3), start, unknown, unknown, jnp.array(True), unknown[0], unknown[0], none, none
    )
    found = lax.while_loop(lambda at: may_gain(at) & (at.iterations < most_iterations), improve, first)
    values = jnp.where(jnp.isnan(found.error), jnp.nan, found.values)
    vectors = found.kept.vectors[:width]
    return Eigenpairs(values, vectors, found.errors < acceptable, ~may_gain(found), found.is_definite)


def _normal_to(basis: _Basis, vectors: Vectors) -> Vectors:
    for _ in range(2):  # the second pass removes the rounding of the first
        vectors -= combined(inners(vectors, basis.by_b), basis.vectors)
    return vectors


def _rayleigh_ritz(basis: _Basis, width: int) -> tuple[Values, Float[Array, "vectors kept"], Flag]:
    """The largest values within a `basis`, the weights of the vectors to keep, and whether B is positive there."""
    gram = inners(basis.vectors, basis.by_b)
    own = jnp.abs(jnp.diag(gram))
    scales = jnp.where(own > precision().tiny ** 0.8, lax.rsqrt(own), 0)
    squares, axes = jnp.linalg.eigh(scales[:, None] * gram * scales)
    # Directions that nearly repeat others are dropped, and given the lowest value.
    least = precision().eps ** 0.5
    counts = squares > least
    orthonormal = scales[:, None] * axes * jnp.where(counts, lax.rsqrt(squares), 0)
    reduced = matmul(orthonormal.T, matmul(inners(basis.vectors, basis.by_a), orthonormal))
    lowest = -2 * jnp.abs(reduced).sum(axis=1).max()
    values, ritz = (part[..., ::-1] for part in jnp.linalg.eigh(reduced + jnp.diag(~counts * lowest)))

    # The new vectors and their last moves span what the new and the old ones do.
    others = ritz[:, width:]
    moves, _ = jnp.linalg.qr(matmul(others.T, matmul(orthonormal.T, gram[:, :width])))
    weights = matmul(orthonormal, jnp.hstack([ritz[:, :width], matmul(others, moves)]))
    exists = jnp.arange(width) < counts.sum()
    return jnp.where(exists, values[:width], 0), weights, squares[0] > -(least**0.5)
