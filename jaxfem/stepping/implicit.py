"""What `QuasiStatic` and `Newmark` share: Newton's method, its implicit derivative, and cutting a step that fails."""

import abc
import functools
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxfem.assembly import Body
from jaxfem.assembly.system import Preconditioner, System
from jaxfem.assembly.tangent import Tangent
from jaxfem.errors import InputError
from jaxfem.fusion import traced_once
from jaxfem.model import Model
from jaxfem.solvers.direct import Factorisation
from jaxfem.solvers.implicit import differentiable_root
from jaxfem.solvers.loops import anywhere, kept, recomputed
from jaxfem.solvers.newton import Equilibrium, newton
from jaxfem.stepping.integrator import Progress, Solving
from jaxfem.stepping.state import State
from jaxfem.stepping.status import Failure
from jaxfem.tensors import precision

_MOST_ATTEMPTS = 64
_NEWTON_STEP_TOLERANCE = 1e-4
_SMALLEST_SHARE = 2.0**-12


class Motion(NamedTuple):
    """What a displacement at the end of a step implies. The rates are derivatives with respect to it."""

    velocity: Array
    acceleration: Array
    velocity_rate: Any
    acceleration_rate: Any


class Memory(NamedTuple):
    force_scale: Array
    own: Any


class Implicit(Solving):
    """`tolerance` is on the net force at a node, relative to the largest force so far.

    By default it is 1e-12 in float64 and 1e-5 in float32. A step that has not converged within
    `max_iterations` is halved.
    """

    tolerance: float | None = eqx.field(static=True, default=None, kw_only=True)
    max_iterations: int = eqx.field(static=True, default=25, kw_only=True)

    @property
    def solve_tolerance(self) -> float:
        return self.tolerance or {32: 1e-5, 64: 1e-12}[precision().bits]

    def check_on(self, model: Model) -> None:
        super().check_on(model)
        for material in model.materials.values():
            if reason := material.why_no_tangent():
                raise InputError(f"{type(self).__name__} cannot solve with this {type(material).__name__}: {reason}")

    @abc.abstractmethod
    def predict(self, body: Body, progress: Progress, time: Array, dt: Array, cautious: Array) -> Array:
        """Where Newton's method starts. `cautious` is true after a failure."""

    @abc.abstractmethod
    def motion(self, body: Body, progress: Progress, time: Array, dt: Array, displacement: Array) -> tuple[Motion, Any]:
        """The motion, and what to remember of it."""

    @property
    def contact_lead(self) -> float:
        """The share of a step's change of contact force that is applied a second time, and not remembered."""
        return 0.0

    def step(self, body: Body, plan: Any, progress: Progress, time: Array, dt: Array) -> Progress:
        def unfinished(progress: Progress, left: Array) -> Array:
            return (left > 0) & progress.status.ok

        def attempt(carry: tuple[Progress, Array, Array, Array]) -> tuple[Progress, Array, Array, Array]:
            progress, left, share, failed = carry  # shares of the step are powers of 2, and add up exactly
            active, share = unfinished(progress, left), jnp.where(left > 0, jnp.minimum(share, left), share)
            increment = _Increment(self, body, progress, time - (left - share) * dt, share * dt)
            found, preconditioner = lax.stop_gradient(increment).solve(failed, active)
            found = kept(found)
            success = active & found.converged
            advanced = increment.commit(found._replace(converged=success), preconditioner)
            hopeless = active & ~success & (share <= _SMALLEST_SHARE)
            status = progress.status.unless(hopeless, Failure.NO_EQUILIBRIUM, increment.time, found.worst_node)
            progress = jax.tree.map(functools.partial(jnp.where, success), advanced, progress)._replace(status=status)
            growth = jnp.where(success, jnp.where(failed, 1, 2), 0.5)
            return progress, left - success * share, share * growth, ~success

        def unless_finished(carry: tuple[Progress, Array, Array, Array], _: None) -> tuple[Any, None]:
            # Without the inner `recomputed`, each idle pass of a gradient would fill a whole system with zeros.
            branches = (lambda: recomputed(lambda: attempt(carry)), lambda: carry)
            return recomputed(lambda: lax.cond(anywhere(unfinished(*carry[:2])), *branches)), None

        start = (progress, jnp.ones(()), jnp.ones(()), jnp.array(False))
        (progress, left, _, _), _ = lax.scan(unless_finished, start, length=_MOST_ATTEMPTS)
        return progress._replace(status=progress.status.unless(left > 0, Failure.TOO_MANY_CUTS, progress.state.time))


class _Increment(eqx.Module):
    """One attempt to go from `progress` to `time`."""

    integrator: Implicit
    body: Body
    progress: Progress
    time: Array
    dt: Array

    def _coasted(self, share: float) -> Array:
        """Where the cells have turned to when their damping acts, foreseen so that the tangent stays simple.

        In a frame that lagged, a spin would pass for a change of volume, which a rubber damps very hard.
        """
        return self.progress.state.displacement + share * self.dt * self.progress.state.velocity

    @traced_once
    def _balance(self, displacement: Array) -> tuple[Array, Array, State, Any]:
        """The net force, the size of its terms, and the state and memory that would result."""
        body, before = self.body, self.progress.state
        motion, memory = self.integrator.motion(body, self.progress, self.time, self.dt, displacement)
        internal, history = body.internal_forces(displacement, before.history, self.dt)
        contact, touches = body.contact_forces(
            before.contacts, before.time, self.time, before.displacement, displacement
        )
        terms, dissipated = [internal, contact, body.applied_forces(self.time, displacement)], before.dissipated
        if self.integrator.has_inertia:
            terms += [body.damping_forces(self._coasted(1), motion.velocity), -body.mass * motion.acceleration]
            earlier = sum((touch.forces for touch in before.contacts), 0 * contact)
            terms.append(self.integrator.contact_lead * body.free * (contact - earlier))
            memory = tuple(acceleration - body.mobility * terms[-1] for acceleration in memory)
            mean = body.damping_forces(self._coasted(0.5), (before.velocity + motion.velocity) / 2)
            dissipated -= jnp.sum(mean * (displacement - before.displacement))
        net = jnp.sum(jnp.stack(terms), axis=0)
        state = State(
            self.time, displacement, motion.velocity, history, jnp.where(body.free, 0, -net), touches, dissipated
        )
        return net, jnp.abs(jnp.stack(terms)).max(), state, memory

    @traced_once
    def _system(self, displacement: Array) -> System:
        body, model, before = self.body, self.body.model, self.progress.state
        nodal, viscous = jnp.zeros((body.node_count, 3, 3)), None
        for contact, touch in zip(body.contacts, before.contacts, strict=True):
            nodal += contact.tangent(touch, before.time, self.time, before.displacement, displacement)
        if self.integrator.has_inertia:
            nodal *= 1 + self.integrator.contact_lead
            motion, _ = self.integrator.motion(body, self.progress, self.time, self.dt, displacement)
            nodal += (
                (motion.acceleration_rate + model.mass_damping * motion.velocity_rate)
                * body.mass[..., None]
                * jnp.eye(3)
            )
            if model.stiffness_damping is not None:
                viscous = (model.stiffness_damping * motion.velocity_rate, body.stiffness(self._coasted(1)))
        _, following = jax.linearize(lambda displacement: -body.applied_forces(self.time, displacement), displacement)
        return System(Tangent(body, displacement, before.history, self.dt), nodal, viscous, (following,))

    def solve(self, cautious: Array, active: Array) -> tuple[Equilibrium, Preconditioner]:
        integrator, free = self.integrator, self.body.free

        def correction(
            last: Preconditioner, displacement: Array, net: Array, gap: Array
        ) -> tuple[Array, Preconditioner]:
            system = self._system(displacement)
            return system.solve_reusing(last, jnp.where(free, net - system @ gap, gap), _NEWTON_STEP_TOLERANCE)

        shapes = jax.eval_shape(lambda: self._system(self.progress.state.displacement).preconditioner())
        return newton(
            lambda displacement: self._balance(displacement)[:2],
            correction,
            jax.tree.map(jnp.zeros_like, shapes),
            integrator.predict(self.body, self.progress, self.time, self.dt, cautious),
            free,
            self.body.held_displacement(self.time),
            self.progress.memory.force_scale,
            integrator.solve_tolerance,
            jnp.where(active, integrator.max_iterations, 0),
        )

    def commit(self, found: Equilibrium, last: Preconditioner) -> Progress:
        """The new progress, with derivatives. After a failure it is to be discarded, but is still finite."""
        free, before = self.body.free, self.progress.state.displacement
        held = jnp.where(found.converged, self.body.held_displacement(self.time), before)
        solution = jnp.where(found.converged, found.displacement, lax.stop_gradient(before))

        def imbalance(unknown: Array) -> Array:
            return jnp.where(free, -self._balance(jnp.where(free, unknown, held))[0], unknown)

        # Unless derivatives are taken, this system is never used, and the compiler drops it.
        system = lax.stop_gradient(self)._system(solution)
        if isinstance(last.apply, Factorisation):
            preconditioner = lax.cond(last.ready & found.converged, lambda: last, lambda: system.preconditioner())
        else:  # cheaper than the run of Newton's method by which reverse mode would get the last one back
            preconditioner = system.preconditioner()
        solve = functools.partial(system.solve, preconditioner, tolerance={32: 1e-5, 64: 1e-11}[precision().bits])
        root = differentiable_root(
            imbalance, jnp.where(free, solution, 0), solve, functools.partial(solve, transposed=True)
        )
        _, _, state, memory = self._balance(jnp.where(free, root, held))
        return Progress(state, Memory(found.force_scale, memory), self.progress.status)
