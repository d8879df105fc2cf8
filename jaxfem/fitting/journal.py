"""The record of a fit's descents, from which an interrupted fit goes on."""

import contextlib
import dataclasses
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jaxfem.errors import InputError
from jaxfem.fitting.problem import Problem, cost_of
from jaxfem.parameters import declared_values
from jaxfem.paths import replace
from jaxfem.tensors import precision

VERSION = 3
_ANOTHER_FIT = "the fit to resume had other data, or another model, start, loss or bounds"


@dataclasses.dataclass
class Descent:
    """One way down from `origin`. `point` is its best so far, and `costs` are those of its iterations."""

    origin: np.ndarray
    point: np.ndarray
    cost: float = np.inf
    costs: list[float] = dataclasses.field(default_factory=list)
    converged: bool = False


class Journal(NamedTuple):
    """Every descent so far, in order. The paths and the `signature` tell which fit it belongs to."""

    paths: list[str]
    signature: np.ndarray
    descents: list[Descent]
    version: int = VERSION


def new_journal(problem: Problem) -> Journal:
    """Signed with the first cost, the penalties, the starts, the bounds, and the size of each value of the model."""
    coordinates = problem.coordinates
    origin = np.zeros(coordinates.size)
    trial = problem.objective.trial
    model = replace(trial.target, trial.parameters.named(trial.parameters.numbers(origin)))
    signature: list[ArrayLike] = [
        [cost_of(*problem.residuals([origin]))],
        [each.weight + each.sharp for each in problem.objective.roughness],
        coordinates.numbers(origin),
        *coordinates.limits,
        [np.abs(np.asarray(values, float)).sum() for _, values, _ in declared_values(model)],
    ]
    return Journal([unknown.path for unknown in coordinates.unknowns], np.concatenate(signature), [])


def saved_descents(saved: Journal, new: Journal) -> list[Descent]:
    """Copies of the `saved` descents, or an error if they are of another fit than the `new` journal."""
    signature = new.signature[: len(saved.signature)] if saved.version == 1 else new.signature
    if saved.paths != new.paths or not _alike(saved.signature, signature):
        raise InputError(_ANOTHER_FIT)
    return [dataclasses.replace(each, costs=list(each.costs)) for each in saved.descents]


def check_cost(problem: Problem, descent: Descent, first_cost: float) -> None:
    """Raise unless a saved `descent` still has its cost. A change that the start does not feel shows there."""
    if descent.cost < np.inf:
        now = cost_of(*problem.residuals([descent.point]))
        if not np.isclose(now, descent.cost, rtol=precision().eps ** 0.3, atol=precision().eps ** 0.7 * first_cost):
            raise InputError(_ANOTHER_FIT)


def up_to_date(saved: Journal, problem: Problem) -> Journal:
    """An earlier version's costs may no longer hold: it trimmed no data, or had other steps, elements or laws.

    Its best values then become the point from which a new first descent goes on.
    """
    if saved.version == VERSION:
        return saved
    new = new_journal(problem)
    with contextlib.suppress(InputError):
        for first in saved_descents(saved, new)[:1]:
            check_cost(problem, first, new.signature[0])
        return saved
    parameters = problem.objective.trial.parameters
    paths = [unknown.path for unknown in parameters.unknowns]
    starts = saved.signature[1 + len(problem.objective.roughness) :][: parameters.size]
    if saved.paths[: len(paths)] != paths or not _alike(starts, parameters.given):
        raise InputError(_ANOTHER_FIT)
    origin = np.zeros(problem.coordinates.size)
    point = origin.copy()
    if saved.descents:
        point[: parameters.size] = min(saved.descents, key=lambda each: each.cost).point[: parameters.size]
    usable = cost_of(*problem.residuals([point])) < new.signature[0]
    return new._replace(descents=[Descent(origin, point if usable else origin)])


def _alike(first: np.ndarray, second: np.ndarray) -> bool:
    return first.shape == second.shape and np.allclose(first, second, rtol=1e-6, atol=0)
