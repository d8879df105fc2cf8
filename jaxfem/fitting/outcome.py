"""From the best point of a search to the result of a fit."""

import dataclasses
from typing import Any

import numpy as np

from jaxfem.errors import JaxfemError
from jaxfem.fitting import doubts
from jaxfem.fitting.bands import with_bands, with_fitted_bands
from jaxfem.fitting.coordinates import Coordinates
from jaxfem.fitting.discretisation import Discretisation
from jaxfem.fitting.journal import Descent
from jaxfem.fitting.optimum import Optimum
from jaxfem.fitting.posing import Posed, comparison_at
from jaxfem.fitting.prediction import predict_one, predictions
from jaxfem.fitting.problem import cost_of
from jaxfem.fitting.residual_curves import specimen_names
from jaxfem.fitting.result import FitResult, Start
from jaxfem.fitting.uncertainty import Uncertainty, assess
from jaxfem.paths import replace

_RIPPLE = 0.05  # of the cost: a kink that moves past the rows leaves shallow minima side by side


def outcome(posed: Posed, optimum: Optimum, few: bool, refined: Discretisation | None) -> FitResult:
    """Only a `few` numbers get errors. Unless they were `refined`, the meshes and the steps count as exact."""
    problem, comparisons, level, _ = posed
    best, descents, agreeing, _ = optimum
    coordinates = problem.coordinates
    objective = problem.objective
    parameters = objective.trial.parameters
    fitted = posed.fitted
    converged = best.converged and (not few or bool(problem.jacobians([best.point])[0].any()))  # not on a plateau
    others = [each.point for each in descents if each.converged and each is not best]
    remaining = refined.remaining if refined else np.zeros((0, coordinates.size))
    uncertainty = assess(problem, fitted, best.point, others, converged, remaining) if few else None
    point = uncertainty.point if uncertainty else best.point
    numbers = uncertainty.numbers if uncertainty else coordinates.numbers(point)
    found = replace(objective.trial.target, parameters.named(numbers[: parameters.size]))
    residuals = np.concatenate([array.ravel() for arrays in problem.errors(point) for array in arrays])
    experiments = predictions(problem, fitted, point) if fitted else {}
    region = uncertainty.region if uncertainty else None
    if uncertainty and uncertainty.along_tangent:
        experiments, noise = with_fitted_bands(experiments, fitted, uncertainty.along_tangent)
        region = dataclasses.replace(uncertainty.region, noise=noise)

    if uncertainty:
        alike = [_is_within_errors(each, best, coordinates, uncertainty) for each in descents]
        agreeing = np.logical_or(alike, agreeing).tolist()

    cautions = [] if converged else ["the fit did not converge; try other starts, or more max_iterations"]
    cautions += optimum.doubts
    cautions += refined.doubts if refined else []
    cautions += doubts.about_values(parameters, point, uncertainty)
    cautions += doubts.about_starts(parameters, descents, agreeing, uncertainty, len(residuals))
    if not few and not objective.roughness:
        cautions.append("there are too many values for error bars, and no penalty keeps them from following the noise")
    held_out = [name for name in comparisons if name not in fitted]
    level = level.with_fineness(max(level.fineness // 2, 1))  # the last halving only showed that these steps will do
    for name in held_out:
        try:
            comparison = comparison_at(level, posed, name)
            experiments[name] = predict_one(name, comparison, found)
            if region:
                experiments[name] = with_bands(experiments[name], comparison, found, region)
        except JaxfemError as error:  # the fit itself is too costly to lose
            cautions.append(f"a held-out experiment could not be predicted: {error}")
    cautions += doubts.about_misfits(experiments)
    cautions += doubts.about_volume_change(found, experiments)
    cautions += doubts.about_stability(found)

    def start(descent: Descent, agrees: bool) -> Start:
        moved = descent.origin.any() and not objective.roughness
        initial = coordinates.numbers(descent.origin) if moved else coordinates.given
        reached = coordinates.numbers(descent.point)
        return Start(coordinates.reported(initial), coordinates.reported(reached), descent.costs, agrees)

    return FitResult(
        values=coordinates.reported(numbers),
        **_error_fields(coordinates, uncertainty),
        cost=best.cost if point is best.point else cost_of(*problem.residuals([point])),
        rms=float(np.sqrt(np.mean(residuals**2))),
        converged=converged,
        doubts=cautions,
        model=found,
        starts=list(map(start, descents, agreeing)),
        experiments=experiments,
        penalty_weights={each.path: float(each.weight) for each in objective.roughness},
        cross_validation=[],
        refinements=refined.refinements if refined else [],
        specimens=len(set(specimen_names(fitted))),
        region=region,
        density=uncertainty.density if uncertainty else None,
    )


def _is_within_errors(descent: Descent, best: Descent, coordinates: Coordinates, uncertainty: Uncertainty) -> bool:
    """Whether the `descent` ended where the data cannot tell it from the `best` one."""
    end = coordinates.numbers(descent.point)
    if np.isinf(uncertainty.noise).any():  # descents may end anywhere along what is not determined
        return bool(((uncertainty.lower <= end) & (end <= uncertainty.upper)).all())
    is_near = (np.abs(end - coordinates.numbers(best.point)) <= uncertainty.from_data).all()
    return bool(is_near and descent.cost <= (1 + _RIPPLE) * best.cost)


def _error_fields(coordinates: Coordinates, uncertainty: Uncertainty | None) -> dict[str, Any]:
    if uncertainty is None:
        return {"errors": None, "intervals": None, "correlation": None, "error_parts": None, "kept": []}
    asked = ~coordinates.each(unknown.confined for unknown in coordinates.unknowns)
    lower = coordinates.reported(uncertainty.lower)
    upper = coordinates.reported(uncertainty.upper)
    parts = {name: getattr(uncertainty, name) for name in ("noise", "specimens", "discretisation")}
    by_part = {name: coordinates.reported(part) for name, part in parts.items()}
    return {
        "errors": coordinates.reported(uncertainty.errors),
        "intervals": {path: (lower[path], upper[path]) for path in lower},
        "correlation": uncertainty.correlation[np.ix_(asked, asked)],
        "error_parts": {path: {name: by_part[name][path] for name in parts} for path in lower},
        "kept": np.array(coordinates.labels)[uncertainty.kept & asked].tolist(),
    }
