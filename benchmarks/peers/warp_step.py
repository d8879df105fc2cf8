"""The explicit step as one NVIDIA Warp kernel for the cells, with the rotation by Newton's iteration."""

from collections.abc import Callable

import jax
import numpy as np
import warp as wp

from benchmarks.scene import GRAVITY, MATERIAL, Scene, plain_arrays

wp.config.log_level = wp.LOG_ERROR
wp.set_module_options({"enable_backward": False, "fast_math": True})

YIELD, CREEP, MAXIMUM = (wp.constant(MATERIAL[name]) for name in ("yield_strain", "creep", "max_plastic"))


@wp.kernel
def cell_forces(
    tets: wp.array(dtype=wp.vec4i),
    inverse_edges: wp.array(dtype=wp.mat33),
    volumes: wp.array(dtype=float),
    displacement: wp.array(dtype=wp.vec3),
    plastic_strain: wp.array(dtype=wp.mat33),
    forces: wp.array(dtype=wp.vec3),
    lame: float,
    shear: float,
    dt: float,
):
    cell = wp.tid()
    tet = tets[cell]
    identity = wp.identity(3, dtype=float)
    first = displacement[tet[0]]
    edges = wp.matrix_from_cols(
        displacement[tet[1]] - first, displacement[tet[2]] - first, displacement[tet[3]] - first
    )
    deformation = identity + edges @ inverse_edges[cell]
    rotation = deformation
    for _ in range(4):
        rotation = 0.5 * (rotation + wp.transpose(wp.inverse(rotation)))
    stretch = wp.transpose(rotation) @ deformation
    stretch = 0.5 * (stretch + wp.transpose(stretch))

    plastic = plastic_strain[cell]
    elastic = stretch - identity - plastic
    size = wp.sqrt(wp.ddot(elastic, elastic))
    if size > YIELD:
        plastic += wp.min(1.0 - YIELD / size, wp.min(dt * CREEP, 1.0)) * elastic
    size = wp.sqrt(wp.ddot(plastic, plastic))
    if size > MAXIMUM:
        plastic *= MAXIMUM / size
    plastic_strain[cell] = plastic

    elastic = stretch - identity - plastic
    stress = lame * wp.trace(elastic) * identity + 2.0 * shear * elastic
    product = stretch @ stress
    torque = wp.vec3(product[2, 1] - product[1, 2], product[0, 2] - product[2, 0], product[1, 0] - product[0, 1])
    spin = wp.inverse(wp.trace(stretch) * identity - stretch) @ torque
    rows = -volumes[cell] * inverse_edges[cell] @ wp.transpose(rotation @ (stress + wp.skew(spin)))
    wp.atomic_sub(forces, tet[0], rows[0] + rows[1] + rows[2])
    wp.atomic_add(forces, tet[1], rows[0])
    wp.atomic_add(forces, tet[2], rows[1])
    wp.atomic_add(forces, tet[3], rows[2])


@wp.kernel
def move_nodes(
    inverse_mass: wp.array(dtype=float),
    forces: wp.array(dtype=wp.vec3),
    midway: wp.array(dtype=wp.vec3),
    displacement: wp.array(dtype=wp.vec3),
    gravity: wp.vec3,
    kick: float,
    drift: float,
):
    node = wp.tid()
    if inverse_mass[node] > 0.0:
        velocity = midway[node] + kick * (inverse_mass[node] * forces[node] + gravity)
        midway[node] = velocity
        displacement[node] = displacement[node] + drift * velocity
    forces[node] = wp.vec3()


def prepare(scene: Scene, steps: int) -> Callable[[], np.ndarray]:
    device, arrays, dt = "cuda" if jax.default_backend() == "gpu" else "cpu", plain_arrays(scene), scene.dt
    kinds = (wp.vec4i, wp.mat33, float, float)
    *cells, inverse_mass = (
        wp.array(array, dtype=kind, device=device) for array, kind in zip(arrays, kinds, strict=False)
    )

    def run() -> np.ndarray:
        displacement = wp.array(scene.displacement, dtype=wp.vec3, device=device)
        midway, forces = wp.zeros_like(displacement), wp.zeros_like(displacement)
        plastic = wp.zeros(len(arrays.tets), dtype=wp.mat33, device=device)
        for step in range(steps):
            on_cells = [*cells, displacement, plastic, forces, arrays.lame, arrays.shear, dt if step else 0.0]
            wp.launch(cell_forces, len(plastic), on_cells, device=device)
            on_nodes = [inverse_mass, forces, midway, displacement, wp.vec3(*GRAVITY), dt if step else dt / 2, dt]
            wp.launch(move_nodes, len(forces), on_nodes, device=device)
        return displacement.numpy()

    return run
