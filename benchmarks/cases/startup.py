"""The wait for a first result, beside release 0.2.0, which is taken from the clone's history."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.release import ROOT, unpacked
from benchmarks.report import Report

ROUNDS = 3

# In the release's own cells and steps, so that both do the same work.
BRACKET = """
substeps = 1
formulation = "mixed"
units = { length = "mm", force = "N" }
material = { path = "steel/material.toml" }
mesh = { type = "box", size = [60, 10, 5], divisions = [12, 1, 2], element = "hex8" }
integrator = "QuasiStatic"
times = { stop = 2, num = 11 }
conditions = [
  { type = "Fixed", set = "xmin" },
  { type = "Prescribed", set = "xmax", z = { times = [0, 1, 2], values = [0, "3 mm", "2 mm"] } },
]
observe.force = { type = "Reaction", set = "xmax" }
"""


class Installation:
    """The jaxfem in the folder `source`, at work in an empty `folder`."""

    def __init__(self, source: Path, folder: Path) -> None:
        self._folder = folder
        self._no_bands = ["--set", "bands=false"] if source == ROOT else []
        self._environment = {
            name: value for name, value in os.environ.items() if not name.startswith("JAX_COMPILATION")
        }
        self._environment |= {"PYTHONPATH": str(source), "XDG_CACHE_HOME": str(folder / "cache")}
        self._environment["PYTHONDONTWRITEBYTECODE"] = ""
        folder.mkdir()
        (folder / "bracket.toml").write_text(BRACKET)
        self.command("init", "specimen")
        self.command("init", "tensile")
        self.command("fit", "tensile.toml", "--out", "steel")

    def python(self, *arguments: str | Path) -> str:
        command = [sys.executable, *map(str, arguments)]
        return subprocess.check_output(command, cwd=self._folder, env=self._environment, text=True)

    def bracket(self, warm: bool = False) -> float:
        """The seconds of a run without bands, which the release does not have."""
        return self.command("run", "bracket.toml", *self._no_bands, warm=warm)

    def command(self, *arguments: str, warm: bool = False) -> float:
        """Its seconds."""
        if not warm:
            shutil.rmtree(self._folder / "cache", ignore_errors=True)
        started = time.perf_counter()
        self.python("-m", "jaxfem", *arguments)
        return time.perf_counter() - started

    def compiling(self, *arguments: str | Path) -> list[float]:
        return list(map(float, self.python(ROOT / "benchmarks/compiling.py", *arguments).split()))


def main() -> None:
    report = Report("Start-up: whole commands and compilation, float64")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if (release := unpacked(folder)) is None:
            report.note("release 0.2.0 is absent, and so is left out with all of this case")
            report.finish()
        both = [Installation(ROOT, folder / "ours"), Installation(release, folder / "theirs")]

        def compare(label: str, work: Callable[[Installation], float], least: float) -> None:
            ours, theirs = np.median([[work(each) for each in both] for _ in range(ROUNDS)], axis=0)
            report.target(f"{label}: {ours:.1f} s against {theirs:.1f} s; ratio", theirs / ours, least=least)

        compare("the bracket", Installation.bracket, 3)
        compare("with a warm cache", lambda each: each.bracket(warm=True), 2)
        cold, warm = (both[0].command("run", "bracket.toml", warm=each) for each in (False, True))
        report.note(f"with the bands of its fitted material: {cold:.1f} s, and {warm:.1f} s with a warm cache")
        compare("the fit of the specimen", lambda each: each.command("fit", "specimen.toml"), 1)
        first, second = np.median([both[0].compiling("meshes") for _ in range(ROUNDS)], axis=0)
        report.target(
            f"compiling for a second mesh: {second:.1f} s after {first:.1f} s; share", second / first, most=0.5
        )

        if data := os.environ.get("JAXFEM_TEST_DATA"):
            config = (ROOT / "configs/laboratory/304l_necking.toml").read_text().replace("version = 2", "version = 1")
            (folder / "304l.toml").write_text(config)
            (folder / "data").symlink_to(Path(data, "measurements/steel_304l_tension"))
            compare(
                "compiling 304L's value and Jacobian", lambda each: each.compiling("fit", folder / "304l.toml")[0], 4
            )
        else:
            report.note("JAXFEM_TEST_DATA is not set, so the 304L fit is left out")
    report.finish()


if __name__ == "__main__":
    main()
