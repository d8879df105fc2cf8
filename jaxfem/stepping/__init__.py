"""Integrators, observables and `simulate`."""

from jaxfem.stepping.contact_observables import ContactForce, ContactPressure, ContactSlip
from jaxfem.stepping.control_observables import CavityPressure, LoadFactor
from jaxfem.stepping.driver import Frame, Run
from jaxfem.stepping.explicit import Explicit
from jaxfem.stepping.fields import ErrorEstimate, PlasticStrain, Strain, Stress, VonMises
from jaxfem.stepping.integrator import Integrator
from jaxfem.stepping.linear_static import LinearStatic
from jaxfem.stepping.modes import natural_frequencies
from jaxfem.stepping.newmark import Newmark
from jaxfem.stepping.observables import (
    Displacements,
    Energy,
    Moment,
    Momentum,
    Observable,
    Probe,
    Reaction,
    RigidMotion,
    Velocities,
)
from jaxfem.stepping.quasi_static import QuasiStatic
from jaxfem.stepping.semi_implicit import SemiImplicit
from jaxfem.stepping.simulate import frames, measure, simulate, step
from jaxfem.stepping.state import State, initial_state
from jaxfem.stepping.status import Failure, Status

__all__ = [
    "CavityPressure",
    "ContactForce",
    "ContactPressure",
    "ContactSlip",
    "Displacements",
    "Energy",
    "ErrorEstimate",
    "Explicit",
    "Failure",
    "Frame",
    "Integrator",
    "LinearStatic",
    "LoadFactor",
    "Moment",
    "Momentum",
    "Newmark",
    "Observable",
    "PlasticStrain",
    "Probe",
    "QuasiStatic",
    "Reaction",
    "RigidMotion",
    "Run",
    "SemiImplicit",
    "State",
    "Status",
    "Strain",
    "Stress",
    "Velocities",
    "VonMises",
    "frames",
    "initial_state",
    "measure",
    "natural_frequencies",
    "simulate",
    "step",
]
