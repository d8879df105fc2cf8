"""A neo-Hookean block, stretched by a half: the force and its gradient, beside torch-fem."""

import jax
import jax.numpy as jnp
import numpy as np

import jaxfem as jf
from benchmarks import work
from benchmarks.machine import on_gpu
from benchmarks.report import Report
from benchmarks.timing import compiled, in_turn

INCREMENTS, PULL, VALUES = 10, 0.5, np.array([1e3, 0.3])
_FEWEST_PRODUCTS = 65  # 13 iterations of multigrid


def force(values: jax.Array, mesh: jf.Mesh) -> jax.Array:
    grip = jf.Prescribed("xmax", x=jf.Curve([0, 1], [0, PULL]), y=0, z=0)
    model = jf.Model(mesh, jf.NeoHookean(*values), [jf.Fixed("xmin"), grip], formulation="displacement")
    run = jf.simulate(model, jf.QuasiStatic(), jnp.linspace(0, 1, INCREMENTS + 1), {"force": jf.Reaction("xmax")}, 1)
    return run.observed["force"][-1, 0]


def main() -> None:
    jax.config.update("jax_enable_x64", True)
    mesh = jf.box(divisions=(25, 25, 25), element="hex8")
    report = Report(f"Hyperelastic block: {mesh.points.size:,} unknowns, {INCREMENTS} increments, float64")
    _, for_value = compiled(force, VALUES, mesh)
    both, for_gradient = compiled(lambda *inputs: jnp.hstack(jax.value_and_grad(force)(*inputs)), VALUES, mesh)
    runs = {"jaxfem": both}
    if not on_gpu() and report.has("torchfem"):
        from benchmarks.peers import torch_block

        runs["torch-fem"] = torch_block.prepare(mesh, VALUES, PULL, INCREMENTS)
    timings = in_turn(runs, 2)
    timings["jaxfem"] = timings["jaxfem"]._replace(first=timings["jaxfem"].median + for_gradient)
    report.table(timings)
    ours = timings["jaxfem"]
    report.agreement("force ∝ Young's modulus", ours.answer[1] * VALUES[0], ours.answer[0], 1e-8)
    if peer := timings.get("torch-fem"):
        report.agreement("torch-fem", ours.answer / peer.answer, 1, 1e-6)
        report.target("torch-fem's time over ours", peer.median / ours.median, least=2)
    if not on_gpu():
        report.target("seconds to compile the run", for_value, most=10)
        report.target("seconds to compile the gradient", for_gradient, most=30)
    report.floor("a solve an increment", ours.median, *(INCREMENTS + 1) * _FEWEST_PRODUCTS * work.of_product(mesh))
    report.finish()


if __name__ == "__main__":
    main()
