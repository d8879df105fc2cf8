"""`jaxfem fit`: fit a config's parameters to its experiments, and write what was found."""

import functools
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from jaxfem.cli.findings import load_experiments, present
from jaxfem.cli.job import Job
from jaxfem.cli.recording import record
from jaxfem.cli.stopwatch import every
from jaxfem.errors import ConfigError, FitError, FitWarning, SimulationError, located
from jaxfem.fitting import FitResult, Iterate, fit
from jaxfem.fitting.coordinates import Coordinates
from jaxfem.fitting.fit import with_fixed_formulation
from jaxfem.fitting.result import brief
from jaxfem.io import load_journal, save_journal
from jaxfem.io.files import write_text
from jaxfem.io.material_files import material_table, with_fitted_values
from jaxfem.io.paraview import write_mesh
from jaxfem.io.quantities import kind_at
from jaxfem.io.results import JOURNAL
from jaxfem.io.toml import as_toml
from jaxfem.parameters import numbers_of
from jaxfem.paths import lookup
from jaxfem.plot.fits import fitted_fields
from jaxfem.plot.progress import describe
from jaxfem.plot.tables import Rows, parameter_rows

_SECONDS_BETWEEN_SAVES = 1.0


def fit_job(job: Job, out: Path | None, overwrite: bool, resume: bool, animate: bool) -> None:
    config, settings = job.config, job.config.fit
    if not settings or not config.specs:
        raise ConfigError(f"{config.path}: a fit needs a [fit] table and at least one [experiments.NAME]")
    job.choose_folder(out, overwrite, JOURNAL if resume else None)
    with config.blamed(), located("fit.start"):
        parameters = Coordinates.of(config.model, settings.start, settings.bounds or {})
    model, _ = with_fixed_formulation(config.model, parameters)
    experiments, journal = load_experiments(job, model), load_journal(job.folder / JOURNAL) if resume else None

    def follow(iterate: Iterate) -> None:
        show(description=describe(iterate))
        now_and_then(functools.partial(save_journal, job.folder / JOURNAL, iterate.journal))

    with (
        config.blamed(),
        every(_SECONDS_BETWEEN_SAVES) as now_and_then,
        job.terminal.progress() as show,
        warnings.catch_warnings(action="ignore", category=FitWarning),
    ):
        result = fit(experiments, model, **vars(settings), callback=follow, resume=journal)

    job.describe(result.model)
    _write_values(job, result)
    failure = None if result.converged else result.doubts[0]
    if config.describes_a_run:
        try:
            record(job, result.model, animate)
        except SimulationError as error:
            failure = f"the fit is saved, but the run of the fitted model failed: {error}"
    job.finish(failure)
    if failure:
        raise FitError(failure)


def _write_values(job: Job, result: FitResult) -> None:
    config, synthetic = job.config, all(spec.synthetic for spec in job.config.specs.values())
    own = [path for path in result.values if not path.startswith("experiments.")]
    truth = {path: numbers_of(lookup(config.model, path)) for path in own} if synthetic else None
    names = ("converged", "doubts", "values", "errors", "intervals", "correlation", "cost", "rms", "penalty_weights")
    job.summary["fit"] = {name: getattr(result, name) for name in names} | {
        "labels": [each.path for each in result.estimates],
        "synthetic": synthetic,
        "truth": truth,
        "starts": [start._asdict() for start in result.starts],
    }
    fitted = with_fitted_values(config.table, result.model, result.values)
    warning = "".join(f"# {' '.join(doubt.split())}\n" for doubt in result.doubts)
    for name, table in (("material.toml", material_table(fitted)), ("fitted.toml", fitted)):
        write_text(job.folder / name, warning + as_toml(table, job.folder.path))
    if fields := fitted_fields(result):
        write_mesh(job.folder / "mesh.vtu", result.model.mesh, fields)

    rows = _parameter_rows(job, result, truth)
    job.terminal.table(*rows)
    present(job, result, rows)
    job.terminal.say(f"{sum(start.agrees for start in result.starts)} of {len(result.starts)} starts found this result")
    for doubt in result.doubts:
        job.terminal.say(doubt, "yellow")


def _kind(job: Job, path: str) -> str | None:
    for name, spec in job.config.specs.items():
        if path.startswith(prefix := f"experiments.{name}."):
            return spec.kind_of(path.removeprefix(prefix).partition(".")[0])
    return kind_at(path)


def _parameter_rows(job: Job, result: FitResult, truth: dict[str, Any] | None) -> Rows:
    units, paths = job.config.units, [each.path for each in result.estimates]
    rows = parameter_rows(result, {path: units.label(_kind(job, path)) for path in paths} if units else None)
    known = {path: np.asarray(value) for path, value in (truth or {}).items() if value is not None}
    return rows.with_column("truth", [brief(known[path]) if path in known else "" for path in paths])
