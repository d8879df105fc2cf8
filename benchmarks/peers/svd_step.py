"""A baseline: the step as one would first write it in JAX, with `vmap` and an SVD."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from benchmarks.scene import GRAVITY, MATERIAL, Arrays, Scene, plain_arrays


def _element(
    corners: Array, inverse_edges: Array, volume: Array, plastic: Array, dt: float, lame: float, shear: float
) -> tuple[Array, Array]:
    identity = jnp.eye(3)
    deformation = identity + (corners[1:] - corners[0]).T @ inverse_edges
    left, _, right = jnp.linalg.svd(deformation)
    rotation = left.at[:, 2].multiply(jnp.sign(jnp.linalg.det(left @ right))) @ right
    stretch = (rotation.T @ deformation + deformation.T @ rotation) / 2

    elastic = stretch - identity - plastic
    share = jnp.clip(1 - MATERIAL["yield_strain"] / jnp.linalg.norm(elastic), 0, jnp.minimum(dt * MATERIAL["creep"], 1))
    plastic += share * elastic
    plastic *= jnp.minimum(1, MATERIAL["max_plastic"] / jnp.linalg.norm(plastic))

    elastic = stretch - identity - plastic
    stress = lame * jnp.trace(elastic) * identity + 2 * shear * elastic
    torque = stretch @ stress - stress @ stretch
    a, b, c = (jnp.trace(stretch) * identity - stretch).T
    adjugate = jnp.stack([jnp.cross(b, c), jnp.cross(c, a), jnp.cross(a, b)])
    spin = adjugate @ jnp.array([torque[2, 1], torque[0, 2], torque[1, 0]]) / (a @ adjugate[0])
    forces = -volume * inverse_edges @ (rotation @ (stress + jnp.cross(identity, spin))).T
    return jnp.vstack([-forces.sum(axis=0), forces]), plastic


@functools.partial(jax.jit, static_argnames="steps")
def _run(arrays: Arrays, displacement: Array, dt: float, steps: int) -> Array:
    inverse_mass = arrays.inverse_mass[:, None]

    def accelerate(displacement: Array, plastic: Array, dt: float) -> tuple[Array, Array]:
        element = functools.partial(_element, dt=dt, lame=arrays.lame, shear=arrays.shear)
        forces, plastic = jax.vmap(element)(displacement[arrays.tets], arrays.inverse_edges, arrays.volumes, plastic)
        nodal = jax.ops.segment_sum(forces.reshape(-1, 3), arrays.tets.ravel(), len(displacement))
        return inverse_mass * nodal + (inverse_mass > 0) * jnp.array(GRAVITY), plastic

    def step(_: int, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        displacement, midway, plastic = carry
        displacement += dt * midway
        acceleration, plastic = accelerate(displacement, plastic, dt)
        return displacement, midway + dt * acceleration, plastic

    acceleration, plastic = accelerate(displacement, jnp.zeros_like(arrays.inverse_edges), 0.0)
    return jax.lax.fori_loop(0, steps, step, (displacement, dt / 2 * acceleration, plastic))[0]


def prepare(scene: Scene, steps: int) -> Callable[[], Array]:
    arrays, displacement = jax.device_put((plain_arrays(scene), scene.displacement))

    def run() -> Array:
        with jax.default_matmul_precision("highest"):
            return _run(arrays, displacement, scene.dt, steps).block_until_ready()

    return run
