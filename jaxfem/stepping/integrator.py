"""What `simulate` asks of a way to step in time."""

import abc
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from jaxfem.assembly import Body
from jaxfem.errors import InputError, ParameterError, check_count
from jaxfem.model import Gravity, Model
from jaxfem.parameters import Declared
from jaxfem.solvers.krylov import Convergence, largest
from jaxfem.stepping.state import State
from jaxfem.stepping.status import Failure, Status
from jaxfem.tensors import precision


class Progress(NamedTuple):
    """What one step hands to the next. `memory` is the integrator's own, and follows from the state."""

    state: State
    memory: Any
    status: Status


class Integrator(Declared):
    has_inertia: ClassVar[bool] = True
    contact_stiffness: ClassVar[float] = 10.0

    def check_on(self, model: Model) -> None:
        """Raise if this integrator cannot step the model."""
        for name, material in model.materials.items():
            label = "the material" if name is None else f"the material of {name!r}"
            if material.density is None and (self.has_inertia or model.conditions_of(Gravity)):
                raise InputError(f"{label} needs a density, for {'inertia' if self.has_inertia else 'gravity'}")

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

    def recount(self, body: Body, plan: Any, state: State, dt: Array, left: Array) -> Array:
        """The number of equal steps that the rest of the interval needs, given that `left` of `dt` were planned."""
        return left

    @abc.abstractmethod
    def step(self, body: Body, plan: Any, progress: Progress, time: Array, dt: Array) -> Progress:
        """Advance by `dt`, to `time`."""


class Solving(Integrator):
    """An integrator that solves equations, to a relative residual of `tolerance`.

    By default that is 1e-14 in float64 and 1e-5 in float32.
    """

    tolerance: float | None = eqx.field(static=True, default=None)
    max_iterations: int = eqx.field(static=True, default=50_000)

    @property
    def solve_tolerance(self) -> float:
        return self.tolerance or {32: 1e-5, 64: 1e-14}[precision().bits]

    def check(self) -> None:
        if self.tolerance is not None and not (isinstance(self.tolerance, float) and 0 < self.tolerance < 1):
            raise ParameterError(f"tolerance must be between 0 and 1, not {self.tolerance!r}")
        check_count("max_iterations", self.max_iterations)

    def check_on(self, model: Model) -> None:
        super().check_on(model)
        if self.solve_tolerance < precision().eps:
            raise ParameterError(
                f"no solve can converge to the tolerance {self.tolerance:g} in {precision().dtype}, "
                f"whose rounding is {precision().eps:.1e}"
            )

    def judge(self, status: Status, convergence: Convergence, tolerance: float, time: Array) -> Status:
        residual, node, _ = convergence
        return status.unless(~(residual <= tolerance), Failure.NOT_CONVERGED, time, node, residual)


def largest_at(nodal: Array) -> tuple[Array, Array]:
    """The largest magnitude in a (nodes, 3) array and its node. NaN counts as largest."""
    return largest(nodal), jnp.argmax(jnp.abs(nodal).ravel()) // 3
