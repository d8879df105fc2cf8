"""The error of a dynamic step, from how far the motion bends within it.

In a vibration that bend is (ω dt)² of the amplitude, and the period is wrong by a twelfth of that. It is measured
against the largest displacement so far, so a fast mode counts by its amplitude, and one that is too small to matter may
be stepped over.
"""

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxfem.assembly.term import changed
from jaxfem.kernels import kernel, select
from jaxfem.shapes import Nodal, Number
from jaxfem.stepping.attempt import Attempt, Linearised
from jaxfem.stepping.contact_checks import passes_through
from jaxfem.stepping.implicit import Verdict
from jaxfem.stepping.lag import Lag, lag_of
from jaxfem.stepping.stability import Stability
from jaxfem.stepping.static_error import REJECTED_SIZE
from jaxfem.tensors import precision

_ROOM = 0.24
_FADING = 0.97  # in a step. It keeps the steps short while a vibration passes through zero
_STRAIN_ENERGY = 20  # at least, over that in the springs of contact


@kernel
def judged(attempt: Attempt, displacement: Nodal, linearised: Linearised) -> Verdict:
    """The verdict on a step of `Newmark` that ends at a `displacement`, where it was `linearised`."""
    responses, system = linearised
    body = attempt.body
    before = attempt.before
    recent = before.pacing
    dt = jnp.asarray(attempt.dt)
    tiny = precision().tiny ** 0.5
    motion = attempt.integrator.motion(attempt, displacement)
    assert motion is not None
    weights = body.mass / body.mass.sum()

    def mean(nodal: Nodal) -> Float[Array, "3"]:
        return jnp.sum(weights * nodal, axis=0)

    def size(nodal: Nodal) -> Number:
        return jnp.sqrt(mean(nodal**2).sum())

    own = jnp.array([size(displacement), jnp.maximum(size(motion.velocity), size(before.velocity))])
    reach, speed = jnp.maximum(own, jnp.array([recent.displacement, recent.velocity]))
    mean_velocity = (displacement - before.displacement) / dt
    kick = body.constraints.project(motion.velocity - before.velocity)
    swerve = (mean_velocity - before.velocity - recent.velocity_lag) * 2 * dt / (dt + recent.dt)
    # The two agree for a mode that is resolved. For one that is not, their product gives its amplitude.
    bend = dt * jnp.sqrt(mean(jnp.abs(kick * swerve)).sum()) / (reach + tiny)

    if body.contacts:  # an impact is small beside a long fall, but decides all that follows
        contacts = (*before.contacts, *changed(before, responses).contacts)
        stored = jnp.stack([each.stored for each in contacts]).max()
        energy = speed**2 + _STRAIN_ENERGY * stored / body.mass.sum()
        bend = jnp.maximum(bend, (stored > 0) * jnp.sum(mean(kick) ** 2) / (energy + tiny))

    lag = Lag(jnp.zeros(()), jnp.zeros(()))
    if body.solid.rate_dependent:
        lag = lag_of(attempt, displacement, responses[0].forces, system)

    error = jnp.where(passes_through(attempt, displacement), jnp.inf, bend / attempt.integrator.largest_bend(recent))
    rate = jnp.maximum(error / dt**2, _FADING * recent.error_rate)
    has_room = jnp.maximum(rate * dt**2, lag.error) < _ROOM
    error = jnp.maximum(error, lag.error)
    accepted = recent._replace(
        force=jnp.maximum(recent.force, lag.force),
        displacement=reach,
        velocity=speed,
        travel=recent.travel + dt * size(mean_velocity),
        dt=dt,
        velocity_lag=mean_velocity - motion.velocity,
        error_rate=rate,
    )
    rejected = recent._replace(
        force=jnp.maximum(recent.force, REJECTED_SIZE * lag.force),
        displacement=jnp.maximum(recent.displacement, REJECTED_SIZE * own[0]),
        velocity=jnp.maximum(recent.velocity, REJECTED_SIZE * own[1]),
    )
    return Verdict(error, has_room, jnp.array(False), Stability.stable(), select(error <= 1, accepted, rejected))
