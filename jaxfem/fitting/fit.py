"""Find the parameters that make a residual small."""

import dataclasses
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import optax
from scipy.stats import qmc

from jaxfem.errors import FitError, FitWarning, InputError, check_count
from jaxfem.fitting.coordinates import Coordinates
from jaxfem.fitting.gradient_descent import GradientDescent
from jaxfem.fitting.levenberg_marquardt import LevenbergMarquardt
from jaxfem.fitting.problem import Outcome, Problem, cost_of
from jaxfem.fitting.uncertainty import errors_and_correlation
from jaxfem.model import Model
from jaxfem.paths import replace

_FEW_PARAMETERS = 20
_MOST_STARTS = 8


class Iterate(NamedTuple):
    """What a callback is given at each iteration. Both counts begin at 0."""

    start: int
    iteration: int
    values: dict[str, Any]
    cost: float


class Start(NamedTuple):
    """One descent: where it began and ended, its cost at each iteration, and whether it found the result."""

    initial: dict[str, Any]
    values: dict[str, Any]
    costs: list[float]
    agrees: bool


@dataclasses.dataclass(frozen=True)
class FitResult:
    """The best of all starts. `cost` is half the sum of the squared residuals.

    `errors` are standard errors, and `correlation` is in the order of `values`. Both take the
    residuals to be independent, and are None for more than 20 numbers. `doubts` says in words
    what, if anything, should make one wary of the result.
    """

    values: dict[str, Any]
    errors: dict[str, Any] | None
    correlation: np.ndarray | None
    cost: float
    rms: float
    converged: bool
    doubts: list[str]
    model: Any = dataclasses.field(repr=False)
    starts: list[Start] = dataclasses.field(repr=False)


def fit(
    residual: Callable[[Any], Any],
    model: Any,
    start: Mapping[str, Any],
    optimizer: optax.GradientTransformation | LevenbergMarquardt | None = None,
    *,
    bounds: Mapping[str, tuple[float, float]] | None = None,
    starts: int | None = None,
    max_iterations: int | None = None,
    seed: int = 0,
    callback: Callable[[Iterate], None] | None = None,
) -> FitResult:
    """Minimise the squares of `residual(model)` over the values at the paths in `start`.

    `model` may also be a material. The optimiser is Levenberg–Marquardt for up to 20 numbers and
    L-BFGS for more, unless one is given. `bounds` narrows the parameters' declared ranges.
    By default a few parameters get further starts, up to 8, until two have found the best point.
    """
    for name, count in {"starts": starts, "max_iterations": max_iterations}.items():
        check_count(name, 1 if count is None else count)
    check_count("seed", seed, least=0)
    coordinates = Coordinates(model, start, bounds or {})
    few = coordinates.size <= _FEW_PARAMETERS
    model = with_fixed_formulation(model, coordinates)
    problem = Problem(residual, model, coordinates)
    first = problem.residuals(np.zeros(coordinates.size))
    if not len(first) or cost_of(first) == np.inf:
        residual(replace(model, coordinates.values(np.zeros(coordinates.size))))  # outside jit, a run says why
        raise FitError(f"at the start the residual has {len(first)} entries, {np.sum(~np.isfinite(first))} not finite")
    method = _method(optimizer or (LevenbergMarquardt() if few else optax.lbfgs()), problem, cost_of(first))

    def plain(values: Mapping[str, Any]) -> dict[str, Any]:
        return {path: np.asarray(value) if np.ndim(value) else float(value) for path, value in values.items()}

    outcomes: list[Outcome] = []
    trails: list[tuple[np.ndarray, list[float]]] = []

    def watch(point: np.ndarray, cost: float) -> bool:
        costs = trails[-1][1]
        if callback:
            callback(Iterate(len(outcomes), len(costs), plain(coordinates.values(point)), cost))
        costs.append(cost)
        return any(
            known.converged and coordinates.same(point, known.point) and cost >= known.cost for known in outcomes
        )

    for origin in _origins(coordinates.size, starts or (_MOST_STARTS if few else 1), seed):
        trails.append((origin, []))
        outcomes.append(method.descend(problem, origin, max_iterations, watch))
        best = min(outcomes, key=lambda outcome: outcome.cost)
        agreeing = [coordinates.same(outcome.point, best.point) for outcome in outcomes]
        if starts is None and sum(agreeing) >= 2:
            break

    errors = correlation = None
    converged = best.converged
    if few:
        jacobian = problem.jacobian(best.point) if best.jacobian is None else best.jacobian
        converged &= bool(jacobian.any())  # a plateau is no minimum
        spreads, correlation = errors_and_correlation(jacobian, best.cost)
        errors = plain(coordinates.split(spreads * coordinates.slopes(best.point)))
    values = coordinates.values(best.point)
    tried = [
        Start(plain(coordinates.values(origin)), plain(coordinates.values(outcome.point)), costs, agrees)
        for (origin, costs), outcome, agrees in zip(trails, outcomes, agreeing, strict=True)
    ]
    rms = float(np.sqrt(2 * best.cost / len(first)))
    doubts = _doubts(converged, errors, coordinates.bounds_reached(best.point), tried)
    if not converged:
        warnings.warn("; ".join(doubts), FitWarning, stacklevel=2)
    return FitResult(
        plain(values), errors, correlation, best.cost, rms, converged, doubts, replace(model, values), tried
    )


def with_fixed_formulation(model: Any, coordinates: Coordinates) -> Any:
    """The model, with the cure for locking if any value within the bounds would need it."""
    extremes = {path: value for path, value in coordinates.near_upper_bounds().items() if path.startswith("material.")}
    if not isinstance(model, Model) or not extremes:
        return model
    return replace(replace(model, extremes), {"material": model.material})


def _method(optimizer: Any, problem: Problem, first_cost: float) -> LevenbergMarquardt | GradientDescent:
    if isinstance(optimizer, LevenbergMarquardt):
        return optimizer
    if isinstance(optimizer, optax.GradientTransformation):
        return GradientDescent(optimizer, problem, first_cost)
    raise InputError(f"optimizer must be an optax optimiser or LevenbergMarquardt(), not {optimizer!r}")


def _origins(size: int, count: int, seed: int) -> Iterator[np.ndarray]:
    """The given start, three within a factor of 3 of it, and the rest within a factor of 20."""
    yield np.zeros(size)
    sampler = qmc.LatinHypercube(size, seed=seed)
    for factor, number in ((3, min(count - 1, 3)), (20, max(count - 4, 0))):
        yield from np.log(factor) * (2 * sampler.random(number) - 1)


def _doubts(converged: bool, errors: dict[str, Any] | None, bounds: dict[str, float], starts: list[Start]) -> list[str]:
    doubts = [] if converged else ["the fit did not converge; try other starts, or more max_iterations"]
    doubts += [f"{path} is at its bound, {bound:g}, so its error means little" for path, bound in bounds.items()]
    undetermined = [path for path, error in (errors or {}).items() if np.isinf(error).any() and path not in bounds]
    if undetermined:
        doubts.append(f"the data do not determine {', '.join(undetermined)} near this result")
    if sum(start.agrees for start in starts) == 1 < len(starts):
        doubts.append(f"only one of {len(starts)} starts found this result, so a better one may exist")
    return doubts
