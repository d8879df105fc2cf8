"""Logarithms and exponential decays with every derivative finite at rest."""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxfem.fusion import stage
from jaxfem.tensors.algebra import IDENTITY, Scalar, Symmetric, Tensor, precision, total

_GAUSS_POINTS = {32: 16, 64: 28}


def volume_change(gradient: Tensor) -> Array:
    """det(I + ∇u) − 1, without losing the digits of a small strain."""
    return gradient.trace + gradient.cofactor.trace + gradient.det


def logarithmic_strain(gradient: Tensor) -> Symmetric:
    """½ log(FᵀF), which is NaN for an inverted F.

    log(I + A) = ∫₀¹ A(I + tA)⁻¹ dt, and by Cayley–Hamilton that needs three scalar integrals and no
    eigenvectors. In float64 it is exact to rounding for principal strains up to 2.5 apart, and
    good to 1e-6 up to 4.
    """
    doubled_green = stage(2 * gradient.symmetric + gradient.gram)
    squares = doubled_green + IDENTITY
    # Any scale gives the same deviator; this one lies midway between the extreme eigenvalues.
    scale = lax.stop_gradient(jnp.sqrt(squares.trace * squares.det / squares.cofactor.trace))
    shifted = stage((doubled_green - (scale - 1) * IDENTITY) / scale)
    first, second = _moments(1, range(2), stage((shifted.trace, shifted.cofactor.trace, shifted.det)))
    logarithm = (first + second * shifted.trace) * shifted - second * shifted.gram
    return stage(logarithm.deviator / 2 + jnp.log1p(volume_change(gradient)) / 3 * IDENTITY)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _moments(power: int, degrees: range, invariants: tuple[Array, ...]) -> list[Array]:
    """∫₀¹ tᵏ det(I + tA)^−power dt for each k of `degrees`, from the invariants of A."""
    nodes, weights = np.polynomial.legendre.leggauss(_GAUSS_POINTS[precision().bits])
    t = jnp.asarray((nodes + 1) / 2, float)
    first, second, third = (jnp.asarray(invariant)[..., None] for invariant in invariants)
    integrand = (1 + t * (first + t * (second + t * third))) ** -power
    terms = [integrand * jnp.asarray(weights / 2 * ((nodes + 1) / 2) ** degree, float) for degree in degrees]
    zeros = [np.zeros((), t.dtype)] * len(terms)
    return list(lax.reduce(terms, zeros, lambda a, b: list(map(lax.add, a, b)), (integrand.ndim - 1,)))


@_moments.defjvp
def _moments_jvp(power: int, degrees: range, primals: tuple, tangents: tuple) -> tuple[list[Array], list[Array]]:
    higher = _moments(power + 1, range(degrees.start + 1, degrees.stop + 3), *primals)
    changes = [-power * total(higher[k + j] * tangents[0][j] for j in range(3)) for k in range(len(degrees))]
    return _moments(power, degrees, *primals), stage(changes)


def mean_decay(x: Scalar, order: int = 1) -> Array:
    """(1 − e⁻ˣ)/x, the mean of e⁻ᵗ from 0 to x; for order 2, (1 − that)/x."""
    small = jnp.abs(x) < 0.1
    far, near = jnp.where(small, 1, x), jnp.where(small, x, 0)
    series: Scalar = 0
    for degree in reversed(range(9 if precision().bits == 64 else 5)):
        series = 1 / math.factorial(degree + order) - near * series
    direct = -jnp.expm1(-far) / far
    return jnp.where(small, series, direct if order == 1 else (1 - direct) / far)
