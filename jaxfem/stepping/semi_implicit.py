"""Backward Euler, linearised once in each step with the corotated stiffness."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from jaxfem.assembly import Body
from jaxfem.errors import ParameterError
from jaxfem.model import Model
from jaxfem.solvers.implicit import solve_symmetric
from jaxfem.solvers.krylov import Convergence, conjugate_gradients
from jaxfem.stepping.integrator import Integrator, Progress
from jaxfem.stepping.state import State
from jaxfem.stepping.status import Failure
from jaxfem.tensors import precision


class SemiImplicit(Integrator):
    """First order, with long steps and numerical damping: OpenTissue's step.

    `tolerance` is on the relative residual of each step's linear solve. By default it is 1e-14 in
    float64 and 1e-5 in float32.
    """

    tolerance: float | None = eqx.field(static=True, default=None)
    max_iterations: int = eqx.field(static=True, default=20_000)

    def check(self) -> None:
        if self.tolerance is not None and not (isinstance(self.tolerance, float) and 0 < self.tolerance < 1):
            raise ParameterError(f"tolerance must be between 0 and 1, not {self.tolerance!r}")
        if not isinstance(self.max_iterations, int) or self.max_iterations < 1:
            raise ParameterError(f"max_iterations must be a positive whole number, not {self.max_iterations!r}")

    def check_on(self, model: Model) -> None:
        super().check_on(model)
        if self.tolerance is not None and self.tolerance < precision().eps:
            raise ParameterError(
                f"no solve can converge to the tolerance {self.tolerance:g} in {precision().dtype}, "
                f"whose rounding is {precision().eps:.1e}"
            )

    def step(self, body: Body, plan: Any, progress: Progress, time: Array, dt: Array) -> Progress:
        state, _, status = progress
        model, free = body.model, body.free
        tolerance = self.tolerance or {32: 1e-5, 64: 1e-14}[precision().bits]
        internal, history = body.internal_forces(state.displacement, state.history, dt)
        stiffness = body.stiffness(state.displacement)
        extra_mass = dt * model.mass_damping * body.mass
        weight = dt * (dt if model.stiffness_damping is None else dt + model.stiffness_damping)

        # Solving for the change of velocity starts the iteration from the last velocity.
        held = body.held_displacement(time)
        guess = jnp.where(free, state.velocity, (held - state.displacement) / dt)
        impulse = dt * (internal + body.applied_forces(time)) - extra_mass * guess - weight * (stiffness @ guess)

        def product(change: Array) -> Array:
            inside = jnp.where(free, change, 0)
            return jnp.where(free, (body.mass + extra_mass) * inside + weight * (stiffness @ inside), change)

        # Derivatives go through `product` alone, so the matrix is assembled without them.
        frozen, frozen_weight, diagonal = jax.lax.stop_gradient((stiffness, weight, body.mass + extra_mass))
        matrix = (frozen_weight * frozen.assembled(model.mesh.sparsity)).plus_diagonal(diagonal).restricted(free)
        precondition = matrix.block_jacobi()

        def solve(right_side: Array) -> tuple[Array, Convergence]:
            return conjugate_gradients(matrix.__matmul__, precondition, right_side, tolerance, self.max_iterations)

        change, (residual, node) = solve_symmetric(product, jnp.where(free, impulse, 0), solve)
        status = status.unless(~jnp.isfinite(residual), Failure.NOT_FINITE, time, node)
        status = status.unless(residual > tolerance, Failure.NOT_CONVERGED, time, node, residual)
        velocity = guess + change
        displacement = jnp.where(free, state.displacement + dt * velocity, held)
        return Progress(State(time, displacement, velocity, history), None, status)
