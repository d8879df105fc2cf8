"""The rotation in a deformation gradient, without iteration and with finite derivatives everywhere.

Throughout, σ₁ ≥ σ₂ ≥ |σ₃| are the singular values of F, with σ₃ negative if F is inverted.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxfem.fusion import stage
from jaxfem.tensors.algebra import IDENTITY, Scalar, Symmetric, Tensor, Vector, precision

_SMALLEST_SPIN_DETERMINANT = 1e-3  # of tr(S)I − S, over ‖S‖³; it is 1.54 at rest


@jax.custom_jvp
def nearest_rotation(deformation: Tensor) -> Tensor:
    """The proper rotation R that maximises tr(RᵀF); where several do, one of them.

    For R with quaternion q, tr(RᵀF) is a quadratic form qᵀKq whose largest eigenvalue is
    σ₁ + σ₂ + σ₃. Going through q makes R orthogonal to rounding however degenerate F is.
    """
    w, v = stage(_best_quaternion(deformation, _sum_of_singular_values(deformation)))
    scale = 2 / (w * w + v.dot(v))
    return stage(IDENTITY + scale * (w * v.skew + v.skew @ v.skew))


@nearest_rotation.defjvp
def _nearest_rotation_jvp(primals: tuple[Tensor], tangents: tuple[Tensor]) -> tuple[Tensor, Tensor]:
    (deformation,) = primals
    (change,) = tangents
    rotation = nearest_rotation(deformation)
    stretch = stage((rotation.T @ deformation).symmetric)
    return rotation, stage(rotation @ spin(stretch, rotation.T @ change))


def stretch_less_identity(gradient: Tensor, rotation: Tensor) -> Symmetric:
    """sym(RᵀF) − I. With sym(R) − I = −(R − I)ᵀ(R − I)/2, it keeps the digits of a small strain."""
    return (rotation.T @ gradient).symmetric - (rotation - IDENTITY).gram / 2


def spin(stretch: Symmetric, tensor: Tensor) -> Tensor:
    """The skew W with WS + SW = A − Aᵀ, for the stretch S and any tensor A.

    The system is singular where the rotation is not unique (σ₂ + σ₃ = 0). Within about 0.1% of
    that its determinant is held at a floor, so that W stays bounded.
    """
    system = stretch.trace * IDENTITY - stretch
    size = jnp.maximum(stretch.ddot(stretch), precision().eps)
    determinant = jnp.maximum(system.det, _SMALLEST_SPIN_DETERMINANT * size * jnp.sqrt(size))
    return stage(system.cofactor @ tensor.axial / determinant).skew


def gram_schmidt_rotation(deformation: Tensor) -> Tensor:
    """The rotation whose first two rows are those of the tensor, made orthonormal. OpenTissue uses it for F."""
    first, second, _ = deformation.rows
    x = _unit(first, Vector(1, 0, 0))
    least_aligned = jnp.abs(x[1]) < 0.7
    spare = Vector(0, jnp.where(least_aligned, 1.0, 0.0), jnp.where(least_aligned, 0.0, 1.0))
    y = _unit(second - second.dot(x) * x, spare - spare.dot(x) * x)
    return stage(Tensor.from_rows(x, y, x.cross(y)))


def _unit(vector: Vector, fallback: Vector) -> Vector:
    vanishes = vector.dot(vector) < precision().eps
    chosen = Vector(*(jnp.where(vanishes, spare, entry) for entry, spare in zip(vector, fallback, strict=True)))
    return stage(chosen / jnp.sqrt(chosen.dot(chosen)))


def _sum_of_singular_values(deformation: Tensor) -> Float[Array, "..."]:
    """σ₁ + σ₂ + σ₃, from σ₁ alone: the sum is insensitive to σ₁ just where σ₁ is ill-conditioned."""
    eps = precision().eps
    squares = deformation.gram
    largest_square = jnp.maximum(largest_eigenvalue(squares), eps)
    largest = jnp.sqrt(largest_square)
    others_squared = squares.trace - largest_square + 2 * deformation.det / largest
    # Staying a little above a repeated eigenvalue of K keeps the adjugate clear of rounding noise.
    return largest + jnp.sqrt(jnp.maximum(others_squared, eps ** (2 / 3) * largest_square))


def largest_eigenvalue(tensor: Symmetric) -> Float[Array, "..."]:
    """The trigonometric solution of the characteristic cubic."""
    deviator = tensor.deviator
    radius = jnp.sqrt(deviator.ddot(deviator) / 6)
    cosine = deviator.det / jnp.maximum(2 * radius**3, precision().tiny)
    half_angle_cosine = jnp.sqrt(jnp.clip((1 + cosine) / 2, 0, 1))
    centred = 2 * half_angle_cosine - 1
    leading, *coefficients = _trisection_polynomial(precision().bits)
    third_angle_cosine: Scalar = leading
    for coefficient in coefficients:
        third_angle_cosine = third_angle_cosine * centred + coefficient
    return tensor.trace / 3 + 2 * radius * third_angle_cosine


@functools.cache
def _trisection_polynomial(bits: int) -> list[float]:
    """cos(θ/3) in powers of 2cos(θ/2) − 1, to rounding. Unlike `arccos`, it vectorises."""
    degree = {32: 8, 64: 18}[bits]
    centred = np.polynomial.chebyshev.chebpts1(degree + 1)
    series = np.polynomial.chebyshev.chebfit(centred, np.cos(2 / 3 * np.arccos((centred + 1) / 2)), degree)
    return np.polynomial.chebyshev.cheb2poly(series)[::-1].tolist()


def _best_quaternion(deformation: Tensor, eigenvalue: Scalar) -> tuple[Scalar, Vector]:
    """The null vector of eigenvalue·I − K: the column of its adjugate with the largest diagonal."""
    corner = eigenvalue - deformation.trace
    edge = deformation.axial
    block = (eigenvalue + deformation.trace) * IDENTITY - 2 * deformation.symmetric
    cofactor = block.cofactor
    border = cofactor @ edge
    inner = corner * cofactor + edge.skew @ (block @ edge.skew)
    diagonal = block.rows[0].dot(cofactor.rows[0])
    column = [diagonal, *border]
    for i in range(3):
        larger = inner[i, i] > diagonal
        candidate = [border[i], *(inner[min(i, j), max(i, j)] for j in range(3))]
        column = [jnp.where(larger, new, old) for new, old in zip(candidate, column, strict=True)]
        diagonal = jnp.where(larger, inner[i, i], diagonal)
    return column[0], Vector(*column[1:])
