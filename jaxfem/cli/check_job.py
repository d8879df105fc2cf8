"""`jaxfem check`: gradients against differences, and predictions against a finer step and mesh."""

import dataclasses

import numpy as np
from jax import Array

from jaxfem.cli.findings import load_experiments
from jaxfem.cli.job import Job
from jaxfem.errors import ConfigError, FitError
from jaxfem.fitting import Tracks
from jaxfem.fitting.checks import Checker, GradientCheck, Sensitivity
from jaxfem.fitting.experiments import Sample
from jaxfem.fitting.penalties import as_fields
from jaxfem.fitting.result import brief
from jaxfem.io.results import plain
from jaxfem.model import Model
from jaxfem.parameters import declared_values
from jaxfem.stepping import Displacements

_MOST_BIASES = 8


def check_job(job: Job) -> None:
    config = job.config
    terminal = job.terminal
    experiments = load_experiments(job, config.model) or {"run": _own_tracks(job)}
    start, bounds = (config.fit.start, config.fit.bounds) if config.fit else (_material_values(config.model), None)
    with config.blamed(), terminal.progress() as show:
        if config.fit and config.fit.fields:
            start, _ = as_fields(config.model, start, config.fit.fields)
        checker = Checker(experiments, config.model, start, bounds)
        show(description="gradients")
        gradients = list(checker.gradients())
    terminal.table(
        ["gradient of", "against differences", "at a step of", "against the ±2% trend", ""], list(map(_row, gradients))
    )

    with terminal.progress() as show:
        show(description="finer steps and meshes")
        refinements = list(checker.refinements())
    for refinement in refinements:
        _show(job, refinement)
    wrong = [each.path for each in gradients if not each.ok]
    found = {"gradients": [each._asdict() | {"ok": each.ok} for each in gradients]}
    found["refinements"] = [each._asdict() for each in refinements]
    terminal.summary(plain({"ok": not wrong, "seconds": job.stopwatch.read()} | job.summary | found))
    if wrong:
        raise FitError(
            f"differences do not confirm the gradient of {', '.join(wrong)}; try a smaller tolerance, in float64"
        )


def _own_tracks(job: Job) -> Tracks:
    """A config with no experiments is checked on what it observes."""
    config = job.config
    if config.integrator is None:
        raise ConfigError(f"{config.path}: a check needs experiments, or an integrator and times")
    observe = config.observe or {"displacement": Displacements()}
    tracks = Tracks(config.times, {}, observe, integrator=config.integrator, substeps=config.substeps).synthetic(
        config.model
    )
    return dataclasses.replace(tracks, values={name: each for name, each in tracks.values.items() if np.any(each)})


def _material_values(model: Model | Sample) -> dict[str, Array]:
    """Every material parameter that could be fitted from where it is."""
    materials = model.materials if isinstance(model, Model) else {None: model.material}
    return {
        ".".join(filter(None, ("material", name, path))): values
        for name, material in materials.items()
        for path, values, bounds in declared_values(material)
        if values.size and (values > bounds.lower).all() and not material.why_not_fittable(path)
    }


def _row(check: GradientCheck) -> list[str]:
    if np.isnan(check.error):
        return [check.path, "", "", "", "no effect"]
    return [check.path, f"{check.error:.1e}", f"{check.step:g}", _percent(check.trend), "ok" if check.ok else "WRONG"]


def _show(job: Job, refinement: Sensitivity) -> None:
    if refinement.failure:
        job.terminal.say(f"{refinement.change}: it could not be tried: {refinement.failure}", "yellow")
        return
    rows = [[name, *map(_percent, shifts)] for name, shifts in refinement.shifts.items()]
    job.terminal.table([refinement.change, "rms change, of the peak", "largest"], rows)
    biases = sorted(
        ((path, each) for path, each in refinement.bias.items() if np.isfinite(each)), key=lambda x: -abs(x[1])
    )
    if biases:
        listed = ", ".join(f"{path} {each:+.2%}" for path, each in biases[:_MOST_BIASES])
        job.terminal.say(f"  a fit would move by about: {listed}")


def _percent(share: float) -> str:
    return f"{brief(100 * share, 2)}%" if np.isfinite(share) else ""
