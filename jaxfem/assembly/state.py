"""Everything that changes as a body moves."""

from typing import NamedTuple, TypeAlias

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxfem.materials import History
from jaxfem.parameters import as_floats
from jaxfem.shapes import Nodal, Number
from jaxfem.tensors import precision

Histories: TypeAlias = tuple[History, ...]
"""The history of each region, with leaves of shape (points, cells, ...)."""


class ContactState(NamedTuple):
    """An obstacle's forces on the nodes, their parts from friction and damping, and the energy held and lost."""

    forces: Nodal
    friction: Nodal
    damping: Float[Array, " nodes"]
    stored: Number
    dissipated: Number
    stiffness: Number
    """The obstacle's, or 0 before any step. A run that goes on under another integrator keeps it."""

    @staticmethod
    def apart(node_count: int) -> "ContactState":
        vectors = jnp.zeros((node_count, 3))
        zero = jnp.zeros(())
        return ContactState(vectors, vectors, jnp.zeros(node_count), zero, zero, zero)


class Remainders(NamedTuple):
    """What rounding has left out of the sums that grow by a little in each step. Float64 keeps none."""

    time: Number | None = None
    displacement: Nodal | None = None
    velocity: Nodal | None = None
    dissipated: Number | None = None

    @staticmethod
    def at_start(node_count: int) -> "Remainders":
        if precision().bits == 64:
            return Remainders()
        vectors = jnp.zeros((node_count, 3))
        return Remainders(jnp.zeros(()), vectors, vectors, jnp.zeros(()))


class Accumulated(NamedTuple):
    value: Array
    remainder: Array | None


class State(eqx.Module):
    """A body at one time. `initial_state`, `step` and `simulate` make these.

    Attributes:
        time: when.
        displacement, velocity: a vector for each node.
        history: what the laws remember at each quadrature point.
        reaction: the force of the supports on each node.
        contacts: the forces and energies of each obstacle.
        dissipated: the energy that damping has taken.
        acceleration_lag: generalised-α's acceleration, less the true one.
        remainders: in float32, the digits that the time, the motion and `dissipated` cannot hold.

    Example:
        tip = run.state.displacement[-1]
    """

    time: Number = eqx.field(converter=as_floats)
    displacement: Nodal = eqx.field(converter=as_floats)
    velocity: Nodal = eqx.field(converter=as_floats)
    history: Histories = eqx.field()
    reaction: Nodal = eqx.field(converter=as_floats)
    contacts: tuple[ContactState, ...] = eqx.field()
    dissipated: Number = eqx.field(converter=as_floats)
    acceleration_lag: Nodal = eqx.field(converter=as_floats)
    remainders: Remainders = eqx.field(default=Remainders(), repr=False)

    def plus(self, name: str, change: Array) -> Accumulated:
        """The field of this `name` after a `change` that may be smaller than its last digit, by Kahan's summation."""
        value = getattr(self, name)
        remainder = getattr(self.remainders, name)
        if remainder is None:
            return Accumulated(value + change, None)
        change += remainder
        rounded = value + change
        return Accumulated(rounded, change - (rounded - value))
