"""How well the data determine the numbers that a fit has found."""

import dataclasses
import itertools
from typing import NamedTuple

import numpy as np
from scipy import special

from jaxfem.fitting.noise import noise_covariance
from jaxfem.fitting.problem import Problem, as_curve, cost_of
from jaxfem.tensors import precision

_FEWEST_FREEDOMS = 5  # to judge an array's noise by itself
_SIGNIFICANT = 12.0  # in χ². A free kink that is fitted to noise often gains several
_FARTHEST_PROBE = 12.0


@dataclasses.dataclass(frozen=True)
class Uncertainty:
    """For each number. An error is infinite if the data do not determine it.

    `entanglement` is how many times smaller the error would be if all the others were known,
    and `inflation` how many times larger it is than for independent residuals.
    """

    errors: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    correlation: np.ndarray
    entanglement: np.ndarray
    inflation: np.ndarray


class _Linearised(NamedTuple):
    """In the fit's coordinates. `leverage` is the variance for residuals of unit variance."""

    spreads: np.ndarray
    correlation: np.ndarray
    leverage: np.ndarray
    entanglement: np.ndarray


def assess(problem: Problem, point: np.ndarray) -> Uncertainty:
    coordinates, softness = problem.coordinates, problem.objective.softness
    arrays = [
        _influence(array, soft) for each, soft in zip(problem.errors(point), softness, strict=True) for array in each
    ]
    problem.change(softness=0 * softness)
    (jacobian,) = problem.jacobians([point])
    jacobian, linear = jacobian.copy(), _linearised(jacobian, arrays)
    rough = np.flatnonzero(coordinates.each(u.rough for u in coordinates.unknowns) & np.isfinite(linear.spreads))
    for index in rough:  # the trend across the interval matters, not the slope at its middle
        step = np.clip(2 * linear.spreads[index], 1e-4, 0.1) * np.eye(len(point))[index]
        above, below = problem.residuals([point + step, point - step])
        if np.isfinite(above + below).all():
            jacobian[:, index] = (above - below) / (2 * step[index])
    linear = _linearised(jacobian, arrays) if len(rough) else linear
    problem.change(softness=softness)

    spreads = np.where(_open_above(problem, point, linear), np.inf, linear.spreads)
    errors = spreads * np.where(np.isinf(spreads), 1, coordinates.slopes(point))
    freedom = max(int(jacobian.any(axis=1).sum()) - len(point), 1)
    reach, numbers, (least, most) = (
        special.stdtrit(freedom, 0.975) * errors,
        coordinates.numbers(point),
        coordinates.limits,
    )
    known = np.where(np.isfinite(spreads), 1, np.nan)
    plain = np.sqrt(linear.leverage * sum(np.sum(array**2) for array in arrays) / freedom)
    return Uncertainty(
        errors,
        np.maximum(numbers - reach, least),
        np.minimum(numbers + reach, most),
        linear.correlation * np.outer(known, known),
        linear.entanglement,
        known * spreads / np.where(plain > 0, plain, np.nan),
    )


def _influence(residuals: np.ndarray, softness: float) -> np.ndarray:
    """The residuals that would make least squares scatter as the robust loss does, by Huber's formula."""
    square = (softness * residuals) ** 2
    slopes = ((1 - square) / (1 + square) ** 2)[residuals != 0]
    return residuals / (1 + square) / (max(slopes.mean(), 0.1) if len(slopes) else 1)


def _linearised(jacobian: np.ndarray, arrays: list[np.ndarray]) -> _Linearised:
    """The sandwich J⁺ Σ J⁺ᵀ, with the covariance Σ of the noise judged from the residuals."""
    size, tiny = jacobian.shape[1], np.sqrt(precision().eps)
    if not np.isfinite(jacobian).all() or not jacobian.any() or len(jacobian) <= size:
        return _Linearised(np.full(size, np.inf), np.full((size, size), np.nan), np.ones(size), np.ones(size))
    norms = np.linalg.norm(jacobian, axis=0)
    alive = norms > tiny * norms.max()
    scales = alive / np.where(alive, norms, 1)
    basis, singular, directions = np.linalg.svd(jacobian * scales, full_matrices=False)
    felt = singular > tiny * singular[0]
    basis, factor = basis[:, felt], scales[:, None] * directions[felt].T / singular[felt]
    lost = np.linalg.norm(directions[~felt], axis=0) > 1e-3

    ends = np.cumsum([0, *(array.size for array in arrays)])
    parts = [basis[first:last] for first, last in itertools.pairwise(ends)]
    squares = np.array([np.sum(array**2) for array in arrays])
    # A row that no value can change, and that has no error, is a missing value or a held node.
    counts = [np.sum((array.ravel() != 0) | part.any(axis=1)) for array, part in zip(arrays, parts, strict=True)]
    freedoms = np.array([count - np.sum(part**2) for count, part in zip(counts, parts, strict=True)])
    pooled = squares.sum() / max(freedoms.sum(), 1)
    variances = np.where(freedoms < _FEWEST_FREEDOMS, pooled, squares / freedoms.clip(1))
    noise = sum(
        noise_covariance(as_curve(array), as_curve(part.reshape(*array.shape, -1), 1), variance)
        for array, part, variance in zip(arrays, parts, variances, strict=True)
        if array.size
    )
    covariance, leverage = factor @ noise @ factor.T, np.sum(factor**2, axis=1)
    shape = covariance if squares.any() else factor @ factor.T
    lengths = np.sqrt(np.where(np.diag(shape) > 0, np.diag(shape), np.nan))
    entanglement = np.where(lost & alive, np.inf, np.sqrt(leverage) * norms)
    spreads = np.where(lost | ~alive, np.inf, np.sqrt(np.diag(covariance)))
    return _Linearised(spreads, shape / np.outer(lengths, lengths), leverage, entanglement)


def _reaches(spread: float) -> list[float]:
    """Changes of a logarithm that add at least six errors to the value. A loose one is also tried far beyond."""
    near = min(max(np.log1p(6 * spread), 1), _FARTHEST_PROBE)
    return [near, 5] if spread > 0.03 and near < 4 else [near]


def _open_above(problem: Problem, point: np.ndarray, linear: _Linearised) -> np.ndarray:
    """Which parameters fit nearly as well when they are far larger, though their slope says otherwise.

    A yield stress that is never reached is fitted to the noise of the last few points, and gets a small error.
    """
    coordinates, found = problem.objective.trial.parameters, np.zeros(len(point), bool)
    candidates = np.flatnonzero(np.isfinite(coordinates.limits[0]) & np.isfinite(linear.spreads[: coordinates.size]))
    numbers, slopes, probes = coordinates.numbers(point), coordinates.slopes(point), []
    for index in candidates.tolist():
        for probe in point + np.outer(_reaches(linear.spreads[index]), np.eye(len(point))[index]):
            if coordinates.numbers(probe)[index] - numbers[index] > 5 * slopes[index] * linear.spreads[index] > 0:
                probes.append((index, probe))
    (jacobian,), (residuals,) = problem.jacobians([point]), problem.residuals([point])

    def fits_as_well(index: int, far: np.ndarray, jacobian: np.ndarray) -> bool:
        """Once the other values have adapted along `jacobian`."""
        others = np.delete(jacobian, index, axis=1)
        if not (np.isfinite(far).all() and np.isfinite(others).all()):
            return False
        rise = 2 * (cost_of(far - others @ np.linalg.lstsq(others, far)[0]) - cost_of(residuals))
        return rise * linear.leverage[index] < _SIGNIFICANT * linear.spreads[index] ** 2

    for (index, probe), far in zip(probes, problem.residuals([probe for _, probe in probes]), strict=True):
        # The Jacobian in hand can only rule a probe out; one that passes is worth its own.
        found[index] |= fits_as_well(index, far, jacobian) and fits_as_well(index, far, *problem.jacobians([probe]))
    return found
