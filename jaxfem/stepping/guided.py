"""A static run in which Newton's method starts each step from what a similar run did in that step."""

import dataclasses
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxfem.assembly import Body
from jaxfem.model import Model
from jaxfem.paths import replace
from jaxfem.shapes import AnyArray, Nodal, Times
from jaxfem.solvers.krylov import largest
from jaxfem.stepping.attempt import Attempt
from jaxfem.stepping.driver import Job, Run
from jaxfem.stepping.integrator import Carry
from jaxfem.stepping.observables import Displacements
from jaxfem.stepping.onset import Onset
from jaxfem.stepping.quasi_static import QuasiStatic
from jaxfem.stepping.simulate import carried_out
from jaxfem.stepping.spans import Span, Steps

_LARGEST_DEPARTURE = 0.5  # of a step's motion, from the usual guess
_LOOSEST_TOLERANCE = 1e-10  # with a looser one, the solution would show where it was started
_PATH = "the path"


class Guide(NamedTuple):
    """A run's `displacements` at its start and after each step. Zeros give no guidance."""

    times: Times
    displacements: Float[AnyArray, "times nodes 3"]


def step_times(job: Job, times: Times) -> Times | None:
    """Those that a guide for this `job` has, or None if it cannot be guided."""
    integrator = job.integrator
    if type(integrator) is not QuasiStatic or integrator.solve_tolerance > _LOOSEST_TOLERANCE:
        return None
    if isinstance(job.steps, Steps):
        return job.steps.times
    return times if job.takes_one_step else None


def guided_run(job: Job, model: Model, times: Array, guide: Guide) -> tuple[Run, Float[AnyArray, "times nodes 3"]]:
    """The run, and the displacements for a later guide. Those are NaN if it fails, or has to cut a step."""
    settings = {field.name: getattr(job.integrator, field.name) for field in dataclasses.fields(job.integrator)}
    steps = job.steps
    reports: AnyArray = np.arange(len(times))
    if isinstance(steps, Steps):
        reports = steps.reports
        steps = steps._replace(reports=np.arange(len(steps.times)))
    observe = job.observe | {_PATH: Displacements()}
    run = carried_out(Job(_Guided(**settings, guide=guide), observe, steps, job.takes_one_step), model, times)
    observed = jax.tree.map(lambda rows: rows[reports], {name: run.observed[name] for name in job.observe})
    path = jnp.where(run.state.pacing.wanted > 0, jnp.nan, run.observed[_PATH])
    return Run(run.times, observed, run.state, run.status), path


class _Guided(QuasiStatic):
    guide: Guide = eqx.field(kw_only=True)

    def predict(self, attempt: Attempt, cautious: AnyArray) -> Nodal:
        """The guide's motion, plus the departure from it so far, which is extrapolated as a whole motion usually is.

        This only refines the usual guess. Where the guide leaps, as at a snap, it could lead to another branch.
        """
        usual = super().predict(attempt, cautious)
        times, displacements = self.guide
        end = jnp.maximum(jnp.argmin(jnp.abs(times - attempt.time)), 1)
        offset = jnp.abs(times[end] - attempt.time) + jnp.abs(times[end - 1] - attempt.before.time)
        is_same_step = offset < 1e-6 * attempt.dt
        inward = attempt.body.mesh.inward
        motion = inward(displacements[end] - displacements[end - 1])
        last_motion = inward(displacements[end - 1] - displacements[jnp.maximum(end - 2, 0)])
        trend = attempt.memory
        departing = dataclasses.replace(attempt, memory=trend._replace(change=trend.change - last_motion))
        guess = super().predict(departing, cautious) + motion
        is_near = largest(guess - usual) < _LARGEST_DEPARTURE * largest(motion)
        return jnp.where(is_same_step & is_near, guess, usual)

    def cover(self, body: Body, plan: Onset | None, carry: Carry, span: Span, count: AnyArray | int) -> Carry:
        """If the span has to be cut, the state's pacing says so from then on, by the share that was wanted."""
        carry, pace = self.cut_until_solved(body, plan, carry, span, count)
        wanted = jnp.where(pace.share < 1, pace.share, carry.state.pacing.wanted)
        return carry._replace(state=replace(carry.state, {"pacing": carry.state.pacing._replace(wanted=wanted)}))
