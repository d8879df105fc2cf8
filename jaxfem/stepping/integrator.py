"""What `simulate` asks of a way to step in time."""

import abc
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxfem.assembly import Body
from jaxfem.errors import InputError
from jaxfem.materials import Isotropic
from jaxfem.model import Model
from jaxfem.parameters import Declared
from jaxfem.stepping.state import State, check_has_mass
from jaxfem.stepping.status import Status


class Progress(NamedTuple):
    """What one step hands to the next. `memory` is the integrator's own, and follows from the state."""

    state: State
    memory: Any
    status: Status


class Integrator(Declared):
    def check_on(self, model: Model) -> None:
        """Raise if this integrator cannot step the model."""
        check_has_mass(model)
        if not isinstance(model.material, Isotropic):
            raise InputError(f"{type(self).__name__} needs a law with an elastic stiffness: derive it from Isotropic")

    def plan(self, body: Body, times: Array) -> Any:
        """Whatever is worked out once for a run."""
        return None

    def remember(self, body: Body, state: State) -> Any:
        """The memory that goes with a state."""
        return None

    def count_steps(
        self, plan: Any, start: Array, end: Array, substeps: Array | None, status: Status
    ) -> tuple[Array | None, Status]:
        """The number of steps in an interval. None is one step, known before compiling."""
        return substeps, status

    @abc.abstractmethod
    def step(self, body: Body, plan: Any, progress: Progress, time: Array, dt: Array) -> Progress:
        """Advance by `dt`, to `time`."""


def largest_at(nodal: Array) -> tuple[Array, Array]:
    """The largest magnitude in a (nodes, 3) array and its node. NaN counts as largest."""
    magnitudes = jnp.abs(nodal).ravel()
    place = jnp.argmax(magnitudes)
    return magnitudes[place], place // 3
