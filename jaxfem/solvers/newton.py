"""Newton's method with a line search, for the balance of forces on nodes. It runs on the host or on the device.

The force of a very stiff penalty may be a further unknown, as a Lagrange multiplier is. The iterates then have the
moderate forces of an augmented Lagrangian, and not the enormous ones of the penalty. The multipliers are condensed out
of each linear solve, so the solution and its tangent are the penalty's.
"""

import functools
from typing import Generic, NamedTuple, Protocol, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import ArrayLike, Int, PyTree

from jaxfem.kernels import branch, fetched, kernel, loop, placeholder
from jaxfem.shapes import Flag, Nodal, Number
from jaxfem.solvers.krylov import inner, largest, worst_row
from jaxfem.tensors import precision

_MOST_SEARCHES = 8
_OVERSHOOT = 0.8

Details = TypeVar("Details")
Preconditioner = TypeVar("Preconditioner", bound="_MayBeDefinite")


class _MayBeDefinite(Protocol):
    @property
    def is_definite(self) -> Flag: ...


class Pending(NamedTuple):
    """How far multipliers are from those that a displacement calls for."""

    forces: Nodal
    """What bringing them there would add to the residual."""
    error: Number
    """The largest force by which the augmented Lagrangian differs from them."""
    rounding: Number
    """The force below which that, and the residual, are mere noise."""
    lag: Number | float = 0.0
    """As `error`, where that is the square of the last correction. Once corrections have died away, it is noise."""


class Balance(NamedTuple, Generic[Details]):
    """How far a displacement is from equilibrium."""

    residual: Nodal
    """The net force that the constraints do not take up."""
    force_scale: Number
    """The largest of the forces that make it up."""
    gap: Nodal
    """What the displacement lacks to satisfy the constraints."""
    details: Details
    pending: Pending | None = None

    @property
    def alone(self) -> "Balance[None]":
        """Without its details, which a kernel would be slow to take."""
        return Balance(self.residual, self.force_scale, self.gap, None, self.pending)


class Request(NamedTuple):
    """What Newton's method asks of a correction."""

    reuses_preconditioner: Flag
    definite: Flag
    """Whether a new preconditioner has to be positive definite."""
    imbalance: Number
    """The residual over the forces that make it up, or 0 while the constraints are not met."""
    enough: Number
    """The share of the residual that would pass the tolerance, or 0 while the constraints are not met."""


class Problem(Protocol[Details, Preconditioner]):
    def balance(self, displacement: Nodal, multipliers: PyTree) -> Balance[Details]: ...

    def multiplier_change(self, balance: Balance[Details], direction: Nodal) -> PyTree:
        """That which goes with a correction in this `direction`."""

    def longest_steps(self, balance: Balance[Details], direction: Nodal) -> list[Number]:
        """Shares of the `direction` beyond which the linearisation is known to fail."""

    def preconditioner(self, balance: Balance[Details]) -> Preconditioner: ...

    def correction(
        self, balance: Balance[Details], earlier: Preconditioner, request: Request
    ) -> tuple[Nodal, Preconditioner]:
        """The linearised step that closes both residual and gap, and the preconditioner that was used for it.

        That is the `earlier` one, if the `request` allows it and it does well.
        """


class Iterate(NamedTuple):
    """The `displacement` to try is `length` of the way along the last `direction` from its `origin`."""

    displacement: Nodal
    origin: Nodal
    direction: Nodal
    length: Number
    slope: Number
    """The work of the residual along the direction, at the origin. With 0, any finite point is accepted."""
    origin_residual: Number
    """The largest entry of the residual there."""
    searches: Int[Array, ""]
    corrections: Int[Array, ""]
    most_corrections: Int[Array, ""]
    force_scale: Number
    admissible: Flag
    """Whether the constraints are met."""
    converged: Flag
    finished: Flag
    worst_node: Int[Array, ""]
    has_preconditioner: Flag
    multipliers: PyTree
    multiplier_change: PyTree
    """Over the whole `direction`."""

    @staticmethod
    def at(
        guess: Nodal, multipliers: PyTree, force_scale: Number, max_iterations: Int[ArrayLike, ""], inherits: ArrayLike
    ) -> "Iterate":
        """From a `guess`, with a preconditioner if it `inherits` one. `force_scale` is the largest force so far."""
        zero = jnp.zeros((), jnp.int32)
        no = jnp.array(False)
        return Iterate(
            displacement=guess,
            origin=guess,
            direction=jnp.zeros_like(guess),
            length=jnp.ones(()),
            slope=jnp.zeros(()),
            origin_residual=jnp.zeros(()),
            searches=zero,
            corrections=zero,
            most_corrections=jnp.asarray(max_iterations, jnp.int32),
            force_scale=force_scale,
            admissible=no,
            converged=no,
            finished=no,
            worst_node=zero,
            has_preconditioner=jnp.asarray(inherits),
            multipliers=multipliers,
            multiplier_change=jax.tree.map(jnp.zeros_like, multipliers),
        )


class Solution(NamedTuple, Generic[Details, Preconditioner]):
    iterate: Iterate
    preconditioner: Preconditioner
    """The last one, if there were any corrections."""
    details: Details
    """Those of the last balance."""


def unsolved(problem: Problem[Details, Preconditioner], start: Iterate) -> Solution[Details, Preconditioner]:
    """What `newton` starts from, if it inherits no preconditioner."""
    balance = placeholder(lambda: problem.balance(start.displacement, start.multipliers))
    return Solution(start, placeholder(lambda: problem.preconditioner(balance)), balance and balance.details)


def newton(
    problem: Problem[Details, Preconditioner],
    start: Solution[Details, Preconditioner],
    tolerance: Number | float,
    needs_preconditioner: Flag | bool,
) -> Solution[Details, Preconditioner]:
    """Iterate until the residual, or a full correction, is `tolerance` of its scale.

    The line search is part of the same loop, so that a compiled program holds the forces once. For the same reason, if
    the caller `needs_preconditioner` that is positive definite and there is none, one more correction is worked out at
    the solution, and not taken.
    """

    def advance(last: Solution) -> Solution:
        balance = problem.balance(last.iterate.displacement, last.iterate.multipliers)
        is_definite = np.False_ if last.preconditioner is None else last.preconditioner.is_definite
        iterate, needs_correction, request = _judged(
            last.iterate, balance.alone, tolerance, needs_preconditioner, is_definite
        )

        def corrected() -> tuple[Iterate, Preconditioner]:
            direction, preconditioner = problem.correction(balance, last.preconditioner, request)
            change = problem.multiplier_change(balance, direction)
            limits = problem.longest_steps(balance, direction)
            return _redirected(iterate, balance.residual, direction, change, limits), preconditioner

        following, preconditioner = branch(needs_correction, corrected, lambda: (iterate, last.preconditioner))
        return Solution(following, preconditioner, balance.details)

    return loop(lambda at: ~fetched(at.iterate.finished), advance, start)


class _Verdict(NamedTuple):
    iterate: Iterate
    needs_correction: Flag
    request: Request


@kernel
def _judged(
    last: Iterate,
    balance: Balance,
    tolerance: Number | float,
    needs_preconditioner: Flag | bool,
    is_definite: ArrayLike,
) -> _Verdict:
    """A trial is either backed off along its direction, or accepted and tested for convergence."""
    accepted, backed_off = _searched(last, balance.residual)
    tested = _tested(last, balance, tolerance)
    lacks_preconditioner = needs_preconditioner & tested.converged & ~(last.has_preconditioner & is_definite)
    imbalance = largest(balance.residual) / (tested.force_scale + precision().tiny)
    is_known = tested.admissible & ~tested.converged & (imbalance > 0)
    shares = jnp.where(is_known, jnp.stack([imbalance, tolerance / imbalance]), 0)
    return _Verdict(
        jax.tree.map(functools.partial(jnp.where, accepted), tested, backed_off),
        needs_correction=accepted & (~tested.finished | lacks_preconditioner),
        request=Request(last.has_preconditioner & ~tested.converged, tested.converged, *shares),
    )


def _searched(last: Iterate, residual: Nodal) -> tuple[Flag, Iterate]:
    """Whether the line search accepts a trial, and the next one if it does not.

    It backs off while the forces are not finite, or push back nearly as hard as they first pushed on. With friction
    they may hardly have pushed on at all, so a trial that halves the residual is accepted in any case.
    """
    push = inner(residual, last.direction)
    is_halved = largest(residual) < last.origin_residual / 2
    good = jnp.isfinite(push) & ((push >= -_OVERSHOOT * last.slope) | (last.slope <= 0) | is_halved)
    accepted = good | (last.corrections == 0) | (last.searches + 1 >= _MOST_SEARCHES)
    length = last.length * jnp.where(jnp.isfinite(push), jnp.clip(last.slope / (last.slope - push), 0.2, 0.7), 0.3)
    shorter = last.origin + length * last.direction
    multipliers = _along(last.multipliers, last.multiplier_change, length - last.length)
    return accepted, last._replace(
        displacement=shorter, multipliers=multipliers, length=length, searches=last.searches + 1
    )


def _along(multipliers: PyTree, change: PyTree, length: ArrayLike) -> PyTree:
    return jax.tree.map(lambda value, step: value + length * step, multipliers, change)


def _tested(last: Iterate, balance: Balance, tolerance: Number | float) -> Iterate:
    eps = precision().eps
    fields = jnp.stack([balance.residual, balance.gap, last.displacement, last.direction])
    residual, gap, extent, stride = largest(fields, axis=(1, 2))
    force_scale = jnp.maximum(last.force_scale, balance.force_scale)
    corrected = last.corrections > 0
    # A full correction closes the gap.
    admissible = last.admissible | (gap <= 8 * eps * extent) | (corrected & (last.length == 1))
    settled = corrected & (stride <= jnp.maximum(tolerance, eps**0.6) * extent)
    allowed = tolerance * force_scale
    pending = balance.pending
    if pending is not None:
        allowed += pending.rounding
    converged = admissible & jnp.isfinite(residual) & ((residual <= allowed) | settled)
    converged &= gap <= eps**0.5 * extent  # a correction does not close the gap of a rigid part that it turns
    if pending is not None:
        # A correction that was cut short has taken the multipliers only part of the way, however small it was.
        error = pending.error + jnp.where(settled & (last.length == 1), 0, pending.lag)
        converged &= error <= jnp.maximum(allowed, eps**0.6 * force_scale)
        force_scale = jnp.where(converged, force_scale, last.force_scale)  # a penalty's forces on the way are no scale
    return last._replace(
        displacement=jnp.where(converged, last.displacement + balance.gap, last.displacement),
        force_scale=force_scale,
        admissible=admissible,
        converged=converged,
        finished=converged | ~jnp.isfinite(residual) | (last.corrections >= last.most_corrections),
        worst_node=worst_row(balance.residual).astype(jnp.int32),
    )


@kernel
def _redirected(
    last: Iterate, residual: Nodal, direction: Nodal, multiplier_change: PyTree, limits: list[Number]
) -> Iterate:
    length = functools.reduce(jnp.minimum, limits, jnp.ones(()))
    # The first step is never shortened: a turning body overshoots in it, and then recovers at once.
    searching = last.admissible & (last.corrections > 0)
    return last._replace(
        displacement=jnp.where(last.finished, last.displacement, last.displacement + length * direction),
        origin=last.displacement,
        direction=direction,
        length=length,
        slope=jnp.where(searching, inner(residual, direction), 0),
        origin_residual=largest(residual),
        searches=jnp.zeros_like(last.searches),
        corrections=last.corrections + 1,
        has_preconditioner=jnp.array(True),
        multipliers=_along(last.multipliers, multiplier_change, length * ~last.finished),
        multiplier_change=multiplier_change,
    )
