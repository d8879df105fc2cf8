"""A mesh with its materials, supports and loads."""

from jaxfem.model.condition import Condition, InitialVelocity, PointMass
from jaxfem.model.controls import ArcLength, Cavity
from jaxfem.model.equations import Equation
from jaxfem.model.frames import CylindricalAxes, InclinedAxes
from jaxfem.model.loads import BodyForce, Force, Gravity, Load, NodalForces, Pressure, Traction
from jaxfem.model.model import Model
from jaxfem.model.obstacles import Obstacle, RigidCylinder, RigidPlane, RigidSphere
from jaxfem.model.supports import Fixed, Prescribed, PrescribedRotation, Support
from jaxfem.model.ties import Tie

__all__ = [
    "ArcLength",
    "BodyForce",
    "Cavity",
    "Condition",
    "CylindricalAxes",
    "Equation",
    "Fixed",
    "Force",
    "Gravity",
    "InclinedAxes",
    "InitialVelocity",
    "Load",
    "Model",
    "NodalForces",
    "Obstacle",
    "PointMass",
    "Prescribed",
    "PrescribedRotation",
    "Pressure",
    "RigidCylinder",
    "RigidPlane",
    "RigidSphere",
    "Support",
    "Tie",
    "Traction",
]
