"""How Newton's method takes a body across a gap to the contact that will hold it.

Until the body touches, its tangent is singular. Springs in the tangent alone limit its motion to the distance that is
left. They exert no force, and they vanish with the residual.
"""

import functools
from collections.abc import Sequence

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxfem.assembly.body import Body
from jaxfem.assembly.contact.term import ContactTangent
from jaxfem.assembly.term import BlockDiagonal, Increment
from jaxfem.kernels import kernel
from jaxfem.shapes import AnyArray, Nodal, Number
from jaxfem.solvers.indexing import add_up
from jaxfem.solvers.krylov import largest
from jaxfem.solvers.newton import Balance
from jaxfem.tensors import Tensor, Vector, precision, total

_UNHELD = 1e-5  # a stiffness, over the greatest that contact gives the body
_LEAST_SHARE = 1e-2  # of the net force
_GUIDING = 1e6
_PRESSED_IN = 0.02  # of what the force would move one node by, so that the body does not fall short


@kernel
def approach(
    body: Body, increment: Increment, onset: AnyArray, balance: Balance, tangents: Sequence[ContactTangent]
) -> tuple[BlockDiagonal, Balance]:
    """The springs, for an `onset` share of the loads and the contacts' `tangents`; and the `balance` with them."""
    bodies = body.mesh.arrangement.bodies
    summed = functools.partial(_summed, body)
    is_loose = _loose_axes(body)
    loads = body.applied_forces(increment.time, increment.displacement) * onset
    net = summed(balance.residual) * is_loose

    couplings = [coupling for tangent in tangents for coupling in tangent.couplings()]
    held = summed(total(coupling.lumped(coupling.blocks) for coupling in couplings))
    held *= is_loose[:, :, None] & is_loose[:, None, :]
    held /= _UNHELD * jnp.abs(held).max(axis=(1, 2), keepdims=True) + precision().tiny
    unheld = (Tensor.of(held + jnp.eye(3)).inverse @ Vector.of(net)).array
    size = _lengths(unheld)
    is_adrift = size > _LEAST_SHARE * _lengths(net)
    heading = (unheld * (is_adrift / (size + precision().tiny))[:, None])[bodies]

    # Springs in proportion to the loads let the body move without straining or turning.
    shares = _lengths(loads)
    shares += 1e-4 * (summed(shares) / summed(jnp.ones_like(shares)).clip(1))[bodies]
    force = is_adrift * jnp.minimum(size, _lengths(summed(loads) * is_loose))
    distance, guides = _course(body, increment, heading, tangents)
    distance += _PRESSED_IN * force.max() / couplings[0].body_stiffness.mean()
    springs = shares * (force / (summed(shares) + precision().tiny))[bodies] / distance

    # They shorten the corrections, which must not pass for convergence.
    assert balance.pending is not None
    pending = balance.pending._replace(error=balance.pending.error + force.max())
    return BlockDiagonal(springs[:, None, None] * (jnp.eye(3) + guides)), balance._replace(pending=pending)


def without_drift(body: Body, displacement: Nodal) -> Nodal:
    """The `displacement`, less the mean of each body along the axes on which no support holds it."""
    means = _summed(body, displacement) / _summed(body, jnp.ones_like(displacement)).clip(1)
    return displacement - (means * _loose_axes(body))[body.mesh.arrangement.bodies]


def _summed(body: Body, nodal: Array) -> Array:
    """Over each connected part, and last over the nodes of no cell."""
    arrangement = body.mesh.arrangement
    return body.mesh.whole(add_up(nodal, arrangement.bodies, arrangement.body_count + 1))


def _loose_axes(body: Body) -> Bool[Array, "bodies 3"]:
    return (_summed(body, (~body.constraints.supports.free).astype(float)) == 0) & body.mesh.slides


def _course(
    body: Body, increment: Increment, heading: Nodal, tangents: Sequence[ContactTangent]
) -> tuple[Number, Float[Array, "3 3"]]:
    """How far the nodes may move along their `heading`, and stiff springs that guide them straight to a rough site."""
    travelled = largest(heading * (increment.displacement - increment.before.displacement))
    cell = jnp.ptp(body.mesh.points, axis=0).max() / body.mesh.cell_count ** (1 / body.mesh.dimension)
    nearest = jnp.array(jnp.inf)
    guides = jnp.zeros((3, 3))
    rubs = jnp.array(False)
    for result in (result for tangent in tangents for result in tangent.returns.values()):
        sites = result.sites
        along = sites.gathered(heading)
        closing = -sites.normal.dot(Vector.of(along))
        is_ahead = (closing > 0.1) & (sites.area > 0) & ~result.touches
        reaches = (1.001 * jnp.maximum(sites.gap, 0) + 2 * sites.rounding) / jnp.where(is_ahead, closing, 1)
        reaches = jnp.where(is_ahead, reaches, jnp.inf)
        normal = sites.normal.array[reaches.argmin()]
        across = (result.friction > 0) * _GUIDING * (jnp.eye(3) - jnp.outer(normal, normal))
        guides = jnp.where(reaches.min() < nearest, across, guides)
        nearest = jnp.minimum(nearest, reaches.min())
        rubs |= (result.friction * result.pressure * _lengths(along) > 0).any()
    # What slips everywhere has gone too far, and sticks again on its way back.
    distance = jnp.where(rubs, travelled, jnp.where(jnp.isfinite(nearest), nearest, jnp.maximum(cell, travelled / 2)))
    return distance + precision().eps * cell, jnp.where(rubs, 0, guides)


def _lengths(vectors: Float[Array, "n 3"]) -> Float[Array, " n"]:
    return jnp.linalg.norm(vectors, axis=1)
