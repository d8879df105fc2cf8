"""`fit`, its optimisers, and the uncertainty of what it finds."""

from jaxfem.fitting.fit import FitResult, Iterate, Start, fit
from jaxfem.fitting.levenberg_marquardt import LevenbergMarquardt

__all__ = ["FitResult", "Iterate", "LevenbergMarquardt", "Start", "fit"]
