"""The explicit step of the default plastic law in float32, beside other programs for the same step."""

import importlib

from benchmarks import work
from benchmarks.machine import on_gpu
from benchmarks.peers import svd_step
from benchmarks.report import Report
from benchmarks.scene import twisted_cube
from benchmarks.timing import in_turn

STEPS = 200


def main() -> None:
    scene, shuffled = twisted_cube(26), twisted_cube(26, shuffled=True)
    cells = scene.model.mesh.cell_count
    report = Report(f"Explicit plastic step: {cells:,} tets, {STEPS} steps, float32")
    runs = {"jaxfem": scene.run(STEPS), "jaxfem, shuffled": shuffled.run(STEPS)}
    for name, package in ({"Warp": "warp"} | ({"CuPy": "cupy"} if on_gpu() else {})).items():
        if report.has(package):
            prepare = importlib.import_module(f"benchmarks.peers.{package}_step").prepare
            runs |= {name: prepare(scene, STEPS), f"{name}, shuffled": prepare(shuffled, STEPS)}
    timings = in_turn(runs, 5)
    ours = timings["jaxfem"]
    report.table(timings, "ns/tet", 1e9 / STEPS / cells)
    for name in list(timings)[2:]:
        start, own = (shuffled, timings["jaxfem, shuffled"]) if "shuffled" in name else (scene, ours)
        report.agreement(name, own.answer - start.displacement, timings[name].answer - start.displacement, 1e-3)
    if not on_gpu():  # a card is mostly idle on so few cells; see the scaling case
        if "Warp" in timings:
            report.target("Warp's time over ours", timings["Warp"].median / ours.median, least=1.3)
        report.target("shuffled over ordered", timings["jaxfem, shuffled"].median / ours.median, most=1.25)
    few = STEPS // 20
    plain = in_turn({f"plain vmap and SVD, {few} steps": svd_step.prepare(scene, few)})
    report.table(plain, "ns/tet", 1e9 / few / cells)
    for name, each in plain.items():
        report.agreement(name, scene.run(few)() - scene.displacement, each.answer - scene.displacement, 1e-3)
    report.floor("the run", ours.median, *STEPS * work.of_forces(scene.model))
    report.finish()


if __name__ == "__main__":
    main()
