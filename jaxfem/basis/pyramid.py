"""The five rational functions of the pyramid, which are linear on its triangles and bilinear on its base."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxfem.basis.cells import CELLS
from jaxfem.basis.products import Tabulation

_X, _Y, _ = CELLS["pyramid"].vertices.T
_BASE = np.array([1, 1, 1, 1, 0])
_SLOPES = np.stack([_X / 4, _Y / 4, 1 - 1.25 * _BASE], axis=1)


def pyramid(xi: Array) -> Tabulation:
    """N = (1 − z ± x ± y ± xy/(1 − z))/4 at the base, and z at the apex.

    At the apex the gradients depend on the way in and the Hessians are unbounded. There the
    gradients are their limits along the axis, and the Hessians are zero.
    """
    x, y, z = xi[..., 0], xi[..., 1], xi[..., 2]
    reciprocal = jnp.where(z == 1, 0, 1 / jnp.where(z == 1, 1, 1 - z))
    a, b, zero = x * reciprocal, y * reciprocal, jnp.zeros_like(x)
    slope = jnp.stack([b, a, a * b], axis=-1)
    curvature = jnp.stack([zero, zero + 1, b, zero + 1, zero, a, b, a, 2 * a * b], axis=-1) * reciprocal[..., None]
    offsets, slopes, signs = (table.astype(xi.dtype) for table in (_BASE / 4, _SLOPES, _X * _Y / 4))
    return Tabulation(
        offsets + jnp.sum(xi[..., None, :] * slopes, axis=-1) + signs * (x * b)[..., None],
        slopes + signs[:, None] * slope[..., None, :],
        signs[:, None, None] * curvature.reshape(*x.shape, 1, 3, 3),
    )
