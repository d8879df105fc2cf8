"""Newton's method with a line search, for the balance of forces on nodes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxfem.solvers.krylov import inner, largest
from jaxfem.tensors import precision

_MOST_SEARCHES = 8
_OVERSHOOT = 0.8


class Equilibrium(NamedTuple):
    displacement: Array
    converged: Array
    force_scale: Array
    relative_residual: Array
    worst_node: Array


class _Iterate(NamedTuple):
    found: Equilibrium
    aid: Any
    direction: Array
    slope: Array
    number: Array
    finished: Array


def newton(
    forces: Callable[[Array], tuple[Array, Array]],
    correction: Callable[[Any, Array, Array, Array], tuple[Array, Any]],
    aid: Any,
    guess: Array,
    free: Array,
    held: Array,
    force_scale: Array,
    tolerance: float,
    max_iterations: Array | int,
) -> tuple[Equilibrium, Any]:
    """Find the displacement that is `held` where not `free`, and elsewhere leaves no net force.

    `forces(u)` gives the net force and the size of its terms. `correction(aid, u, net, gap)` gives the
    linearised step that closes both; so the first iteration spreads the supports' motion smoothly.
    It also returns the `aid`, such as a factorisation, for the next call and for the caller.
    It has converged when the net force, or a full step, is `tolerance` of its scale.
    """

    def search(start: Array, direction: Array, slope: Array) -> tuple[Array, Array, Array]:
        """Back off while the forces are not finite, or push back nearly as hard as they first pushed on."""

        def attempt(carry: tuple[Array, ...]) -> tuple[Array, ...]:
            count, _, length, *_ = carry
            net, size = forces(start + length * direction)
            net = jnp.where(free, net, 0 * net)
            push = inner(net, direction)
            accepted = jnp.isfinite(push) & ((push >= -_OVERSHOOT * slope) | (slope <= 0))
            shrink = jnp.where(jnp.isfinite(push), jnp.clip(slope / (slope - push), 0.2, 0.7), 0.3)
            return count + 1, length, length * shrink, accepted, net, size

        first: tuple[Array, ...] = (
            jnp.array(0),
            jnp.ones(()),
            jnp.ones(()),
            jnp.array(False),
            0 * start,
            jnp.zeros(()),
        )
        _, length, _, _, net, size = lax.while_loop(lambda at: ~at[3] & (at[0] < _MOST_SEARCHES), attempt, first)
        return start + length * direction, net, size

    def iterate(last: _Iterate) -> _Iterate:
        displacement, net, size = search(last.found.displacement, last.direction, last.slope)
        scale, extent = jnp.maximum(force_scale, size), largest(displacement)
        gap, residual = jnp.where(free, 0, held - displacement), largest(net)
        closed = largest(gap) <= 8 * precision().eps * jnp.maximum(extent, largest(last.direction))
        settled = (last.number > 0) & (largest(last.direction) <= max(tolerance, precision().eps ** 0.6) * extent)
        converged = closed & jnp.isfinite(residual) & ((residual <= tolerance * scale) | settled)
        finished = converged | ~jnp.isfinite(residual) | (last.number >= max_iterations)
        direction, aid = lax.cond(
            finished, lambda: (0 * gap, last.aid), lambda: correction(last.aid, displacement, net, gap)
        )
        # The first step is never shortened: a turning body overshoots in it, and then recovers at once.
        slope = jnp.where(closed & (last.number > 0), inner(net, direction), 0)
        worst = jnp.argmax(jnp.abs(net).ravel()) // 3
        found = Equilibrium(displacement, converged, scale, residual / scale, worst)
        return _Iterate(found, aid, direction, slope, last.number + 1, finished)

    nothing = Equilibrium(guess, jnp.array(False), force_scale, jnp.zeros(()), jnp.array(0))
    start = _Iterate(nothing, aid, 0 * guess, jnp.zeros(()), jnp.array(0), jnp.array(False))
    return lax.while_loop(lambda at: ~at.finished, iterate, start)[:2]
