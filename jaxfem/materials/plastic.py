"""Plasticity put together from parts, and its two return maps.

A step is backward Euler. With ξ the stress less the backstresses, f the yield surface and g the potential, it finds
the `increment` Δp and the `change` of plastic strain Δp ∂g/∂ξ at which f(ξ) equals the resistance to flow.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from jaxfem.fusion import stage
from jaxfem.materials.elasticity import Elasticity, Isotropic
from jaxfem.materials.hardening import ArmstrongFrederick, Backstresses, Hardening, KinematicHardening, LinearHardening
from jaxfem.materials.local import local_root
from jaxfem.materials.multiplicative import PlasticHistory, elastic_strain, multiplicative_update
from jaxfem.materials.part import part
from jaxfem.materials.strain_law import SmallStrainLaw
from jaxfem.materials.yielding import FlowRule, MisesSurface, YieldSurface, von_mises
from jaxfem.tensors import Scalar, Symmetric, Tensor, gradient_of, precision, total

# Where a point does not yield, the surface is looked at in this direction, in which no common one has a corner.
_SMOOTH_DIRECTION = Symmetric(1.0, -0.3, 0.2, 0.4, -0.1, 0.25)


class _Flow(NamedTuple):
    """The outcome of a return map."""

    change: Symmetric
    increment: Float[Array, ""]


class Plastic(SmallStrainLaw):
    """A plastic law, from its parts.

    Args:
        elasticity: `Isotropic`, `Orthotropic`, or an `Elasticity` of your own.
        hardening: the flow stress: `LinearHardening`, `VoceHardening`, or a `Hardening` of your own.
        surface: `MisesSurface()`, or a `YieldSurface` of your own.
        backstress: None, `ArmstrongFrederick`, or a `KinematicHardening` of your own.
        flow: a `FlowRule`. By default the flow is associated, and does not depend on the rate.
        kinematics: "logarithmic", which splits the deformation as F = Fᵉ Fᵖ, "corotational" or "small".
        density, orientation: as for every `Material`.

    Example:
        steel = jf.Plastic(jf.Isotropic(2e5, 0.3), jf.VoceHardening(350, saturation=250, rate=12))
        jf.replace(steel, {"hardening.yield_stress": 400})
    """

    elasticity: Elasticity = part()
    hardening: Hardening = part()
    surface: YieldSurface = part(default_factory=MisesSurface)
    backstress: KinematicHardening | None = part(default=None)
    flow: FlowRule = part(default_factory=FlowRule)

    def check(self) -> None:
        self._check_part("elasticity", Elasticity, "Isotropic(young, poisson)")
        self._check_part("hardening", Hardening, "LinearHardening(yield_stress, modulus)")
        self._check_part("surface", YieldSurface, "MisesSurface()")
        self._check_part("flow", FlowRule, "FlowRule()")
        if self.backstress is not None:
            self._check_part("backstress", KinematicHardening, "ArmstrongFrederick(modulus, rate)")

    @property
    def rate_dependent(self) -> bool:  # type: ignore[override]
        return self.flow.rate_dependent

    @property
    def isotropic(self) -> bool:  # type: ignore[override]
        parts = (self.elasticity, self.surface, self.flow.potential, self.backstress)
        return all(each is None or each.isotropic for each in parts)

    @property
    def exact_in_uniaxial(self) -> bool:  # type: ignore[override]
        # The direction of flow must stay the same. A backstress may turn it, and so may a finite shear of the bar.
        steady = self.backstress is None and (self.isotropic or self.kinematics == "small")
        return (self._returns_radially or steady) and not self.rate_dependent

    @property
    def isochoric(self) -> bool:
        return True

    def initial_history(self) -> PlasticHistory:
        backstresses = () if self.backstress is None else self.backstress.initial_backstresses()
        inverse = Symmetric.zero().full if self.kinematics == "logarithmic" else None
        return PlasticHistory(Symmetric.zero(), jnp.zeros(()), backstresses, jnp.zeros(()), inverse)

    def update(self, gradient: Tensor, history: PlasticHistory, dt: Scalar) -> tuple[Tensor, PlasticHistory]:
        if self.kinematics == "logarithmic":
            return multiplicative_update(self, self.elasticity, gradient, history, dt)
        return super().update(gradient, history, dt)

    def stress(self, strain: Symmetric, history: PlasticHistory, dt: Scalar) -> tuple[Symmetric, PlasticHistory]:
        return_map = self._radial_return if self._returns_radially else self._closest_point_return
        change, increment = return_map(strain, history, dt)
        plastic = history.plastic_strain + change
        accumulated = history.accumulated + increment
        stress = stage(self.elasticity.stress(strain - plastic))
        backstresses = history.backstresses
        work = history.work
        if self.backstress is not None:
            work += self.backstress.work(backstresses, change, increment)
            backstresses = stage(self.backstress.updated(backstresses, change, increment))
        if self.rate_dependent or self.flow.potential is not None:
            work += _less(stress, backstresses).ddot(change) - self.hardening.flow_stress(accumulated) * increment
        return stress, PlasticHistory(plastic, accumulated, backstresses, work, history.plastic_inverse)

    def stored_energy(self, gradient: Tensor, history: PlasticHistory) -> Float[Array, ""]:
        if self.kinematics == "logarithmic":
            return self.elasticity.energy(elastic_strain(gradient, history))
        return self.elasticity.energy(self.strain_measure(gradient)[0] - history.plastic_strain)

    def dissipated_energy(self, history: PlasticHistory) -> Float[Array, ""]:
        """All the plastic work."""
        return self.hardening.work(history.accumulated) + history.work

    def plastic_strain(self, history: PlasticHistory) -> Float[Array, ""]:
        return history.accumulated

    def greatest_stress(self, plastic_strain: Scalar, history: PlasticHistory) -> Scalar:
        if type(self.surface) is not MisesSurface or self.rate_dependent:
            return jnp.inf
        shift = von_mises(total(history.backstresses).deviator) if history.backstresses else 0
        return self.hardening.flow_stress(plastic_strain) + shift

    def _sudden_stress(self, strain: Symmetric, dt: Scalar) -> Symmetric:
        return self.elasticity.stress(strain)

    # The return maps

    @property
    def _returns_radially(self) -> bool:
        """Whether the direction of flow is known, so that Δp is the only unknown. A subclass may break that."""
        return (
            type(self.elasticity) is Isotropic
            and type(self.surface) is MisesSurface
            and self.flow.potential is None
            and (self.backstress is None or type(self.backstress) is ArmstrongFrederick)
        )

    def _radial_return(self, strain: Symmetric, history: PlasticHistory, dt: Scalar) -> _Flow:
        assert isinstance(self.elasticity, Isotropic)
        assert isinstance(self.backstress, ArmstrongFrederick | None)
        backstress = self.backstress
        shear = self.elasticity.shear_modulus
        trial = stage(2 * shear * (strain - history.plastic_strain).deviator)
        trial_size = von_mises(_less(trial, history.backstresses))
        resistance = self._resistance(history, 0.0, dt)
        rounding = _rounding(resistance, shear * (lax.stop_gradient(strain).norm + _plastic_size(history)))
        yields = self._yields(trial_size - resistance, rounding, dt)

        def direction(increment: Scalar) -> tuple[Symmetric, Float[Array, ""]]:
            """A tensor along the flow, and its von Mises size."""
            if backstress is None:
                return trial, trial_size
            relative = _less(trial, backstress.faded(history.backstresses, increment))
            return relative, von_mises(relative)

        def overstress(increment: Float[Array, ""]) -> Float[Array, ""]:
            modulus = 3 * shear if backstress is None else 3 * shear + backstress.secant_moduli(increment).sum()
            excess = direction(increment)[1] - self._resistance(history, increment, dt)
            return jnp.where(yields, excess, 0) - modulus * increment

        if type(self.hardening) is LinearHardening and backstress is None and not self.rate_dependent:
            increment = jnp.where(yields, trial_size - resistance, 0) / (3 * shear + self.hardening.modulus)
        else:
            increment = local_root(overstress, jnp.zeros_like(trial_size), _tolerance(resistance, rounding))
        along, size = direction(increment)
        return _Flow(stage(along * (1.5 * increment / jnp.where(yields, size, 1))), increment)

    def _closest_point_return(self, strain: Symmetric, history: PlasticHistory, dt: Scalar) -> _Flow:
        """The unknowns are ξ and Δp, in units that make both of order one near the yield point."""
        potential = self.flow.potential or self.surface
        trial = self.elasticity.stress(strain - history.plastic_strain)
        relative_trial = _less(trial, history.backstresses)
        trial_size = lax.stop_gradient(self.surface.equivalent_stress(lax.stop_gradient(relative_trial)))
        unit_stress = lax.stop_gradient(self.hardening.flow_stress(history.accumulated))
        modulus = lax.stop_gradient(self.elasticity.stress(_SMOOTH_DIRECTION.deviator).norm)
        stress_of_strain = self.elasticity.stress(lax.stop_gradient(strain)).norm + modulus * _plastic_size(history)
        rounding = _rounding(unit_stress, stress_of_strain)
        excess = trial_size - self._resistance(history, 0.0, dt)
        yields = self._yields(excess, rounding, dt)
        trial_size = jnp.where(yields, trial_size, 1)

        def unpacked(unknowns: Float[Array, " 7"]) -> tuple[Symmetric, _Flow]:
            relative = Symmetric(*(unit_stress * unknowns[:6]))
            increment = unit_stress / modulus * unknowns[6]
            return relative, _Flow(increment * gradient_of(potential.equivalent_stress, relative)[1], increment)

        def residual(unknowns: Float[Array, " 7"]) -> Float[Array, " 7"]:
            relative, flow = unpacked(unknowns)
            centre = () if self.backstress is None else self.backstress.updated(history.backstresses, *flow)
            mismatch = relative - _less(trial - self.elasticity.stress(flow.change), centre)
            overstress = self.surface.equivalent_stress(relative) - self._resistance(history, flow.increment, dt)
            # The mismatch and its rounding error grow with the trial stress.
            residuals = jnp.stack([*(mismatch / trial_size).entries, overstress / unit_stress])
            return jnp.where(yields, residuals, unknowns - guess)

        # A radial return is a start that stays good for a step far beyond yield.
        on_surface = jnp.stack([*relative_trial.entries, excess * trial_size / unit_stress]) / trial_size
        guess = lax.stop_gradient(jnp.where(yields, on_surface, jnp.array([*_SMOOTH_DIRECTION.entries, 0])))
        return unpacked(local_root(residual, guess, _tolerance(unit_stress, rounding) / unit_stress))[1]

    def _resistance(self, history: PlasticHistory, increment: Scalar, dt: Scalar) -> Scalar:
        flow_stress = self.hardening.flow_stress(history.accumulated + increment)
        if not self.rate_dependent:
            return flow_stress
        return self.flow.resistance(flow_stress, increment / jnp.where(dt > 0, dt, 1))

    def _yields(self, excess: Scalar, rounding: Scalar, dt: Scalar) -> Bool[Array, ""]:
        # A point that rounding leaves on the yield surface counts as elastic, so that each
        # increment can start from the elastic tangent, as a reversal of load needs.
        return (excess > rounding) & (dt > 0) if self.rate_dependent else excess > rounding


def _less(stress: Symmetric, backstresses: Backstresses) -> Symmetric:
    return stress - total(backstresses) if backstresses else stress


def _plastic_size(history: PlasticHistory) -> Scalar:
    """That of Fᵖ⁻¹ − I, if the law has one."""
    return 0 if history.plastic_inverse is None else lax.stop_gradient(history.plastic_inverse).norm


def _rounding(flow_stress: Scalar, stress_of_strain: Scalar) -> Float[Array, ""]:
    """The most that rounding adds to an equivalent stress. The elastic strain is a difference of larger ones."""
    return 16 * precision().eps * lax.stop_gradient(flow_stress + stress_of_strain)


def _tolerance(flow_stress: Scalar, rounding: Scalar) -> Float[Array, ""]:
    """One more step of Newton's method follows the test, and squares the error."""
    return precision().eps ** 0.75 * lax.stop_gradient(flow_stress) + rounding
