"""Time the cyclic waisted bar beside CalculiX (`ccx`), and its Jacobian for four parameters.

The exit status is 1 if an answer differs or a target is missed.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from timing import in_turn, machine

import jaxfem as jf

ROOT = Path(__file__).parents[1]
PARAMETERS = [f"material.{name}" for name in ("young", "poisson", "yield_stress", "hardening")]


def calculix() -> np.ndarray:
    """On one thread: with two it has been seen to diverge. It exits with 0 even then."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(ROOT / "tests/reference/calculix/waisted_bar.inp", folder)
        environment = os.environ | {"OMP_NUM_THREADS": "1"}
        subprocess.run(["ccx", "-i", "waisted_bar"], cwd=folder, env=environment, capture_output=True, check=True)
        return np.array(re.findall(r"total force.*\s+(\S+)", Path(folder, "waisted_bar.dat").read_text()), float)


def main() -> int:
    jax.config.update("jax_enable_x64", True)
    config = jf.read_config(ROOT / "configs/verification/waisted_bar.toml")

    def forces(values: jax.Array, model: jf.Model) -> jax.Array:
        return config.simulate(jf.replace(model, dict(zip(PARAMETERS, values, strict=True)))).observed["force"][1:, 0]

    run, jacobian, values = jax.jit(forces), jax.jit(jax.jacfwd(forces)), jnp.array([2e5, 0.3, 250, 2000])
    runs = {
        "run": lambda: np.asarray(run(values, config.model)),
        "Jacobian": lambda: np.asarray(jacobian(values, config.model)),
    }
    answers, seconds = in_turn(runs | ({"CalculiX": calculix} if shutil.which("ccx") else {}), 3)
    medians = {name: np.median(times) for name, times in seconds.items()}
    print(machine())
    for name, times in seconds.items():
        print(f"{name:10}{medians[name]:7.2f} s  ({min(times):.2f}–{max(times):.2f})")
    added = medians["Jacobian"] / medians["run"] - 1
    print(f"the Jacobian adds {added:.2f} of a run (target: at most 1)")
    passed = added <= 1 and np.isfinite(answers["Jacobian"]).all()
    if "CalculiX" in answers:
        difference = np.abs(answers["run"] - answers["CalculiX"]).max() / np.abs(answers["run"]).max()
        ratio = medians["CalculiX"] / medians["run"]
        print(f"ours is {ratio:.1f}× as fast (target: 2×); the reactions differ by {difference:.1e}")
        passed &= ratio >= 2 and difference < 1e-3  # CalculiX runs at its default tolerances
    else:
        print("ccx is not installed, and is left out")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
