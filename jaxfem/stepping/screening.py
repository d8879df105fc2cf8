"""The checks that the constructors had to skip if their values were traced, made on the device."""

from collections.abc import Iterable
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxfem.assembly import Body
from jaxfem.parameters import declared_values
from jaxfem.stepping.integrator import largest_at
from jaxfem.stepping.observables import Probe
from jaxfem.stepping.state import State
from jaxfem.stepping.status import Failure, Status


def screen(body: Body, times: Array, state: State, observers: Iterable[Any]) -> Status:
    model, status, start = body.model, Status.success(), times[0]
    for index, (_, values, bounds) in enumerate(declared_values(model)):
        inside = bounds.contains(values).ravel()
        status = status.unless(~inside.all(), Failure.INVALID_PARAMETER, start, index, values.ravel()[inside.argmin()])
    for name, material in model.materials.items():
        if model.formulation == "auto" and name not in model.cured and not material.always_plain:
            status = status.unless(material.would_lock(), Failure.LOCKING, start)
    sound = body.by_cell(region.volumes.min(axis=0) for region in body.regions) > 0
    status = status.unless(~sound.all(), Failure.INVALID_CELL, start, sound.argmin())
    ordered = (jnp.diff(times, append=jnp.inf) > 0) & jnp.isfinite(times)
    status = status.unless(~ordered.all(), Failure.INVALID_TIMES, times[ordered.argmin()])
    for location in (each.location for each in observers if isinstance(each, Probe) and each.location):
        status = status.unless(~location.inside.all(), Failure.PROBE_OUTSIDE, start, location.inside.argmin())
    largest, node = largest_at(jnp.abs(state.displacement) + jnp.abs(state.velocity))
    return status.unless(~jnp.isfinite(largest), Failure.NOT_FINITE, start, node)
