"""The verdict on a static step: whether it is stable, whether it has kept to its path, and its error.

The step is solved whole, and then in parts. The middle shows whether the path is nearly straight, which one that
has snapped through is not. The end shows the error of whatever depends on the path. The whole step is what is kept.
"""

from itertools import pairwise
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree

from jaxfem.assembly import Body
from jaxfem.assembly.contact.approach import without_drift
from jaxfem.assembly.state import State
from jaxfem.assembly.term import changed
from jaxfem.kernels import fetched, kernel, loop, numerics, select
from jaxfem.shapes import AnyArray, Flag, Nodal, Number
from jaxfem.solvers.krylov import inner, largest
from jaxfem.solvers.newton import Iterate, Solution, newton, unsolved
from jaxfem.stepping.attempt import Attempt
from jaxfem.stepping.contact_checks import passes_through, spreads
from jaxfem.stepping.implicit import Verdict
from jaxfem.stepping.stability import Stability, stability_of
from jaxfem.tensors import precision

_BEND = 0.03  # how far the middle may be from the chord, over the size so far
_SMALLEST_CHANGE = 0.01
_MODEST_CHANGE = 0.15
_SHARING = 0.2
_ROOM = 0.3
_STANDING = 0.03  # the change of the displacements, over that of the forces, in a body that only relaxes
REJECTED_SIZE = 0.1
"""The share of a rejected step's size that counts. Without it, the first motion would have no scale."""
LAGGING_PARTS = (0.5, 1 - 2.0**-7, 1)
"""Where the parts of a step end. A law that catches up within any long part shows its lag only in a short one."""


class _Search(NamedTuple):
    """`phase` counts the solves: the whole step, each of its parts, and the whole again for its tangent."""

    phase: AnyArray
    solution: Solution
    whole: State
    middle: State
    by_parts: State
    stability: Stability
    part_failed: AnyArray


def _ends_of_parts(body: Body, before: State) -> tuple[float, ...]:
    """As shares of the step. The first is its middle."""
    if not (jax.tree.leaves(before.history) or body.contacts or body.follows_arc):
        return (0.5,) if body.is_finite else ()
    return LAGGING_PARTS if body.solid.rate_dependent else (0.5, 1)


def unestimated(attempt: Attempt, solution: Solution) -> Verdict:
    """The verdict on a step whose error is not asked for. It must still not pass through an obstacle."""
    verdict = Verdict.passing(attempt.before.pacing)
    if not attempt.body.contacts:
        return verdict
    passes = fetched(passes_through(attempt, solution.iterate.displacement))
    return verdict._replace(error=numerics(passes).where(passes, np.inf, verdict.error))


def allowed_error(attempt: Attempt, change: Number) -> Number:
    """For a step that makes this relative `change`. Errors add up, so a short step is allowed less than a long one."""
    return attempt.integrator.accuracy / 4 * jnp.sqrt(jnp.maximum(change, _SMALLEST_CHANGE))


def examined(
    attempt: Attempt, start: Iterate, estimates: bool, needs_preconditioner: Flag | bool
) -> tuple[Solution, Verdict]:
    """The solution of an `attempt`, and the verdict on it, which has an error only if it `estimates` one."""
    body = attempt.body
    before = attempt.before
    tolerance = attempt.integrator.solve_tolerance
    watches = attempt.integrator.watches_stability(body)
    part_ends = _ends_of_parts(body, before) if estimates else ()
    if not part_ends:
        solution = newton(attempt, unsolved(attempt, start), tolerance, watches or needs_preconditioner)
        stability = stability_of(attempt, solution, fetched(solution.iterate.converged))
        return solution, unestimated(attempt, solution)._replace(stability=stability)

    rough = max(tolerance, 1e-6 if len(part_ends) > 1 else 1e-4)
    phases = np.array([(0, 1, tolerance), *((*part, rough) for part in pairwise((0, *part_ends))), (0, 1, tolerance)])
    last = len(phases) - 1

    # One loop serves all the solves, so that a compiled program holds Newton's method once.
    def advance(at: _Search) -> _Search:
        xp = numerics(at.phase)
        begins, ends, own_tolerance = xp.asarray(phases, precision().dtype)[at.phase]
        is_first = at.phase == 0
        is_part = ~is_first & (at.phase < last)
        span = attempt.span.part(ends - begins, 1 - ends)
        origin = select(begins > 0, at.by_parts, before)
        part = Attempt.of(attempt.integrator, body, attempt.onset, origin, attempt.memory, span)
        chord = [(each.displacement, attempt.multipliers(each)) for each in (before, at.whole)]
        guess = _guess(start, chord, ends, is_first, at.part_failed)
        solution = newton(part, at.solution._replace(iterate=guess), own_tolerance, ~is_part)
        converged = fetched(solution.iterate.converged)
        _, (state, _) = part.outcome(solution.iterate.displacement, solution.details.responses)
        state = changed(state, (), time=span.time)
        stability = stability_of(part, solution, converged & is_first)
        return _Search(
            phase=xp.where(converged & (stability.buckling_node < 0), at.phase + 1, last + ~is_part).astype(np.int32),
            solution=solution,
            whole=select(is_first, state, at.whole),
            middle=select(at.phase == 1, state, at.middle),
            by_parts=select(is_part, state, at.by_parts),
            stability=select(is_first, stability, at.stability),
            part_failed=at.part_failed | (is_part & ~converged),
        )

    first = _Search(
        np.array(0, np.int32), unsolved(attempt, start), before, before, before, Stability.stable(), np.array(False)
    )
    found = loop(lambda at: at.phase <= last, advance, first)
    preconditioner = found.solution.preconditioner
    diagonal = before.displacement if preconditioner is None else preconditioner.diagonal
    by_parts = found.by_parts if len(part_ends) > 1 else found.whole
    verdict = _judged(attempt, found.middle, found.whole, by_parts, found.part_failed, diagonal)
    return found.solution, verdict._replace(stability=found.stability)


@kernel
def _guess(start: Iterate, chord: PyTree, share: AnyArray, is_first: AnyArray, failed: AnyArray) -> Iterate:
    """After the first solve, a `share` of the way along its `chord`, and with its preconditioner."""

    def between(first: Array, before: Array, whole: Array) -> Array:
        return jnp.where(is_first, first, whole - (1 - share) * (whole - before))

    guess, multipliers = jax.tree.map(between, (start.displacement, start.multipliers), *chord)
    return Iterate.at(guess, multipliers, start.force_scale, start.most_corrections, ~is_first & ~failed)


@kernel
def _judged(
    attempt: Attempt, middle: State, whole: State, by_parts: State, part_failed: AnyArray, diagonal: Nodal
) -> Verdict:
    """`diagonal` is the tangent's."""
    first, between, last, finer = (_fields(attempt.body, each) for each in (attempt.before, middle, whole, by_parts))
    pacing = attempt.before.pacing
    earlier = jnp.array([pacing.reach, pacing.force])
    loads = attempt.span.onset * attempt.body.applied_forces(attempt.time, whole.displacement)
    own = jnp.stack([_sizes(first), _sizes(last), _sizes(jnp.stack([0 * loads, loads]))]).max(axis=0)
    sizes = jnp.maximum(earlier, own)
    # Loads may balance each other, and a body may move rigidly. The supports then have only rounding to bear.
    rounding = 1e4 * precision().eps * sizes[0] * diagonal.max()
    scales = jnp.maximum(sizes, jnp.array([0, rounding])) + precision().tiny ** 0.5
    change = _sizes(last - first) / scales
    bend = _sizes(between - (first + last) / 2) / scales
    allowed = allowed_error(attempt, change.max())
    # Sites that close and open put corners in the path. Those come from the mesh, and their errors are soon forgotten.
    has_corners = spreads(attempt, whole) & (change[0] > _STANDING * change[1])
    allowed = jnp.where(has_corners, attempt.integrator.accuracy, allowed)
    # How the forces are shared among nodes is soon forgotten, so that counts for less than their size.
    along = jnp.abs(inner(finer[1] - last[1], last[1])) / (_sizes(last)[1] + scales[1] * _SMALLEST_CHANGE)
    shares = jnp.array([jnp.where(has_corners, _SHARING, 1), _SHARING])
    differences = jnp.maximum(_sizes(finer - last) * shares, jnp.array([0, along]))
    error = jnp.maximum(bend / _BEND, differences / scales / allowed).max()
    error = jnp.where(part_failed | passes_through(attempt, whole.displacement), jnp.inf, error)
    reach, force = jnp.where(error <= 1, sizes, jnp.maximum(earlier, jnp.where(has_corners, 1, REJECTED_SIZE) * own))
    return Verdict(
        error=error,
        has_room=error < _ROOM,
        leaps=change[0] > 2 * _BEND,
        flows_modestly=(change[0] < _MODEST_CHANGE) & attempt.body.solid.may_flow,
        stability=Stability.stable(),
        pacing=pacing._replace(reach=reach, force=force),
    )


def _fields(body: Body, state: State) -> Float[Array, "2 nodes 3"]:
    """The displacements, and the forces of the supports, controls and contacts."""
    displacement = state.displacement
    if body.contacts and body.loads:  # the least load takes a loose body across a gap, which is no snap
        displacement = without_drift(body, displacement)
    fields = jnp.stack([displacement, sum((term.forces_in(state) for term in body.controls), state.reaction)])
    if not body.contacts:
        return fields
    # A contact's nodes take turns to bear it, so only its total counts, as if spread over one side of the body.
    side = body.node_count ** (1 - 1 / body.mesh.dimension)
    totals = jnp.stack([contact.at_sites.sum(axis=0) for contact in state.contacts]) / side**0.5
    return jnp.concatenate([fields, jnp.stack([0 * totals, totals])], axis=1)


def _sizes(fields: Float[Array, "2 nodes 3"]) -> Float[Array, "2"]:
    """The largest displacement, as a buckle may be local; and the norm of the forces, which peak at corners."""
    displacements, forces = fields
    return jnp.stack([largest(displacements), jnp.sqrt(inner(forces, forces))])
