"""The best point of a fit, and the ways to find it again when the problem has changed."""

import dataclasses
from typing import NamedTuple

import numpy as np

from jaxfem.errors import SimulationError
from jaxfem.fitting.held_steps import hold_steps
from jaxfem.fitting.journal import Descent
from jaxfem.fitting.posing import Posed
from jaxfem.fitting.robust import polished, rescale
from jaxfem.fitting.search import Search, best_of

_MOST_SETTLINGS = 3


class Optimum(NamedTuple):
    """The `descents` from several starts, those that agree with their best, and that one as it was taken further."""

    best: Descent
    descents: list[Descent]
    agreeing: list[bool]
    doubts: tuple[str, ...] = ()


@dataclasses.dataclass(frozen=True)
class Searcher:
    """One `search`, and so one journal, for all the problems of a fit. `batched` is as for `pose`."""

    search: Search
    starts: int | None
    seed: int
    batched: bool

    def among(self, posed: Posed, descents: list[Descent]) -> Optimum:
        """The best of the `descents`, with the robust loss's scale and the held steps made to suit it."""
        agreeing = self.search.agreeing(descents)
        optimum = Optimum(self._polished(posed, best_of(descents)), descents, agreeing)
        for _ in range(_MOST_SETTLINGS):
            point = optimum.best.point
            try:
                if not (optimum.best.converged and hold_steps(posed.problem, point)):
                    break
            except SimulationError as error:
                return optimum._replace(doubts=(f"with steps of its own choice, the fitted model fails: {error}",))
            optimum = self.moved(posed, optimum)
            if posed.problem.coordinates.same(point, optimum.best.point):
                break
        return optimum

    def moved(self, posed: Posed, optimum: Optimum) -> Optimum:
        """For a problem that has changed a little since it had this `optimum`."""
        self.search.problem = posed.problem
        return optimum._replace(best=self._polished(posed, *self.search.descend(optimum.best.point)))

    def anew(self, posed: Posed, guess: np.ndarray) -> Optimum:
        """From a `guess`, and from the fit's own starts."""
        self.search.problem = posed.problem
        rescale(posed.problem, list(posed.fitted.values()), guess)
        return self.among(posed, self.search.from_starts(self.starts, self.seed, known=self.search.descend(guess)))

    def _polished(self, posed: Posed, descent: Descent) -> Descent:
        return polished(self.search, list(posed.fitted.values()), descent)
