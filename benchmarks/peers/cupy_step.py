"""A peer on a GPU: the same step as two CUDA kernels written by hand, which CuPy compiles."""

from collections.abc import Callable
from pathlib import Path

import cupy as cp
import numpy as np

from benchmarks.scene import GRAVITY, MATERIAL, Scene, plain_arrays

THREADS = 256


def prepare(scene: Scene, steps: int) -> Callable[[], np.ndarray]:
    module = cp.RawModule(code=Path(__file__).with_suffix(".cu").read_text(), options=("--use_fast_math",))
    arrays, dt = plain_arrays(scene), scene.dt
    cell_count, node_count = len(arrays.tets), len(arrays.inverse_mass)
    cells = [cp.asarray(each) for each in (arrays.tets, arrays.inverse_edges.reshape(-1, 9).T.copy(), arrays.volumes)]
    inverse_mass, start = cp.asarray(arrays.inverse_mass), cp.asarray(np.pad(scene.displacement, ((0, 0), (0, 1))))
    law = (arrays.lame, arrays.shear, MATERIAL["yield_strain"], MATERIAL["max_plastic"])

    def launch(name: str, count: int, pointers: list[cp.ndarray], numbers: tuple[float, ...]) -> None:
        arguments = (np.int32(count), *pointers, *map(np.float32, numbers))
        module.get_function(name)((-(-count // THREADS),), (THREADS,), arguments)

    def run() -> np.ndarray:
        displacement, midway, forces = start.copy(), cp.zeros_like(start), cp.zeros_like(start)
        plastic = cp.zeros((6, cell_count), np.float32)
        for step in range(steps):
            flow = min(dt * MATERIAL["creep"], 1) if step else 0
            launch("cell_forces", cell_count, [*cells, displacement, plastic, forces], (*law, flow))
            on_nodes = [inverse_mass, forces, midway, displacement]
            launch("move_nodes", node_count, on_nodes, (*GRAVITY, dt if step else dt / 2, dt))
        return displacement.get()[:, :3]

    return run
