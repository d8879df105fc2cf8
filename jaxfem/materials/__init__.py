"""Material laws: each is one pure function of one point."""

from jaxfem.materials.base import History, Material, StrainLaw, material_parameter
from jaxfem.materials.checks import check_material
from jaxfem.materials.creep_plasticity import CreepPlasticity
from jaxfem.materials.elastic import Elastic
from jaxfem.materials.j2 import J2
from jaxfem.materials.point import strain_path, uniaxial
from jaxfem.materials.rubber import NeoHookean, Yeoh
from jaxfem.materials.viscoelastic import Viscoelastic

__all__ = [
    "J2",
    "CreepPlasticity",
    "Elastic",
    "History",
    "Material",
    "NeoHookean",
    "StrainLaw",
    "Viscoelastic",
    "Yeoh",
    "check_material",
    "material_parameter",
    "strain_path",
    "uniaxial",
]
