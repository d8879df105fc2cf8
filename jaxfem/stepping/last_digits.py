"""The end of an implicit step in float32, with the digits that its displacement cannot hold.

Reactions, contact forces and accelerations are differences of displacements, times something very stiff. The last digit
of a bent beam's tip can be worth a tenth of the force on it. One more Newton correction finds what lies below that
digit. It is kept apart, as the state's remainder, and its effect on those quantities is taken as linear.
"""

import dataclasses

import jax.numpy as jnp
from jaxtyping import PyTree

from jaxfem.assembly.state import State
from jaxfem.assembly.system import Preconditioner, Stabilised
from jaxfem.assembly.term import changed
from jaxfem.kernels import kernel
from jaxfem.paths import replace
from jaxfem.shapes import Nodal
from jaxfem.solvers.krylov import largest
from jaxfem.stepping.attempt import Attempt, Linearised, pending_of

_TOLERANCE = 1e-3
_LARGEST = 1e-3  # of the displacement; more than that is no rounding, but a tangent that is nearly singular


@kernel
def precise_outcome(
    attempt: Attempt, displacement: Nodal, linearised: Linearised, preconditioner: Preconditioner
) -> tuple[State, PyTree]:
    """As `attempt.outcome` gives the new state and memory."""
    responses, system = linearised
    residual, _ = attempt.outcome(displacement, responses)
    if pending := pending_of(responses):
        residual += pending.forces
    remainder = Stabilised(system, preconditioner, _TOLERANCE, attempt.most_products)(residual)
    is_found = largest(remainder) <= _LARGEST * largest(displacement)
    remainder = jnp.where(is_found, remainder, 0)

    corrected = [
        term.moved_on(response, tangent, remainder, is_found)
        for term, response, tangent in zip(attempt.terms, responses, linearised.tangents, strict=True)
    ]
    # The motion follows from the change of displacement, which is the same if the step starts that much further back.
    earlier = attempt.before.remainders
    assert earlier.displacement is not None
    before = replace(attempt.before, {"remainders": earlier._replace(displacement=earlier.displacement - remainder)})
    _, (state, own) = dataclasses.replace(attempt, before=before).outcome(displacement, corrected)
    return changed(state, (), remainders=earlier._replace(displacement=remainder)), own
