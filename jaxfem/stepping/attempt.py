"""One try at an implicit step: the problem that Newton's method solves, and the derivatives of its solution."""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Int, PyTree

from jaxfem.assembly import Body
from jaxfem.assembly.constraints import Constraints
from jaxfem.assembly.contact.approach import approach
from jaxfem.assembly.contact.term import ContactTangent
from jaxfem.assembly.state import State
from jaxfem.assembly.system import Preconditioner, Stabilised, System
from jaxfem.assembly.term import Increment, Response, Sum, Tangent, Term, changed
from jaxfem.kernels import Struct, branch, fetched, kernel, loop, numerics, warm_kernel
from jaxfem.shapes import AnyArray, Flag, Nodal, Number, Time
from jaxfem.solvers.implicit import at_root, varying_with
from jaxfem.solvers.krylov import largest
from jaxfem.solvers.linear import LinearSolver
from jaxfem.solvers.newton import Balance, Iterate, Pending, Request, Solution
from jaxfem.stepping.onset import Onset
from jaxfem.stepping.spans import Span
from jaxfem.tensors import precision, total

if TYPE_CHECKING:
    from jaxfem.stepping.implicit import Implicit

_CORRECTION_TOLERANCE = 1e-4
_LOOSEST_CORRECTION = 0.03
_DERIVATIVE_TOLERANCE = {32: 1e-5, 64: 1e-11}


class Linearised(NamedTuple):
    responses: tuple[Response, ...]
    """The solid's comes first."""
    system: System

    @property
    def tangents(self) -> tuple[Tangent, ...]:
        """The one of each response."""
        assert isinstance(self.system.tangent, Sum)
        return self.system.tangent.parts[: len(self.responses)]


class Attempt(Struct):
    """A step from the state `before`, through a `span`."""

    integrator: "Implicit"
    body: Body
    onset: Onset | None
    before: State
    memory: PyTree
    span: Span
    held: Nodal
    """What the constraints prescribe at its end."""

    @staticmethod
    def of(
        integrator: "Implicit", body: Body, onset: Onset | None, before: State, own: PyTree, span: Span
    ) -> "Attempt":
        """`own` is what the `integrator` remembers."""
        constraints = body.constraints
        held = constraints.prescribed(span.time) if onset is None else onset.held(constraints, span.time, span.onset)
        return Attempt(integrator, body, onset, before, own, span, held)

    @property
    def time(self) -> Time:
        return self.span.time

    @property
    def dt(self) -> Time:
        return self.span.dt

    @property
    def terms(self) -> tuple[Term, ...]:
        return self.body.terms if self.onset is None else self.onset.terms(self.body, self.span.onset)

    @property
    def solver(self) -> LinearSolver:
        return self.integrator.solver or self.integrator.default_solver(self.body.mesh.sparsity)

    @property
    def most_products(self) -> int:
        """Of a linear solve. A preconditioner may hold only part of a contact."""
        return self.solver.most_products * (5 if self.body.contacts else 1)

    @property
    def patience(self) -> int:
        """As the solver's. While sites close and open, an earlier preconditioner is worth a try only if it is dear."""
        solver = self.solver
        return 0 if self.body.contacts and solver.is_quick_on(self.body.mesh.sparsity) else solver.patience

    def at(self, displacement: Nodal) -> "Attempt":
        """With its constraints about a `displacement`."""
        return self if self.body.constraints.is_linear else dataclasses.replace(self, body=self.body.at(displacement))

    def increment(self, displacement: Nodal) -> Increment:
        return Increment(self.before, self.time, self.dt, displacement, self.integrator.motion(self, displacement))

    @kernel
    def first_iterate(self, viable: AnyArray, cautious: AnyArray, force_scale: Number) -> Iterate:
        guess = self.integrator.predict(self, cautious)
        most_iterations = jnp.where(viable, self.integrator.max_iterations, 0)
        return Iterate.at(guess, self.multipliers(self.before), force_scale, most_iterations, False)

    def multipliers(self, state: State) -> tuple[PyTree, ...]:
        """Those of each term in a `state`."""
        return tuple(term.multipliers(state) for term in self.terms)

    def multiplier_change(self, balance: Balance[Linearised], direction: Nodal) -> tuple[PyTree, ...]:
        return tuple(tangent.multiplier_change(direction) for tangent in balance.details.tangents)

    def longest_steps(self, balance: Balance[Linearised], direction: Nodal) -> list[Number]:
        limits = (tangent.longest_step(direction) for tangent in balance.details.tangents)
        return [limit for limit in limits if limit is not None]

    def balance(self, displacement: Nodal, multipliers: Sequence[PyTree] | None = None) -> Balance[Linearised]:
        turned = self.at(displacement)
        increment = turned.increment(displacement)
        pairs = zip(self.terms, multipliers or [None] * len(self.terms), strict=True)
        linearised = [term.linearise(increment._replace(multipliers=own)) for term, own in pairs]
        responses, tangents = zip(*linearised, strict=True)
        if self.body.contacts or not self.solver.is_nearly_exact:
            tangents = tuple(tangent.for_many_products() for tangent in tangents)
        balance = _balance(turned.body.constraints, self.held, increment, responses)
        if self.body.contacts and self.body.loads and not self.integrator.has_inertia:
            touching = [tangent for tangent in tangents if isinstance(tangent, ContactTangent)]
            springs, balance = approach(turned.body, increment, self.span.onset, balance, touching)
            tangents += (springs,)
        if not turned.body.constraints.is_linear:
            tangents += (turned._turning(displacement, responses),)
        return balance._replace(details=Linearised(responses, turned.body.system(Sum(tangents), displacement)))

    @kernel
    def _turning(self, displacement: Nodal, responses: Sequence[Response]) -> Tangent:
        """The stiffness of rigid parts that turn. It reaches inertia and damping too, through the motion."""
        increment = self.increment(displacement)
        static_count = len(self.terms) - (len(self.body.terms) - len(self.body.static_terms))
        static = total(response.forces for response in responses[:static_count])
        static += _lead(self.body.constraints, increment, responses)

        def residual(constraints: Constraints) -> Nodal:
            moving = eqx.tree_at(lambda attempt: attempt.body.constraints, self, constraints).increment(displacement)
            return constraints.reduce(sum((term.respond(moving).forces for term in self.terms[static_count:]), static))

        return self.body.constraints.turning(displacement, residual)

    def preconditioner(self, balance: Balance[Linearised], definite: Flag | bool = False) -> Preconditioner:
        asked = numerics(definite).asarray(fetched(definite)) if self.integrator.watches_stability(self.body) else None
        return balance.details.system.preconditioner(self.solver, None, asked)

    def correction(
        self, balance: Balance[Linearised], earlier: Preconditioner, request: Request
    ) -> tuple[Nodal, Preconditioner]:
        """The preconditioner of an earlier iterate is tried first, for as long as a new one would take to make."""
        xp = numerics()
        usable, definite, imbalance, enough = fetched(request)
        tolerance = self._forcing_term(imbalance, enough)

        def attempt(last: _Correction) -> _Correction:
            renew = last.tries_left == 1  # the last try
            preconditioner = branch(renew, lambda: self.preconditioner(balance, definite), lambda: last.preconditioner)
            budget = xp.where(renew, self.most_products, self.patience)
            inverse = Stabilised(
                balance.details.system, preconditioner, tolerance, budget, ~renew & (not self.body.contacts)
            )
            direction, failed = _direction(inverse, balance.alone, self._has_penalties)
            return _Correction(direction, preconditioner, xp.where(fetched(failed), last.tries_left - 1, 0))

        tries = xp.where(usable & (self.patience > 0), np.int32(2), np.int32(1))
        return loop(lambda at: at.tries_left > 0, attempt, _Correction(balance.gap, earlier, tries))[:2]

    @property
    def _has_penalties(self) -> bool:
        return bool(self.body.contacts or self.body.controls)

    def _forcing_term(self, imbalance: Number, enough: Number) -> Number:
        """The tolerance of a correction's linear solve, for these fields of a `Request`."""
        xp = numerics()
        if self._has_penalties:  # their multipliers have to converge too
            return xp.asarray(_CORRECTION_TOLERANCE, precision().dtype)
        tolerance = xp.maximum(_CORRECTION_TOLERANCE, enough / 10)
        if self.body.solid.may_flow:  # while points begin and cease to flow, even an exact correction errs by as much
            tolerance = xp.maximum(tolerance, 5 * imbalance)
        return xp.minimum(tolerance, _LOOSEST_CORRECTION).astype(precision().dtype)

    def equations(self, unknowns: Nodal) -> tuple[Nodal, tuple[State, PyTree]]:
        """The residual, and the new state and memory, as functions of this attempt and of the free displacements."""
        displacement = self.body.constraints.at(lax.stop_gradient(unknowns)).placed(unknowns, self.held)
        increment = self.at(displacement).increment(displacement)
        return self.outcome(displacement, [term.respond(increment) for term in self.terms])

    @kernel
    def outcome(self, displacement: Nodal, responses: Sequence[Response]) -> tuple[Nodal, tuple[State, PyTree]]:
        turned = self.at(displacement)
        constraints = turned.body.constraints
        increment = turned.increment(displacement)
        lead = _lead(constraints, increment, responses)
        net = total(response.forces for response in responses) + lead
        state = changed(self.before, responses, displacement=increment.displacement, reaction=constraints.reaction(net))
        return constraints.reduce(net), self.integrator.conclude(turned, increment, state, lead)


class _Correction(NamedTuple):
    direction: Nodal
    preconditioner: Preconditioner
    tries_left: Int[Array, ""]


def _lead(constraints: Constraints, increment: Increment, responses: Sequence[Response]) -> Nodal:
    jumps = [response.jump for response in responses if response.jump is not None]
    if increment.motion is None or not jumps:
        return jnp.zeros_like(increment.displacement)
    return constraints.supports.project(total(jumps)) * increment.motion.lead


@kernel
def _balance(constraints: Constraints, held: Nodal, increment: Increment, responses: Sequence[Response]) -> Balance:
    forces = [response.forces for response in responses]
    residual = constraints.reduce(total(forces) + _lead(constraints, increment, responses))
    # A force that is not finite fails the step, even if it acts on a node that is held.
    residual += 0 * total(forces)
    gap = constraints.placed(increment.displacement, held) - increment.displacement
    return Balance(residual, jnp.abs(jnp.stack(forces)).max(), gap, None, pending_of(responses))


def pending_of(responses: Sequence[Response]) -> Pending | None:
    """What is pending in all of the `responses`."""
    pending = [response.pending for response in responses if response.pending is not None]
    return Pending(*map(total, zip(*pending, strict=True))) if pending else None


@warm_kernel
def _direction(inverse: Stabilised, balance: Balance, has_penalties: Flag | bool) -> tuple[Nodal, Flag]:
    """The linearised step, which spreads the supports' motion smoothly over the body; and whether its solve failed."""
    forces = balance.residual
    if balance.pending is not None:
        # A stiff penalty's forces may dwarf the residual, which the solve must reduce all the same.
        own = largest(forces)
        share = jnp.where(has_penalties, own / (own + largest(balance.pending.forces) + precision().tiny), 1)
        inverse = dataclasses.replace(inverse, tolerance=jnp.maximum(inverse.tolerance * share, precision().eps ** 0.7))
        forces += balance.pending.forces
    direction = inverse(forces, start=balance.gap)
    return direction, ~jnp.isfinite(direction).all()


def tangent_inverse(problem: Attempt, displacement: Nodal, solution: Solution | None) -> Stabilised:
    """Of the tangent at a `displacement`, from Newton's `solution` or made afresh.

    A program that takes no derivatives never uses it, and the compiler drops it.
    """
    solver = problem.solver
    system = (solution or problem.balance(displacement)).details.system
    system = dataclasses.replace(system, tangent=system.tangent.for_many_products())
    preconditioner = solution.preconditioner if solution else system.preconditioner(solver)
    return Stabilised(system, preconditioner, _DERIVATIVE_TOLERANCE[precision().bits], problem.most_products)


@kernel
def with_derivatives(
    attempt: Attempt, displacement: Nodal, outcome: tuple[State, PyTree], inverse: Stabilised
) -> tuple[State, PyTree]:
    """The `outcome` of an attempt that was solved without derivatives, with them."""
    return varying_with(at_root(Attempt.equations, attempt, displacement, outcome, inverse), attempt.before.dissipated)
