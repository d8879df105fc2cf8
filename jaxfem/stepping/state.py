"""Making and checking states."""

import jax
import jax.numpy as jnp

from jaxfem.assembly import Body
from jaxfem.assembly.contact import Touch
from jaxfem.assembly.renumbering import inward, outward
from jaxfem.assembly.state import State
from jaxfem.errors import InputError
from jaxfem.model import InitialVelocity, Model, Obstacle
from jaxfem.parameters import Value, as_floats
from jaxfem.paths import replace

__all__ = ["State", "check_belongs", "initial_state", "starting_state", "state_shapes", "touches_of"]


def initial_state(model: Model, displacement: Value = None, velocity: Value = None) -> State:
    """The state that a run starts from, with another `displacement` or `velocity` if given."""
    given, shape = {}, model.mesh.points.shape
    for name, value in {"displacement": displacement, "velocity": velocity}.items():
        if value is not None:
            value = as_floats(value)
            if getattr(value, "shape", None) not in ((3,), shape):
                raise InputError(f"{name} must be an array of shape (3,) or {shape}")
            given[name] = jnp.broadcast_to(value, shape)
    return _initial_state(model, given)


@jax.jit
def _initial_state(model: Model, given: dict[str, jax.Array]) -> State:
    body = Body(model)
    state = replace(starting_state(body, None), {name: body.mesh.inward(value) for name, value in given.items()})
    if "displacement" in given:
        internal, _ = body.internal_forces(state.displacement, state.history, 0.0)
        state = replace(state, {"reaction": jnp.where(body.free, 0, -internal)})
    return outward(body, state)


def touches_of(model: Model, given: State | None) -> tuple[Touch, ...] | None:
    """A state's contacts, if it has as many as the model has obstacles."""
    return given.contacts if given and len(given.contacts) == len(model.conditions_of(Obstacle)) else None


def starting_state(body: Body, given: State | None) -> State:
    """The state at rest, or the one given, in the body's order."""
    mesh, untouched = body.mesh, (Touch.none(body.node_count),) * len(body.contacts)
    if given is not None:
        state = inward(body, given)
        return replace(state, {"contacts": touches_of(body.model, state) or untouched})
    velocity = zero = jnp.zeros_like(mesh.points)
    for condition in body.model.conditions_of(InitialVelocity):
        velocity = velocity.at[mesh.nodes(condition.set)].add(condition.vector)
    return State(0.0, zero, jnp.where(body.free, velocity, 0), body.initial_histories(), zero, untouched, 0.0)


def state_shapes(model: Model) -> State:
    return _initial_state.eval_shape(model, {})


def check_belongs(state: State, model: Model) -> None:
    """Raise unless `state` has the shapes that this model's states have."""
    if not isinstance(state, State):
        raise InputError(f"state must be a State, such as run.state, not {type(state).__name__}")
    expected = state_shapes(model)
    for name in ("displacement", "velocity", "history"):
        have, want = (jax.tree.map(jnp.shape, getattr(each, name)) for each in (state, expected))
        if jax.tree.flatten(have) != jax.tree.flatten(want):
            raise InputError(f"the state belongs to another mesh or law: its {name} has shape {have}, not {want}")
