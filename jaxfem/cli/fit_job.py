"""`jaxfem fit`: fit a config's parameters, then record a run of the fitted model."""

import dataclasses
import warnings
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from jaxfem.cli.job import Job
from jaxfem.cli.run_job import record
from jaxfem.errors import ConfigError, FitError, FitWarning, InputError
from jaxfem.fitting import FitResult, Iterate, fit
from jaxfem.fitting.coordinates import Coordinates
from jaxfem.fitting.fit import with_fixed_formulation
from jaxfem.fitting.tracks import Tracks
from jaxfem.io.config import FitSettings, Synthetic
from jaxfem.io.tables import read_observed, write_observed
from jaxfem.model import Model
from jaxfem.parameters import numbers_of
from jaxfem.paths import lookup
from jaxfem.plot import draw_convergence, draw_tracks
from jaxfem.stepping import Run

_MOST_PANELS = 2


def fit_job(job: Job) -> None:
    config, settings = job.config, job.config.fit
    if not settings or not config.observe or len(config.times) < 2:
        raise ConfigError(f"{config.path}: a fit needs a [fit] table, something under [observe] and two or more times")
    try:
        model = with_fixed_formulation(config.model, Coordinates(config.model, settings.start, settings.bounds or {}))
    except InputError as error:
        raise ConfigError(f"{config.path}: fit.start: {error}") from None
    tracks, synthetic = _data(job, settings, model), isinstance(settings.data, Synthetic)

    def report(iterate: Iterate) -> None:
        show(description=f"start {iterate.start + 1}, iteration {iterate.iteration}, cost {iterate.cost:.4g}")

    options = {field.name: getattr(settings, field.name) for field in dataclasses.fields(settings)[1:]}
    with job.terminal.progress() as show, warnings.catch_warnings(action="ignore", category=FitWarning):
        result = fit(lambda trial: tracks.residual(config.simulate(trial)), model, **options, callback=report)

    truth = {path: numbers_of(lookup(config.model, path)) for path in result.values} if synthetic else None
    _report(job, result, truth)
    if synthetic:
        write_observed(job.folder / "synthetic.csv", tracks.times, tracks.values, job.columns)
    run = record(job, result.model)
    _picture(job, result, tracks, run, "synthetic" if synthetic else "measured").savefig(
        job.folder / "fit.png", dpi=110
    )
    failure = None if result.converged else result.doubts[0]
    job.finish(failure)
    if failure:
        raise FitError(failure)


def _data(job: Job, settings: FitSettings, model: Model) -> Tracks:
    data = settings.data
    if isinstance(data, Synthetic):
        job.terminal.say(
            f"the data are SYNTHETIC: a run of this model, with noise of {100 * data.noise:g}% of the peak"
        )
        with job.terminal.progress() as show:
            show(description="making the data")
            return Tracks.synthetic(job.config.simulate(model), data.noise, data.seed)
    job.folder.protect(data.path)
    tracks = Tracks(*read_observed(data.path, job.columns))
    tracks.check_within(job.config.times)
    present = np.concatenate([~np.isnan(values) for values in tracks.values.values()], axis=1)
    empty = (~present[:, present.any(axis=0)]).sum()
    job.terminal.say(f"{data.path.name}: {present.sum():,} values" + (f", {empty:,} empty left out" if empty else ""))
    return tracks


def _report(job: Job, result: FitResult, truth: dict[str, Any] | None) -> None:
    job.summary["fit"] = {
        "synthetic": truth is not None,
        "converged": result.converged,
        "doubts": result.doubts,
        "values": result.values,
        "errors": result.errors,
        "correlation": result.correlation,
        "truth": truth,
        "rms": result.rms,
        "starts": [start._asdict() for start in result.starts],
    }
    rows = []
    for path, value in result.values.items():
        error = result.errors[path] if result.errors else np.nan
        row = [path, _brief(result.starts[0].initial[path]), _brief(value)]
        row.append("unknown" if np.isinf(error).any() else _brief(error, 2))
        if truth:
            true = np.asarray(np.nan if truth[path] is None else truth[path], float)
            row += [
                _brief(true),
                f"{float(value / true - 1):+.2%}" if np.ndim(value) == true.ndim == 0 and true else "",
            ]
        rows.append(row)
    job.terminal.table(["parameter", "start", "estimate", "std. error", *(["truth", "off by"] if truth else [])], rows)
    agreeing = sum(start.agrees for start in result.starts)
    job.terminal.say(f"rms misfit {100 * result.rms:.3g}% of the peak; {agreeing} of {len(result.starts)} starts agree")
    for doubt in result.doubts:
        job.terminal.say(doubt, "yellow")


def _brief(value: Any, digits: int = 5) -> str:
    if np.isnan(value).any():
        return ""
    return f"{value:.{digits}g}" if np.ndim(value) == 0 else f"{np.min(value):.3g} … {np.max(value):.3g}"


def _picture(job: Job, result: FitResult, tracks: Tracks, run: Run, source: str) -> Figure:
    names = [name for name, values in tracks.values.items() if not np.isnan(values).all()][:_MOST_PANELS]
    figure = Figure(figsize=(4 + 6.5 * len(names), 4.5), layout="constrained")
    *panels, last = figure.subplots(1, len(names) + 1, width_ratios=[6.5] * len(names) + [4])
    for axes, name in zip(panels, names, strict=True):
        fitted, title = np.asarray(tracks.predicted(run, name)), f"{name}: {source} (dots) and fitted (lines)"
        draw_tracks(axes, tracks.times, tracks.values[name], fitted, job.columns[name], title)
    draw_convergence(last, result)
    return figure
