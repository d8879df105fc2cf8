"""A testing machine under strain control: the grip moves as far as the extensometer needs."""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
from jax import Array, lax

from jaxfem.assembly import Body
from jaxfem.parameters import Curve
from jaxfem.solvers.loops import anywhere
from jaxfem.stepping import Failure, Probe, QuasiStatic, State
from jaxfem.stepping.integrator import Progress

_TRIES = 6
_CLOSE = 0.03  # of the increment; the force is corrected for what is left
_LOST = 0.3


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
        position = state.displacement[body.model.mesh.nodes(grip.set)[0], "xyz".index(self.axis)]
        before = self.reading(body, state)
        wanted = self.demand(time) - before
        span = jnp.abs(wanted) + 1e-5 * jnp.abs(self.demand.values).max()

        def attempt(carry: tuple[Progress, Array, Array]) -> tuple[Progress, Array, Array]:
            travel = wanted / carry[1]
            motion = Curve(jnp.stack([state.time, time]), jnp.stack([position, position + travel]))
            driven = eqx.tree_at(lambda body: getattr(body.model.conditions[-1], self.axis), body, motion)
            reached = QuasiStatic.step(self, driven, plan, start, time, dt)
            moved, telling = self.reading(body, reached.state) - before, jnp.abs(wanted) > span / 2
            gain = jnp.where(telling, jnp.clip(moved / jnp.where(telling, travel, 1), carry[1] / 8, 50), carry[1])
            return reached, gain, jnp.abs(moved - wanted) / span

        def unless_close(carry: tuple[Progress, Array, Array], _: None) -> tuple[Any, None]:
            unfinished = (carry[2] > _CLOSE) & carry[0].status.ok
            return lax.cond(anywhere(unfinished), attempt, lambda same: same, carry), None

        (reached, gain, miss), _ = lax.scan(unless_close, (start, gain, jnp.ones(())), length=_TRIES)
        status = reached.status.unless(miss > _LOST, Failure.GAUGE_LAGS, time, detail=self.demand(time))
        return Progress(reached.state, (reached.memory, gain), status)
