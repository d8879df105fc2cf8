"""Tests that any law should pass."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.linalg import expm
from scipy.spatial.transform import Rotation

from jaxfem.materials.base import Material
from jaxfem.materials.point import as_arrays, follow
from jaxfem.parameters import declared_values
from jaxfem.paths import replace
from jaxfem.report import Report
from jaxfem.tensors import Tensor, precision

_STEPS = 240


def check_material(material: Material, largest_strain: float = 0.3, seed: int = 0) -> Report:
    """Check objectivity, the derivatives at rest, and that every parameter has an effect.

    The path is a random cycle that grows to `largest_strain`, taken at step lengths from 1e-6 to 1e4.
    """
    random = np.random.default_rng(seed)
    shapes = random.normal(size=(2, 3, 3))
    phase, size = np.linspace(0, 8 * np.pi, _STEPS), np.geomspace(1e-3 * largest_strain, largest_strain, _STEPS)
    strains = np.einsum("k,ks,sij->kij", size, np.stack([np.sin(phase), np.sin(phase / 3)], 1), shapes + shapes.mT)
    stretches = expm(strains * largest_strain / np.linalg.norm(strains, 2, axis=(1, 2)).max())
    turns = Rotation.from_rotvec(random.normal(size=(_STEPS, 3))).as_matrix()
    steps = jnp.outer(np.geomspace(1e-6, 1e4, 11), jnp.ones(_STEPS))
    values = {path: value for path, value, _ in declared_values(material) if path != "density" and value.size}

    def stresses(values: dict[str, Array], deformations: np.ndarray = stretches) -> Array:
        law, gradients = replace(material, values), jnp.asarray(deformations - np.eye(3), float)
        return jax.vmap(lambda steps: follow(law, gradients, steps))(steps)

    def at_rest(values: dict[str, Array], gradient: Array) -> Array:
        law = replace(material, values)
        return law.update(Tensor.of(gradient), as_arrays(law.initial_history()), 1.0)[0].array

    plain, turned = (np.asarray(jax.jit(stresses)(values, each)) for each in (stretches, turns @ stretches))
    first = jax.jacrev(at_rest, (0, 1))
    derivatives = jax.jit(lambda *at: (first(*at), jax.jacfwd(first, 1)(*at)))(values, jnp.zeros((3, 3)))
    errors = {
        "objectivity": float(np.abs(turned - turns @ plain @ turns.mT).max() / np.abs(plain).max()),
        "finite derivatives at rest": float(sum(np.sum(~np.isfinite(leaf)) for leaf in jax.tree.leaves(derivatives))),
    }
    for path, slopes in jax.jit(jax.jacfwd(stresses))(values).items():
        errors[f"{path} has an effect"] = float(not (np.abs(slopes).max(axis=(0, 1, 2, 3)) > 0).all())
    return Report(errors, {name: float(precision().eps) ** 0.5 * 10 for name in errors})
