"""What contact can do wrong in a step, that its balance of forces would not show."""

import jax.numpy as jnp
import numpy as np

from jaxfem.assembly.state import State
from jaxfem.kernels import fetched, kernel
from jaxfem.shapes import AnyArray, Flag, Nodal
from jaxfem.stepping.attempt import Attempt


@kernel
def passes_through(attempt: Attempt, displacement: Nodal) -> Flag:
    """Whether a step to this `displacement` has carried part of the body past an obstacle."""
    increment = attempt.increment(displacement)
    return jnp.array([contact.is_passed_through(increment) for contact in attempt.body.contacts], bool).any()


def spreads(attempt: Attempt, after: State) -> Flag:
    """Whether the area of a contact may be changing: it is against something curved, or other sites touch `after`."""
    flags = []
    for term, old, new in zip(attempt.body.contacts, attempt.before.contacts, after.contacts, strict=True):
        touched, touches = (each.at_sites.any(axis=1) for each in (old, new))
        flags.append((touched != touches).any() if term.is_flat else touches.any())
    return jnp.array(flags, bool).any()


def is_crowded(state: State) -> AnyArray:
    """Whether a search for pairs of faces ran out of room."""
    return sum(fetched([contact.crowded for contact in state.contacts]), np.zeros(())) > 0
