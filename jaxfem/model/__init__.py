"""A mesh with its materials, supports and loads."""

from jaxfem.model.condition import Condition, InitialVelocity, PointMass
from jaxfem.model.loads import BodyForce, Force, Gravity, Load, NodalForces, Pressure, Traction
from jaxfem.model.model import Model
from jaxfem.model.obstacles import Obstacle, RigidCylinder, RigidPlane, RigidSphere
from jaxfem.model.supports import Fixed, Prescribed, Support

__all__ = [
    "BodyForce",
    "Condition",
    "Fixed",
    "Force",
    "Gravity",
    "InitialVelocity",
    "Load",
    "Model",
    "NodalForces",
    "Obstacle",
    "PointMass",
    "Prescribed",
    "Pressure",
    "RigidCylinder",
    "RigidPlane",
    "RigidSphere",
    "Support",
    "Traction",
]
