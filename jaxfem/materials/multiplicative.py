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
    """At finite strain, Fᵖ⁻¹ − I. Its rotation does not count, nor its volume, which would drift by rounding."""


class _Motion(NamedTuple):
    """F, as a `rotation` times what is left of it."""

    rotation: Tensor
    gradient: Tensor
    """What is left, less I."""
    swelling: Scalar
    """det F − 1."""

    @staticmethod
    def polar(gradient: Tensor) -> "_Motion":
        rotation = nearest_rotation(gradient + IDENTITY)
        return _Motion(rotation, *stage((stretch_less_identity(gradient, rotation), volume_change(gradient))))

    @staticmethod
    def unturned(gradient: Tensor) -> "_Motion":
        """A law with no direction of its own gives the same stress in any frame, and need not pay for R."""
        return _Motion(IDENTITY, gradient, volume_change(gradient))

    def elastic_strain(self, history: PlasticHistory) -> Symmetric:
        inverse = history.plastic_inverse
        assert inverse is not None
        elastic_gradient = stage(self.gradient + inverse + self.gradient @ inverse)
        dilatation = jnp.log1p(self.swelling) - history.plastic_strain.trace
        distortion = logarithmic_strain(elastic_gradient.T, moderate=True).deviator
        return stage(distortion + dilatation / 3 * IDENTITY)

    def inverse(self) -> Tensor:
        return stage((self.gradient + IDENTITY).cofactor.T / (1 + self.swelling))

    def plastic_inverse(self, elastic_strain: Symmetric, inverse: Tensor) -> Tensor:
        """U⁻¹Vᵉ − I, which gives back this `elastic_strain` exactly."""
        return inverse @ (deviator_expm1(elastic_strain) - self.gradient)


def elastic_strain(gradient: Tensor, history: PlasticHistory) -> Symmetric:
    return _Motion.polar(gradient).elastic_strain(history)


def elastic_piola(gradient: Tensor, history: PlasticHistory, stress: Symmetric) -> Tensor:
    """The first Piola–Kirchhoff stress that does the work of a `stress` on the elastic strain."""
    return jax.grad(lambda gradient: elastic_strain(gradient, history).ddot(stress))(gradient)


def with_elastic_strain(gradient: Tensor, history: PlasticHistory, strain: Symmetric) -> PlasticHistory:
    """The `history` with the plastic deformation that leaves this elastic `strain` at this `gradient`."""
    motion = _Motion.polar(gradient)
    dilatation = jnp.log1p(motion.swelling) - strain.trace
    return history._replace(
        plastic_strain=history.plastic_strain.deviator + dilatation / 3 * IDENTITY,
        plastic_inverse=motion.plastic_inverse(strain, motion.inverse()),
    )


def multiplicative_update(
    law: SmallStrainLaw, elasticity: Elasticity, gradient: Tensor, history: PlasticHistory, dt: Scalar
) -> tuple[Tensor, PlasticHistory]:
    """The `update` of a plastic `law`, from the return map that its `stress` is."""
    directed = history.backstresses or not law.isotropic
    motion = _Motion.polar(gradient) if directed else _Motion.unturned(gradient)
    strain = motion.elastic_strain(history) + history.plastic_strain
    stress, new = law.stress(strain, history, dt)

    inverse = motion.inverse()
    flowed = motion.plastic_inverse(strain - new.plastic_strain, inverse)
    # An elastic step leaves Fᵖ as it is, or rounding would add up to a slow creep.
    change = new.plastic_strain - history.plastic_strain
    flows = change.ddot(change) > 0
    chosen = jax.tree.map(lambda after, before: jnp.where(flows, after, before), flowed, history.plastic_inverse)
    new = new._replace(plastic_inverse=stage(chosen))

    if elasticity.isotropic:  # `elastic_piola`, in closed form
        return motion.rotation @ stage(stress @ inverse.T), new
    return elastic_piola(gradient, new, stress), new
