"""A mesh on four virtual devices. They share the processor, so this shows traffic and memory, not speed."""

import functools

import jax
import numpy as np

import jaxfem as jf
from benchmarks.report import Report
from benchmarks.scene import twisted_cube
from benchmarks.timing import in_turn
from benchmarks.traffic import messages

DEVICES, STEPS = 4, 20


def energy(model: jf.Model, dt: float) -> jax.Array:
    return jf.simulate(model, jf.Explicit(), [0, STEPS * dt], {"energy": jf.Energy()}, STEPS).observed["energy"][-1]


def main() -> None:
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", DEVICES)
    jax.config.update("jax_enable_x64", True)
    report, traffic = Report(f"Partitioned mesh: {STEPS} explicit steps on {DEVICES} virtual devices, float64"), []
    for divisions in (20, 40):
        whole, _, dt = twisted_cube(divisions)
        shared = jf.replace(whole, {"mesh": whole.mesh.partitioned(DEVICES)})
        models = {f"one device, {whole.mesh.cell_count:,} tets": whole, "partitioned": shared}
        programs = {name: jax.jit(energy).lower(model, dt).compile() for name, model in models.items()}
        timings = in_turn({name: functools.partial(programs[name], model, dt) for name, model in models.items()})
        report.table(timings)
        report.agreement("one device", *(each.answer for each in reversed(timings.values())), 1e-10)
        memory = [each.memory_analysis() for each in programs.values()]
        alone, share = (each.argument_size_in_bytes + each.temp_size_in_bytes for each in memory)
        report.target("a device's share of the memory", share / alone, most=1.3 / DEVICES)
        traffic.append(sum(messages(programs["partitioned"].as_text())))
        rounds = shared.mesh.arrangement.groups[0].nodes.border.sent
        report.note(f"ghost nodes on each device: {sum(map(len, rounds)) // DEVICES:,}, in {len(rounds)} rounds")
    report.target(
        "the power of the cell count by which traffic grows", np.log(traffic[1] / traffic[0]) / np.log(8), most=0.75
    )
    report.finish()


if __name__ == "__main__":
    main()
