"""What the commands on a config share: the config, the results folder, the clock and the summary."""

import dataclasses
from pathlib import Path
from typing import Any

import jax

from jaxfem.cli.stopwatch import Stopwatch
from jaxfem.cli.terminal import Terminal
from jaxfem.io import read_config
from jaxfem.io.files import replacing
from jaxfem.io.results import ResultsFolder
from jaxfem.model import Model
from jaxfem.parameters import declared_values
from jaxfem.plot.figure import Figure
from jaxfem.plot.report import versions
from jaxfem.tensors import precision


class Job:
    folder: ResultsFolder

    def __init__(self, path: Path, overrides: list[str], terminal: Terminal) -> None:
        self.stopwatch, self.terminal, self.config = Stopwatch(), terminal, read_config(path, overrides)
        config = self.config
        self.summary: dict[str, Any] = {
            "config": str(path),
            "overrides": overrides,
            "versions": versions(),
            "device": jax.devices()[0].device_kind,
            "precision": str(precision().dtype),
            "units": config.units and dataclasses.asdict(config.units),
            "integrator": config.integrator and type(config.integrator).__name__,
        }
        if isinstance(config.model, Model):
            mesh = config.model.mesh
            counts = {element: len(cells) for element, cells in mesh.cells.items()}
            self.summary["mesh"] = {
                "nodes": mesh.node_count,
                "cells": counts,
                "volume": mesh.volume,
                "repairs": mesh.repairs,
            }
            terminal.say(
                f"{path.name}: {mesh.node_count:,} nodes, " + ", ".join(f"{n:,} {k}" for k, n in counts.items())
            )
            for repair in mesh.repairs:
                terminal.say(f"mesh: {repair}", "yellow")

    def choose_folder(self, out: Path | None, overwrite: bool, resume: str | None) -> None:
        self.folder = ResultsFolder(out, self.config.path.stem, overwrite, resume)
        for source in self.config.inputs:
            self.folder.protect(source)

    def describe(self, model: Any) -> None:
        described = {
            name: {"type": type(material).__name__, **{path: value for path, value, _ in declared_values(material)}}
            for name, material in (model.materials if isinstance(model, Model) else {None: model.material}).items()
        }
        self.summary["material"] = described.get(None, described)
        if isinstance(model, Model) and "formulation" not in self.summary:
            self.summary["formulation"] = model.formulations.get(None, model.formulations)
            named = (f"{kind} in {name}" if name else kind for name, kind in model.formulations.items())
            self.terminal.say(f"formulation: {', '.join(named)}")

    def save_picture(self, name: str, figure: Figure) -> None:
        with replacing(self.folder / name) as draft:
            figure.savefig(draft, dpi=110)

    def finish(self, error: str | None = None) -> None:
        seconds = self.stopwatch.read()
        outcome = {"ok": error is None, "error": error, "seconds": seconds, "out": str(self.folder.path)}
        self.terminal.summary(self.folder.write_summary(outcome | self.summary))
        self.terminal.say(f"compile {seconds['compile']:.1f} s, run {seconds['run']:.1f} s")
        self.terminal.say(f"results in {self.folder.path}")
