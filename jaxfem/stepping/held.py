"""Steps that were chosen once and are then held, so that a run is a smooth function of its parameters."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jaxfem.errors import SimulationError
from jaxfem.kernels import fetched, hot_kernel
from jaxfem.model import Model
from jaxfem.shapes import Time, Times
from jaxfem.stepping.control import Course, Progress, in_own_steps, next_try
from jaxfem.stepping.driver import Job
from jaxfem.stepping.explicit import Explicit
from jaxfem.stepping.integrator import Carry, Integrator
from jaxfem.stepping.spans import Steps, next_corner
from jaxfem.tensors import precision

_RESERVE = 1.25  # on a count of explicit steps, so that a stiffer material needs no more


class _Taken(NamedTuple):
    carry: Carry
    onset: float
    count: int


def steps_taken(model: Model, integrator: Integrator, times: Times) -> Steps:
    """Those that the `integrator` chooses for this `model`. Raises if the run fails."""
    times = np.asarray(times, precision().dtype)
    course, carry, _ = Job.of(integrator, {}, None).begin(model, times, None)
    ends = [(times[0], 1 - integrator.starts_with_jump(course.plan, carry.state))]
    counts = []
    reports = [0]
    through = _legs if isinstance(integrator, Explicit) else _accepted_steps
    for end in times[1:]:
        for taken in through(course, carry, end) if carry.status else ():
            carry = taken.carry
            ends.append((fetched(carry.state.time), taken.onset))
            counts.append(taken.count)
        if not carry.status:
            raise SimulationError(carry.status.renumbered(course.body.mesh.node_at).explain(model))
        reports.append(len(counts))
    return Steps(*np.array(ends, times.dtype).T, np.array(counts, np.int32), np.array(reports))


_compiled_try = hot_kernel(next_try)
_compiled_leg = hot_kernel(in_own_steps)


def _accepted_steps(course: Course, carry: Carry, end: Time) -> Iterator[_Taken]:
    """And last, any that fails."""
    # A dynamic run has so many steps that each is worth compiling whole.
    attempt = _compiled_try if course.integrator.has_inertia or course.body.mesh.arrangement.grid else next_try
    at = Progress.towards(end, course, carry)
    while at.is_unfinished():
        at = attempt(course, at)
        pace = fetched(at.pace)
        if not at.carry.status or not pace.cautious:
            yield _Taken(at.carry, float(1 - pace.leg.rise * pace.left * pace.share), 1)


def _legs(course: Course, carry: Carry, end: Time) -> Iterator[_Taken]:
    while carry.status and (start := fetched(carry.state.time)) < end:
        stop = next_corner(course.corners, start, end)
        earlier = int(carry.memory.steps)
        carry = _compiled_leg(course, carry, stop)
        yield _Taken(carry, 1.0, int(np.ceil(_RESERVE * (int(carry.memory.steps) - earlier))))
