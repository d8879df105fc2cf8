"""Any law in plane stress: the thickness takes the value at which no stress acts along z."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxfem.materials.base import History, Material, as_arrays
from jaxfem.materials.local import local_root
from jaxfem.tensors import IDENTITY, Planar, Scalar, Tensor, precision, volume_change

_SHEET_GAIN = 3  # of a shear modulus: a wave meets 4G in a sheet that keeps its volume, and 4G/3 in a solid


def thinned(law: Material, gradient: Tensor, history: History, dt: Scalar) -> Tensor:
    """The `gradient`, which has no zz entry, with the one that the law chooses after a step `dt`."""
    finite = law.strain_measure.finite

    def with_thickness(strain: Scalar) -> Tensor:
        """A logarithmic strain cannot take the thickness through zero."""
        return Tensor(*gradient.entries[:8], jnp.expm1(strain) if finite else strain)

    def stress(strain: Scalar) -> Scalar:
        return law.update(with_thickness(strain), history, dt)[0][2, 2]

    at_constant_volume = -jnp.log1p(volume_change(gradient)) if finite else -gradient.trace
    eps = precision().eps
    resolution = eps**0.7 * gradient.norm + 4 * eps
    return with_thickness(local_root(stress, at_constant_volume, 0.0, resolution))


def sheet_update(law: Material, gradient: Tensor, history: History, dt: Scalar) -> tuple[Tensor, History]:
    """As `Material.update`. The rounding of the thickness, times a rubber's bulk modulus, is a pressure to take out."""
    whole = thinned(law, gradient, history, dt)
    stress, history = law.update(whole, history, dt)
    pressure = Planar.part_of(whole + IDENTITY).inverse.T if law.strain_measure.finite else IDENTITY
    return stress - pressure * (stress[2, 2] / pressure[2, 2]), history


def sheet_moduli(moduli: Float[Array, "6 6"]) -> Float[Array, "6 6"]:
    """A law's `moduli_at_rest`, with the strain along z condensed out."""
    return moduli - moduli[:, 2, None] * moduli[2] / moduli[2, 2]


def sheet_stiffening(law: Material, gradient: Tensor) -> Scalar:
    """As `Material.stiffening`. What a law gains counts for more in a sheet, whose waves meet no bulk modulus."""
    moduli = law.moduli_at_rest()
    whole = thinned(law, gradient, as_arrays(law.initial_history()), 0.0) if law.strain_measure.stiffens else gradient
    gain = jnp.maximum(law.stiffening(whole) - law.strain_measure.stiffening(whole), 0)
    return law.strain_measure.stiffening(gradient) + _SHEET_GAIN * gain * moduli[0, 0] / sheet_moduli(moduli)[0, 0]
