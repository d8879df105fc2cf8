"""Plasticity at finite strain, by the multiplicative split F = Fᵉ Fᵖ.

With F = RU, all is written in the frame that turns with R, where the material axes and the backstresses stay still
(Green and Naghdi's rate). In a frame that turned with the spin, they would tumble in simple shear, and the stress would
oscillate. The elastic strain there is ½ log(Vᵉ²) with Vᵉ² = U Fᵖ⁻¹ Fᵖ⁻ᵀ U, and a small-strain return map acts on it.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxfem.fusion import stage
from jaxfem.materials.elasticity import Elasticity
from jaxfem.materials.hardening import Backstresses
from jaxfem.materials.strain_law import SmallStrainLaw
from jaxfem.tensors import (
    IDENTITY,
    Scalar,
    Symmetric,
    Tensor,
    deviator_expm1,
    logarithmic_strain,
    nearest_rotation,
    stretch_less_identity,
    volume_change,
)


class PlasticHistory(NamedTuple):
    plastic_strain: Symmetric
    """The sum of the steps' changes. At finite strain only its trace, log det Fᵖ, bears on the stress."""
    accumulated: Float[Array, ""]
    """The equivalent plastic strain."""
    backstresses: Backstresses
    work: Float[Array, ""]
    """The plastic work beyond that of the flow stress, which follows from `accumulated`."""
    plastic_inverse: Tensor | None = None
    """At finite strain, Fᵖ⁻¹ − I. Only its change of shape counts, so that rounding cannot make the volume drift."""


class _Motion(NamedTuple):
    rotation: Tensor
    extension: Symmetric
    """U − I."""
    swelling: Scalar
    """det F − 1."""

    @staticmethod
    def of(gradient: Tensor) -> "_Motion":
        rotation = nearest_rotation(gradient + IDENTITY)
        return _Motion(rotation, *stage((stretch_less_identity(gradient, rotation), volume_change(gradient))))

    def elastic_strain(self, history: PlasticHistory) -> Symmetric:
        inverse = history.plastic_inverse
        assert inverse is not None
        elastic_gradient = stage(self.extension + inverse + self.extension @ inverse)
        dilatation = jnp.log1p(self.swelling) - history.plastic_strain.trace
        return stage(logarithmic_strain(elastic_gradient.T).deviator + dilatation / 3 * IDENTITY)

    def inverse_stretch(self) -> Symmetric:
        return stage((self.extension + IDENTITY).cofactor / (1 + self.swelling))

    def plastic_inverse(self, elastic_strain: Symmetric, inverse_stretch: Symmetric) -> Tensor:
        """U⁻¹Vᵉ − I, which gives back this `elastic_strain` exactly."""
        return inverse_stretch @ (deviator_expm1(elastic_strain) - self.extension)


def elastic_strain(gradient: Tensor, history: PlasticHistory) -> Symmetric:
    return _Motion.of(gradient).elastic_strain(history)


def with_elastic_strain(gradient: Tensor, history: PlasticHistory, strain: Symmetric) -> PlasticHistory:
    """The `history` with the plastic deformation that leaves this elastic `strain` at this `gradient`."""
    motion = _Motion.of(gradient)
    dilatation = jnp.log1p(motion.swelling) - strain.trace
    return history._replace(
        plastic_strain=history.plastic_strain.deviator + dilatation / 3 * IDENTITY,
        plastic_inverse=motion.plastic_inverse(strain, motion.inverse_stretch()),
    )


def multiplicative_update(
    law: SmallStrainLaw, elasticity: Elasticity, gradient: Tensor, history: PlasticHistory, dt: Scalar
) -> tuple[Tensor, PlasticHistory]:
    """The `update` of a plastic `law`, from the return map that its `stress` is."""
    motion = _Motion.of(gradient)
    strain = motion.elastic_strain(history) + history.plastic_strain
    stress, new = law.stress(strain, history, dt)

    inverse_stretch = motion.inverse_stretch()
    flowed = motion.plastic_inverse(strain - new.plastic_strain, inverse_stretch)
    # An elastic step leaves Fᵖ as it is, or rounding would add up to a slow creep.
    change = new.plastic_strain - history.plastic_strain
    flows = change.ddot(change) > 0
    inverse = jax.tree.map(lambda after, before: jnp.where(flows, after, before), flowed, history.plastic_inverse)
    new = new._replace(plastic_inverse=stage(inverse))

    if elasticity.isotropic:  # the derivative below, in closed form
        return motion.rotation @ stage(stress @ inverse_stretch), new
    return jax.grad(lambda gradient: elastic_strain(gradient, new).ddot(stress))(gradient), new
