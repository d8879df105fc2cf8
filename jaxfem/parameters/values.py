"""Numbers as users give them, and as arrays."""

from __future__ import annotations

from typing import Any, TypeAlias

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree

Value: TypeAlias = Any
"""Given as numbers, a `PerCell` or a `Curve`; numbers are held as an array."""


def is_traced(*trees: PyTree) -> bool:
    """Whether any value is unknown because a JAX transformation is tracing it."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(trees))


def as_floats(value: object) -> Value:
    """Numbers as an array of JAX's default float. Anything else is left for validation to name."""
    if is_traced(value):
        return value if isinstance(value, eqx.Module) else jnp.asarray(value, float)
    try:
        array = np.asarray(value)
    except ValueError:
        return value
    if array.dtype.kind not in "iuf":
        return value
    with jax.ensure_compile_time_eval():  # so that it can be checked even inside `jit`
        return jax.device_put(array.astype(jnp.result_type(float)))  # `jnp.asarray` would compile for each shape


def padded(vectors: Value) -> Value:
    """Vectors of two numbers, with a z of zero. Those that NumPy holds stay there, with all their digits."""
    numerics = jnp if is_traced(vectors) else np
    array = numerics.asarray(vectors)
    longer = numerics.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, 1)])
    return as_floats(longer) if isinstance(vectors, jax.Array) else longer


@jax.tree_util.register_static
class _StaticText(str):
    """Text that is part of a pytree's structure."""


@jax.tree_util.register_static
class _StaticInteger(int):
    """A count or a flag that is part of a pytree's structure."""


def as_floats_or_pytree(value: PyTree) -> PyTree:
    """Numbers as `as_floats` gives them, and any other pytree with only arrays as leaves, which `jit` needs.

    A network keeps its class and can still be called, but its functions, texts and counts become static.
    """
    listed = isinstance(value, list | tuple) and all(map(_is_numbers, value))
    if listed or (_is_numbers(value) and not isinstance(value, bool)):
        return as_floats(value)
    return jax.tree.map(_as_array_or_static, value)


def _is_numbers(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_numbers, value))
    return isinstance(value, int | float) or hasattr(value, "__array__")


def _as_array_or_static(leaf: object) -> PyTree:
    if isinstance(leaf, float) or eqx.is_inexact_array(leaf):
        return as_floats(leaf)
    if isinstance(leaf, str):
        return _StaticText(leaf)
    if isinstance(leaf, int):
        return _StaticInteger(leaf)
    return jax.tree_util.Partial(leaf) if callable(leaf) else leaf
