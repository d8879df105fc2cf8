"""Parameters that trade off along a curved valley, which reaches further than the slope at its bottom shows."""

import numpy as np

from jaxfem.fitting.assessor import Assessor
from jaxfem.fitting.problem import cost_of
from jaxfem.fitting.refit import Refit
from jaxfem.fitting.undetermined import Settled

_LOOSE = 0.1  # the standard error of a logarithm
_ENTANGLED = 10


def valley_points(assessor: Assessor, settled: Settled, student: float) -> list[np.ndarray]:
    """Points of the likelihood's profile along the most entangled loose parameter, out to `student` errors.

    There are none for a meshed experiment, since each takes a fit of its own.
    """
    problem = assessor.problem
    point = settled.point
    linear = settled.linear
    experiments = [each.experiment for each in assessor.comparisons.values()]
    # Near a bound every logarithm is loose, and says nothing of a valley.
    slopes = problem.coordinates.slopes(point)
    loose = (linear.spreads > _LOOSE) & (slopes > 0.1 * problem.coordinates.slopes(0 * point))
    loose &= np.isfinite(linear.spreads) & (linear.entanglement > _ENTANGLED) & ~settled.undetermined
    if not (loose.any() and experiments and all(each.at_one_point for each in experiments)):
        return []
    index = int(np.argmax(np.where(loose, linear.entanglement, 0)))
    variance = linear.spreads[index] ** 2 / linear.leverage[index]
    highest = cost_of(*problem.residuals([point])) + student**2 * variance / 2
    held = settled.undetermined | (np.arange(len(point)) == index)
    return Refit(problem, point, linear, 0.0, highest).profile(point, index, held)
