"""A differentiable finite-element simulator for solids, in JAX.

Importing it changes none of JAX's settings. Pictures are in `jaxfem.plot`.
"""

from jaxfem.basis import Basis
from jaxfem.errors import ConfigError, FitError, InputError, JaxfemError, MeshError, ParameterError, SimulationError
from jaxfem.fitting import FitResult, LevenbergMarquardt, fit
from jaxfem.io import Series, read_config, read_mesh
from jaxfem.materials import CreepPlasticity, Elastic
from jaxfem.mesh import InBox, Mesh, Nearest, OnPlane, OnSurface, box
from jaxfem.model import Fixed, Gravity, InitialVelocity, Model, NodalForces, Prescribed
from jaxfem.parameters import Curve, PerCell
from jaxfem.paths import replace
from jaxfem.stepping import (
    Displacements,
    Energy,
    Explicit,
    Failure,
    Momentum,
    PlasticStrain,
    Run,
    SemiImplicit,
    State,
    Status,
    Velocities,
    initial_state,
    simulate,
)

__version__ = "0.1.0"

__all__ = [
    "Basis",
    "ConfigError",
    "CreepPlasticity",
    "Curve",
    "Displacements",
    "Elastic",
    "Energy",
    "Explicit",
    "Failure",
    "FitError",
    "FitResult",
    "Fixed",
    "Gravity",
    "InBox",
    "InitialVelocity",
    "InputError",
    "JaxfemError",
    "LevenbergMarquardt",
    "Mesh",
    "MeshError",
    "Model",
    "Momentum",
    "Nearest",
    "NodalForces",
    "OnPlane",
    "OnSurface",
    "ParameterError",
    "PerCell",
    "PlasticStrain",
    "Prescribed",
    "Run",
    "SemiImplicit",
    "Series",
    "SimulationError",
    "State",
    "Status",
    "Velocities",
    "box",
    "fit",
    "initial_state",
    "read_config",
    "read_mesh",
    "replace",
    "simulate",
]
