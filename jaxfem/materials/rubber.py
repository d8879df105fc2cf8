"""Rubbers: an energy of the change of shape, to which the base class adds that of the change of volume."""

import abc
from typing import ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxfem.errors import ParameterError
from jaxfem.fusion import stage
from jaxfem.materials.base import History, Material
from jaxfem.materials.part import number
from jaxfem.parameters import Value, is_traced, numbers_of
from jaxfem.tensors import IDENTITY, Scalar, Symmetric, Tensor, volume_change

POISSON_AT_REST = 0.499
"""Of a rubber that is given neither `poisson` nor `bulk`. Nearer to ½, float32 and explicit steps would suffer."""

_BULK_GROWTH = 3  # the tension, in shear moduli, times this is the factor on the bulk modulus in a long pull
_FREE_SWELLING = 0.002  # the stresses of a rubber with a free face change its volume by less
_HIGH_TENSION = 10  # in shear moduli


class Rubber(Material):
    """The energy is W + ½K(J − 1)², where W depends on the change of shape alone.

    K is `bulk`, or that which gives `poisson` at rest. Given neither, it grows with the stress, so that the volume
    changes as little at a long stretch as at a short one.
    """

    poisson: eqx.AbstractVar[Value]  # type: ignore[misc]
    bulk: Value = number("stress", above=0, default=None, kw_only=True)

    def check(self) -> None:
        if self.poisson is not None and self.bulk is not None:
            raise ParameterError("give poisson or bulk, not both")

    @property
    def _poisson(self) -> Scalar:
        return POISSON_AT_REST if self.poisson is None else self.poisson

    @property
    def bulk_modulus(self) -> Float[Array, ""]:
        if self.bulk is not None:
            return self.bulk
        return self.shear_modulus * 2 * (1 + self._poisson) / (3 * (1 - 2 * self._poisson))

    @property
    def bulk_grows(self) -> bool:
        return self.poisson is None and self.bulk is None

    def _bulk_at(self, tension: Scalar) -> Float[Array, ""]:
        """K at this `tension`, which is τ : dev(b̄)/Ī₁ for the Kirchhoff stress τ of W, and b̄ = J^(−2/3) FFᵀ.

        That is of second order at rest, and ⅔ of the stress in a long pull.
        """
        if not self.bulk_grows:
            return self.bulk_modulus
        return self.bulk_modulus * jnp.sqrt(1 + (_BULK_GROWTH * tension / self.shear_modulus) ** 2)

    def _volume_energy(self, swelling: Scalar, tension: Scalar) -> Float[Array, ""]:
        """½K(J − 1)², but that what K has gained acts only on a small `swelling`, as in Huber's loss.

        Otherwise a high pressure would stiffen the rubber in shear, and make its energy lose its convexity.
        """
        energy = self.bulk_modulus * swelling**2 / 2
        if not self.bulk_grows:
            return energy
        gain = self._bulk_at(tension) - self.bulk_modulus
        reach_squared = _FREE_SWELLING**2 * (1 + (tension / (_HIGH_TENSION * self.shear_modulus)) ** 2)
        return energy + gain * swelling**2 / (1 + jnp.sqrt(1 + swelling**2 / reach_squared))

    def _stiffening(self, gradient: Tensor, shear: Scalar, tension: Scalar) -> Float[Array, ""]:
        """From a bound on the tangent modulus in `shear`."""
        now = self._bulk_at(tension) * (1 + volume_change(gradient)) ** 2 + 4 / 3 * shear
        return self.strain_measure.stiffening(gradient) * now / (self.bulk_modulus + 4 / 3 * self.shear_modulus)


class _Invariants(NamedTuple):
    swelling: Scalar
    """J − 1."""
    excess: Scalar
    """Ī₁ − 3."""
    spread: Scalar
    """dev(b̄) : dev(b̄)."""


def _distortion(gradient: Tensor) -> tuple[Symmetric, _Invariants]:
    """dev(b̄) and the invariants, without losing the digits of a small strain."""
    swelling = volume_change(gradient)
    shrinkage = jnp.expm1(-2 / 3 * jnp.log1p(swelling))
    growth = 2 * gradient.symmetric + gradient.T.gram  # FFᵀ − I
    distortion = (1 + shrinkage) * growth.deviator
    excess = 3 * shrinkage + (1 + shrinkage) * growth.trace
    return stage((distortion, _Invariants(swelling, excess, distortion.ddot(distortion))))


class FirstInvariantRubber(Rubber):  # type: ignore[misc]
    """A rubber whose W depends on Ī₁ alone, so that its stress has a closed form."""

    @abc.abstractmethod
    def shape_energy(self, excess: Float[Array, ""]) -> Float[Array, ""]:
        """W, as a function of Ī₁ − 3."""

    @property
    def shear_modulus(self) -> Float[Array, ""]:
        return 2 * jax.grad(self.shape_energy)(jnp.zeros(()))

    def update(self, gradient: Tensor, history: History, dt: Scalar) -> tuple[Tensor, History]:
        distortion, invariants = _distortion(gradient)
        slopes = stage(jax.grad(self._total_energy)(invariants))
        kirchhoff = 2 * slopes.excess * distortion
        if self.bulk_grows:
            kirchhoff += 4 * slopes.spread * (distortion.gram.deviator + (1 + invariants.excess / 3) * distortion)
        cauchy = kirchhoff / (1 + invariants.swelling) + slopes.swelling * IDENTITY
        return stage(cauchy) @ stage((gradient + IDENTITY).cofactor), history

    def _sudden_stress(self, strain: Symmetric, dt: Scalar) -> Symmetric:
        return 2 * self.shear_modulus * strain.deviator + self.bulk_modulus * strain.trace * IDENTITY

    def stored_energy(self, gradient: Tensor, history: History) -> Float[Array, ""]:
        return self._total_energy(_distortion(gradient)[1])

    def stiffening(self, gradient: Tensor) -> Float[Array, ""]:
        invariants = _distortion(gradient)[1]
        excess = invariants.excess
        slope, curvature = jax.value_and_grad(jax.grad(self.shape_energy))(excess)
        shear = 2 * (jnp.abs(slope) + 2 * excess * jnp.abs(curvature)) * (1 + excess / 3)
        return self._stiffening(gradient, shear, self._tension(invariants))

    def _tension(self, invariants: _Invariants) -> Float[Array, ""]:
        return 2 * jax.grad(self.shape_energy)(invariants.excess) * invariants.spread / (3 + invariants.excess)

    def _total_energy(self, invariants: _Invariants) -> Float[Array, ""]:
        volume_energy = self._volume_energy(invariants.swelling, self._tension(invariants))
        return self.shape_energy(invariants.excess) + volume_energy


class NeoHookean(FirstInvariantRubber):
    """A rubber with W = ½ μ (Ī₁ − 3), where μ is the shear modulus that goes with `young`.

    Args:
        young: Young's modulus at rest, a stress.
        poisson, bulk: Poisson's ratio at rest, or the bulk modulus. Given neither, it is all but incompressible.
        density: as for every `Material`.

    Example:
        jf.NeoHookean(young=1.5)
    """

    young: Value = number("stress", above=0)
    poisson: Value = number("number", above=-1, below=0.5, default=None)

    isotropic: ClassVar[bool] = True

    def check(self) -> None:
        super().check()
        if self.bulk is None or is_traced(self.young, self.bulk):
            return
        if np.any(9 * np.asarray(numbers_of(self.bulk)) <= np.asarray(numbers_of(self.young))):
            raise ParameterError("bulk must be above a ninth of young, where Poisson's ratio is −1")

    def shape_energy(self, excess: Float[Array, ""]) -> Float[Array, ""]:
        poisson = self._poisson if self.bulk is None else 0.5 - self.young / (6 * self.bulk)
        return self.young / (4 * (1 + poisson)) * excess


class Yeoh(FirstInvariantRubber):
    """A rubber with W = c1 (Ī₁ − 3) + c2 (Ī₁ − 3)² + c3 (Ī₁ − 3)³.

    Args:
        c1: half the shear modulus at rest, a stress.
        c2, c3: stresses of either sign. Negative ones can make the law unstable, which `check_material` finds.
        poisson, bulk: Poisson's ratio at rest, or the bulk modulus. Given neither, it is all but incompressible.
        density: as for every `Material`.

    Example:
        jf.Yeoh(c1=0.5, c2=-0.01, c3=0.002)
    """

    c1: Value = number("stress", above=0)
    c2: Value = number("stress", default=0.0)
    c3: Value = number("stress", default=0.0)
    poisson: Value = number("number", above=-1, below=0.5, default=None)

    isotropic: ClassVar[bool] = True

    def shape_energy(self, excess: Float[Array, ""]) -> Float[Array, ""]:
        return excess * (self.c1 + excess * (self.c2 + excess * self.c3))
