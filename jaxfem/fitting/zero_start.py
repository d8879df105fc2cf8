"""A size for numbers that are given as zero, which says nothing of their units."""

import dataclasses

import numpy as np

from jaxfem.fitting.coordinates import Coordinates, Unknown
from jaxfem.fitting.problem import Problem

_EFFECT = 0.1  # of the residual at the start
_FIRST_SIZE = 1e-6
_MOST_TRIES = 8


def size_zeros(problem: Problem) -> None:
    """Move each start that lies on its only bound inside, and give a scale to each that is zero and has no bound.

    The size is the one that changes the residual by a tenth.
    """
    given = list(problem.objective.trial.parameters.unknowns)
    pending = [index for index, each in enumerate(given) if _sizeless(each).any()]
    if not pending:
        return
    current = list(given)
    # Some act only together, as Voce's stress and rate do. They are tried again with the others at 1.
    for _ in range(2):
        unsized = []
        for index in pending:
            size = _size(problem, current, index, given[index])
            current[index] = _moved(given[index], size or 1.0)
            if size is None:
                unsized.append(index)
        pending = unsized
    for index, each in enumerate(given):
        if np.isinf([each.bounds.lower, each.bounds.upper]).all() and _sizeless(each).any():
            current[index] = dataclasses.replace(each, scale=np.abs(current[index].start).max())
    problem.restart(Coordinates(current))


def _sizeless(unknown: Unknown) -> np.ndarray:
    lower = unknown.bounds.lower
    upper = unknown.bounds.upper
    if np.isinf([lower, upper]).all():
        return np.full(unknown.start.shape, not unknown.start.any())
    return (unknown.start == lower) | (unknown.start == upper)


def _moved(unknown: Unknown, size: float) -> Unknown:
    inwards = -1 if np.isfinite(unknown.bounds.upper) else 1
    return dataclasses.replace(unknown, start=np.asarray(unknown.start + inwards * size * _sizeless(unknown)))


def _size(problem: Problem, unknowns: list[Unknown], index: int, given: Unknown) -> float | None:
    """By the secant method. None if no size has that effect."""

    def residuals(size: float) -> np.ndarray:
        problem.restart(Coordinates([*unknowns[:index], _moved(given, size), *unknowns[index + 1 :]]))
        return problem.residuals([np.zeros(problem.coordinates.size)])[0]

    at_zero = residuals(0.0)
    wanted = _EFFECT * np.linalg.norm(at_zero)
    size = _FIRST_SIZE
    if not wanted > 0:
        return size
    for _ in range(_MOST_TRIES):
        effect = np.linalg.norm(residuals(size) - at_zero)
        if wanted / 3 < effect < 3 * wanted:
            return size
        size *= 1e-2 if not np.isfinite(effect) else float(np.clip(wanted / max(effect, 1e-3 * wanted), 1e-3, 1e3))
    return None
