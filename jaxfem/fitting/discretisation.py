"""How far to refine a fit's meshes and steps, and what error they leave in its values."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jaxfem.errors import JaxfemError
from jaxfem.fitting.correction import CorrectedFit
from jaxfem.fitting.experiments.specimen import Rig, rig_of
from jaxfem.fitting.levels import CELLS_HALVED, FACETS_ROUNDED, ORDER_RAISED, STEPS_HALVED, Change, Level, is_linear
from jaxfem.fitting.result import Refined

# What a halving leaves is as much as it changed if convergence is of first order, as at a crack, and is less otherwise.
_SHARE_LEFT = 0.6  # of a shift: the standard error whose 95% interval just exceeds it
_SHARE_LEFT_BY_TETS = 0.25  # most of what raising their order changes is locking, which leaves nothing behind
_UNSEEN = 0.3  # times nodes^(-2/dimension), which goes as h²: the share of a value that both orders may miss alike
_GREATEST_GAIN = 16  # of halving quadratic cells
_SLOWEST = 0.8  # a ratio of successive changes, beyond which they do not converge
_SERIOUS = 4  # times a small error: one that is worth a long run, or else a doubt
_CLEAR_MISFIT = 0.03
_WORSE = 3  # times the misfit; less may come from a start that was given on the coarse nodes

# A run's work is its nodes times its steps. A limit on its time would make the result depend on the machine.
_LITTLE_WORK = 3e5
_MOST_WORK = 1e6
_FEWEST_STEPS = 10  # for the set-up and the first factorisation

_AS_GIVEN = 'discretisation = "as_given"'


class Discretisation(NamedTuple):
    """Each row of `remaining` is an independent error, as the standard error that it gives each number.

    It is infinite if nothing finer could be run.
    """

    remaining: np.ndarray
    refinements: list[Refined]
    doubts: list[str]


def refined(fit: CorrectedFit) -> tuple[CorrectedFit, Discretisation]:
    """The `fit`, corrected for its meshes and then for its steps."""
    study = _Study(fit)
    remaining = [study.refine_meshes(), study.refine_steps(), *study.open_questions]
    return study.fit, Discretisation(np.array(remaining), study.refinements, study.doubts)


class _Study:
    """`open_questions` are the errors from changes that may or may not bring the model nearer to the specimen."""

    def __init__(self, fit: CorrectedFit) -> None:
        self.fit = fit
        self.refinements = [_record("as given", fit)]
        self.open_questions: list[np.ndarray] = []
        self.doubts: list[str] = []
        self._unknown = np.full(len(fit.numbers), np.inf)
        self._rejected = False

    @property
    def _rigs(self) -> dict[str, Rig]:
        """Of the fitted experiments that are on a mesh."""
        terms = zip(self.fit.base.fitted, self.fit.base.problem.objective.terms, strict=False)
        return {name: rig for name, term in terms if (rig := rig_of(term.simulate))}

    def refine_meshes(self) -> np.ndarray:
        """The error that the size of the cells leaves."""
        meshes = [self.fit.level.mesh(name) for name in self._rigs]
        remaining = self._unknown
        unseen = np.zeros_like(remaining)
        if (shift := self._make(ORDER_RAISED)) is not None and all(map(is_linear, meshes)):
            only_tets = all(mesh.cells.keys() == {"tet4"} for mesh in meshes)
            unseen = _UNSEEN * self.fit.level.nodes ** (-2 / self.fit.level.dimension) * self.fit.numbers
            remaining = np.copysign(
                np.hypot((_SHARE_LEFT_BY_TETS if only_tets else _SHARE_LEFT) * shift, unseen), shift
            )
        if not self._rejected and (shift := self._make(FACETS_ROUNDED)) is not None:
            self.open_questions.append(_SHARE_LEFT * shift)  # the facets may be the specimen's true shape

        def work() -> float:
            return CELLS_HALVED.growth(self.fit.level.dimension) * self._work(self.fit.level)

        made = len(self.refinements)
        remaining = self._halve(CELLS_HALVED, work, remaining)
        # A shift may be small because two errors cancel in it, such as those of the stiffness and of the mass.
        least = np.abs(unseen) / _GREATEST_GAIN ** (len(self.refinements) - made)
        return np.copysign(np.maximum(np.abs(remaining), least), remaining)

    def refine_steps(self) -> np.ndarray:
        """The error that the length of the steps leaves."""
        if all(rig.integrator.is_linear for rig in self._rigs.values()):
            return np.zeros_like(self._unknown)
        self._rejected = False

        def work() -> float:
            return self._work(self.fit.base.level.with_fineness(2 * self.fit.level.fineness))

        before = self.fit.numbers
        remaining = self._halve(STEPS_HALVED, work, self._unknown)
        # The steps are halved on the coarse mesh, whose faces meet a tool with jolts that a finer one would not have.
        target = self.fit.base.problem.objective.trial.target
        if any(rig.model(target, np.zeros(())).touching for rig in self._rigs.values()):
            self.open_questions.append(_SHARE_LEFT * (self.fit.numbers - before))
        return remaining

    def _halve(self, change: Change, work: Callable[[], float], remaining: np.ndarray) -> np.ndarray:
        """What is left of the `remaining` error once it is small, or the next halving would be too much `work`."""
        changes: list[float] = []
        rate = 0.0
        # Two orders can be wrong alike, as across a twisted bar of one cell, so even a small error gets one halving.
        while not self._rejected and rate < _SLOWEST and not (changes and self.fit.is_small(remaining)):
            budget = _LITTLE_WORK if self.fit.is_small(remaining / _SERIOUS) else _MOST_WORK
            if (work() > budget and np.isfinite(remaining).all()) or (shift := self._make(change)) is None:
                break
            if changes and changes[-1]:
                rate = min(self.fit.change / changes[-1], _SLOWEST)
            changes.append(self.fit.change)
            remaining = _SHARE_LEFT * max(rate / (1 - rate), 1) * shift  # the rest of a geometric series

        if self._rejected:  # which has an error and a doubt of its own
            return np.nan_to_num(remaining, posinf=0)
        if np.isinf(remaining).all():
            self.doubts.append(
                f"the error of the {change.subject} is not known, so there are no intervals "
                f"({self.refinements[-1].failure}); {_AS_GIVEN} gives those of this very mesh and these steps"
            )
        elif not self.fit.is_small(remaining / _SERIOUS):
            self.doubts.append(
                f"the values do not settle with the {change.name}, as when a load or a support acts on one point"
                if rate == _SLOWEST
                else f"the error of the {change.subject} is corrected only in part, which widens the intervals"
            )
        return remaining

    def _make(self, change: Change) -> np.ndarray | None:
        """How far a `change` moves each number. None if there is nothing to change, or it fails or is rejected."""
        before = self.fit
        misfit = before.misfit
        try:
            if (level := change.make(before.level)) is None:
                return None
            after = before.at(level)
        except JaxfemError as error:
            self.refinements.append(Refined(change.name, failure=str(error)))
            return None
        shift = after.numbers - before.numbers
        if after.misfit > max(_WORSE * misfit, _CLEAR_MISFIT):
            self._rejected = True
            self.open_questions.append(_SHARE_LEFT * shift)
            reason = f"the misfit grows from {misfit:.1%} to {after.misfit:.1%}"
            self.refinements.append(Refined(change.name, failure=reason))
            self.doubts.append(
                f"with the {change.name} {reason}, so the values are not corrected for that, and the intervals hold "
                f"both results; if the data came from this very mesh and these steps, give {_AS_GIVEN}"
            )
            return None
        self.fit = after
        self.refinements.append(_record(change.name, after))
        return shift

    def _work(self, level: Level) -> float:
        """Of the costliest run at that `level`."""
        parts = level.fineness // self.fit.base.level.fineness
        steps = {name: max(parts * _step_count(rig), _FEWEST_STEPS) for name, rig in self._rigs.items()}
        return max(level.mesh(name).node_count * count for name, count in steps.items())


def _record(change: str, fit: CorrectedFit) -> Refined:
    values = fit.base.problem.objective.trial.parameters.named(fit.numbers)
    return Refined(change, fit.level.nodes, fit.level.fineness, values)


def _step_count(rig: Rig) -> int:
    """As static ones. Inertia makes a step far cheaper to solve, and the explicit steps of an interval count as one."""
    count = len(rig.times) * ((rig.substeps or 1) if rig.integrator.iterates else 1)
    if rig.steps is not None:
        count = int(np.count_nonzero(rig.steps.counts))
    return count // 4 if rig.integrator.has_inertia else count
