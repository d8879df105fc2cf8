"""The program that `isolated.py` runs. It imports nothing of jaxfem, so that it starts quickly."""

import json
import math
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np

_BEST_COMPRESSION = 2000


def hdf5(path: str, names: list[str]) -> dict[str, np.ndarray]:
    import h5py

    with h5py.File(path, "r", locking=False) as file:
        for name in names:
            if not isinstance(file.get(name), h5py.Dataset):
                raise ValueError(f"there is no dataset {name!r}")
        return {name: _values(name, file[name], path) for name in names}


def netcdf(path: str, pattern: str) -> dict[str, np.ndarray]:
    """The variables whose names match, and as `name.elem_type` that attribute of theirs."""
    import netCDF4

    # From a file that is cut short the library would read zeros, but it does not read past the end of memory.
    with netCDF4.Dataset("exodus", memory=np.memmap(path, mode="r").data) as file:
        file.set_auto_maskandscale(False)
        file.set_auto_chartostring(False)
        chosen = {name: each for name, each in file.variables.items() if re.fullmatch(pattern, name)}
        types = {f"{name}.elem_type": np.array(getattr(each, "elem_type", ""), "S") for name, each in chosen.items()}
        return {name: _values(name, each, path) for name, each in chosen.items()} | types


def tetrahedralize(points: np.ndarray, triangles: np.ndarray) -> dict[str, np.ndarray]:
    import pytetwild

    # With more threads the mesh would differ from run to run.
    nodes, tets = pytetwild.tetrahedralize(
        points, triangles, epsilon=5e-4, stop_energy=20, num_opt_iter=30, num_threads=1, vtk_ordering=True
    )
    return {"points": nodes, "tets": tets}


def _values(name: str, variable: Any, path: str) -> np.ndarray:
    dtype = np.dtype(variable.dtype)
    if dtype.kind not in "biufS":
        raise ValueError(f"{name!r} does not hold numbers")
    if math.prod(variable.shape) * dtype.itemsize > _BEST_COMPRESSION * Path(path).stat().st_size:
        raise ValueError(f"{name!r} announces the shape {variable.shape}, which the file is too small to hold")
    return np.asarray(variable[...])


if __name__ == "__main__":
    job: Any = {"hdf5": hdf5, "netcdf": netcdf, "tetrahedralize": tetrahedralize}[sys.argv[1]]
    try:
        arrays = job(**np.load("in.npz"), **json.load(sys.stdin))
    except Exception as error:  # these libraries raise nearly anything
        sys.exit(" ".join(str(error).split()) or type(error).__name__)
    np.savez("out.npz", *arrays.values(), names=np.array(list(arrays), str))
