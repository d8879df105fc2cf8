"""Hooke's law."""

from jax import Array

from jaxfem.materials.base import History, Isotropic
from jaxfem.materials.kinematics import Corotational, Kinematics, Small
from jaxfem.parameters import option
from jaxfem.tensors import Scalar, Tensor


class Elastic(Isotropic):
    """Isotropic linear elasticity, valid for large rotations unless `kinematics="small"`."""

    kinematics: str = option("corotational", "small")

    @property
    def strain_measure(self) -> Kinematics:
        return Small() if self.kinematics == "small" else Corotational()

    def update(self, gradient: Tensor, history: History, dt: Scalar) -> tuple[Tensor, History]:
        strain, to_piola = self.strain_measure(gradient)
        return to_piola(self.hooke(strain)), history

    def stored_energy(self, gradient: Tensor, history: History) -> Array:
        return self.elastic_energy(self.strain_measure(gradient)[0])
