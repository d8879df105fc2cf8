"""3×3 algebra that is fast under `vmap` and smooth at rest."""

from jaxfem.tensors.algebra import (
    IDENTITY,
    Scalar,
    Symmetric,
    Tensor,
    Vector,
    gradient_of,
    precision,
    safe_power,
    safe_sqrt,
    total,
)
from jaxfem.tensors.diagonal import DiagonalTensor, like, staged
from jaxfem.tensors.logarithm import (
    deviator_expm1,
    logarithmic_strain,
    logarithmic_strain_and_transpose,
    mean_decay,
    volume_change,
)
from jaxfem.tensors.planar import Planar
from jaxfem.tensors.rotations import (
    gram_schmidt_rotation,
    largest_eigenvalue,
    nearest_rotation,
    spin,
    stretch_less_identity,
)
from jaxfem.tensors.stretches import power_sum, power_sum_of_strains

__all__ = [
    "IDENTITY",
    "DiagonalTensor",
    "Planar",
    "Scalar",
    "Symmetric",
    "Tensor",
    "Vector",
    "deviator_expm1",
    "gradient_of",
    "gram_schmidt_rotation",
    "largest_eigenvalue",
    "like",
    "logarithmic_strain",
    "logarithmic_strain_and_transpose",
    "mean_decay",
    "nearest_rotation",
    "power_sum",
    "power_sum_of_strains",
    "precision",
    "safe_power",
    "safe_sqrt",
    "spin",
    "staged",
    "stretch_less_identity",
    "total",
    "volume_change",
]
