"""The checks that the constructors had to skip if their values were traced, made on the device."""

from collections.abc import Iterable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxfem.assembly import Body
from jaxfem.errors import InputError
from jaxfem.mesh.arranged import ArrangedMesh
from jaxfem.model import Model, Prescribed, Support
from jaxfem.model.rigid_motions import describe, free_motions
from jaxfem.parameters import at_time, curves_in, declared_values, is_traced
from jaxfem.stepping.integrator import largest_at
from jaxfem.stepping.observables import Probe
from jaxfem.stepping.state import State
from jaxfem.stepping.status import Failure, Status


def check_held(model: Model, times: Array, state: State | None) -> None:
    """Raise, naming the free motions, if a body is not held and the values can be seen."""
    projectors = _free_motions_at(model, times[0], None if state is None else state.displacement)
    if not is_traced(projectors) and (message := describe(model, projectors)):
        raise InputError(message)


@jax.jit
def _free_motions_at(model: Model, time: Array, displacement: Array | None) -> Array:
    mesh = ArrangedMesh(model.mesh)
    return free_motions(model, mesh, time, 0.0 if displacement is None else mesh.inward(displacement))


def screen(model: Model, body: Body, times: Array, state: State, observers: Iterable[Any], has_inertia: bool) -> Status:
    status, start = Status.success(), times[0]
    for index, (_, values, bounds) in enumerate(declared_values(model)):
        if not values.size:
            continue
        inside = bounds.contains(values).ravel()
        status = status.unless(~inside.all(), Failure.INVALID_PARAMETER, start, index, values.ravel()[inside.argmin()])
    for name, material in model.materials.items():
        if model.formulation == "auto" and name not in model.cured and not material.always_plain:
            status = status.unless(material.would_lock(), Failure.LOCKING, start)
    none = body.mesh.cell_count
    unsound = jnp.stack([jnp.where(each.volumes > 0, none, each.cells.numbers).min() for each in body.regions]).min()
    status = status.unless(unsound < none, Failure.INVALID_CELL, start, unsound)
    ordered = (jnp.diff(times, append=jnp.inf) > 0) & jnp.isfinite(times)
    status = status.unless(~ordered.all(), Failure.INVALID_TIMES, times[ordered.argmin()])
    for curve in curves_in(model.conditions):
        ordered = jnp.diff(curve.times) > 0
        status = status.unless(~ordered.all(), Failure.INVALID_CURVE, curve.times[ordered.argmin()])
    if len(model.conditions_of(Support)) > 1 and model.conditions_of(Prescribed):
        disagreement, node = largest_at(_disagreement(body))
        status = status.unless(disagreement > 0, Failure.SUPPORTS_DISAGREE, start, node)
    for location in (each.location for each in observers if isinstance(each, Probe) and each.location):
        status = status.unless(~location.inside.all(), Failure.PROBE_OUTSIDE, start, location.inside.argmin())
    if not has_inertia:
        freedoms = jnp.trace(free_motions(model, body.mesh, start, state.displacement), axis1=1, axis2=2)
        node = jnp.argmax(body.mesh.arrangement.bodies == freedoms.argmax())
        status = status.unless(freedoms.max() > 0.5, Failure.NOT_HELD, start, node, freedoms.max())
    largest, node = largest_at(jnp.abs(state.displacement) + jnp.abs(state.velocity))
    return status.unless(~jnp.isfinite(largest), Failure.NOT_FINITE, start, node)


def _disagreement(body: Body) -> Array:
    """By how much, beyond rounding, a support is ever overruled by a later one, as (nodes, 3)."""
    body = jax.lax.stop_gradient(body)
    mesh, supports = body.mesh, body.model.conditions_of(Support)

    def compare(worst: Array, time: Array) -> tuple[Array, None]:
        held = body.held_displacement(time)
        for support in supports:
            for axis, value in support.displacements.items():
                gap = jnp.abs(held[mesh.nodes(support.set), axis] - at_time(value, time))
                worst = worst.at[mesh.nodes(support.set), axis].max(gap - 1e-5 * jnp.abs(held).max())
        return worst, None

    knots = jnp.concatenate([jnp.zeros(1), *(curve.times for curve in curves_in(supports))])
    return jax.lax.scan(compare, jnp.zeros_like(mesh.points), knots)[0]
