"""Standard errors and intervals: how well the data determine the numbers that a fit has found."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from jaxfem.fitting.covariance import CovarianceEstimator
from jaxfem.fitting.density import Density, Offsets
from jaxfem.fitting.experiments.base import Ambiguity, Comparison
from jaxfem.fitting.identifiability import Identifiability, hold_undetermined
from jaxfem.fitting.likelihood import Likelihood, Systematic, total_covariance
from jaxfem.fitting.linear_errors import LinearErrors, correlation_of, linear_errors
from jaxfem.fitting.lopsided import ProfiledEnds, profiled_ends
from jaxfem.fitting.problem import Problem
from jaxfem.fitting.region import Z_95, ConfidenceRegion
from jaxfem.fitting.tangent_errors import TangentErrors, region_of, tangent_errors


@dataclasses.dataclass(frozen=True)
class Uncertainty:
    """For each of the `numbers` at `point`. An error is infinite if the data do not determine the number.

    Such a one is `kept` at its given value if that fits as well. `noise`, `specimens` and `discretisation` are the
    parts of the errors. `collinearity` is how many times smaller an error would be if all the others were known.
    `open_questions` are other ways to read the data, each with the numbers to which it matters.
    Without a `density` and `along_tangent`, the errors are not known, and the `region` has no limits.
    """

    point: np.ndarray
    numbers: np.ndarray
    kept: np.ndarray
    noise: np.ndarray
    specimens: np.ndarray
    discretisation: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    correlation: np.ndarray
    collinearity: np.ndarray
    open_questions: list[tuple[Ambiguity, np.ndarray]]
    region: ConfidenceRegion
    density: Density | None = None
    along_tangent: TangentErrors | None = None

    @property
    def errors(self) -> np.ndarray:
        return np.hypot(self.from_data, self.discretisation)

    @property
    def from_data(self) -> np.ndarray:
        """The errors that would be left on an exact mesh."""
        return np.hypot(self.noise, self.specimens)


def assess(
    problem: Problem,
    comparisons: Mapping[str, Comparison],
    best: np.ndarray,
    others: Sequence[np.ndarray],
    converged: bool,
    remaining: np.ndarray,
) -> Uncertainty:
    """Of the `best` point of a `problem`, which fits these `comparisons`. Further descents ended at `others`.

    Each row of `remaining` is an independent error of the discretisation.
    """
    estimator = CovarianceEstimator(problem, comparisons)
    identified = hold_undetermined(estimator, best, others, converged)
    errors = linear_errors(estimator, identified, remaining)
    ends = ProfiledEnds.none(len(best))
    likelihood = _likelihood(estimator, identified, errors.systematic) if np.isfinite(remaining).all() else None
    if likelihood and converged:
        ends = profiled_ends(estimator, identified, likelihood, errors)
    if ends.instead is not None:
        identified = _moved(estimator, identified, ends.instead)
        errors = linear_errors(estimator, identified, remaining)

    known = np.isfinite(errors.noise)
    lower, upper = _intervals(problem, errors, ends)
    scales = errors.per_coordinate
    uncertainty = Uncertainty(
        point=identified.point,
        numbers=errors.numbers,
        kept=identified.kept,
        noise=errors.noise,
        specimens=errors.specimens,
        discretisation=errors.discretisation,
        lower=lower,
        upper=upper,
        correlation=correlation_of(identified.linear, errors.specimens * scales, remaining * scales, known),
        collinearity=identified.collinearity,
        open_questions=errors.open_questions,
        region=region_of(estimator, identified, errors, ends, likelihood is not None),
    )
    if likelihood is None:
        return uncertainty
    return dataclasses.replace(
        uncertainty,
        density=_density(estimator, identified, errors, likelihood, is_linear=not ends.walks and bool(known.all())),
        along_tangent=tangent_errors(estimator, identified.free, errors.systematic),
    )


def _density(
    estimator: CovarianceEstimator,
    identified: Identifiability,
    errors: LinearErrors,
    likelihood: Likelihood,
    is_linear: bool,
) -> Density:
    """Specimens may scatter far further than the noise reaches, and the model would curve over that distance. So where
    the fit `is_linear`, all errors but the noise are taken as offsets of the values.
    """
    problem = estimator.problem
    free = identified.free
    assert free.tangent is not None
    unasked = problem.coordinates.each(each.confined for each in problem.coordinates.unknowns)
    offsets = None
    if is_linear and (free.scatter or any(each.any() for each in errors.systematic)):
        none = Systematic(*(each[:0] for each in errors.systematic))
        noise_alone = identified._replace(free=dataclasses.replace(free, scatter=None))
        likelihood = _likelihood(estimator, noise_alone, none) or likelihood
        to_values = (errors.slopes[:, None] * free.tangent.factor)[~unasked]
        covariances = (total_covariance(noise_alone.free, none), total_covariance(free, errors.systematic))
        offsets = Offsets.of(*(to_values @ each @ to_values.T for each in covariances))
    marginal = likelihood.without(free.tangent.jacobian[:, unasked])
    return Density.of(problem, marginal, offsets, identified.point, errors.numbers, free.dof)


def _likelihood(
    estimator: CovarianceEstimator, identified: Identifiability, systematic: Systematic
) -> Likelihood | None:
    free = identified.free
    if free.tangent is None:
        return None
    # Exact data must not seem to determine what no real test could.
    finest = estimator.resolution / Z_95 if identified.undetermined.any() else 0.0
    errors = np.concatenate([array.ravel() for arrays in estimator.problem.errors(identified.best) for array in arrays])
    return Likelihood.of(free.tangent, total_covariance(free, systematic, finest), errors, free.dof)


def _moved(estimator: CovarianceEstimator, identified: Identifiability, point: np.ndarray) -> Identifiability:
    """To a `point` within the intervals, since the given values lie outside. What has no effect stays as given."""
    kept = identified.kept & ~identified.free.sensitive
    point = np.where(kept, identified.point, point)
    with estimator.problem.holding(np.isinf(identified.linear.std_errors) & identified.undetermined):
        return identified._replace(point=point, kept=kept, linear=estimator.linearised(point))


def _intervals(problem: Problem, errors: LinearErrors, ends: ProfiledEnds) -> tuple[np.ndarray, np.ndarray]:
    """The profile's ends where there are any, and else the linear ones; in either case round all that was visited."""
    coordinates = problem.coordinates
    least, most = coordinates.limits
    lower = errors.as_good.min(axis=0) - errors.reach + errors.shifts.clip(max=0).sum(axis=0)
    upper = errors.as_good.max(axis=0) + errors.reach + errors.shifts.clip(min=0).sum(axis=0)
    visited = np.array([errors.numbers, *map(coordinates.numbers, ends.visited)])
    lower = np.minimum(np.where(np.isnan(ends.lower), lower, ends.lower), visited.min(axis=0))
    upper = np.maximum(np.where(np.isnan(ends.upper), upper, ends.upper), visited.max(axis=0))
    return np.maximum(lower, least), np.minimum(upper, most)
