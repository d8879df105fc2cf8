"""Prints the seconds that some work spends in tracing and compiling. It uses only names that every release has.

Run it as a file, with the jaxfem to be measured on the path: compiling.py fit CONFIG, or compiling.py meshes.
"""

import contextlib
import sys
from collections.abc import Callable

import jax
import numpy as np

import jaxfem as jf
from jaxfem.cli.stopwatch import Stopwatch


def seconds_compiling(work: Callable[[], object]) -> float:
    stopwatch = Stopwatch()
    work()
    return stopwatch.read()["compile"]


def value_and_jacobian(path: str) -> list[float]:
    """Of a fit, which is stopped after its first step."""
    config = jf.read_config(path)
    fitted = {name: each for name, each in config.experiments().items() if not each.held_out}

    def stop(iterate: object) -> None:
        if iterate.iteration:
            raise InterruptedError

    def first_step() -> None:
        with contextlib.suppress(InterruptedError):
            jf.fit(fitted, config.model, config.fit.start, callback=stop)

    return [seconds_compiling(first_step)]


def two_meshes() -> list[float]:
    steel = jf.J2(2e5, 0.3, 350, voce_stress=200, voce_rate=15)
    conditions = [jf.Fixed("xmin"), jf.Prescribed("xmax", z=jf.Curve([0, 1], [0, 3]))]

    def run(divisions: tuple[int, int, int]) -> None:
        model = jf.Model(jf.box((60, 10, 5), divisions, "hex8"), steel, conditions)
        jf.simulate(model, jf.QuasiStatic(), np.linspace(0, 1, 6), {"force": jf.Reaction("xmax")}, substeps=1)

    return [seconds_compiling(lambda: run((12, 1, 2))), seconds_compiling(lambda: run((24, 2, 4)))]


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    print(*(value_and_jacobian(sys.argv[2]) if sys.argv[1] == "fit" else two_meshes()))
