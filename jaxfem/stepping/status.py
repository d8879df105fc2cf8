"""Failure as data, since compiled code cannot raise."""

import enum
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxfem.model import Model
from jaxfem.parameters import declared_values


class Failure(enum.IntEnum):
    NONE = 0
    INVALID_PARAMETER = enum.auto()
    INVALID_CELL = enum.auto()
    INVALID_TIMES = enum.auto()
    INVALID_CURVE = enum.auto()
    SUPPORTS_DISAGREE = enum.auto()
    NOT_FINITE = enum.auto()
    STEP_TOO_LONG = enum.auto()
    TOO_MANY_STEPS = enum.auto()
    UNSTABLE = enum.auto()
    NOT_CONVERGED = enum.auto()
    NOT_HELD = enum.auto()
    NO_EQUILIBRIUM = enum.auto()
    TOO_MANY_CUTS = enum.auto()
    ILL_CONDITIONED = enum.auto()
    LOCKING = enum.auto()
    PROBE_OUTSIDE = enum.auto()
    GAUGE_LAGS = enum.auto()


_MESSAGES = {
    Failure.NONE: "the run succeeded",
    Failure.INVALID_PARAMETER: "{parameter}, not {detail:g}",
    Failure.INVALID_CELL: "cell {place} is flat, tangled or inside out at rest",
    Failure.INVALID_TIMES: "times must be finite and increase, which fails after t = {time:g}",
    Failure.INVALID_CURVE: "the times of a Curve must increase, which fails after t = {time:g}",
    Failure.SUPPORTS_DISAGREE: "two supports give {node} different displacements",
    Failure.NOT_FINITE: "the motion is not finite at t = {time:g}, at {node}",
    Failure.STEP_TOO_LONG: (
        "the explicit step from t = {time:g} is too long to be stable, worst near {node}. "
        "Leave substeps out, or give at least {detail:.0f}"
    ),
    Failure.TOO_MANY_STEPS: (
        "the interval from t = {time:g} needs {detail:.3g} explicit steps, because of the cells at {node}. "
        "Check the units, or use SemiImplicit"
    ),
    Failure.UNSTABLE: "the explicit step became unstable at t = {time:g}, at {node}. Give more substeps",
    Failure.NOT_CONVERGED: (
        "the linear solve did not converge at t = {time:g}: its relative residual is {detail:.2g}, largest at "
        "{node}. Give a larger tolerance, more max_iterations or, in dynamics, more substeps"
    ),
    Failure.NOT_HELD: "the body that holds {node} is not held: it has {detail:.0f} free rigid motions",
    Failure.NO_EQUILIBRIUM: (
        "no equilibrium was found at t = {time:g}, even with the step cut to 1/4096; the forces are worst at "
        "{node}. The load may be more than the body can carry, the body may have lost its support, "
        "or, in float32, it may be too slender"
    ),
    Failure.TOO_MANY_CUTS: "the step was cut too often, and ended at t = {time:g}. Give more times or substeps",
    Failure.ILL_CONDITIONED: (
        "the static solution at t = {time:g} is uncertain by {detail:.0%}. Check that the supports hold "
        "every part of the body, and use float64"
    ),
    Failure.LOCKING: (
        "Poisson's ratio reached 0.45 under a transformation, in a model that was made with plain elements, "
        'which would lock. Make it with formulation="mixed"'
    ),
    Failure.PROBE_OUTSIDE: "point {place} of a Probe is outside the mesh",
    Failure.GAUGE_LAGS: (
        "no motion of the grip brings the extensometer to {detail:g}. "
        "Check its points, and that the specimen necks between them"
    ),
}


class Status(eqx.Module):
    """How a run ended: the first `Failure`, its time, and the node, cell or parameter at fault."""

    code: Array
    time: Array
    place: Array
    detail: Array

    @staticmethod
    def success() -> "Status":
        return Status(jnp.zeros((), jnp.int32), jnp.zeros(()), jnp.zeros((), jnp.int32), jnp.zeros(()))

    @property
    def ok(self) -> Array:
        return self.code == Failure.NONE.value

    @property
    def failure(self) -> Failure:
        return Failure(int(self.code))

    def __bool__(self) -> bool:
        return bool(self.ok)

    def unless(self, failed: Array, failure: Failure, time: Any, place: Any = 0, detail: Any = 0) -> "Status":
        """This status, unless it is fine and `failed` holds."""
        first = failed & self.ok
        new = jax.lax.stop_gradient(Status(failure.value, time, place, detail))  # type: ignore[arg-type]
        return jax.tree.map(lambda old, new: jnp.where(first, jnp.asarray(new).astype(old.dtype), old), self, new)

    def renumbered(self, node_at: Callable[[Array], Array]) -> "Status":
        """With the user's number for the node at fault."""
        names_a_node = jnp.isin(self.code, np.array([code for code, text in _MESSAGES.items() if "{node}" in text]))
        return Status(self.code, self.time, jnp.where(names_a_node, node_at(self.place), self.place), self.detail)

    def explain(self, model: Model) -> str:
        """What happened, in a sentence."""
        place, facts = int(self.place), {}
        message = _MESSAGES[self.failure]
        if "{node}" in message:
            position = ", ".join(f"{x:.4g}" for x in np.asarray(jax.lax.stop_gradient(model.mesh.points))[place])
            facts["node"] = f"node {place} ({position})"
        if "{parameter}" in message:
            path, _, bounds = list(declared_values(model))[place]
            facts["parameter"] = f"{path} must be {bounds}"
        return message.format(time=float(self.time), place=place, detail=float(self.detail), **facts)
