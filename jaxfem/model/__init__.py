"""A mesh with its material, supports and loads."""

from jaxfem.model.condition import Condition, InitialVelocity
from jaxfem.model.loads import Gravity, Load, NodalForces
from jaxfem.model.model import Model
from jaxfem.model.supports import Fixed, Prescribed, Support

__all__ = ["Condition", "Fixed", "Gravity", "InitialVelocity", "Load", "Model", "NodalForces", "Prescribed", "Support"]
