"""The semi-implicit step in float64, with Warp's explicit step in float32 as the yardstick."""

import jax
import numpy as np

import jaxfem as jf
from benchmarks import work
from benchmarks.machine import on_gpu
from benchmarks.report import Report
from benchmarks.scene import twisted_cube
from benchmarks.timing import in_turn

STEPS, LONGER, TOLERANCE = 20, 5, 1e-6


def main() -> None:
    jax.config.update("jax_enable_x64", True)
    short = twisted_cube(26)
    scene, mesh = short._replace(dt=LONGER * short.dt), short.model.mesh
    report = Report(f"Semi-implicit step: {mesh.cell_count:,} tets, {STEPS} steps, float64")
    runs = {"jaxfem": scene.run(STEPS, jf.SemiImplicit(TOLERANCE))}
    if report.has("warp"):
        from benchmarks.peers import warp_step

        runs["Warp, explicit, float32"] = warp_step.prepare(short, STEPS)
    timings = in_turn(runs, 5)
    ours = timings["jaxfem"]
    report.table(timings, "ns/tet", 1e9 / STEPS / mesh.cell_count)
    if len(timings) > 1 and not on_gpu():
        report.target("our time over Warp's", ours.median / timings["Warp, explicit, float32"].median, most=6)

    # Steps that are cut short fail, which shows how many iterations they take.
    state = jf.initial_state(scene.model, displacement=scene.displacement)
    limited = jax.jit(
        lambda model, state: jf.simulate(model, jf.SemiImplicit(TOLERANCE, 19), [0, scene.dt], state=state)
    )
    states: list[jf.State] = []
    times = scene.dt * np.arange(STEPS)
    jf.simulate(
        scene.model, jf.SemiImplicit(TOLERANCE), times, state=state, callback=lambda at: states.append(at.state)
    )
    cheap = sum(bool(limited(scene.model, each).status.ok) for each in states)
    report.target("steps that take fewer than 20 iterations", cheap, most=0)
    report.agreement("a solve to 1e-12", ours.answer, scene.run(STEPS, jf.SemiImplicit(1e-12))(), 1e-5)
    report.floor("the run", ours.median, *STEPS * (work.of_forces(scene.model) + 21 * work.of_product(mesh)))
    report.finish()


if __name__ == "__main__":
    main()
