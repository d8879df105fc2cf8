"""Linear viscoelasticity with a Prony series."""

from typing import ClassVar, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxfem.fusion import stage
from jaxfem.materials.base import StrainLaw, material_parameter
from jaxfem.parameters import Value
from jaxfem.tensors import Scalar, Symmetric, Tensor, mean_decay


class ViscoelasticHistory(NamedTuple):
    strain: Symmetric
    branch_strains: tuple[Symmetric, ...]
    dissipated: Array


class Viscoelastic(StrainLaw):
    """After a sudden strain the modulus is young + Σ relaxation_modulus·exp(−t/relaxation_time).

    Poisson's ratio is constant. A step is exact if the strain is linear in time during it.
    """

    relaxation_modulus: Value = material_parameter(at_least=0, shapes=((None,),))
    relaxation_time: Value = material_parameter(above=0, shapes=((None,),))

    rate_dependent: ClassVar[bool] = True

    def check(self) -> None:
        self._check_terms("relaxation_modulus", "relaxation_time")

    @property
    def shear_modulus(self) -> Array:
        return (self.young + self.relaxation_modulus.sum()) / (2 * (1 + self.poisson))

    @property
    def bulk_modulus(self) -> Array:
        return (self.young + self.relaxation_modulus.sum()) / (3 * (1 - 2 * self.poisson))

    def initial_history(self) -> ViscoelasticHistory:
        return ViscoelasticHistory(Symmetric.zero(), (Symmetric.zero(),) * len(self.relaxation_time), jnp.zeros(()))

    def stress(
        self, strain: Symmetric, history: ViscoelasticHistory, dt: Scalar
    ) -> tuple[Symmetric, ViscoelasticHistory]:
        change, total, branches, dissipated = strain - history.strain, strain, [], history.dissipated
        for k, old in enumerate(history.branch_strains):
            share, age = self.relaxation_modulus[k] / self.young, dt / self.relaxation_time[k]
            branches.append(stage(jnp.exp(-age) * old + mean_decay(age) * change))
            work = self.hooke(mean_decay(age) * old + mean_decay(age, 2) * change).ddot(change)
            dissipated += share * (work + self.elastic_energy(old) - self.elastic_energy(branches[-1]))
            total += share * branches[-1]
        return stage(self.hooke(total)), ViscoelasticHistory(strain, tuple(branches), dissipated)

    def stored_energy(self, gradient: Tensor, history: ViscoelasticHistory) -> Array:
        branches = (self.relaxation_modulus[k] * self.elastic_energy(e) for k, e in enumerate(history.branch_strains))
        return self.elastic_energy(self.strain_measure(gradient)[0]) + sum(branches) / self.young

    def dissipated_energy(self, history: ViscoelasticHistory) -> Array:
        return history.dissipated
