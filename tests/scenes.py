"""Models and helpers that several test files share."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

import jaxfem as jf

ROOT = Path(__file__).parents[1]
CLAY = {"young": 5e5, "poisson": 0.33, "density": 1000.0, "yield_strain": 0.02, "creep": 5.0, "max_plastic": 0.02}
TURN = Rotation.from_rotvec([0.4, -1.1, 0.7]).as_matrix()
DOWN = np.array([0, -9.81, 0])


def reference(name):
    return json.loads((ROOT / "tests" / "reference" / name).read_text())


def bar():
    return jf.box((0.8, 0.2, 0.2), (4, 1, 1))


def cantilever(material=None, **options):
    return jf.Model(bar(), material or jf.CreepPlasticity(**CLAY), [jf.Fixed("xmin"), jf.Gravity(DOWN)], **options)


def opentissue_material(numbers, **options):
    values = {name: numbers[name] for name in ("young", "poisson", "creep", "max_plastic")}
    return jf.CreepPlasticity.opentissue(
        **values, yield_strain=numbers["yield"], density=numbers.get("density", 1), **options
    )


def engineering(strain):
    """(xx, yy, zz, xy, xz, yz) with doubled shear, on the last axis."""
    return np.stack(strain.entries, axis=-1) * [1, 1, 1, 2, 2, 2]


def command(*arguments, cwd, program=(sys.executable, "-m", "jaxfem")):
    """Run the command as a user would, with a compilation cache of its own."""
    environment = os.environ | {"XDG_CACHE_HOME": str(Path(cwd, "cache")), "COLUMNS": "200"}
    return subprocess.run([*program, *map(str, arguments)], cwd=cwd, env=environment, capture_output=True, text=True)
