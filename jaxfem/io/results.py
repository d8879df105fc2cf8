"""The folder that a job's results go to."""

import itertools
import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from jaxfem.errors import InputError
from jaxfem.io.files import replacing

SUMMARY_VERSION = 1

_OUR_FILES = (
    "summary.json",
    "observables.csv",
    "synthetic.csv",
    "frames.pvd",
    "frames/[0-9][0-9][0-9][0-9][0-9]*.vtu",
    "run.png",
    "fit.png",
    "animation.gif",
)


class ResultsFolder:
    """Chosen at once, so that a refusal comes early, but untouched until there is something to write."""

    def __init__(self, path: Path | None, name: str, overwrite: bool) -> None:
        if path is None:
            choices = (Path("results", name if number == 1 else f"{name}-{number}") for number in itertools.count(1))
            path = next(choice for choice in choices if overwrite or not choice.exists())
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file, not a folder")
        self.path = path
        self._earlier = [file for pattern in _OUR_FILES for file in path.glob(pattern)]
        if self._earlier and not overwrite:
            raise InputError(f"{path} already holds results. Choose another --out, or give --overwrite")

    def protect(self, source: Path) -> None:
        """Raise if writing here would destroy `source`."""
        if any(source.resolve() == file.resolve() for file in self._earlier):
            raise InputError(f"{source} is this job's data, and would be overwritten. Choose another --out")

    def __truediv__(self, name: str) -> Path:
        """Where to write a file. The first call removes earlier results, so that two runs never mix."""
        self.path.mkdir(parents=True, exist_ok=True)
        while self._earlier:
            self._earlier.pop().unlink()
        return self.path / name

    def write_summary(self, summary: dict[str, Any]) -> dict[str, Any]:
        """Write it, and return it as written."""
        plain = _plain({"version": SUMMARY_VERSION, **summary})
        with replacing(self / "summary.json") as draft:
            draft.write_text(json.dumps(plain, indent=2) + "\n", encoding="utf-8")
        return plain


def _plain(value: Any) -> Any:
    """JSON has no infinity and no NaN; they become null."""
    if isinstance(value, dict):
        return {key: _plain(child) for key, child in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(child) for child in value]
    if hasattr(value, "__array__"):
        return _plain(np.asarray(value).tolist())
    return None if isinstance(value, float) and not math.isfinite(value) else value
