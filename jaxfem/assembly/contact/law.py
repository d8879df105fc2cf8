"""The law at a site: a penalty against penetration, with Coulomb's friction by return mapping.

Given a multiplier λ, the return map acts on λ + θ(trial − λ) in place of the trial traction. That has the same fixed
point for any θ. With a small θ it is Alart and Curnier's augmented Lagrangian, with which Newton's method finds what
touches and what sticks however stiff the penalty is.
"""

from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Int

from jaxfem.assembly.contact.sites import AtNodes, Sites
from jaxfem.assembly.state import Springs
from jaxfem.fusion import stage
from jaxfem.kernels import Struct
from jaxfem.shapes import Flag, Nodal, Number
from jaxfem.solvers.indexing import add_up, take
from jaxfem.tensors import IDENTITY, Tensor, Vector, safe_sqrt

_MOST_LAG = 4  # a settled pressure, over the present one. So friction still fades as a site opens


class Penalty(NamedTuple):
    """Tractions for a unit of penetration."""

    elastic: AtNodes
    viscous: AtNodes
    """That of a dashpot, over this step."""
    augmenting: AtNodes
    """The moderate one of the augmented Lagrangian."""
    grip: AtNodes
    """The share of the first two that resists sliding."""

    @property
    def theta(self) -> tuple[AtNodes, AtNodes]:
        """Along the normal, and across it."""
        along = lax.stop_gradient(self.augmenting / (self.elastic + self.viscous))
        return jnp.minimum(along, 1), jnp.minimum(along / lax.stop_gradient(self.grip), 1)


class Settling(Struct):
    """In an explicit run, a body's friction follows its whole load at once, and is shared by the recent pressures.

    Friction that followed each site's own pressure at once would excite the body, until it shook itself downhill.
    """

    rate: Number
    """The share by which those catch up in this step."""
    bodies: Int[Array, " nodes"]
    body_count: int = eqx.field(static=True)

    def shared(self, pressure: AtNodes, settled: AtNodes, area: AtNodes) -> AtNodes:
        shares = jnp.minimum(settled, _MOST_LAG * pressure)
        sums = add_up(area[:, None] * jnp.stack([pressure, shares], axis=1), self.bodies, self.body_count + 1)
        load, shared = take(sums, self.bodies).T
        return shares * load / jnp.where(shared > 0, shared, 1)


class _Traction(NamedTuple):
    pressure: AtNodes
    shear: Vector


class Return(NamedTuple):
    """The return map's result."""

    sites: Sites
    penalty: Penalty
    friction: Number
    trial: _Traction
    viscous: _Traction
    """The dashpot's part of the trial."""
    touches: Bool[Array, " nodes"]
    sticks: Bool[Array, " nodes"]
    pressure: AtNodes
    settled: AtNodes
    limit: AtNodes
    """Of the shear traction."""
    pull: Vector
    share: AtNodes
    """The shear traction is this share of the `pull`."""

    @property
    def traction(self) -> Nodal:
        return stage(self.pressure * self.sites.normal + self.share * self.pull).array

    def bearing(self, traction: Nodal) -> "Return":
        """With a `traction` that is only a little different. What touches and what sticks stay the same."""
        along = Vector.of(traction).dot(self.sites.normal)
        presses = self.touches & (along > 0)
        shear = Vector.of(traction) - along * self.sites.normal
        share = (presses & (self.friction > 0)).astype(float)
        return self._replace(pressure=jnp.where(presses, along, 0), pull=shear, share=share)

    @property
    def slope(self) -> Tensor:
        """The derivative of the traction with respect to what the map acts on."""
        normal = self.sites.normal
        size = safe_sqrt(self.pull.dot(self.pull))
        slides = self.pull * jnp.where(self.sticks | (size == 0), 0, 1 / jnp.where(size > 0, size, 1))
        across = IDENTITY - normal.outer(normal) - slides.outer(slides)
        return ((normal + self.friction * slides).outer(normal) + self.share * across) * self.touches.astype(float)

    @property
    def slip(self) -> AtNodes:
        """During the step."""
        lost = self.trial.shear - self.share * self.pull
        stiffness = self.penalty.grip * (self.penalty.elastic + self.penalty.viscous)
        return jnp.where((self.pressure > 0) & ~self.sticks, safe_sqrt(lost.dot(lost)) / stiffness, 0)

    @property
    def springs(self) -> Springs:
        """The traction, parted between spring and dashpot."""
        trial = self.trial
        size = safe_sqrt(trial.shear.dot(trial.shear))
        kept = jnp.where(self.sticks | (size <= self.limit), 1, self.limit / jnp.where(size > 0, size, 1))
        pushing = self.viscous.pressure * self.sites.normal + kept * self.viscous.shear
        viscous = jnp.where((self.pressure > 0)[:, None], pushing.array, 0)
        return Springs(self.traction - viscous, viscous, self.settled)


def returned(
    sites: Sites,
    penalty: Penalty,
    friction: Number,
    earlier: Springs,
    takes_time: Flag,
    multipliers: Nodal | None,
    settling: Settling | None,
) -> Return:
    """At the end of a step from the `earlier` springs. In one that `takes_time` the dashpots act anew."""
    normal = sites.normal

    def parted(vector: Vector) -> _Traction:
        along = vector.dot(normal)
        return _Traction(along, vector - along * normal)

    # A site that only just touches has the spring's stiffness, which holds a body, but no force.
    depth = lax.stop_gradient(jnp.clip(sites.gap, -sites.rounding, sites.rounding)) - sites.gap
    opening, sliding = parted(sites.motion)
    sliding *= penalty.grip
    sinking = depth - jnp.maximum(depth + opening, 0)
    kept = parted(Vector.of(jnp.where(takes_time, 0, earlier.viscous)))
    viscous = _Traction(kept.pressure + penalty.viscous * sinking, kept.shear - penalty.viscous * sliding)
    held = parted(Vector.of(earlier.elastic)).shear
    trial = _Traction(penalty.elastic * depth + viscous.pressure, held - penalty.elastic * sliding + viscous.shear)

    push, pull = trial
    if multipliers is not None:
        along, across = penalty.theta
        estimate = parted(Vector.of(multipliers))
        push = (1 - along) * estimate.pressure + along * push
        pull = (1 - across) * estimate.shear + across * pull

    push, pull = stage((push, pull))
    touches = (push >= 0) & (sites.area > 0)
    pressure = jnp.where(touches, push, 0)
    size = safe_sqrt(pull.dot(pull))
    settled = rubbing = pressure
    if settling is not None:
        settled = earlier.settled + settling.rate * (pressure - earlier.settled)
        rubbing = settling.shared(pressure, settled, sites.area)
    limit = friction * rubbing
    sticks = touches & (friction > 0) & (size <= limit)
    share = jnp.where(sticks, 1, limit / jnp.where(sticks | (size == 0), 1, size))
    return Return(sites, penalty, friction, trial, viscous, touches, sticks, pressure, settled, limit, pull, share)
