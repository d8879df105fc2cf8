"""Material laws: each is one pure function of one point."""

from jaxfem.materials.base import History, Isotropic, Material, material_parameter
from jaxfem.materials.creep_plasticity import CreepPlasticity
from jaxfem.materials.elastic import Elastic

__all__ = ["CreepPlasticity", "Elastic", "History", "Isotropic", "Material", "material_parameter"]
