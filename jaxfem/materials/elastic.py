"""Hooke's law."""

from jax import Array

from jaxfem.materials.base import History, StrainLaw
from jaxfem.parameters import option
from jaxfem.tensors import Scalar, Symmetric, Tensor


class Elastic(StrainLaw):
    """Isotropic linear elasticity, valid for large rotations unless `kinematics="small"`."""

    kinematics: str = option("corotational", "small", "logarithmic", kw_only=True)

    def stress(self, strain: Symmetric, history: History, dt: Scalar) -> tuple[Symmetric, History]:
        return self.hooke(strain), history

    def stored_energy(self, gradient: Tensor, history: History) -> Array:
        return self.elastic_energy(self.strain_measure(gradient)[0])
