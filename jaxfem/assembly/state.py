"""Everything that changes as a body moves."""

from typing import TypeAlias

import equinox as eqx

from jaxfem.assembly.contact import Touch
from jaxfem.materials import History
from jaxfem.parameters import Value, as_floats

Histories: TypeAlias = tuple[History, ...]
"""The history of each region, with leaves of shape (points, cells, ...)."""


class State(eqx.Module):
    time: Value = eqx.field(converter=as_floats)
    displacement: Value = eqx.field(converter=as_floats)
    velocity: Value = eqx.field(converter=as_floats)
    history: Histories = eqx.field()
    reaction: Value = eqx.field(converter=as_floats)
    """(nodes, 3): the forces of the supports on the body."""
    contacts: tuple[Touch, ...] = eqx.field()
    dissipated: Value = eqx.field(converter=as_floats)
    """By damping. The laws and the obstacles keep their own accounts."""
