"""A fit holds the steps of its runs while it iterates. If they changed with the parameters, the cost would jump."""

import dataclasses

import numpy as np
from jax.tree_util import Partial

from jaxfem.errors import SimulationError
from jaxfem.fitting.experiments.specimen import Rig, rig_of, with_rig
from jaxfem.fitting.problem import Problem
from jaxfem.stepping.spans import Steps
from jaxfem.tensors import precision

_SPARE = 1.4  # room for more steps at another point, with no new compilation
_SHORTEST = 32


def hold_steps(problem: Problem, point: np.ndarray) -> bool:
    """Hold the steps that error control chooses at a `point`. Whether they differ from those held before."""
    objective = problem.objective
    earlier = [steps_of(term.simulate) for term in objective.terms]
    chosen: list[Steps | None] = []
    for term, prefix in zip(objective.terms, objective.prefixes, strict=True):
        rig = rig_of(term.simulate)
        try:
            chosen.append(rig.chosen_steps(*problem.trial_at(point, term)) if rig else None)
        except SimulationError as error:
            raise SimulationError(f"{prefix[:-1]}: {error}") from None

    needed = max((len(each.counts) for each in chosen if each), default=0)
    length = max((len(each.counts) for each in earlier if each), default=0)
    if needed > length:
        length = max(_SHORTEST, 2 ** int(np.ceil(np.log2(_SPARE * needed))))
    chosen = [each.padded(length) if each else None for each in chosen]
    if all(
        new is None or (old and all(map(np.array_equal, old, new))) for old, new in zip(earlier, chosen, strict=True)
    ):
        return False
    _hold(problem, chosen)
    return True


def borrow_steps(problem: Problem, lender: Problem, parts: int) -> None:
    """Hold the steps of a `lender`, each in so many `parts`, so that chance plays no part in how the two differ."""
    terms = zip(problem.objective.terms, lender.objective.terms, strict=True)
    _hold(problem, [_divided(steps_of(theirs.simulate), parts, rig_of(own.simulate)) for own, theirs in terms])


def _divided(steps: Steps | None, parts: int, rig: Rig | None) -> Steps | None:
    """With the reports of a `rig` whose times are divided too. None if a corner keeps the steps from meeting those."""
    if steps is None or rig is None or parts == 1:
        return steps
    steps = steps.divided(parts)
    times = np.asarray(rig.times)
    rounding = 8 * precision().eps * np.abs(times).max()
    reports = np.append(0, np.searchsorted(steps.times, times[1:] + rounding) - 1)
    return steps._replace(reports=reports) if np.allclose(steps.times[reports], times, rtol=0, atol=rounding) else None


def _hold(problem: Problem, chosen: list[Steps | None]) -> None:
    terms = zip(problem.objective.terms, chosen, strict=True)
    problem.rerun_with(
        [dataclasses.replace(term, simulate=with_rig(term.simulate, steps=each)) for term, each in terms]
    )


def steps_of(simulate: Partial) -> Steps | None:
    """Those that an experiment's `simulate` holds, if any."""
    rig = rig_of(simulate)
    return rig.steps if rig else None
