"""How well the data determine the numbers that a fit has found."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np
from scipy import special

from jaxfem.fitting.assessor import Assessor
from jaxfem.fitting.experiments.base import Comparison
from jaxfem.fitting.linearised import Linearised
from jaxfem.fitting.problem import Problem
from jaxfem.fitting.undetermined import settle

_MATTERS = 0.01  # of a value
_MARGIN = 1.25  # for the smaller difference between the strains


@dataclasses.dataclass(frozen=True)
class Uncertainty:
    """For each of the `numbers` at `point`. An error is infinite if the data do not determine the number.

    Such a one is `kept` at its given value if that fits as well. `noise` and `specimens` are the parts of the
    errors. `entanglement` is how many times smaller an error would be if all the others were known.
    `other_measure` is the change, where it matters, if data of no stated measure are engineering values.
    """

    point: np.ndarray
    numbers: np.ndarray
    kept: np.ndarray
    noise: np.ndarray
    specimens: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    correlation: np.ndarray
    entanglement: np.ndarray
    other_measure: np.ndarray

    @property
    def errors(self) -> np.ndarray:
        return np.hypot(self.noise, self.specimens)


def assess(
    problem: Problem,
    comparisons: Mapping[str, Comparison],
    best: np.ndarray,
    others: Sequence[np.ndarray],
    converged: bool,
) -> Uncertainty:
    """Of the `best` point of a `problem`, which fits these `comparisons`. Further descents ended at `others`."""
    coordinates = problem.coordinates
    settled = settle(Assessor(problem, comparisons), best, others, converged)
    point, linear, undetermined, kept, entanglement, rivals = settled
    numbers = np.where(kept, coordinates.given, coordinates.numbers(point))
    known = ~undetermined & np.isfinite(linear.spreads)
    slopes = coordinates.slopes(point) * known
    student = special.stdtrit(linear.freedom, 0.975)

    noise = slopes * np.where(known, linear.spreads, 0)
    specimens = np.zeros(len(point))
    reach = student * noise
    to_mean = np.zeros(len(point))
    if scatter := linear.scatter:
        to_mean = slopes * scatter.to_mean
        seen = slopes * np.sqrt(np.diag(scatter.covariance))
        unseen = slopes * np.sqrt(scatter.unseen)
        specimens = np.sqrt(np.maximum(seen**2 + unseen**2 - noise**2, 0))
        reach = np.maximum(reach, np.hypot(special.stdtrit(scatter.freedom, 0.975) * seen, student * unseen))

    # The interval must hold wherever the undetermined numbers lie, and whichever measure the data are in.
    as_good = np.array([numbers, *map(coordinates.numbers, rivals)])
    noise += known * np.abs(as_good - numbers).max(axis=0) / student
    other_measure = slopes * _shift_by_measure(linear, comparisons)
    other_measure *= np.abs(other_measure) > np.maximum(_MATTERS * np.abs(numbers), np.hypot(noise, specimens))
    reach = np.where(known, reach, np.inf)
    shifts = np.array([other_measure, to_mean])
    least, most = coordinates.limits
    return Uncertainty(
        point=point,
        numbers=numbers,
        kept=kept,
        noise=np.where(known, noise, np.inf),
        specimens=specimens,
        lower=np.maximum(as_good.min(axis=0) + shifts.clip(max=0).sum(axis=0) - reach, least),
        upper=np.minimum(as_good.max(axis=0) + shifts.clip(min=0).sum(axis=0) + reach, most),
        correlation=_correlation(linear, specimens / np.where(slopes > 0, slopes, 1), known),
        entanglement=entanglement,
        other_measure=other_measure,
    )


def _shift_by_measure(linear: Linearised, comparisons: Mapping[str, Comparison]) -> np.ndarray:
    """An engineering stress is the true one over 1 + strain."""
    if all(each.unstated_strain is None for each in comparisons.values()):
        return np.zeros(len(linear.spreads))
    changes = []
    for each in comparisons.values():
        changes.append(np.zeros(each.weights.shape))
        if each.unstated_strain is not None:
            changes[-1][:, 0] = each.weights[:, 0] * each.readings.measured[:, 0] * each.unstated_strain
    return _MARGIN * linear.inverse @ np.concatenate([change.ravel() for change in changes])


def _correlation(linear: Linearised, specimens: np.ndarray, known: np.ndarray) -> np.ndarray:
    covariance = linear.noise
    if linear.scatter:
        lengths = np.sqrt(np.diag(linear.scatter.covariance))
        shares = specimens / np.where(lengths > 0, lengths, 1)
        covariance = covariance + linear.scatter.covariance * np.outer(shares, shares)
    lengths = np.sqrt(np.where(known & (np.diag(covariance) > 0), np.diag(covariance), np.nan))
    return covariance / lengths / lengths[:, None]
