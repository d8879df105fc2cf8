"""Experiments, `fit`, its optimisers, and the uncertainty of what it finds."""

from jaxfem.fitting.choosing import choose_law
from jaxfem.fitting.experiments import (
    Biaxial,
    Bulge,
    Compression,
    Creep,
    Experiment,
    ForceDisplacement,
    FrequencySweep,
    FullField,
    Indentation,
    PressureVolume,
    Relaxation,
    Resonances,
    Scan,
    StressStrain,
    ThreePointBending,
    TorqueAngle,
    Torsion,
    Tracks,
    YieldDirections,
)
from jaxfem.fitting.fit import fit
from jaxfem.fitting.levenberg_marquardt import LevenbergMarquardt
from jaxfem.fitting.penalties import Smoothness, TotalVariation
from jaxfem.fitting.prediction import predict
from jaxfem.fitting.result import FitResult, Prediction
from jaxfem.fitting.search import Iterate

__all__ = [
    "Biaxial",
    "Bulge",
    "Compression",
    "Creep",
    "Experiment",
    "FitResult",
    "ForceDisplacement",
    "FrequencySweep",
    "FullField",
    "Indentation",
    "Iterate",
    "LevenbergMarquardt",
    "Prediction",
    "PressureVolume",
    "Relaxation",
    "Resonances",
    "Scan",
    "Smoothness",
    "StressStrain",
    "ThreePointBending",
    "TorqueAngle",
    "Torsion",
    "TotalVariation",
    "Tracks",
    "YieldDirections",
    "choose_law",
    "fit",
    "predict",
]
