"""What `simulate` asks of a way to step in time."""

import abc
from typing import ClassVar, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Int, PyTree

from jaxfem.assembly import Body
from jaxfem.assembly.state import Pacing, State
from jaxfem.errors import InputError, ParameterError, check_count
from jaxfem.kernels import fetched
from jaxfem.model import ArcLength, BulkViscosity, Cavity, Centrifugal, Gravity, Model
from jaxfem.model.equations import Extensometer
from jaxfem.parameters import Declared
from jaxfem.shapes import AnyArray, Number, Time, Times
from jaxfem.solvers.krylov import Convergence
from jaxfem.solvers.linear import LinearSolver
from jaxfem.solvers.sparsity import Sparsity
from jaxfem.stepping.spans import Pace, Span
from jaxfem.stepping.status import Failure, Status
from jaxfem.tensors import precision

_MOST_TIGHTENING = 64  # beyond it, float32 could not tell the bend from rounding


class Carry(NamedTuple):
    """What one step hands to the next. `memory` is the integrator's own, and follows from the state."""

    state: State
    memory: PyTree
    status: Status


def is_unfinished(at: tuple[Carry, Pace]) -> AnyArray:
    """Whether a leg has steps left, and nothing has failed."""
    carry, pace = at
    return (pace.left > 0) & fetched(carry.status).ok


def check_densities(model: Model, cell_set: str | None, purpose: str) -> None:
    """Raise unless the materials of a set, or all of them, have a density."""
    for name, material in model.materials_in(cell_set).items():
        if material.density is None:
            label = "the material" if name is None else f"the material of {name!r}"
            raise InputError(f"{label} needs a density, for {purpose}")


class Integrator(Declared):
    """The base of the ways to step in time."""

    has_inertia: ClassVar[bool] = True
    is_linear: ClassVar[bool] = False
    """Whether it takes displacements and rotations to be small, whatever the laws do."""
    iterates: ClassVar[bool] = False
    """Whether a step is made of several kernels, which the host may drive."""

    @property
    def contact_stiffness(self) -> float:
        """The default of a contact's penalty, over the stiffness of its cells."""
        return {32: 100.0, 64: 1000.0}[precision().bits]

    def check_on(self, model: Model) -> None:
        """Raise if this integrator cannot step the model."""
        if self.has_inertia:
            check_densities(model, None, "inertia")
        for load in model.conditions_of(Gravity):
            check_densities(model, load.set, "gravity")
        for spin in model.conditions_of(Centrifugal):
            check_densities(model, spin.set, "a centrifugal load")
        if self.has_inertia and model.has_consistent_mass and not self.iterates:
            raise InputError(f'{type(self).__name__} needs a lumped mass, not mass="{model.mass}"; use Newmark')
        if model.conditions_of(Extensometer) and (self.has_inertia or self.is_linear):
            raise InputError("an extensometer can control only a QuasiStatic run")
        if model.conditions_of(ArcLength) and (self.has_inertia or self.is_linear):
            raise InputError(
                "an ArcLength can control only a QuasiStatic run; with inertia, give its loads as they are"
            )
        if model.conditions_of(Cavity) and not self.iterates:
            raise InputError(f"{type(self).__name__} cannot find the pressure of a Cavity; use QuasiStatic or Newmark")

    def plan(self, body: Body, stops: Times, state: State, given: bool) -> PyTree:
        """What is worked out once for a run through these `stops`, from a `state` that is `given` or is rest."""
        return None

    def starts_with_jump(self, plan: PyTree, state: State) -> AnyArray:
        """Whether the `state` is the run's first, and must first be brought to its loads in no time."""
        return np.array(False)

    def remember(self, body: Body, state: State) -> PyTree:
        """The memory that goes with a state."""
        return None

    def varying(self, memory: PyTree, state: State) -> PyTree:
        """The `memory`, with derivatives wherever it will have them once the `state` has moved."""
        return memory

    @abc.abstractmethod
    def step(self, body: Body, plan: PyTree, carry: Carry, time: Time, dt: Time) -> Carry:
        """Advance by `dt`, to `time`."""

    def check_steps(self, plan: PyTree, start: Time, end: Time, count: Int[AnyArray, ""], status: Status) -> Status:
        """The `status`, failed if an interval cannot be crossed in a `count` of steps that the user gave."""
        return status

    def located(self, plan: PyTree, carry: Carry) -> Carry:
        """The `carry` at the end of an interval, with the node at fault if that is too slow to find in every step."""
        return carry


class Adaptive(Integrator):
    """An integrator that, left to itself, chooses its steps for a relative error of about `accuracy`."""

    accuracy: float = eqx.field(static=True, default=0.005, kw_only=True)

    def check(self) -> None:
        super().check()
        if not (isinstance(self.accuracy, float) and 0 < self.accuracy < 1):
            raise ParameterError(f"accuracy must be between 0 and 1, not {self.accuracy!r}")

    def largest_bend(self, pacing: Pacing) -> Number:
        """The (ω dt)² at which the trapezoidal rule keeps to the `accuracy` for five periods.

        Errors of phase add up, so it falls as the vibration goes on. Their sum then grows only as a logarithm.
        """
        periods = pacing.travel / (4 * pacing.displacement + precision().tiny)
        return 0.4 * self.accuracy / jnp.clip(periods / 5, 1, _MOST_TIGHTENING)

    @abc.abstractmethod
    def first_pace(self, plan: PyTree, carry: Carry, leg: Span) -> tuple[Pace, Status]:
        """The steps to try first, in a `leg` that has no corner inside."""

    @abc.abstractmethod
    def try_step(self, body: Body, plan: PyTree, carry: Carry, pace: Pace) -> tuple[Carry, Pace]:
        """Take the next step of a `pace`, or stay; and give the pace from there on."""

    @abc.abstractmethod
    def cover(self, body: Body, plan: PyTree, carry: Carry, span: Span, count: AnyArray) -> Carry:
        """Cross a `span` in a `count` of equal steps that this integrator chose earlier. With 0, stay."""


class Solving(Integrator):
    """An integrator that solves equations, to a relative residual of `tolerance`.

    By default that is 1e-14 in float64 and 1e-5 in float32.
    """

    tolerance: float | None = eqx.field(static=True, default=None)
    max_iterations: int = eqx.field(static=True, default=50_000)
    solver: LinearSolver | None = eqx.field(default=None, kw_only=True)

    @property
    def solve_tolerance(self) -> float:
        return self.tolerance or {32: 1e-5, 64: 1e-14}[precision().bits]

    def default_solver(self, sparsity: Sparsity) -> LinearSolver | None:
        """That for a mesh, if no `solver` is given; or None if each step chooses."""
        return None

    def check(self) -> None:
        super().check()
        if self.tolerance is not None and not (isinstance(self.tolerance, float) and 0 < self.tolerance < 1):
            raise ParameterError(f"tolerance must be between 0 and 1, not {self.tolerance!r}")
        check_count("max_iterations", self.max_iterations)
        if not isinstance(self.solver, LinearSolver | None):
            raise ParameterError(f"solver must be Direct(), Multigrid() or BlockJacobi(), not {self.solver!r}")

    def check_on(self, model: Model) -> None:
        super().check_on(model)
        if self.has_inertia and model.conditions_of(BulkViscosity):
            raise InputError(f"a BulkViscosity is for Explicit, and {type(self).__name__} cannot take it")
        if self.solver is not None:
            self.solver.check_on(model.arrangement.sparsity)
        if self.solve_tolerance < precision().eps:
            raise ParameterError(
                f"no solve can converge to the tolerance {self.tolerance:g} in {precision().dtype}, "
                f"whose rounding is {precision().eps:.1e}"
            )


def judged(status: Status, convergence: Convergence, tolerance: float, time: Time) -> Status:
    """The `status` after a linear solve."""
    residual, node, _ = convergence
    return status.failing_if(~(residual <= tolerance), Failure.NOT_CONVERGED, time, node, residual)
