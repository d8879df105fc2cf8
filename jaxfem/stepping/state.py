"""Everything that changes as a body moves."""

import equinox as eqx
import jax
import jax.numpy as jnp

from jaxfem.assembly import Body
from jaxfem.assembly.body import Histories
from jaxfem.errors import InputError
from jaxfem.model import InitialVelocity, Model
from jaxfem.parameters import Value, as_floats
from jaxfem.paths import replace


class State(eqx.Module):
    """`displacement` and `velocity` are (nodes, 3); `history` is the law's, for each region of cells."""

    time: Value = eqx.field(converter=as_floats)
    displacement: Value = eqx.field(converter=as_floats)
    velocity: Value = eqx.field(converter=as_floats)
    history: Histories


def initial_state(model: Model, displacement: Value = None, velocity: Value = None) -> State:
    """The state that a run starts from, with another `displacement` or `velocity` if given."""
    state = _at_rest(model)
    for name, value in {"displacement": displacement, "velocity": velocity}.items():
        if value is not None:
            value = as_floats(value)
            if getattr(value, "shape", None) not in ((3,), state.velocity.shape):
                raise InputError(f"{name} must be an array of shape (3,) or {state.velocity.shape}")
            state = replace(state, {name: jnp.broadcast_to(value, state.velocity.shape)})
    return state


def starting_state(body: Body) -> State:
    mesh = body.model.mesh
    velocity = zero = jnp.zeros_like(mesh.points)
    for condition in body.model.conditions_of(InitialVelocity):
        velocity = velocity.at[mesh.nodes(condition.set)].add(condition.vector)
    return State(0.0, zero, jnp.where(body.free, velocity, 0), body.initial_histories())


@jax.jit
def _at_rest(model: Model) -> State:
    return starting_state(Body(model))


def check_belongs(state: State, model: Model) -> None:
    """Raise unless `state` has the shapes that this model's states have."""
    if not isinstance(state, State):
        raise InputError(f"state must be a State, such as run.state, not {type(state).__name__}")
    expected = _at_rest.eval_shape(model)
    for name in ("displacement", "velocity", "history"):
        have, want = (jax.tree.map(jnp.shape, getattr(each, name)) for each in (state, expected))
        if jax.tree.flatten(have) != jax.tree.flatten(want):
            raise InputError(f"the state belongs to another mesh or law: its {name} has shape {have}, not {want}")
