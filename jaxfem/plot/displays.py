"""How jaxfem's objects look in a notebook."""

import dataclasses
from typing import Any

import jax
import numpy as np

from jaxfem.fitting import FitResult, Prediction
from jaxfem.fitting.result import brief
from jaxfem.materials import Material
from jaxfem.mesh import Mesh
from jaxfem.model import Model
from jaxfem.parameters import Curve, Declared, PerCell
from jaxfem.plot.choice import draw_choice
from jaxfem.plot.fits import draw_fields, draw_fit
from jaxfem.plot.predictions import draw_prediction
from jaxfem.plot.report import part
from jaxfem.plot.tables import misfit_rows, parameter_rows, ranking_rows, refinement_rows
from jaxfem.stepping import Run, State

_MOST_SHOWN = 6


def register() -> None:
    displays: dict[Any, Any] = {Mesh: _mesh, Material: _material, Model: _model, State: _state, Run: _run}
    displays |= {FitResult: _fit, Prediction: _prediction}
    for kind, display in displays.items():
        kind._repr_html_ = display


def _text(value: object) -> str:
    if isinstance(value, PerCell):
        return f"{brief(np.asarray(value.values))} by cell"
    if isinstance(value, Curve):
        return f"{brief(np.asarray(value.values))} over t = {brief(np.asarray(value.times))}"
    if isinstance(value, Declared):
        return f"{type(value).__name__}({', '.join(f'{name}={text}' for name, text in _settings(value))})"
    if not isinstance(value, jax.Array) or not value.ndim:
        return brief(value) if isinstance(value, jax.Array) else str(value)
    short = value.ndim == 1 and len(value) <= _MOST_SHOWN
    return f"({', '.join(map(brief, value))})" if short else f"{brief(np.asarray(value))}, shape {value.shape}"


def _settings(declared: Declared) -> list[tuple[str, str]]:
    fields = sorted(
        dataclasses.fields(declared), key=lambda field: field.kw_only is True
    )  # as the constructor has them
    values = ((field.name, getattr(declared, field.name)) for field in fields if field.repr)
    return [(name, _text(value)) for name, value in values if value is not None and getattr(value, "shape", ()) != (0,)]


def _counts(mesh: Mesh) -> str:
    return ", ".join([f"{mesh.node_count:,} nodes", *(f"{len(cells):,} {kind}" for kind, cells in mesh.cells.items())])


def _mesh(mesh: Mesh) -> str:
    sets = {"node sets": mesh.node_sets, "face sets": mesh.face_sets, "cell sets": mesh.cell_sets}
    rows = [("size", _counts(mesh)), ("volume" if mesh.dimension == 3 else "area", brief(mesh.volume))]
    rows += [(axis, brief(along)) for axis, along in zip("xyz", mesh.exact_points.T, strict=True)]
    rows += [(kind, ", ".join(f"{name} ({len(s)})" for name, s in each.items())) for kind, each in sets.items() if each]
    return part("facts", "Mesh", [*rows, *(("repair", repair) for repair in mesh.repairs)])


def _material(material: Material) -> str:
    return part("facts", type(material).__name__, _settings(material))


def _model(model: Model) -> str:
    rows = [("mesh", _counts(model.mesh))]
    for name, material in model.materials.items():
        rows.append(
            (f"material.{name}" if name else "material", f"{_text(material)}, {model.formulations[name]} formulation")
        )
    rows += [(f"conditions.{index}", _text(each)) for index, each in enumerate(model.conditions)]
    rows += [(name, _text(value)) for name in ("mass_damping", "stiffness_damping") if (value := getattr(model, name))]
    return part("facts", "Model", rows)


def _largest(state: State) -> list[tuple[str, str]]:
    sizes = ((name, np.linalg.norm(getattr(state, name), axis=-1).max()) for name in ("displacement", "velocity"))
    return [(f"largest {name}", brief(size, 4)) for name, size in sizes]


def _state(state: State) -> str:
    return part("facts", f"State at t = {brief(state.time)}", _largest(state))


def _run(run: Run) -> str:
    rows = [
        ("times", f"{run.times.shape[-1]}, {brief(np.asarray(run.times))}"),
        ("succeeded", bool(run.status.ok.all())),
    ]
    rows += [(f"observed[{name!r}]", _text(each)) for name, each in run.observed.items()]
    return part("facts", "Run", rows + [(f"{name} at the end", size) for name, size in _largest(run.state)])


def _prediction(prediction: Prediction) -> str:
    return part("picture", draw_prediction(prediction, f"misfit {prediction.misfit:.2%}"), "measured and model")


def _fit(result: FitResult) -> str:
    parts = [part("table", *parameter_rows(result)), part("doubts", result.doubts)]
    parts += [part("table", *ranking_rows(result))] if result.ranking else []
    parts += [part("table", *refinement_rows(result))] if result.refinements else []
    parts += [part("table", *misfit_rows(result.experiments))] if result.experiments else []
    figures = [*draw_fields(result), (draw_choice if result.ranking else draw_fit)(result)]
    return "".join([*parts, *(part("picture", figure, "the fit") for figure in figures)])
