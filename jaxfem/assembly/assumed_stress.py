"""The strain across a wedge or a pyramid, from a stress of an assumed form (Hellinger and Reissner's principle).

A cell has as many modes of stress as of hourglass motion: those of a bent plate, a bent beam and a twisted one. None
works on the shear by which a plain cell locks. As in a brick, a law sees the cell's mean deformation, and the strain of
these modes under its moduli at rest.
"""

from typing import TypeAlias

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxfem.assembly.moduli import AtRest, conditioned
from jaxfem.assembly.part import Stresses
from jaxfem.assembly.region import Region
from jaxfem.kernels import Struct
from jaxfem.materials.kinematics import Kinematics
from jaxfem.mesh.interpolation import einsum
from jaxfem.shapes import AtPoints
from jaxfem.tensors import IDENTITY, Symmetric, Tensor

Modes: TypeAlias = Float[Array, "3 3 modes points cells"]
Matrices: TypeAlias = Float[Array, "cells modes modes"]

_ROOT_ITERATIONS = 10  # enough for eigenvalues down to 1e-4


class AssumedStress(Struct):
    """For the cells of one region. Where they are `mixed`, the strains keep the volume, so that the law may flow."""

    kinematics: Kinematics = eqx.field(static=True)
    mixed: bool = eqx.field(static=True)
    may_flow: bool = eqx.field(static=True)
    shares: AtPoints
    """Of the cell's volume."""
    stresses: Modes
    """They have no mean, so a distorted cell passes the patch test."""
    strains: Modes
    """For a unit of work on each of the `stresses`."""

    def __init__(self, region: Region, mixed: bool) -> None:
        self.kinematics = region.material.strain_measure
        self.mixed = mixed
        self.may_flow = region.may_flow
        self.shares = region.volumes / region.volumes.sum(axis=0)
        edges = self._mean(region.inverse_jacobian.inverse).stacked
        edges /= jnp.abs(edges).max(axis=(0, 1))
        forms = _FORMS[region.element](*region.rule.points.T)
        stresses = einsum("ikc,mqkl,jlc->ijmqc", edges, forms, edges)
        stresses -= jnp.sum(self.shares * stresses, axis=3, keepdims=True)
        self.stresses = stresses / jnp.abs(stresses).max(axis=(0, 1, 3), keepdims=True)

        moduli = conditioned(region.of_material(lambda law: law.moduli_at_rest()))
        compliance = jnp.linalg.inv(moduli.transpose(2, 0, 1)).transpose(1, 2, 0)
        strains = self._dual(_applied(compliance, self.stresses))
        if mixed:
            # These are made smaller by just so much that their elastic energy stays exact.
            flowing = self._dual(Tensor.unstacked(self.stresses).deviator.stacked)
            have, want = (self._works(_applied(moduli, each), each) for each in (flowing, strains))
            strains = _combined(flowing, _square_root(jnp.linalg.solve(have, want)))
        self.strains = strains

    def seen(self, gradient: Tensor) -> Tensor:
        """The displacement gradient that the law sees at each point, from the point's own."""
        mean = self._mean(gradient)
        if not self.kinematics.stiffens:
            return self.turned(gradient, self.kinematics.frame(mean))
        carrier = mean + IDENTITY
        strain = self._strain(carrier.inverse @ (gradient - mean))
        if self.may_flow:  # logarithmic, as in a brick
            strain += strain @ strain / 2
        return mean + carrier @ strain

    def turned(self, gradient: Tensor, rotation: Tensor) -> Tensor:
        """The same in cells that have only turned. For a given `rotation` it is linear."""
        mean = self._mean(gradient)
        return mean + rotation @ self._strain(rotation.T @ (gradient - mean))

    def rotation(self, gradient: Tensor) -> Tensor:
        """Of each cell."""
        return self.kinematics.frame(self._mean(gradient))

    def working_stress(self, gradient: Tensor, stress: Stresses) -> Stresses:
        """The Cauchy `stress`, with the variation that does its work on the nodes. A `mixed` cell's lacks pressure."""
        if not self.mixed:
            return stress
        rotation = self.rotation(gradient)
        unturned = rotation.T @ Tensor.of(stress) @ rotation
        amounts = einsum("ijmqc,ijqc,qc->mc", self.strains, unturned.stacked, self.shares)
        variation = Tensor.unstacked(einsum("ijmqc,mc->ijqc", self.stresses, amounts))
        return (self._mean(Tensor.of(stress)) + rotation @ variation @ rotation.T).array

    def _works(self, stresses: Modes, strains: Modes) -> Matrices:
        return einsum("ijmqc,ijnqc,qc->cmn", stresses, strains, self.shares)

    def _dual(self, strains: Modes) -> Modes:
        """The combinations of which each does a unit of work with its own stress, and none with the others."""
        return _combined(strains, jnp.linalg.inv(self._works(self.stresses, strains)))

    def _mean(self, field: Tensor) -> Tensor:
        return field.map(lambda entry: jnp.sum(self.shares * entry, axis=0))

    def _strain(self, variation: Tensor) -> Tensor:
        amounts = jnp.sum(self.stresses * (variation.stacked * self.shares)[:, :, None], axis=(0, 1, 3))
        return Tensor.unstacked(jnp.sum(self.strains * amounts[:, None], axis=2))


def _applied(matrix: AtRest, modes: Modes) -> Modes:
    """Moduli, or their inverse."""
    entries = jnp.stack(Tensor.unstacked(modes).symmetric.entries)
    return Symmetric(*jnp.sum(matrix[:, :, None, None] * entries, axis=1)).full.stacked


def _combined(modes: Modes, weights: Matrices) -> Modes:
    return einsum("ijmqc,cmn->ijnqc", modes, weights)


def _square_root(matrices: Matrices) -> Matrices:
    """By Denman and Beavers' iteration, whose derivative stays finite where eigenvalues are equal."""

    def improved(_: int, pair: Array) -> Array:
        return (pair + jnp.linalg.inv(pair[::-1])) / 2

    identity = jnp.broadcast_to(jnp.eye(matrices.shape[-1]), matrices.shape)
    return lax.fori_loop(0, _ROOT_ITERATIONS, improved, jnp.stack([matrices, identity]))[0]


def _along(first: int, second: int, amount: np.ndarray) -> np.ndarray:
    """A stress along two of the cell's edges, of this `amount` at each point."""
    unit = np.outer(np.eye(3)[first], np.eye(3)[second])
    return amount[:, None, None] * (unit + unit.T)


def _of_wedge(r: np.ndarray, s: np.ndarray, z: np.ndarray) -> np.ndarray:
    plate = [_along(0, 0, z), _along(1, 1, z), _along(0, 1, z)]
    beam = [_along(2, 2, r), _along(2, 2, s)]
    # This flows round the triangle's inscribed ellipse. Any other torsion would also resist the bending of a plate.
    torsion = _along(1, 2, 2 * r + s) - _along(0, 2, r + 2 * s)
    return np.stack([*plate, *beam, torsion])


def _of_pyramid(x: np.ndarray, y: np.ndarray, _: np.ndarray) -> np.ndarray:
    return np.stack([_along(0, 0, y), _along(1, 1, x), _along(0, 2, y) + _along(1, 2, x)])


_FORMS = {"wedge6": _of_wedge, "pyramid5": _of_pyramid}
