"""Steps that were chosen once and are then held, so that a run is a smooth function of its parameters."""

import numpy as np

from jaxfem.errors import SimulationError
from jaxfem.kernels import fetched, hot_kernel, kernel
from jaxfem.model import Model
from jaxfem.shapes import AnyArray, Times
from jaxfem.stepping.control import Course, Progress, in_own_steps, next_try
from jaxfem.stepping.driver import Job
from jaxfem.stepping.integrator import Adaptive, Carry, Integrator
from jaxfem.stepping.spans import Span, Steps, next_corner
from jaxfem.tensors import precision

_RESERVE = 1.25  # on a count of explicit steps, so that a stiffer material needs no more

_compiled_try = hot_kernel(next_try)
_compiled_interval = hot_kernel(in_own_steps)


def steps_taken(model: Model, integrator: Integrator, times: Times, compiled: bool = False) -> Steps:
    """Those that the `integrator` chooses for this `model`, at these `times`. Raises if the run fails.

    Each step is one program if it is to be `compiled`, or if the run is too long for the host.
    """
    times = np.asarray(times, precision().dtype)
    job = Job.of(integrator, {}, None)
    course, carry, _ = job.begin(model, times, None)
    if integrator.iterates:
        steps, carry = _one_by_one(course, carry, times, not compiled and job.suits_host(model, times))
    else:
        steps, carry = _leg_by_leg(course, carry, times)
    if not carry.status:
        raise SimulationError(carry.status.renumbered(course.body.mesh.node_at).explain(model))
    return steps


def _one_by_one(course: Course, carry: Carry, times: Times, from_host: bool) -> tuple[Steps, Carry]:
    attempt = next_try if from_host else _compiled_try
    ends = [(times[0], 1 - course.integrator.starts_with_jump(course.plan, carry.state))]
    reports = [0]
    for end in times[1:]:
        at = Progress.towards(end, course, carry)
        while at.is_unfinished():
            at = attempt(course, at)
            pace = fetched(at.pace)
            if not pace.cautious:
                ends.append((fetched(at.carry.state.time), 1 - pace.leg.rise * (1 - pace.done)))
        carry = at.carry
        reports.append(len(ends) - 1)
    stops, onsets = np.array(ends, times.dtype).T
    return Steps(stops, onsets, np.ones(len(ends) - 1, np.int32), np.array(reports)), carry


def _leg_by_leg(course: Course, carry: Carry, times: Times) -> tuple[Steps, Carry]:
    """Equal steps in each leg, as short as the motion of the whole run asks for."""
    stops = [times[0]]
    reports = [0]
    for end in times[1:]:
        carry = _compiled_interval(course, carry, end)
        while stops[-1] < end:
            stops.append(next_corner(course.corners, stops[-1], end))
        reports.append(len(stops) - 1)
    ends = np.array(stops, times.dtype)
    counts = [_count(course, carry, Span.of(end, dt)) for end, dt in zip(ends[1:], np.diff(ends), strict=True)]
    return Steps(
        ends, np.ones_like(ends), np.ceil(_RESERVE * np.array(counts)).astype(np.int32), np.array(reports)
    ), carry


@kernel
def _count(course: Course, carry: Carry, leg: Span) -> AnyArray:
    assert isinstance(course.integrator, Adaptive)
    return course.integrator.first_pace(course.plan, carry, leg)[0].left
