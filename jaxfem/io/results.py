"""The folder that a job's results go to."""

import itertools
import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from jaxfem.errors import InputError
from jaxfem.io.files import write_text

SUMMARY_VERSION = 1
STATE, JOURNAL = "state.npz", "journal.npz"
_OUR_FILES = (
    "summary.json",
    "observables.csv",
    ".partial-observables.csv",
    "predictions.csv",
    "mesh.vtu",
    "frames.pvd",
    "frames/[0-9][0-9][0-9][0-9][0-9]*.vtu",
    "run.png",
    "fit.png",
    "animation.gif",
    "report.html",
    "material.toml",
    "fitted.toml",
    STATE,
    JOURNAL,
)


class ResultsFolder:
    """Chosen at once, so that a refusal comes early, but untouched until there is something to write.

    `resume` names the file that an earlier job must have left.
    """

    def __init__(self, path: Path | None, name: str, overwrite: bool, resume: str | None = None) -> None:
        if overwrite and resume:
            raise InputError("--resume goes on from earlier results, and --overwrite removes them; give only one")
        if path is None:
            choices = (Path("results", name if number == 1 else f"{name}-{number}") for number in itertools.count(1))
            if resume:
                used = [each for each in itertools.takewhile(Path.exists, choices) if (each / resume).exists()]
                path = used[-1] if used else Path("results", name)
            else:
                path = next(choice for choice in choices if overwrite or not choice.exists())
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file, not a folder")
        if resume and not (path / resume).exists():
            raise InputError(f"there is nothing to resume: {path} holds no {resume}")
        self.path = path
        self._ours = [file for pattern in _OUR_FILES for file in path.glob(pattern)]
        self._earlier = [] if resume else list(self._ours)
        if self._earlier and not overwrite:
            raise InputError(f"{path} already holds results. Choose another --out, or give --overwrite or --resume")

    def protect(self, source: Path) -> None:
        """Raise if writing here would destroy `source`."""
        if source.exists() and any(source.samefile(file) for file in self._ours):
            raise InputError(f"{source} is an input of this job, and would be overwritten. Choose another --out")

    def __truediv__(self, name: str) -> Path:
        """Where to write a file. The first call removes earlier results, so that two runs never mix."""
        self.path.mkdir(parents=True, exist_ok=True)
        while self._earlier:
            self._earlier.pop().unlink()
        return self.path / name

    def write_summary(self, summary: dict[str, Any]) -> dict[str, Any]:
        """Write it, and return it as written."""
        written = plain({"version": SUMMARY_VERSION, **summary})
        write_text(self / "summary.json", json.dumps(written, indent=2) + "\n")
        return written


def plain(value: Any) -> Any:
    """JSON has no infinity and no NaN; they become null."""
    if isinstance(value, dict):
        return {key: plain(child) for key, child in value.items()}
    if isinstance(value, list | tuple):
        return [plain(child) for child in value]
    if hasattr(value, "__array__"):
        return plain(np.asarray(value).tolist())
    return None if isinstance(value, float) and not math.isfinite(value) else value
