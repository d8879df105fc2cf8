"""Experiments on their way in, and how well they were matched on the way out."""

import datetime
from collections.abc import Mapping
from typing import Any

from jaxfem.cli.job import Job
from jaxfem.fitting import Experiment, FitResult, Prediction
from jaxfem.io.observed import write_predictions
from jaxfem.io.toml import as_toml
from jaxfem.plot import draw_fit, write_report
from jaxfem.plot.report import Background
from jaxfem.plot.tables import Rows, misfit_rows, remarks


def load_experiments(job: Job, model: Any) -> dict[str, Experiment]:
    with job.terminal.progress() as show:
        show(description="reading the data")
        experiments = job.config.experiments(model)
    for name, spec in job.config.specs.items():
        for note in spec.notes:
            job.terminal.say(f"{name}: {note}")
    return experiments


def present(job: Job, result: FitResult | Mapping[str, Prediction], parameters: Rows | None = None) -> None:
    """In the terminal, the summary, a table, a picture and the report."""
    config, predictions = job.config, result.experiments if isinstance(result, FitResult) else result
    label = config.units.label if config.units else lambda _: ""
    units = {name: (label(spec.kinds[0]), label(spec.kinds[1])) for name, spec in config.specs.items()}
    job.terminal.table(*misfit_rows(predictions, units))
    for name, each in predictions.items():
        for remark in remarks(each):
            job.terminal.say(f"{name}: {remark}")
    job.summary["experiments"] = {name: _summary(each) for name, each in predictions.items()}
    write_predictions(job.folder / "predictions.csv", predictions)
    job.save_picture("fit.png", draw_fit(result, units))

    seconds = job.stopwatch.read()
    facts = {
        "date": datetime.datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z"),
        "time": f"{seconds['compile']:.0f} s to compile, {seconds['run']:.0f} s to run",
        "formulation": job.summary.get("formulation", "one material point"),
    }
    notes = {name: spec.notes for name, spec in config.specs.items()}
    background = Background(as_toml(config.table, config.path.parent), parameters, units, notes, facts)
    write_report(job.folder / "report.html", result, config.path.name, background)


def _summary(prediction: Prediction) -> dict[str, Any]:
    names = ("misfit", "rms", "peak", "rms_without_outliers", "left_out", "nuisance")
    return {
        "held_out": prediction.experiment.held_out,
        "rows": len(prediction.measured),
        "outliers": prediction.outliers.sum(),
        **{name: getattr(prediction, name) for name in names},
    }
