"""`jaxfem run`: simulate, saving each frame as it comes."""

from typing import Any, NamedTuple

import jax
import numpy as np
from matplotlib.figure import Figure

from jaxfem.cli.job import Job
from jaxfem.errors import SimulationError
from jaxfem.io import Series
from jaxfem.io.tables import write_observed
from jaxfem.model import Model
from jaxfem.plot import BodyView, animate, draw_history
from jaxfem.stepping import Frame, PlasticStrain, Run, Strain, Stress, VonMises, measure

_ANIMATION_FRAMES = 60
_MOST_HISTORIES = 3
_KINDS: dict[str, Any] = {"stress": Stress, "von_mises": VonMises, "strain": Strain, "plastic_strain": PlasticStrain}
_FIELDS: dict[Any, Any] = {(at, name): kind(at) for at in ("cells", "nodes") for name, kind in _KINDS.items()}


class _Snapshot(NamedTuple):
    time: float
    displacement: np.ndarray
    plastic_strain: np.ndarray
    von_mises: np.ndarray

    @property
    def largest(self) -> float:
        return float(np.linalg.norm(self.displacement, axis=1).max())


def run_job(job: Job) -> None:
    record(job, job.config.model)
    job.finish()


def record(job: Job, model: Model) -> Run:
    """Run `model` and write its series, table and pictures. If it fails, keep what was finished."""
    config = job.config
    total, stride = len(config.times), -(-len(config.times) // _ANIMATION_FRAMES)
    film: list[_Snapshot] = []
    ends: dict[str, _Snapshot] = {}
    rows: list[dict[str, np.ndarray]] = []

    def save(frame: Frame) -> None:
        state = frame.state
        fields = jax.device_get(measure(model, state, _FIELDS))
        on_nodes, on_cells = (
            {name: fields[at, name] for place, name in _FIELDS if place == at} for at in ("nodes", "cells")
        )
        now = _Snapshot(
            float(state.time), np.asarray(state.displacement), on_cells["plastic_strain"], on_cells["von_mises"]
        )
        series.add(now.time, now.displacement, {"velocity": state.velocity, **on_nodes}, on_cells)
        rows.append(frame.observed)
        ends.update(last=now, peak=max(ends.get("peak", now), now, key=lambda each: each.largest))
        if job.animate and (frame.number % stride == 0 or frame.number == total - 1):
            film.append(now)
        show(description=f"t = {now.time:.4g}", completed=frame.number + 1)

    job.describe(model)
    try:
        with Series(job.folder / "frames.pvd", model.mesh) as series, job.terminal.progress(total) as show:
            run = config.simulate(model, callback=save)
    except SimulationError as error:
        job.summary["frames"] = len(rows)
        job.finish(str(error))
        raise
    finally:
        observed = {name: [row[name] for row in rows] for name in config.observe}
        write_observed(job.folder / "observables.csv", config.times[: len(rows)], observed, job.columns)

    _report(job, ends["peak"], ends["last"])
    _picture(job, model, run, ends["peak"], ends["last"]).savefig(job.folder / "run.png", dpi=110)
    if job.animate:
        animate(_view(model, film), [each.time for each in film], job.folder / "animation.gif")
    return run


def _report(job: Job, peak: _Snapshot, last: _Snapshot) -> None:
    yielded = float(np.mean(last.plastic_strain > 0))
    job.summary |= {
        "frames": len(job.config.times),
        "peak_displacement": peak.largest,
        "final_displacement": last.largest,
        "largest_von_mises": last.von_mises.max(),
        "largest_plastic_strain": last.plastic_strain.max(),
        "share_of_cells_yielded": yielded,
    }
    job.terminal.say(
        f"largest displacement {peak.largest:.4g} at t = {peak.time:.4g}, and {last.largest:.4g} at the end; "
        f"{yielded:.0%} of the cells have yielded"
    )


def _view(model: Model, snapshots: list[_Snapshot]) -> BodyView:
    _, displacements, plastic, von_mises = map(np.array, zip(*snapshots, strict=True))
    field, label = (plastic, "plastic strain") if plastic.any() else (von_mises, "von Mises stress")
    return BodyView(model, displacements, field, label)


def _picture(job: Job, model: Model, run: Run, peak: _Snapshot, last: _Snapshot) -> Figure:
    names = list(job.config.observe)[:_MOST_HISTORIES]
    figure = Figure(figsize=(11, 7.5 if names else 4.8), layout="constrained")
    grid = figure.add_gridspec(2, height_ratios=(3, 2)) if names else figure.add_gridspec(1)
    bodies, view = grid[0].subgridspec(1, 2).subplots(squeeze=False)[0], _view(model, [peak, last])
    view.draw(bodies[0], 0, f"largest displacement, t = {peak.time:.4g}")
    view.draw(bodies[1], 1, f"end, t = {last.time:.4g}")
    view.add_colour_bar(figure, bodies)
    if names:
        for axes, name in zip(grid[1].subgridspec(1, len(names)).subplots(squeeze=False)[0], names, strict=True):
            rank = job.config.observe[name].labels(model.mesh).count("xyz")
            draw_history(axes, run.times, run.observed[name], name, rank)
    return figure
