"""Logarithms and exponentials with every derivative finite at rest."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxfem.fusion import stage
from jaxfem.tensors.algebra import IDENTITY, Scalar, Symmetric, Tensor, precision, total

_GAUSS_POINTS = {32: 16, 64: 28}
_FEWER_GAUSS_POINTS = {32: 8, 64: 16}
_TAYLOR_TERMS = {32: 8, 64: 14}

_Invariants: TypeAlias = tuple[Scalar, Scalar, Scalar]
_Moments: TypeAlias = dict[tuple[int, int], Float[Array, "..."]]


class _Logarithm(NamedTuple):
    """The strain, and the steps on the way to it."""

    strain: Symmetric
    swelling: Scalar
    scale: Scalar
    shifted: Symmetric
    cofactor: Symmetric
    invariants: _Invariants
    moments: _Moments


def volume_change(gradient: Tensor) -> Float[Array, "..."]:
    """det(I + ∇u) − 1, without losing the digits of a small strain."""
    return gradient.trace + gradient.second_invariant + gradient.det


def logarithmic_strain(gradient: Tensor, moderate: bool = False) -> Symmetric:
    """½ log(FᵀF), which is NaN for an inverted F.

    In float64 it is exact to rounding for principal strains up to 2.5 apart, and good to 1e-6 up to 4. For a strain
    that is `moderate`, as an elastic one is, it is faster, and those limits are 1.4 and 2.8.
    """
    points = _FEWER_GAUSS_POINTS if moderate else _GAUSS_POINTS
    return _logarithm(gradient, points[precision().bits], highest_power=1).strain


def _logarithm(gradient: Tensor, points: int, highest_power: int) -> _Logarithm:
    """log(I + A) = ∫₀¹ A(I + tA)⁻¹ dt, which needs no eigenvectors.

    By Cayley–Hamilton its deviator is that of m₀A − m₁ cof A, with mₖ = ∫₀¹ tᵏ/det(I + tA) dt.
    """
    doubled_green, swelling = stage((2 * gradient.symmetric + gradient.gram, volume_change(gradient)))
    scale = _middle_eigenvalue(*lax.stop_gradient((doubled_green, swelling)))
    shifted = (doubled_green - (scale - 1) * IDENTITY) / scale  # A; any scale gives the same deviator
    cofactor = shifted.cofactor
    invariants = (shifted.trace, cofactor.trace, shifted.rows[0].dot(cofactor.rows[0]))
    shifted, cofactor, invariants = stage((shifted, cofactor, invariants))
    moments = _moments(points, highest_power, invariants)
    half_logarithm = moments[1, 0] / 2 * shifted - moments[1, 1] / 2 * cofactor
    strain = stage(half_logarithm + (jnp.log1p(swelling) - half_logarithm.trace) / 3 * IDENTITY)
    return _Logarithm(strain, swelling, scale, shifted, cofactor, invariants, moments)


def logarithmic_strain_and_transpose(gradient: Tensor) -> tuple[Symmetric, Callable[[Symmetric], Tensor]]:
    """The strain E, and the transpose of its derivative: the map from T to the P with P : d∇u = T : dE.

    The transpose is written out, because the program that `jax.vjp` makes of it is twice as long.
    """
    points = _GAUSS_POINTS[precision().bits]
    strain, swelling, scale, shifted, cofactor, invariants, moments = _logarithm(gradient, points, highest_power=2)

    def transpose(stress: Symmetric) -> Tensor:
        mean = stress.trace / 3
        deviator = stress - mean * IDENTITY
        on_shifted = deviator.ddot(shifted)
        on_cofactor = deviator.ddot(cofactor)
        # The derivatives of T : log(I + A) by the three invariants of A, and then by A itself.
        first, second, third = (on_cofactor * moments[2, k + 1] - on_shifted * moments[2, k] for k in (1, 2, 3))
        through_invariants = (first + second * invariants[0]) * IDENTITY - second * shifted + third * cofactor
        direct = moments[1, 0] * deviator - moments[1, 1] * _change_of_cofactor(shifted, deviator)
        second_piola = stage((direct + through_invariants) / scale)
        deformation = gradient + IDENTITY
        return deformation @ second_piola + mean / (1 + swelling) * deformation.cofactor

    return strain, transpose


def _middle_eigenvalue(doubled_green: Symmetric, swelling: Scalar) -> Float[Array, "..."]:
    """Roughly the geometric mean of the extreme eigenvalues of FᵀF, about which the quadrature is best."""
    squares = doubled_green + IDENTITY
    return (1 + swelling) * jnp.sqrt(squares.trace / squares.second_invariant)


def _change_of_cofactor(a: Symmetric, change: Symmetric) -> Symmetric:
    """The derivative of cof A along `change`."""

    def normal(j: int, k: int) -> Scalar:
        return a[j, j] * change[k, k] + a[k, k] * change[j, j] - 2 * a[j, k] * change[j, k]

    def shear(i: int, j: int, k: int) -> Scalar:
        return a[i, k] * change[j, k] + a[j, k] * change[i, k] - a[i, j] * change[k, k] - a[k, k] * change[i, j]

    return Symmetric(normal(1, 2), normal(0, 2), normal(0, 1), shear(0, 1, 2), shear(0, 2, 1), shear(1, 2, 0))


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _moments(points: int, highest_power: int, invariants: _Invariants) -> _Moments:
    """∫₀¹ tᵏ det(I + tA)⁻ⁿ dt by (n, k): for n = 1 the two that the logarithm needs, and then their derivatives."""
    nodes, weights = np.polynomial.legendre.leggauss(points)
    nodes = (nodes + 1) / 2
    t = nodes.astype(precision().dtype)
    first, second, third = (jnp.asarray(invariant)[..., None] for invariant in invariants)
    reciprocal = 1 / (1 + t * (first + t * (second + t * third)))
    terms = {}
    for power in range(1, highest_power + 1):
        integrand = reciprocal**power
        for degree in range(power - 1, 3 * power - 1):
            terms[power, degree] = integrand * (weights / 2 * nodes**degree).astype(t.dtype)
    zeros = dict.fromkeys(terms, np.zeros((), t.dtype))
    # One reduction of all the terms is one loop for XLA.
    return lax.reduce(terms, zeros, lambda a, b: jax.tree.map(lax.add, a, b), (reciprocal.ndim - 1,))


@_moments.defjvp
def _moments_jvp(
    points: int, highest_power: int, primals: tuple[_Invariants], tangents: tuple[_Invariants]
) -> tuple[_Moments, _Moments]:
    moments = _moments(points, highest_power + 1, *primals)
    asked = {(power, degree): moment for (power, degree), moment in moments.items() if power <= highest_power}
    changes = {
        (power, degree): -power * total(moments[power + 1, degree + j] * each for j, each in enumerate(*tangents, 1))
        for power, degree in asked
    }
    return asked, stage(changes)


def deviator_expm1(tensor: Symmetric) -> Symmetric:
    """exp(A) − I for the deviator A. It is exact to rounding for eigenvalues up to 0.6, as an elastic strain has.

    By Cayley–Hamilton A³ = J₂A + J₃I, so Horner's rule for Taylor's series works on the coefficients of I, A and A².
    """
    deviator = tensor.deviator
    square = deviator.gram
    second = square.trace / 2
    third = deviator.det
    terms = _TAYLOR_TERMS[precision().bits]
    constant, linear, quadratic = (1 / math.factorial(terms - k) for k in (2, 1, 0))
    for degree in reversed(range(terms - 2)):
        coefficient = 1 / math.factorial(degree) if degree else 0.0
        constant, linear, quadratic = coefficient + third * quadratic, constant + second * quadratic, linear
    constant, linear, quadratic = stage((constant, linear, quadratic))
    return constant * IDENTITY + linear * deviator + quadratic * square


def mean_decay(x: Scalar, order: int = 1) -> Float[Array, "..."]:
    """(1 − e⁻ˣ)/x, the mean of e⁻ᵗ from 0 to x; for order 2, (1 − that)/x."""
    small = jnp.abs(x) < 0.1
    far = jnp.where(small, 1, x)
    near = jnp.where(small, x, 0)
    terms = 9 if precision().bits == 64 else 5
    series: Scalar = 1 / math.factorial(terms - 1 + order)
    for degree in reversed(range(terms - 1)):
        series = 1 / math.factorial(degree + order) - near * series
    direct = -jnp.expm1(-far) / far
    return jnp.where(small, series, direct if order == 1 else (1 - direct) / far)
