"""Results as rows of text, for a page or a terminal."""

from collections.abc import Mapping
from typing import NamedTuple

from jaxfem.fitting import FitResult, Prediction
from jaxfem.fitting.result import brief


class Rows(NamedTuple):
    header: list[str]
    rows: list[list[str]]

    def with_column(self, name: str, cells: list[str]) -> "Rows":
        """Unless it would be empty."""
        if not any(cells):
            return self
        return Rows([*self.header, name], [[*row, cell] for row, cell in zip(self.rows, cells, strict=True)])


def parameter_rows(result: FitResult, units: Mapping[str, str] | None = None) -> Rows:
    """`units` are by the path of each estimate."""
    width = 5 if result.errors else 3
    header = ["parameter", "start", "estimate", "std. error", "95% interval"][:width]
    rows = Rows(header, [row[:width] for row in result.rows()])
    return rows.with_column("unit", [(units or {}).get(each.path, "") for each in result.estimates])


def misfit_rows(predictions: Mapping[str, Prediction], units: Mapping[str, tuple[str, str]] | None = None) -> Rows:
    rows = [
        [
            name + " (held out)" * each.experiment.held_out,
            f"{len(each.measured):,}",
            f"{brief(each.rms, 3)} {(units or {}).get(name, ('', ''))[1]}".strip(),
            f"{100 * each.rms / each.peak:#.3g}%",
            f"{100 * each.misfit:#.3g}%",
        ]
        for name, each in predictions.items()
    ]
    return Rows(["experiment", "rows", "rms error", "of the peak", "misfit"], rows)


def start_rows(result: FitResult) -> Rows:
    rows = [
        [str(number), str(len(start.costs) - 1), brief(min(start.costs)), "yes" if start.agrees else "no"]
        for number, start in enumerate(result.starts, 1)
    ]
    return Rows(["start", "iterations", "cost", "found the result"], rows)


def remarks(prediction: Prediction) -> list[str]:
    """What was left out or set aside, and the nuisance quantities of an experiment that was held out."""
    found = [f"left out, {reason}: {count:,}" for reason, count in prediction.left_out.items() if count]
    if outliers := prediction.outliers.sum():
        found.append(
            f"outliers: {outliers:,}; without them the rms error is {brief(prediction.rms_without_outliers, 3)}"
        )
    if prediction.experiment.held_out:
        found += [f"{name} fitted: {brief(value, 4)}" for name, value in prediction.nuisance.items()]
    return found
