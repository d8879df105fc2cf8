"""Ties in a run: the motions that keep Cu = 0, where Cu is by how much the dependent nodes miss their means.

A static run moves those nodes alone. A dynamic one moves both sides, each by the inverse of its mass, which takes a
solve with C M⁻¹ Cᵀ. That matrix is as well conditioned as a mass matrix, however large the tie is.
"""

from collections.abc import Sequence

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxfem.assembly.rigid import RigidPart
from jaxfem.kernels import Struct, kernel
from jaxfem.mesh.arranged import ArrangedMesh
from jaxfem.model.ties import Links, TiePlan
from jaxfem.shapes import Blocks, Flag, Nodal
from jaxfem.solvers.indexing import add_up, take
from jaxfem.solvers.krylov import Operator, conjugate_gradients
from jaxfem.solvers.linear import Matrix
from jaxfem.tensors import precision

OfMembers = Float[Array, "members 3"]
OfRows = Float[Array, "rows 3"]

_MOST_DENSE_ROWS = 1000
_COLUMNS_AT_ONCE = 32
_MOST_ITERATIONS = 2000
_LARGEST_SHIFT = 1e-3  # of the distance between the nodes of a mean


class Ties(Struct):
    """As their `TiePlan`, with the `members` as places."""

    count: int = eqx.field(static=True)
    node_count: int = eqx.field(static=True)
    members: Int[Array, " members"]
    dependents: Int[Array, " rows"]
    masters: Int[Array, "rows terms"]
    weights: Float[Array, "rows terms 3"]
    owners: Int[Array, " rows"]
    links: Links | None
    held: Bool[Array, "members 3"]
    mobility: Float[Array, "members 3 3"] | None
    """The inverse of the mass, in the directions that supports leave free. None in a static run."""
    inverse: Float[Array, "3 rows rows"] | None
    """Of C M⁻¹ Cᵀ along each axis, if that is small and no support or rigid part couples the axes."""

    def __init__(
        self, plan: TiePlan, mesh: ArrangedMesh, mobility: Float[Array, "nodes 3 3"] | None, along_axes: bool
    ) -> None:
        """Unless it acts `along_axes`, a force on one axis may move a node along another."""
        self.count = len(plan.purpose.ties)
        self.node_count = mesh.node_count
        self.members = mesh.places(plan.members)
        self.dependents = plan.dependents
        self.masters = plan.masters
        self.weights = lax.stop_gradient(plan.weights)
        self.owners = plan.owners
        self.links = plan.links
        self.held = plan.held
        self.mobility = None if mobility is None else take(mobility, self.members)
        self.inverse = None
        if mobility is not None and along_axes and len(self.dependents) <= _MOST_DENSE_ROWS:
            units = jnp.broadcast_to(jnp.eye(len(self.dependents))[..., None], (len(self.dependents),) * 2 + (3,))
            self.inverse = jnp.linalg.inv(lax.map(self._gram, units, batch_size=_COLUMNS_AT_ONCE).T)

    @property
    def _is_tied(self) -> Bool[Array, "rows 3"]:
        return self.weights.any(axis=1)

    def _misses(self, motion: OfMembers) -> OfRows:
        """C times a `motion`. It is formed from differences, so that a translation gives exactly zero."""
        return jnp.sum(self.weights * (take(motion, self.dependents)[:, None] - take(motion, self.masters)), axis=1)

    def _forces(self, multipliers: OfRows) -> OfMembers:
        """Cᵀ times the `multipliers`."""
        shares = self.weights * multipliers[:, None]
        count = len(self.members)
        return add_up(shares.sum(axis=1), self.dependents, count) - add_up(shares, self.masters, count)

    def _moved_by(self, forces: OfMembers) -> OfMembers:
        assert self.mobility is not None
        return jnp.sum(self.mobility * forces[:, None, :], axis=2)

    def _motion_under(self, forces: Nodal, parts: Sequence[RigidPart]) -> Nodal:
        """M⁻¹ times the `forces`, at the members and on rigid `parts`."""
        motion = jnp.zeros_like(forces).at[self.members].set(self._moved_by(take(forces, self.members)))
        for part in parts:
            motion = motion.at[part.nodes].set(part.accelerations(forces))
        return motion

    def _on_nodes(self, multipliers: OfRows) -> Nodal:
        return add_up(self._forces(multipliers), self.members, self.node_count)

    def _gram(self, multipliers: OfRows, parts: Sequence[RigidPart] = ()) -> OfRows:
        """C M⁻¹ Cᵀ times the `multipliers`, with a diagonal of the same size where a node is not tied."""
        if parts:
            motion = take(self._motion_under(self._on_nodes(multipliers), parts), self.members)
        else:
            motion = self._moved_by(self._forces(multipliers))
        return jnp.where(self._is_tied, self._misses(motion), self._own * multipliers)

    @property
    def _own(self) -> Float[Array, "rows 1"]:
        """The mobility of each dependent node."""
        assert self.mobility is not None
        return take(self.mobility, self.dependents).max(axis=(1, 2))[:, None]

    def _multipliers(self, motion: Nodal, parts: Sequence[RigidPart]) -> OfRows:
        """Those whose forces would cause what a `motion` misses."""
        misses = self._misses(take(motion, self.members))
        if self.inverse is not None:
            return jnp.einsum("irs,si->ri", self.inverse, misses, precision="highest")
        own = lax.stop_gradient(self._own)
        tolerance = 4 * float(precision().eps)

        def solve(product: Operator, right_side: OfRows) -> OfRows:
            return conjugate_gradients(product, lambda each: each / own, right_side, tolerance, _MOST_ITERATIONS)[0]

        return lax.custom_linear_solve(lambda each: self._gram(each, parts), misses, solve, symmetric=True)

    @jax.jit
    def closed(self, motion: Nodal, parts: Sequence[RigidPart]) -> Nodal:
        """The `motion`, changed so that the ties hold, in a way that the supports and rigid `parts` allow."""
        if self.mobility is not None:
            return motion - self._motion_under(self._on_nodes(self._multipliers(motion, parts)), parts)
        return motion.at[take(self.members, self.dependents)].add(-self._misses(take(motion, self.members)))

    @jax.jit
    def passed_on(self, forces: Nodal, parts: Sequence[RigidPart]) -> Nodal:
        """The `forces`, with those of the ties: the transpose of `closed`."""
        if self.mobility is not None:
            return forces - self._on_nodes(self._multipliers(self._motion_under(forces, parts), parts))
        passed = self._is_tied * take(forces, take(self.members, self.dependents))
        changes = add_up(self.weights * passed[:, None], self.masters, len(self.members))
        return forces.at[self.members].add(changes.at[self.dependents].add(-passed))

    def springs(self, matrix: Matrix) -> Blocks:
        """A penalty in place of each tie, as stiff as its dependent nodes are in the `matrix`."""
        assert self.links is not None
        own = take(matrix.diagonal, take(self.members, self.dependents)).mean(axis=1)
        sums, counts = (add_up(each, self.owners, self.count) for each in (own, jnp.ones_like(own)))
        stiffness = take(sums / jnp.maximum(counts, 1), self.links.ties)
        return matrix.sparsity.assembled(stiffness[:, None] * self.links.values, self.links.slots)[..., None] * jnp.eye(
            3
        )

    def as_equations(self) -> tuple[Int[Array, "equations terms"], Float[Array, "equations terms 3"]]:
        """The nodes and the weights of C's rows."""
        nodes = take(self.members, jnp.column_stack([self.dependents, self.masters]))
        weights = jnp.concatenate([self.weights.sum(axis=1, keepdims=True), -self.weights], axis=1)
        return jnp.tile(nodes, (3, 1)), (jnp.eye(3)[:, None, None] * weights).reshape(-1, *weights.shape[1:])

    @kernel
    def is_outdated(self, points: Nodal, free: Bool[Array, "nodes 3"], projectors: Array | None) -> Flag:
        """Whether the `points` or the supports are no longer those of the plan, which tracing may have hidden."""
        own = take(points, self.members)
        arms = take(own, self.dependents)[:, None] - take(own, self.masters)
        shifts = jnp.abs(jnp.sum(self.weights[..., None] * arms[:, :, None], axis=1)).max(axis=(1, 2))
        allowed = _LARGEST_SHIFT * jnp.abs(arms).max() + 64 * precision().eps * jnp.abs(own).max()
        freedom = take(free if projectors is None else jnp.diagonal(projectors, axis1=1, axis2=2) > 0.999, self.members)
        is_held_too = self._is_tied & ~take(freedom, self.dependents)
        return (shifts > allowed).any() | is_held_too.any() | (self.held & freedom).any()
