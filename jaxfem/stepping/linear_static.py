"""Equilibrium of an elastic body under small displacements."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from jaxfem.assembly import Body
from jaxfem.errors import InputError
from jaxfem.materials import Elastic
from jaxfem.model import Model, Obstacle
from jaxfem.paths import replace
from jaxfem.solvers.krylov import largest
from jaxfem.stepping.integrator import Progress, Solving
from jaxfem.stepping.status import Failure
from jaxfem.tensors import precision

_LARGEST_CORRECTION = 1e-2


class LinearStatic(Solving):
    """Solves Ku = f at each time, with the stiffness and the loads of the body at rest."""

    has_inertia: ClassVar[bool] = False

    def check_on(self, model: Model) -> None:
        super().check_on(model)
        for material in model.materials.values():
            if not isinstance(material, Elastic):
                raise InputError(
                    f"LinearStatic is for Elastic materials; it would ignore what {type(material).__name__} adds"
                )

        if model.conditions_of(Obstacle):
            raise InputError("contact is not linear; use QuasiStatic")

    def step(self, body: Body, plan: Any, progress: Progress, time: Array, dt: Array) -> Progress:
        state, _, status = progress
        stiffness, forces = body.stiffness(), body.applied_forces(time, 0)
        # Two passes share the tolerance. The second removes the rounding of the assembled matrix,
        # which a slender body magnifies, and its size shows whether the answer can be trusted.
        tolerance = self.solve_tolerance**0.5 if precision().bits == 64 else self.solve_tolerance
        solve = stiffness.solver(0 * body.mass, jnp.ones(()), body.free, tolerance, self.max_iterations, static=True)

        def correct(carry: tuple[Array, Any], _: None) -> tuple[tuple[Array, Any], Array]:
            displacement, status = carry
            change, convergence = solve(forces - stiffness @ displacement)
            return (displacement + change, self.judge(status, convergence, tolerance, time)), largest(change)

        (displacement, status), changes = jax.lax.scan(correct, (body.held_displacement(time), status), length=2)
        share = changes[1] / largest(displacement)
        status = status.unless(share > _LARGEST_CORRECTION, Failure.ILL_CONDITIONED, time, detail=share)
        reaction = jnp.where(body.free, 0, stiffness @ displacement - forces)
        changed = {"time": time, "displacement": displacement, "velocity": 0 * displacement, "reaction": reaction}
        return Progress(replace(state, changed), None, status)
