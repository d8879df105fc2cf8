"""Whether a static solution is stable."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxfem.assembly.moduli import mean_moduli
from jaxfem.kernels import branch, fetched, kernel
from jaxfem.shapes import AnyArray, Nodal
from jaxfem.solvers.krylov import inner, worst_row
from jaxfem.solvers.newton import Solution
from jaxfem.stepping.attempt import Attempt
from jaxfem.tensors import total

_TAUT = 0.01  # the mean trace of the stress, over the shear modulus


class Stability(NamedTuple):
    """If the solution has an unstable motion, one of these is the node that moves most. Otherwise they are −1."""

    buckling_node: AnyArray
    wrinkling_node: AnyArray
    """In rubber that is pulled taut. Long cells beside a clamp twist there, which the real body does not."""

    @staticmethod
    def stable() -> "Stability":
        return Stability(np.array(-1, np.int32), np.array(-1, np.int32))


def stability_of(attempt: Attempt, solution: Solution, wanted: AnyArray) -> Stability:
    """That of an `attempt`'s `solution`, if it is `wanted`."""
    if not attempt.integrator.watches_stability(attempt.body):
        return Stability.stable()

    def search() -> Stability:
        responses, system = solution.details
        motion = system.unstable_motion(attempt.solver, solution.preconditioner)
        return fetched(_classified(attempt, solution.iterate.displacement, responses[0].forces, motion))

    return branch(wanted, search, Stability.stable)


@kernel
def _classified(attempt: Attempt, displacement: Nodal, solid_forces: Nodal, motion: Nodal) -> Stability:
    body = attempt.body
    node = jnp.where(motion.any(), worst_row(motion), -1).astype(jnp.int32)
    if body.solid.may_flow:  # what flows under tension may really neck
        return Stability(node, jnp.int32(-1))
    pairs = zip(body.solid.regions, body.solid.moduli_at_rest(), strict=True)
    stiffness = total(jnp.sum(mean_moduli(moduli)[1] * region.volumes) for region, moduli in pairs)
    centre = jnp.where(body.mesh.slides, body.mesh.points[0], -body.mesh.origin)
    tension = -inner(solid_forces, body.mesh.points - centre + displacement)  # the virial
    is_taut = tension > _TAUT * stiffness
    return Stability(jnp.where(is_taut, -1, node), jnp.where(is_taut, node, -1))
