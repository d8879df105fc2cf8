"""A reverse-mode gradient beside its run, and a batch under `vmap` beside the same runs in turn."""

import functools

import jax
import jax.numpy as jnp
import numpy as np

import jaxfem as jf
from benchmarks import work
from benchmarks.machine import on_gpu
from benchmarks.report import Report
from benchmarks.scene import MATERIAL, Scene, twisted_cube
from benchmarks.timing import in_turn

NAMES = ("young", "poisson", "creep", "max_plastic")
VALUES = np.array([MATERIAL[name] for name in NAMES])


def loss(factors: jax.Array, scene: Scene, frames: int, substeps: int) -> jax.Array:
    values = {f"material.{name}": value for name, value in zip(NAMES, factors * VALUES, strict=True)}
    model, times = jf.replace(scene.model, values), scene.dt * substeps * jnp.arange(frames + 1)
    state = jf.initial_state(scene.model, displacement=scene.displacement)
    run = jf.simulate(model, jf.Explicit(), times, {"tip": jf.Displacements("xmax")}, substeps, state)
    return jnp.mean(run.observed["tip"] ** 2)


def gradient(report: Report, frames: int, substeps: int) -> None:
    scene, ones = twisted_cube(12), jnp.ones(len(NAMES))
    function = functools.partial(loss, frames=frames, substeps=substeps)
    run, both = jax.jit(function), jax.jit(jax.value_and_grad(function))
    label = f"{frames} × {substeps} steps"
    timings = in_turn({f"run, {label}": lambda: run(ones, scene), "with its gradient": lambda: both(ones, scene)})
    report.table(timings)
    forward, backward = timings.values()
    differences = [(run(ones + step, scene) - run(ones - step, scene)) / 2e-6 for step in 1e-6 * np.eye(len(NAMES))]
    report.agreement("central differences", backward.answer[1], differences, 1e-4)
    if not on_gpu():
        report.target("the gradient's time over the run's", backward.median / forward.median, most=6)
        report.target("seconds to compile the run", forward.compiling, most=10)
        report.target("seconds to compile the gradient", backward.compiling, most=30)
    # One pass forwards, and one backwards with twice the work.
    report.floor(f"the gradient of {label}", backward.median, *3 * frames * substeps * work.of_forces(scene.model))


def batch(report: Report) -> None:
    scene, sets = twisted_cube(4), jnp.asarray(np.random.default_rng(0).uniform(0.8, 1.1, (32, len(NAMES))))
    function, rows = functools.partial(loss, frames=10, substeps=100), list(sets)
    one, all_at_once = jax.jit(function), jax.jit(jax.vmap(function, (0, None)))
    label = f"32 runs of {scene.model.mesh.cell_count} tets in turn"
    timings = in_turn(
        {label: lambda: [one(row, scene) for row in rows], "under vmap": lambda: all_at_once(sets, scene)}
    )
    report.table(timings)
    apart, together = timings.values()
    report.agreement("the runs in turn", together.answer, apart.answer, 1e-9)
    report.target("the time under vmap over that in turn", together.median / apart.median, most=1)
    report.floor("the batch", together.median, *32_000 * work.of_forces(scene.model))


def main() -> None:
    jax.config.update("jax_enable_x64", True)
    report = Report("Derivatives and batches: 1,000 explicit steps of 10,368 tets, float64")
    gradient(report, 1, 1000)
    gradient(report, 100, 10)
    batch(report)
    report.finish()


if __name__ == "__main__":
    main()
