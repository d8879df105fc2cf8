"""3×3 algebra that is fast under `vmap` and smooth at rest."""

from jaxfem.tensors.algebra import IDENTITY, Scalar, Symmetric, Tensor, Vector, precision, safe_sqrt, total
from jaxfem.tensors.rotations import gram_schmidt_rotation, nearest_rotation, spin

__all__ = [
    "IDENTITY",
    "Scalar",
    "Symmetric",
    "Tensor",
    "Vector",
    "gram_schmidt_rotation",
    "nearest_rotation",
    "precision",
    "safe_sqrt",
    "spin",
    "total",
]
