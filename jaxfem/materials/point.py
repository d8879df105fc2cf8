"""A law on its own, at one material point."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxfem.errors import InputError, SimulationError
from jaxfem.materials.base import History, Material, StrainLaw
from jaxfem.materials.kinematics import Logarithmic
from jaxfem.materials.local import local_root
from jaxfem.parameters import PerCell, Value, as_floats, declared_values, is_traced
from jaxfem.tensors import Symmetric, Tensor, precision


def uniaxial(material: Material, true_strains: Value, times: Value = None) -> Array:
    """The true stresses along a path of true strains, with the lateral stresses zero.

    The path starts from rest, with a sudden step to the first strain. A rate-dependent law needs `times`.
    """
    return _driven(_uniaxial, material, true_strains, times, ())[:, 0]


def uniaxial_test(material: Material, strains: Array, times: Value, engineering: bool) -> Array:
    """The stress and the lateral strain, as (n, 2), along a path of `strains` at `times`.

    All are true measures or, if `engineering`, the force on a unit of rest area and the changes of a unit length.
    """
    converts = engineering and material.strain_measure.finite
    stresses, lateral = _driven(_uniaxial, material, jnp.log1p(strains) if converts else strains, times, ()).T
    if converts:
        return jnp.column_stack([stresses * jnp.exp(2 * lateral), jnp.expm1(lateral)])
    return jnp.column_stack([stresses, lateral])


def strain_path(material: Material, true_strains: Value, times: Value = None) -> Array:
    """The Cauchy stresses (n, 3, 3) along a path of true strain tensors (n, 3, 3), without rotation."""
    return _driven(_strain_path, material, true_strains, times, (3, 3))


def _driven(driver: Callable, material: Material, strains: Any, times: Any, shape: tuple[int, ...]) -> Array:
    strains, times = as_floats(strains), as_floats(times)
    if not isinstance(material, Material):
        raise InputError(f"material must be a Material, not {type(material).__name__}")
    if any(isinstance(leaf, PerCell) for leaf in jax.tree.leaves(material, lambda node: isinstance(node, PerCell))):
        raise InputError("a single point needs a material without PerCell fields")
    if not isinstance(strains, Array) or not strains.ndim or strains.shape[1:] != shape:
        raise InputError(f"true_strains must be an array of shape {str(('n', *shape)).replace(chr(39), '')}")
    if times is None and material.rate_dependent:
        raise InputError(f"{type(material).__name__} depends on the rate of strain, so it needs times")
    if times is not None and getattr(times, "shape", None) != (len(strains),):
        raise InputError(f"times must have one entry for each of the {len(strains)} strains")
    steps = jnp.ones(len(strains)) if times is None else jnp.diff(times, prepend=times[:1])
    if not is_traced(steps) and not (steps >= 0).all():
        raise InputError(f"times must not run backwards, as they do at index {(steps >= 0).argmin()}")
    stresses = driver(material, strains, steps)
    if not is_traced(stresses) and not (finite := jnp.isfinite(stresses).reshape(len(strains), -1).all(axis=1)).all():
        raise SimulationError(f"the law gives no finite stress at index {finite.argmin()} of the path")
    return stresses


def _poison(material: Material, steps: Array) -> Array:
    """1, or NaN if a value that tracing hid from the checks is out of range."""
    valid = [bounds.contains(values).all() for _, values, bounds in declared_values(material)]
    return jnp.where(jnp.array([*valid, (steps >= 0).all()]).all(), 1, jnp.nan)


def cauchy_update(material: Material, gradient: Array, history: History, dt: Array) -> tuple[Array, History]:
    piola, history = material.update(Tensor.of(gradient), history, dt)
    return material.strain_measure.cauchy(piola, Tensor.of(gradient)).array, history


def _principal_update(material: Material, strains: Array, history: History, dt: Array) -> tuple[Array, History]:
    """The true stresses along the axes, for true strains along them."""
    if isinstance(material, StrainLaw) and isinstance(material.strain_measure, Logarithmic):
        # Undoing the exponential below by a tensor's logarithm would double the time to compile.
        stress, history = material.stress(Symmetric(*strains, *jnp.zeros(3)), history, dt)
        return jnp.diag(stress.array) * jnp.exp(-strains.sum()), history
    gradient = jnp.diag(jnp.expm1(strains) if material.strain_measure.finite else strains)
    cauchy, history = cauchy_update(material, gradient, history, dt)
    return jnp.diag(cauchy), history


@jax.jit
def _uniaxial(material: Material, strains: Array, steps: Array) -> Array:
    """The true stress and the mean true lateral strain, as (n, 2)."""
    bulk, shear = material.bulk_modulus, material.shear_modulus
    poisson = (3 * bulk - 2 * shear) / (6 * bulk + 2 * shear)

    def advance(carry: tuple[Any, ...], step: tuple[Array, Array]) -> tuple[tuple[Any, ...], Array]:
        (history, lateral, previous), (strain, dt) = carry, step

        def respond(lateral: Array) -> tuple[Array, History]:
            return _principal_update(material, jnp.concatenate([strain[None], lateral]), history, dt)

        # The last step of Newton's method follows this test, and squares the error.
        tolerance = precision().eps ** 0.6 * bulk * (jnp.abs(strain) + jnp.abs(previous) + jnp.abs(lateral).max())
        lateral = local_root(lambda x: respond(x)[0][1:], lateral - poisson * (strain - previous), tolerance)
        stresses, history = respond(lateral)
        return (history, lateral, strain), jnp.stack([stresses[0], lateral.mean()])

    start = (as_arrays(material.initial_history()), jnp.zeros(2), jnp.zeros(()))
    return lax.scan(advance, start, (strains, steps))[1] * _poison(material, steps)


@jax.jit
def _strain_path(material: Material, strains: Array, steps: Array) -> Array:
    gradients = (strains + strains.transpose(0, 2, 1)) / 2
    if material.strain_measure.finite:  # exp(ε) − I by doubling, which keeps the digits of a small strain
        small = Tensor.of(gradients / 2**12)
        change = small + small @ (small / 2 + small @ (small / 6 + small @ small / 24))
        gradients = lax.fori_loop(0, 12, lambda _, change: 2 * change + change @ change, change).array
    return follow(material, gradients, steps) * _poison(material, steps)


def follow(material: Material, gradients: Array, steps: Array) -> Array:
    """The Cauchy stresses along a path of displacement gradients."""

    def advance(history: History, step: tuple[Array, Array]) -> tuple[History, Array]:
        return cauchy_update(material, step[0], history, step[1])[::-1]

    return lax.scan(advance, as_arrays(material.initial_history()), (gradients, steps))[1]


def as_arrays(history: History) -> History:
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, float), history)
