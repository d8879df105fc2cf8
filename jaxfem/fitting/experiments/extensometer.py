"""A testing machine under strain control: the grip moves as far as the extensometer needs."""

import functools
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxfem.assembly import Body
from jaxfem.parameters import Curve
from jaxfem.solvers.loops import anywhere
from jaxfem.stepping import Failure, Probe, QuasiStatic, State
from jaxfem.stepping.integrator import Progress

_TRIES = 10
_CLOSE = 0.03  # of the increment; the force is corrected for what is left


class _Try(NamedTuple):
    reached: Progress
    travel: Array
    moved: Array
    gain: Array
    miss: Array


class ExtensometerControl(QuasiStatic):
    """The model's last condition is the grip. The reading is the second point's displacement less the first's."""

    points: Probe = eqx.field(kw_only=True)
    axis: str = eqx.field(static=True, kw_only=True)
    demand: Curve = eqx.field(kw_only=True)

    def reading(self, body: Body, state: State) -> Array:
        first, second = self.points.measure(body, state)[:, "xyz".index(self.axis)]
        return second - first

    def remember(self, body: Body, state: State) -> Any:
        """Also the gain: how far the extensometer last moved for a unit motion of the grip."""
        return super().remember(body, state), jnp.ones(())

    def step(self, body: Body, plan: Any, progress: Progress, time: Array, dt: Array) -> Progress:
        state, (memory, gain), status = progress
        start, grip = Progress(state, memory, status), body.model.conditions[-1]  # type: ignore[index]
        position = state.displacement[body.mesh.nodes(grip.set)[0], "xyz".index(self.axis)]
        before = self.reading(body, state)
        wanted = self.demand(time) - before
        span = jnp.abs(wanted) + 1e-5 * jnp.abs(self.demand.values).max()

        def attempt(last: _Try) -> _Try:
            """A step of the secant method on the grip's travel."""
            travel = last.travel + (wanted - last.moved) / last.gain
            motion = Curve(jnp.stack([state.time, time]), jnp.stack([position, position + travel]))
            driven = eqx.tree_at(lambda body: getattr(body.model.conditions[-1], self.axis), body, motion)
            reached = QuasiStatic.step(self, driven, plan, start, time, dt)
            moved, telling = self.reading(body, reached.state) - before, jnp.abs(wanted) > span / 2
            slope = (moved - last.moved) / jnp.where(telling, travel - last.travel, 1)
            gain = jnp.where(telling, jnp.clip(slope, last.gain / 8, 50), last.gain)
            return _Try(reached, travel, moved, gain, jnp.abs(moved - wanted) / span)

        def unless_close(last: _Try, _: None) -> tuple[_Try, None]:
            unfinished = (last.miss > _CLOSE) & last.reached.status.ok

            def again(last: _Try) -> _Try:  # under `vmap`, another member may be the one that is unfinished
                return jax.tree.map(functools.partial(jnp.where, unfinished), attempt(last), last)

            return lax.cond(anywhere(unfinished), again, lambda same: same, last), None

        last, _ = lax.scan(unless_close, _Try(start, 0 * gain, 0 * gain, gain, jnp.ones(())), length=_TRIES)
        status = last.reached.status.unless(last.miss > _CLOSE, Failure.GAUGE_LAGS, time, detail=self.demand(time))
        return Progress(last.reached.state, (last.reached.memory, last.gain), status)
