"""Time the explicit step of the default plastic law beside two baselines, in float32, on JAX's default device.

Ours is a whole call of `simulate`, its set-up included. The exit status is 1 if an answer differs
or a target is missed.
"""

import argparse
import importlib
import importlib.util
import statistics
import sys
from collections.abc import Callable

import jax
import numpy as np
from scene import Scene, twisted_cube
from timing import in_turn, machine

import jaxfem as jf

BASELINES = {"vmap + SVD": ("svd_step", "jax", 15.0), "Warp": ("warp_step", "warp", 1.0)}
AGREEMENT = 1e-3


def prepare(scene: Scene, steps: int) -> Callable[[], jax.Array]:
    state = jf.initial_state(scene.model, displacement=scene.displacement)

    def run() -> jax.Array:
        run = jf.simulate(scene.model, jf.Explicit(), [0, steps * scene.dt], substeps=steps, state=state)
        return run.state.displacement.block_until_ready()

    return run


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--divisions", type=int, default=26, help="cubes along each side; each has six tets")
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    scene = twisted_cube(options.divisions)
    runs = {"jaxfem": prepare(scene, options.steps)}
    for name, (module, package, _) in BASELINES.items():
        if importlib.util.find_spec(package):
            runs[name] = importlib.import_module(module).prepare(scene, options.steps)
        else:
            print(f"{name} is not installed, and is left out")
    answers, seconds = in_turn(runs, options.rounds)
    answers = {name: np.asarray(answer) for name, answer in answers.items()}
    cells = scene.model.mesh.cell_count
    nanoseconds = {name: 1e9 * np.array(times) / options.steps / cells for name, times in seconds.items()}

    print(f"{cells:,} tets, {options.steps} steps; {machine()}")
    print(f"{'':12}{'ns/tet':>9}{'range':>16}{'difference':>12}{'ours is':>9}{'target':>8}")
    motion, passed = np.abs(answers["jaxfem"] - scene.displacement).max(), True
    for name, times in nanoseconds.items():
        line = f"{name:12}{statistics.median(times):9.1f}{f'{min(times):.1f}–{max(times):.1f}':>16}"
        if name in BASELINES:
            difference = np.abs(answers[name] - answers["jaxfem"]).max() / motion
            ratio, target = statistics.median(times) / statistics.median(nanoseconds["jaxfem"]), BASELINES[name][2]
            passed &= bool(difference < AGREEMENT and ratio >= target)
            line += f"{difference:12.1e}{ratio:8.1f}×{target:7g}×"
        print(line)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
