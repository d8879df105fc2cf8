"""The `modes` and the `buckling` that a config asks for: their numbers, their shapes for ParaView, and pictures."""

import functools

import numpy as np

from jaxfem.cli.background import import_drawing, wait_for_drawing
from jaxfem.cli.job import Job
from jaxfem.errors import SimulationError
from jaxfem.io.paraview import write_mesh
from jaxfem.model import Load, Model
from jaxfem.spectra import Buckling, Modes, buckling, modes
from jaxfem.stepping import State


def spectra_files(job: Job) -> list[str]:
    return [f"{name}.{suffix}" for name in job.config.spectra for suffix in ("vtu", "png")]


def find_spectra(job: Job, model: Model, state: State | None, run_failed: bool = False) -> str | None:
    """Find, write and show those of the `job`'s config. It gives the reason why any failed.

    The modes are those about the `state` in which the config's run ended, if it has one.
    """
    failures = []
    for name, count in job.config.spectra.items():
        if name == "modes" and run_failed:
            continue
        import_drawing()
        try:
            with job.terminal.progress() as show, job.config.blamed():
                show(description=name)
                found = modes(model, count, state) if name == "modes" else buckling(model, count)
        except SimulationError as error:
            failures.append(f"{name}: {error}")
            continue
        _report(job, name, model, found)
        if name == "modes" and state is None and model.conditions_of(Load):
            job.terminal.say("these are the modes at rest; for those under the loads, give an integrator and times")
    return "; ".join(failures) or None


def _report(job: Job, name: str, model: Model, found: Modes | Buckling) -> None:
    units = job.config.units
    unit = "" if units is None else "Hz" if units.label("rate") == "1/s" else units.label("rate")
    if isinstance(found, Modes):
        values = job.summary["frequencies"] = np.asarray(found.frequencies)
        heading = f"frequency [{unit}]" if unit else "frequency"
    else:
        values = job.summary["buckling_factors"] = np.asarray(found.factors)
        heading = "buckling factor"
    shapes = {f"mode {number}": shape for number, shape in enumerate(np.asarray(found.shapes), 1)}
    job.write(f"{name}.vtu", lambda path: write_mesh(path, model.mesh, {}, shapes))
    wait_for_drawing()
    from jaxfem.plot.shapes import draw_shapes

    job.write_picture(f"{name}.png", functools.partial(draw_shapes, model, found, unit))
    texts = ["rigid" if value == 0 else "none" if np.isinf(value) else f"{value:.6g}" for value in values]
    job.terminal.table(["mode", heading], [[str(number), text] for number, text in enumerate(texts, 1)])
