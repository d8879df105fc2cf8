"""The verdict on a static step: whether it is stable, whether it has kept to its path, and its error.

The step is solved whole, and then in two halves. The middle shows whether the path is nearly straight, which one that
has snapped through is not. The end shows the error of whatever depends on the path. The whole step is what is kept.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxfem.assembly.state import State
from jaxfem.assembly.term import changed
from jaxfem.kernels import branch, fetched, kernel, loop, numerics, select
from jaxfem.shapes import AnyArray, Flag, Nodal
from jaxfem.solvers.krylov import largest, worst_row
from jaxfem.solvers.newton import Iterate, Solution, newton, unsolved
from jaxfem.stepping.attempt import Attempt
from jaxfem.stepping.implicit import Verdict
from jaxfem.stepping.tunnelling import passes_through
from jaxfem.tensors import precision

_WHOLE, _FIRST_HALF, _SECOND_HALF, _WHOLE_AGAIN, _DONE = np.arange(5, dtype=np.int32)
_BEND = 0.03  # how far the middle may be from the chord, over the size so far
_SMALLEST_CHANGE = 0.01
_ROOM = 0.3
REJECTED_SIZE = 0.1
"""The share of a rejected step's size that counts. Without it, the first motion would have no scale."""


class _Point(NamedTuple):
    """A solution: its displacements, and the forces of its supports and obstacles."""

    displacement: Nodal
    forces: Nodal

    @staticmethod
    def of(state: State) -> "_Point":
        return _Point(state.displacement, sum((each.forces for each in state.contacts), state.reaction))


class _Search(NamedTuple):
    phase: AnyArray
    solution: Solution
    whole: State
    middle: State
    halves: _Point
    unstable_node: AnyArray
    halves_failed: AnyArray


def examined(
    attempt: Attempt,
    start: Iterate,
    estimates: bool,
    needs_preconditioner: Flag | bool,
) -> tuple[Solution, Verdict]:
    """The solution of an `attempt`, and the verdict on it, which has an error only if it `estimates` one."""
    body = attempt.body
    before = attempt.before
    tolerance = attempt.integrator.solve_tolerance
    watches = attempt.integrator.watches_stability(body)
    remembers = bool(jax.tree.leaves(before.history) or body.contacts)
    if not estimates or not (remembers or body.is_finite):
        solution = newton(attempt, unsolved(attempt, start), tolerance, watches or needs_preconditioner)
        node = _unstable_node(attempt, solution, fetched(solution.iterate.converged)) if watches else np.int32(-1)
        return solution, Verdict.passing(before.pacing)._replace(unstable_node=node)

    half_tolerance = max(tolerance, 1e-6 if remembers else 1e-4)

    # One loop serves all the solves, so that a compiled program holds Newton's method once.
    def advance(at: _Search) -> _Search:
        xp = numerics(at.phase)
        is_first = at.phase == _FIRST_HALF
        is_second = at.phase == _SECOND_HALF
        is_half = is_first | is_second
        span = select(is_half, attempt.span.part(0.5, 0.5 * is_first.astype(precision().dtype)), attempt.span)
        origin = select(is_second, at.middle, before)
        part = Attempt.of(attempt.integrator, body, attempt.onset, origin, attempt.memory, span)
        guess = _guess(start, before.displacement, at.whole.displacement, at.phase, at.halves_failed)
        solution = newton(
            part,
            at.solution._replace(iterate=guess),
            xp.where(is_half, half_tolerance, tolerance),
            ~is_half,
        )
        converged = fetched(solution.iterate.converged)
        _, (state, _) = part.outcome(solution.iterate.displacement, solution.details.responses)
        state = changed(state, (), time=span.time)
        node = _unstable_node(part, solution, converged & (at.phase == _WHOLE)) if watches else np.int32(-1)
        following = xp.where(is_first & ~(converged & remembers), _WHOLE_AGAIN, at.phase + 1)
        return _Search(
            phase=xp.where(is_half | (converged & (node < 0)), following, _DONE),
            solution=solution,
            whole=select(at.phase == _WHOLE, state, at.whole),
            middle=select(is_first, state, at.middle),
            halves=select((at.phase == _WHOLE) | is_second, _Point.of(state), at.halves),
            unstable_node=node,
            halves_failed=at.halves_failed | (is_half & ~converged),
        )

    first = _Search(_WHOLE, unsolved(attempt, start), before, before, _Point.of(before), np.int32(-1), np.False_)
    found = loop(lambda at: at.phase < _DONE, advance, first)
    preconditioner = found.solution.preconditioner
    diagonal = before.displacement if preconditioner is None else preconditioner.diagonal
    verdict = _judged(attempt, found.middle, found.whole, found.halves, found.halves_failed, diagonal)
    return found.solution, verdict._replace(unstable_node=found.unstable_node)


@kernel
def _guess(start: Iterate, before: Nodal, whole: Nodal, phase: AnyArray, failed: AnyArray) -> Iterate:
    guess = jnp.where(phase == _FIRST_HALF, (before + whole) / 2, whole)
    guess = jnp.where(phase == _WHOLE, start.displacement, guess)
    return Iterate.at(guess, start.force_scale, start.most_corrections, (phase != _WHOLE) & ~failed)


def _unstable_node(attempt: Attempt, solution: Solution, wanted: AnyArray) -> AnyArray:
    def search() -> AnyArray:
        motion = solution.details.system.unstable_motion(attempt.solver, solution.preconditioner)
        return fetched(_largest_node(motion))

    return branch(wanted, search, lambda: np.int32(-1))


@kernel
def _largest_node(motion: Nodal) -> Array:
    return jnp.where(motion.any(), worst_row(motion), -1).astype(jnp.int32)


@kernel
def _judged(
    attempt: Attempt,
    middle: State,
    whole: State,
    halves: _Point,
    halves_failed: AnyArray,
    diagonal: Nodal,
) -> Verdict:
    """`diagonal` is the tangent's."""
    first, between, last, by_halves = map(jnp.stack, (*map(_Point.of, (attempt.before, middle, whole)), halves))

    def size(fields: Float[Array, "2 nodes 3"]) -> Float[Array, "2"]:
        return largest(fields, axis=(1, 2))

    pacing = attempt.before.pacing
    earlier = jnp.array([pacing.reach, pacing.force])
    own = jnp.maximum(size(first), size(last))
    sizes = jnp.maximum(earlier, own)
    # A body that moves rigidly has forces that are only rounding.
    rounding = 1e4 * precision().eps * sizes[0] * diagonal.max()
    scales = jnp.maximum(sizes, jnp.array([0, rounding])) + precision().tiny ** 0.5
    change = size(last - first) / scales
    bend = size(between - (first + last) / 2) / scales
    # Errors add up, so each of many short steps is allowed less than one long step.
    allowed = attempt.integrator.accuracy / 10 * jnp.sqrt(jnp.maximum(change, _SMALLEST_CHANGE))
    error = jnp.maximum(bend / _BEND, size(by_halves - last) / scales / allowed).max()
    error = jnp.where(halves_failed | passes_through(attempt, whole.displacement), jnp.inf, error)
    reach, force = jnp.where(error <= 1, sizes, jnp.maximum(earlier, REJECTED_SIZE * own))
    return Verdict(
        error=error,
        has_room=error < _ROOM,
        leaps=change[0] > 2 * _BEND,
        unstable_node=jnp.int32(-1),
        pacing=pacing._replace(reach=reach, force=force),
    )
