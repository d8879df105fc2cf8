"""The scale of the robust loss, which must come from the residuals themselves."""

from collections.abc import Sequence

import numpy as np

from jaxfem.fitting.problem import Problem
from jaxfem.fitting.search import Descent, Search

_BEND = 2.385  # standard deviations: Cauchy's loss then keeps 95% of the efficiency of least squares
_MOST_ROUNDS = 8


def spread(residuals: np.ndarray) -> float:
    """A standard deviation that outliers do not affect. An exact zero stands for a missing value."""
    sizes = np.abs(residuals[residuals != 0])
    return 1.4826 * float(np.median(sizes)) if len(sizes) else 0.0


def rescale(problem: Problem, robust: Sequence[bool], point: np.ndarray) -> bool:
    """Set each robust term's scale from its residuals at `point`, unless all are within 5% of that already."""
    if not any(robust):
        return False
    spreads = np.array([spread(arrays[0]) for arrays in problem.errors(point)])
    softness = np.where(robust, 1 / np.maximum(_BEND * spreads, 1e-12), 0)
    if np.allclose(softness, problem.objective.softness, rtol=0.05, atol=0):
        return False
    problem.change(softness=softness)
    return True


def polished(search: Search, robust: Sequence[bool], best: Descent) -> Descent:
    """Descend again for as long as the scale shrinks."""
    for _ in range(_MOST_ROUNDS):
        if not rescale(search.problem, robust, best.point):
            break
        (best,) = search.descend(best.point)
    return best
