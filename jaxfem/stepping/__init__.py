"""Integrators, observables and `simulate`."""

from jaxfem.stepping.explicit import Explicit
from jaxfem.stepping.integrator import Integrator
from jaxfem.stepping.linear_static import LinearStatic
from jaxfem.stepping.observables import Displacements, Energy, Momentum, Observable, PlasticStrain, Probe, Velocities
from jaxfem.stepping.semi_implicit import SemiImplicit
from jaxfem.stepping.simulate import Frame, Run, simulate
from jaxfem.stepping.state import State, initial_state
from jaxfem.stepping.status import Failure, Status

__all__ = [
    "Displacements",
    "Energy",
    "Explicit",
    "Failure",
    "Frame",
    "Integrator",
    "LinearStatic",
    "Momentum",
    "Observable",
    "PlasticStrain",
    "Probe",
    "Run",
    "SemiImplicit",
    "State",
    "Status",
    "Velocities",
    "initial_state",
    "simulate",
]
