"""Measurements, and how a model would have produced them."""

from jaxfem.fitting.experiments.base import Experiment, Sample, Target
from jaxfem.fitting.experiments.biaxial import Biaxial
from jaxfem.fitting.experiments.creep import Creep
from jaxfem.fitting.experiments.dimensioned import Bulge, Compression, Indentation, ThreePointBending, Torsion
from jaxfem.fitting.experiments.force_displacement import ForceDisplacement
from jaxfem.fitting.experiments.frequency_sweep import FrequencySweep
from jaxfem.fitting.experiments.full_field import FullField
from jaxfem.fitting.experiments.pressure_volume import PressureVolume
from jaxfem.fitting.experiments.relaxation import Relaxation
from jaxfem.fitting.experiments.resonances import Resonances
from jaxfem.fitting.experiments.scan import Scan
from jaxfem.fitting.experiments.stress_strain import StressStrain
from jaxfem.fitting.experiments.torque_angle import TorqueAngle
from jaxfem.fitting.experiments.tracks import Tracks
from jaxfem.fitting.experiments.yield_directions import YieldDirections

__all__ = [
    "Biaxial",
    "Bulge",
    "Compression",
    "Creep",
    "Experiment",
    "ForceDisplacement",
    "FrequencySweep",
    "FullField",
    "Indentation",
    "PressureVolume",
    "Relaxation",
    "Resonances",
    "Sample",
    "Scan",
    "StressStrain",
    "Target",
    "ThreePointBending",
    "TorqueAngle",
    "Torsion",
    "Tracks",
    "YieldDirections",
]
