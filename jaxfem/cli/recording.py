"""A run whose frames are written as they come, and whose state is saved so that it can be resumed."""

import functools
import json
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxfem.cli.digest import Digest, Snapshot
from jaxfem.cli.job import Job
from jaxfem.cli.stopwatch import every
from jaxfem.errors import InputError, located
from jaxfem.io import Series
from jaxfem.io.observed import ObservedTable
from jaxfem.io.paraview import write_mesh
from jaxfem.io.results import STATE
from jaxfem.io.saved import fingerprint, named_leaves, read_archive, state_from, write_archive
from jaxfem.model import Model
from jaxfem.parameters import declared_values
from jaxfem.plot.progress import describe
from jaxfem.stepping import Frame, PlasticStrain, Strain, Stress, VonMises, frames, measure
from jaxfem.stepping.observables import column_names

_SECONDS_BETWEEN_SAVES = 5.0
_KINDS: dict[str, Any] = {"stress": Stress, "von_mises": VonMises, "strain": Strain, "plastic_strain": PlasticStrain}
_FIELDS: dict[Any, Any] = {(at, name): kind(at) for at in ("cells", "nodes") for name, kind in _KINDS.items()}


def record(job: Job, model: Model, animate: bool, resume: bool = False) -> None:
    """Write the series, the table and the pictures. If the run fails, what was finished is kept."""
    config, times = job.config, np.asarray(job.config.times, float)
    digest = Digest(model, config.observe, len(times), animate)
    after, length = _restored(job, model, digest) if resume else (None, 0)
    job.summary["frames"] = done = after.number + 1 if after else 0
    job.describe(model)

    def save_state(frame: Frame, length: int) -> None:
        table.flush()
        run = {"number": frame.number, "table_length": length, "fingerprint": _fingerprint(job, model, frame.number)}
        leaves = named_leaves(frame.state, "state") | named_leaves(frame.memory, "memory")
        write_archive(job.folder / STATE, "state", leaves | run | digest.arrays())

    with (
        Series(job.folder / "frames.pvd", model.mesh, times[:done]) as series,
        ObservedTable(job.folder / "observables.csv", column_names(config.observe, model.mesh), length) as table,
        every(_SECONDS_BETWEEN_SAVES) as now_and_then,
        job.terminal.progress(len(times)) as show,
    ):
        if not (job.folder / "mesh.vtu").exists():  # a fit has written it with its fields
            write_mesh(job.folder / "mesh.vtu", model.mesh, {})
        assert config.integrator is not None
        for frame in frames(model, config.integrator, times, config.observe, config.substeps, after=after):
            state, time = frame.state, float(times[frame.number])
            fields = jax.device_get(measure(model, state, _FIELDS))
            on_nodes, on_cells = ({name: fields[at, name] for name in _KINDS} for at in ("nodes", "cells"))
            series.add(time, state.displacement, {"velocity": state.velocity, **on_nodes}, on_cells)
            length = table.add(time, frame.observed)
            digest.add(
                frame, Snapshot(time, np.asarray(state.displacement), on_cells["plastic_strain"], on_cells["von_mises"])
            )
            now_and_then(functools.partial(save_state, frame, length))
            job.summary["frames"] = frame.number + 1
            show(description=describe(frame), completed=frame.number + 1)

    job.summary |= (found := digest.summary())
    job.terminal.say(
        "largest displacement {peak_displacement:.4g} at t = {peak_time:.4g}, and {final_displacement:.4g} at the end; "
        "{share_of_cells_yielded:.0%} of the cells have yielded".format(**found)
    )
    job.save_picture("run.png", digest.picture(times))
    if animate:
        digest.film().save(job.folder / "animation.gif")


def _restored(job: Job, model: Model, digest: Digest) -> tuple[Frame, int]:
    """The last frame that was saved, and the length of the table up to it."""
    arrays = read_archive(job.folder / STATE, "state")
    with located(str(job.folder / STATE)):
        number = int(arrays.get("number", 0))
        if arrays.get("fingerprint") != _fingerprint(job, model, number):
            raise InputError("it was saved with another config, mesh or precision; only later times may be changed")
        memory = [arrays[f"memory.{index}"] for index in range(sum(name.startswith("memory.") for name in arrays))]
        frame = Frame(number, state_from(arrays, model), {}, memory)
    digest.restore(arrays)
    job.terminal.say(f"resuming after {describe(frame)}")
    return frame, int(arrays["table_length"])


def _fingerprint(job: Job, model: Model, number: int) -> str:
    """Of all that the frames up to `number` depend on. Times are rounded, so that a longer run's will do."""
    settings = {key: value for key, value in job.config.table.items() if key not in ("times", "fit", "experiments")}
    settings["mesh"] = {key: value for key, value in settings["mesh"].items() if key != "devices"}
    text = json.dumps(settings, sort_keys=True, default=lambda path: Path(path).name)
    times = np.asarray(job.config.times[: number + 1], np.float32)
    values = [numbers for _, numbers, _ in declared_values(model)]  # those of a fit are not in its config
    return fingerprint((np.frombuffer(text.encode(), np.uint8), values, model.mesh.cells, times))
