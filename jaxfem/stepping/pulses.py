"""Loads that come and go within a fixed step. Sampled at its end, they would be missed, or act for all of it."""

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, PyTree

from jaxfem.parameters import Curve
from jaxfem.shapes import Flag, Time

_PULSE = 0.6  # of a curve's range


def with_mean_pulses(loads: PyTree, time: Time, dt: Time) -> PyTree:
    """The `loads` for the step of `dt` that ends at `time`. A curve that has a pulse is held at its mean over it."""

    def held(node: object) -> object:
        if not isinstance(node, Curve):
            return node
        mean = (_integral(node, time) - _integral(node, time - dt)) / dt
        return eqx.tree_at(lambda curve: curve.values, node, jnp.where(_has_pulse(node, dt), mean, node.values))

    return jax.tree.map(held, loads, is_leaf=lambda node: isinstance(node, Curve))


def _integral(curve: Curve, time: Time) -> Array:
    """From the curve's first time."""
    ends = jnp.append(jnp.minimum(curve.times, time), time)
    passed = (curve.times <= time).reshape(-1, *[1] * (curve.values.ndim - 1))
    values = jnp.concatenate([jnp.where(passed, curve.values, curve(time)), curve(time)[None]])
    before_start = jnp.minimum(time - curve.times[0], 0) * curve.values[0]
    return jnp.trapezoid(values, ends, axis=0) + before_start


def _has_pulse(curve: Curve, dt: Time) -> Flag:
    """Whether some point stands far out from the values a step before and after it. Before time 0 no load acts."""
    times, values, dt = jax.lax.stop_gradient((curve.times, curve.values.reshape(len(curve.times), -1), dt))
    sampled = jax.vmap(jnp.interp, (None, None, 1), 1)
    earlier = sampled(times - dt, times, values) * (times >= dt)[:, None]
    later = sampled(times + dt, times, values)
    excursions = jnp.maximum(values - jnp.maximum(earlier, later), jnp.minimum(earlier, later) - values)
    extent = jnp.ptp(values, axis=0).max()
    return (excursions.max() > _PULSE * extent) & (extent > 0)
