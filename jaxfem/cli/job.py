"""What `run` and `fit` share: the config, the results folder, the clock and the summary."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax

from jaxfem import __version__
from jaxfem.cli.stopwatch import Stopwatch
from jaxfem.cli.terminal import Terminal
from jaxfem.io import read_config
from jaxfem.io.results import ResultsFolder
from jaxfem.io.tables import column_names
from jaxfem.model import Model
from jaxfem.parameters import declared_values
from jaxfem.tensors import precision


class Job:
    def __init__(
        self, path: Path, overrides: list[str], terminal: Terminal, out: Path | None, overwrite: bool, animate: bool
    ) -> None:
        self.stopwatch, self.terminal, self.animate = Stopwatch(), terminal, animate
        self.config = read_config(path, overrides)
        self.folder = ResultsFolder(out, path.stem, overwrite)
        mesh = self.config.model.mesh
        self.columns = column_names(self.config.observe, mesh)
        self.summary: dict[str, Any] = {
            "config": str(path),
            "overrides": overrides,
            "versions": {"jaxfem": __version__, "jax": version("jax")},
            "device": jax.devices()[0].device_kind,
            "precision": str(precision().dtype),
            "mesh": {
                "nodes": mesh.node_count,
                "cells": {element: len(cells) for element, cells in mesh.cells.items()},
                "volume": mesh.volume,
                "repairs": mesh.repairs,
            },
            "integrator": type(self.config.integrator).__name__,
        }
        cells = ", ".join(f"{len(cells):,} {element}" for element, cells in mesh.cells.items())
        terminal.say(f"{path.name}: {mesh.node_count:,} nodes, {cells}, {len(self.config.times):,} times")
        for repair in mesh.repairs:
            terminal.say(f"mesh: {repair}", "yellow")

    def describe(self, model: Model) -> None:
        described = {
            name: {"type": type(material).__name__, **{path: value for path, value, _ in declared_values(material)}}
            for name, material in model.materials.items()
        }
        formulations = model.formulations
        self.summary |= {
            "material": described.get(None, described),
            "formulation": formulations.get(None, formulations),
        }
        named = (f"{kind} in {name}" if name else kind for name, kind in formulations.items())
        self.terminal.say(f"formulation: {', '.join(named)}")

    def finish(self, error: str | None = None) -> None:
        seconds = self.stopwatch.read()
        outcome = {"ok": error is None, "error": error, "seconds": seconds, "out": str(self.folder.path)}
        self.terminal.summary(self.folder.write_summary(outcome | self.summary))
        self.terminal.say(f"compile {seconds['compile']:.1f} s, run {seconds['run']:.1f} s")
        self.terminal.say(f"results in {self.folder.path}")
