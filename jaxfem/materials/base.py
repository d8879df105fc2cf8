"""What every law provides."""

import abc
from typing import Any, TypeAlias

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from jaxfem.materials.kinematics import Kinematics
from jaxfem.parameters import Declared, PerCell, Value, numbers_of, parameter
from jaxfem.tensors import IDENTITY, Scalar, Symmetric, Tensor

History: TypeAlias = Any
"""Any pytree of floats that a law carries from one step to the next."""

LOCKING_POISSON = 0.45


def material_parameter(**declaration: Any) -> Any:
    """Declare a parameter of a law. It may vary from cell to cell; the law sees one value."""
    return parameter(varies=PerCell, **declaration)


class Material(Declared):
    """A law at one point. It knows no element and no integrator."""

    density: Value = material_parameter(above=0, default=None, kw_only=True)
    always_plain: bool = eqx.field(static=True, default=False, kw_only=True, repr=False)
    """Whether the cure for locking is ruled out, as it is for a law that must match another program."""

    @property
    @abc.abstractmethod
    def strain_measure(self) -> Kinematics: ...

    @property
    @abc.abstractmethod
    def shear_modulus(self) -> Array:
        """At rest."""

    @property
    @abc.abstractmethod
    def bulk_modulus(self) -> Array:
        """At rest."""

    def would_lock(self) -> Any:
        """Whether plain elements are too stiff for this law. Here a parameter may still be a `PerCell`."""
        return True

    def initial_history(self) -> History:
        return ()

    @abc.abstractmethod
    def update(self, gradient: Tensor, history: History, dt: Scalar) -> tuple[Tensor, History]:
        """The first Piola–Kirchhoff stress and new history, after a step `dt` to the displacement `gradient`."""

    @abc.abstractmethod
    def stored_energy(self, gradient: Tensor, history: History) -> Array:
        """The recoverable energy in a unit of rest volume."""

    def plastic_strain(self, history: History) -> Array:
        """The size of the plastic strain, as the law itself measures it."""
        return jnp.zeros(())


class Isotropic(Material):
    """A law that is Hooke's, in the strain of its kinematics, until something flows."""

    young: Value = material_parameter(above=0)
    poisson: Value = material_parameter(above=-1, below=0.5)

    @property
    def shear_modulus(self) -> Array:
        return self.young / (2 * (1 + self.poisson))

    @property
    def bulk_modulus(self) -> Array:
        return self.young / (3 * (1 - 2 * self.poisson))

    @property
    def lame_modulus(self) -> Array:
        return self.young * self.poisson / ((1 + self.poisson) * (1 - 2 * self.poisson))

    def would_lock(self) -> Any:
        return jnp.any(numbers_of(self.poisson) >= LOCKING_POISSON)

    def hooke(self, strain: Symmetric) -> Symmetric:
        return self.lame_modulus * strain.trace * IDENTITY + 2 * self.shear_modulus * strain

    def elastic_energy(self, strain: Symmetric) -> Array:
        return self.hooke(strain).ddot(strain) / 2
