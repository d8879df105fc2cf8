"""Measurements, and how a model would have produced them."""

from jaxfem.fitting.experiments.base import Experiment, Sample, Target
from jaxfem.fitting.experiments.biaxial import Biaxial
from jaxfem.fitting.experiments.creep import Creep
from jaxfem.fitting.experiments.force_displacement import ForceDisplacement
from jaxfem.fitting.experiments.frequency_sweep import FrequencySweep
from jaxfem.fitting.experiments.full_field import FullField
from jaxfem.fitting.experiments.relaxation import Relaxation
from jaxfem.fitting.experiments.resonances import Resonances
from jaxfem.fitting.experiments.stress_strain import StressStrain
from jaxfem.fitting.experiments.tracks import Tracks
from jaxfem.fitting.experiments.yield_directions import YieldDirections

__all__ = [
    "Biaxial",
    "Creep",
    "Experiment",
    "ForceDisplacement",
    "FrequencySweep",
    "FullField",
    "Relaxation",
    "Resonances",
    "Sample",
    "StressStrain",
    "Target",
    "Tracks",
    "YieldDirections",
]
