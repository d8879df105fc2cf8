"""What a fit, or a prediction, gives back."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from numpy.typing import ArrayLike

from jaxfem.errors import FitError
from jaxfem.fitting.coordinates import Numbers
from jaxfem.fitting.density import Density, Priors
from jaxfem.fitting.experiments import Experiment
from jaxfem.fitting.experiments.base import Readings
from jaxfem.fitting.ranking import Ranked
from jaxfem.fitting.region import ConfidenceRegion
from jaxfem.fitting.robust import robust_deviation
from jaxfem.materials.stability import StableRange, common_stable_range, described
from jaxfem.shapes import Number

_OUTLYING = 5  # standard deviations
_LOPSIDED = 1.5  # the ratio of an interval's two arms


@dataclasses.dataclass(frozen=True, repr=False)
class Prediction(Readings):
    """An experiment's rows beside the model's, as `predict` and `fit` give them. All is in the data's units.

    Attributes:
        experiment: the one that is predicted.
        abscissa: (rows,), such as the strain or the time.
        measured, predicted: (rows, columns). A missing measurement is NaN.
        columns: the name of each column.
        secondary: how many of the last columns are other quantities than the main one, such as a lateral strain.
        positions: (rows, 3), of a full field's points, or None.
        second: (rows,), a biaxial test's stretch along axis 2, or None.
        names: in a `YieldDirections`, that of each row which has no angle, and "" for the others; or None.
        misfit: the main quantity's relative error, as weighted.
        nuisance: the fitted value of each nuisance quantity.
        left_out: how many rows do not count, by reason.
        omitted: for each part that was trimmed, its rows and what they read.
        confidence_band: (lower, upper), each as `predicted`, which hold the true curve with 95% confidence at each
            row; None unless the model comes with a fit's uncertainty.
        prediction_band: likewise for a new measurement on a new specimen, so with noise and scatter.

    Example:
        prediction = result.experiments["pull"]
        print(prediction.misfit, prediction.rms, prediction.residuals.shape)
    """

    _: dataclasses.KW_ONLY
    experiment: Experiment
    predicted: Float[np.ndarray, "rows columns"]
    nuisance: dict[str, Numbers]
    misfit: float
    confidence_band: tuple[np.ndarray, np.ndarray] | None = None
    prediction_band: tuple[np.ndarray, np.ndarray] | None = None

    def __repr__(self) -> str:
        return f"Prediction({len(self.measured)} rows, rms {self.rms:.3g}, misfit {self.misfit:.2%})"

    @property
    def residuals(self) -> Float[np.ndarray, "rows columns"]:
        """The predicted values less the measured ones."""
        return self.predicted - self.measured

    @property
    def rms(self) -> float:
        """Over all measured values of the main quantity, outliers included."""
        return float(np.sqrt(np.nanmean(self.residuals[:, self.by_quantity[0]] ** 2)))

    @property
    def peak(self) -> float:
        """The largest size of a measured value of the main quantity."""
        return float(np.nanmax(np.abs(self.measured[:, self.by_quantity[0]])))

    @property
    def outliers(self) -> Bool[np.ndarray, " rows"]:
        """Under the robust loss, the rows that are more than five standard deviations off."""
        residuals = np.nan_to_num(self.residuals / (self.measured if self.experiment.weighting == "relative" else 1))
        far = [
            np.abs(residuals[:, each]) > _OUTLYING * robust_deviation(residuals[:, each]) for each in self.by_quantity
        ]
        return (np.hstack(far).sum(axis=1) > 0) & self.experiment.robust

    @property
    def rms_without_outliers(self) -> float:
        """As `rms`, over the rows that are not `outliers`."""
        return float(np.sqrt(np.nanmean(self.residuals[~self.outliers, self.by_quantity[0]] ** 2)))


class Start(NamedTuple):
    """One descent: where it began and ended, its cost at each iteration, and whether it found the result."""

    initial: dict[str, Numbers]
    values: dict[str, Numbers]
    costs: list[float]
    agrees: bool


class Refined(NamedTuple):
    """The `values` once the fit was corrected for a `change`, such as "order raised", or why it was not.

    The largest mesh then had that many `nodes`, and each step was divided into `fineness`.
    """

    change: str
    nodes: int | None = None
    fineness: int | None = None
    values: dict[str, Numbers] | None = None
    failure: str | None = None


class Estimate(NamedTuple):
    """One row of a table of results. For a field, `value` is an array, and there is no error."""

    path: str
    start: Numbers
    value: Numbers
    error: float | None = None
    lower: float | None = None
    upper: float | None = None
    noise: float | None = None
    specimens: float | None = None
    discretisation: float | None = None

    @property
    def lopsided(self) -> bool:
        """Whether the value and its error alone would give a wrong idea of the interval."""
        if self.lower is None or self.upper is None:
            return False
        shorter, longer = sorted([float(self.value) - self.lower, self.upper - float(self.value)])
        return self.error == np.inf or longer > _LOPSIDED * shorter


@dataclasses.dataclass(frozen=True, repr=False)
class FitResult:
    """What `fit` found, from the best of all starts. Values and errors are by path, in each parameter's own unit.

    `errors`, `error_parts`, `intervals` and `correlation` are None for a field, or for more than 64 numbers.

    Attributes:
        values: the best ones.
        model: the model or material that has them.
        errors: standard errors, which allow for correlated residuals and for the scatter between specimens. They are
            infinite for what the data do not determine, and if no finer mesh or steps could be run.
        error_parts: the errors' parts, under "noise", "specimens" and "discretisation".
        intervals: (lower, upper), which hold the truth with 95% confidence. They follow the likelihood's profile where
            that is lopsided. Where the data set no limit, an end is infinite, or is the parameter's bound.
        correlation: a matrix, in the order of `values`.
        refinements: the values on the mesh and the steps as given, and after each refinement. There are none if those
            were taken as exact.
        kept: the paths of the numbers that are not determined, and keep their given values.
        specimens: how many were tested.
        stable_range: for a rubber, the stretches between which it is stable in each standard test; otherwise None.
        cost, rms: half the sum of squares, and the root mean square, of the weighted residuals.
        converged: whether the best start met its stopping rule.
        doubts: sentences on whatever should make one wary of the result.
        starts: where each start began and ended, and its costs.
        experiments: a `Prediction` for each, by name.
        penalty_weights: for each field, the weight that was used.
        cross_validation: each weight that was tried, with its cost on the data that were held back.
        ranking: from `choose_law`, every candidate that was tried, the chosen one first.
        region: the values that the data leave possible, from which `predict` and `propagate` make their bands.
        density: what `log_density` and `sample` evaluate.

    Example:
        result = jf.fit({"pull": test}, material, {"young": 500.0})
        print(result.values["young"], "±", result.errors["young"], *result.doubts)
    """

    values: dict[str, Numbers]
    errors: dict[str, Numbers] | None
    intervals: dict[str, tuple[Numbers, Numbers]] | None
    correlation: Float[np.ndarray, "numbers numbers"] | None
    cost: float
    rms: float
    converged: bool
    doubts: list[str]
    model: Any
    starts: list[Start]
    experiments: dict[str, Prediction]
    penalty_weights: dict[str, float]
    cross_validation: list[tuple[float, float]]
    error_parts: dict[str, dict[str, Numbers]] | None
    specimens: int
    kept: list[str]
    refinements: list[Refined]
    ranking: list[Ranked] = dataclasses.field(default_factory=list)
    region: ConfidenceRegion | None = None
    density: Density | None = None

    def log_density(self, values: Mapping[str, ArrayLike], priors: Priors | None = None) -> Number:
        """The log of the likelihood, and of any priors, for a sampler. It works under `jit`, `vmap` and `grad`.

        The likelihood has the fit's own model of correlated noise, of specimens and of the discretisation. Its log is 0
        at the fitted values, and −∞ beyond the bounds or where a run fails.

        Args:
            values: by path, as in `values`. Any that are left out stay at their fitted values.
            priors: by path, a function that gives the log of a density of that value, or a distribution with a
                `log_prob`. Any other value has a flat prior within its bounds.

        Example:
            slope = jax.grad(result.log_density)({"young": 1010.0})
        """
        return density_of(self)(values, priors or {})

    @property
    def stable_range(self) -> StableRange | None:
        """For a rubber, a foam or a tissue, as `stable_range` gives it. Of several, it is what they have in common."""
        return common_stable_range(self.model)

    @property
    def not_determined(self) -> list[str]:
        """The path of each number that the data do not determine."""
        return [each.path for each in self.estimates if each.noise == np.inf]

    @property
    def estimates(self) -> list[Estimate]:
        """A row for each number, or without errors, for each path."""
        first = self.starts[0].initial
        if self.errors is None or self.intervals is None or self.error_parts is None:
            return [Estimate(path, first[path], value) for path, value in self.values.items()]
        found = []
        for path, value in self.values.items():
            parts = (self.error_parts[path][name] for name in ("noise", "specimens", "discretisation"))
            columns = (first[path], value, self.errors[path], *self.intervals[path], *parts)
            for index in np.ndindex(np.shape(value)):
                label = ".".join(map(str, (path, *index)))
                found.append(Estimate(label, *(float(np.asarray(each)[index]) for each in columns)))
        return found

    def rows(self) -> list[list[str]]:
        """The estimates as text: path, start, value, standard error and interval."""
        rows = []
        limits = self._limits()
        for path, start, value, error, lower, upper, noise, *_ in self.estimates:
            if error is None or lower is None or upper is None:
                rows.append([path, brief(start), brief(value), "", ""])
            elif noise == np.inf:
                interval = _interval(lower, upper, _digits(value, upper - lower), *limits.get(path, (lower, upper)))
                rows.append([path, brief(start), "not determined", "", interval])
            elif np.isinf(error):
                rows.append([path, brief(start), brief(value), "unknown", ""])
            else:
                digits = _digits(value, error)
                interval = _interval(lower, upper, digits)
                rows.append([path, brief(start), brief(value, digits), brief(error, 2), interval])
        return rows

    def _limits(self) -> dict[str, tuple[float, float]]:
        """The bounds of each number, where they are known."""
        if self.density is None:
            return {}
        coordinates = self.density.objective.coordinates
        return dict(zip(coordinates.labels, zip(*coordinates.limits, strict=True), strict=True))

    def __repr__(self) -> str:
        lines = []
        for (path, _, value, error, interval), estimate in zip(self.rows(), self.estimates, strict=True):
            telling = interval and estimate.lopsided
            lines.append(f"{path} = {value}" + f" ± {error}" * bool(error) + f" (95%: {interval})" * bool(telling))
        lines += [f"{name}: misfit {each.misfit:.2%}" for name, each in self.experiments.items()]
        lines += [described(ranges)] if (ranges := self.stable_range) else []
        lines += [f"chosen: {each.name}, of {len(self.ranking)} candidates" for each in self.ranking[:1]]
        return "\n  ".join(["FitResult", *lines, *self.doubts])


def density_of(result: FitResult) -> Density:
    """That of a `result`, or an error that says why there is none."""
    if result.density is None:
        reason = "it has a field or too many numbers" if result.errors is None else "; ".join(result.doubts)
        raise FitError(f"this fit has no error bars, and so no likelihood: {reason}")
    return result.density


def _digits(value: Numbers, spread: float) -> int:
    """As many as show a `value` more finely than its `spread`."""
    if not spread:
        return 7
    return int(np.clip(np.log10(np.maximum(np.abs(value) / spread, 1)) + 2.5, 3, 7))


def _interval(lower: float, upper: float, digits: int, least: float = -np.inf, most: float = np.inf) -> str:
    """In words. An end at the `least` or the `most` value is no limit that the data have set."""
    if lower > least and upper < most:
        return f"{brief(lower, digits)} to {brief(upper, digits)}"
    if lower > least:
        return f"at least {brief(lower, digits)}"
    return f"at most {brief(upper, digits)}" if upper < most else ""


def brief(value: ArrayLike, digits: int = 5) -> str:
    """A number to `digits` digits, or the range of an array."""
    if np.ndim(value) == 0:
        return f"{float(f'{np.asarray(value).item():.{digits}g}'):.{max(digits, 6)}g}"
    return " … ".join(dict.fromkeys(brief(end, 3) for end in (np.min(value), np.max(value))))
