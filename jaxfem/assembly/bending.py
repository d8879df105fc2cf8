"""The strain that incompatible modes would give a brick, in closed form.

The strain varies across a brick in six ways. Three vary along one axis, as in a bent plate. Three vary along two, as
in a bundle of fibres that are stretched unequally. The nodes say how a plate is strained in its plane, and a fibre
along its length. The other strains that they imply are what locks a plain brick. Those are replaced by the ones that
leave each plate in plane stress, and each fibre in uniaxial stress, under the law's moduli at rest.

A plate lies in the plane of two edges of the cell, and its fibre runs along the first. Arrays end in (plates, cells).
"""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxfem.assembly.moduli import AtRest, conditioned
from jaxfem.fusion import stage
from jaxfem.tensors import IDENTITY, Scalar, Symmetric, Tensor, Vector, total

# In a plate's own axes, a strain is a vector in the plane (11, 22, 2·12) and one out of it (33, 2·13, 2·23).
_PAIRS = np.array([(0, 0), (1, 1), (0, 1), (2, 2), (0, 2), (1, 2)])
_ENTRIES = np.array([(0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)])  # of a `Symmetric`
_TRACE_IN_PLANE = Vector(1, 1, 0)
_SPIN_IN_PLANE = Tensor(0, 1, 0, -1, 0, 0, 0, 0, 0)


def obliquity(edges: Tensor) -> Float[Array, "4 plates cells"]:
    """The parts of the third edge along the first two, in their plane; and of the last two along the first alone."""
    first, second, third = edges.rows
    normal = first.cross(second)
    in_plane = (second.cross(normal).dot(third), normal.cross(first).dot(third))
    along = (first.dot(second), first.dot(third))
    return jnp.stack([*(each / normal.dot(normal) for each in in_plane), *(each / first.dot(first) for each in along)])


def amounts(edges: Tensor, changes: Sequence[Vector], oblique: Float[Array, "4 plates cells"]) -> list[Scalar]:
    """The strain of a plate in the basis of its first two `edges`, row by row, and then that of its fibre.

    The `changes` are those of these two edges across the plate, and of the first across the bundle of fibres. What is
    normal to a plate or a fibre is what was normal at rest, by the cell's `obliquity` there. The present normals tilt
    easily in stretched rubber, and would buckle it.
    """
    duals = stage(edges.cofactor / edges.det)
    first, second, fibre = stage([duals @ change for change in changes])
    l11, l12 = (each[0] + oblique[0] * each[2] for each in (first, second))
    l21, l22 = (each[1] + oblique[1] * each[2] for each in (first, second))
    stretch = fibre[0] + oblique[2] * fibre[1] + oblique[3] * fibre[2]

    # The spin in the plane is taken out, as the present edges measure it.
    metric = edges.T.gram
    g11, g12, g22 = metric[0, 0], metric[0, 1], metric[1, 1]
    spin = (g11 * l12 + g12 * (l22 - l11) - g22 * l21) / (2 * (g11 * g22 - g12**2))
    return stage([l11 - spin * g12, l12 - spin * g22, l21 + spin * g11, l22 + spin * g12, stretch])


def patterns(at_rest: AtRest, edges: Tensor, isochoric: bool) -> Float[Array, "5 3 3 plates cells"]:
    """The whole strain for a unit of each of the `amounts`. It is in the basis of the `edges`, which are rows."""
    first, second, _ = edges.rows
    along = first / jnp.sqrt(first.dot(first))
    normal = first.cross(second)
    normal /= jnp.sqrt(normal.dot(normal))
    axes = stage(Tensor.from_rows(along, normal.cross(along), normal))
    *plates, fibre = _completed(_in_axes(at_rest, axes), isochoric)

    basis = stage(axes @ edges.T)
    dual = stage(basis.inverse)
    strains = []
    for row, column in np.ndindex(2, 2):
        unit = basis.T.rows[row].outer(dual.rows[column])
        in_plane = (unit[0, 0], unit[1, 1], unit[0, 1] + unit[1, 0])
        # What looks like a spin at rest is part of the strain once the cell is stretched.
        spin = (unit[0, 1] - unit[1, 0]) / 2 * _SPIN_IN_PLANE
        strains.append(total(amount * plate for amount, plate in zip(in_plane, plates, strict=True)) + spin)
    local = jnp.stack([strain.stacked for strain in stage([*strains, fibre.full])])
    return jnp.einsum("im...,pmn...,nj...->pij...", dual.stacked, local, basis.stacked, precision="highest")


def _completed(moduli: Float[Array, "6 6 plates cells"], isochoric: bool) -> list[Symmetric]:
    """In a plate's axes, the whole strain for a unit of each strain in its plane, and for a unit stretch of its fibre.

    An `isochoric` law may flow at constant volume, and would lock under its elastic Poisson's ratio. Its strains keep
    the volume instead, and are made smaller by just so much that their elastic energy stays exact.
    """
    in_plane, coupling, out_of_plane = (_block(moduli, *at) for at in ((0, 0), (3, 0), (3, 3)))
    compliance = stage(out_of_plane.inverse)
    relief = stage(-(compliance @ coupling))
    plane_compliance = stage(stage(in_plane + coupling.T @ relief).inverse)
    uniaxial = plane_compliance.rows[0] / plane_compliance[0, 0]
    fibre = _strain(uniaxial, relief @ uniaxial)
    kept: Tensor = IDENTITY
    if isochoric:
        fibre = stage(fibre.deviator)
        fibre /= jnp.sqrt(_doubled_energy(moduli, fibre) * plane_compliance[0, 0])

        # Undoing the plate's swelling through its thickness adds a term of rank one to its energy.
        swelling = _TRACE_IN_PLANE + relief.rows[0]
        stiffness = 1 / compliance[0, 0]
        relief -= (stiffness * compliance.rows[0]).outer(swelling)
        direction = plane_compliance @ swelling
        gain = jnp.sqrt(1 + stiffness * swelling.dot(direction))
        kept = IDENTITY - (stiffness / (gain * (1 + gain)) * direction).outer(swelling)
    return stage([*(_strain(unit, relief @ unit) for unit in kept.T.rows), fibre])


def _in_axes(at_rest: AtRest, axes: Tensor) -> Float[Array, "6 6 plates cells"]:
    """The moduli in each plate's `axes`, scaled to about 1."""
    i, j = _ENTRIES.T
    work = np.where(i == j, 1.0, 2.0)[:, None, None] * conditioned(at_rest)
    left = axes.stacked[_PAIRS[:, 0]]
    right = axes.stacked[_PAIRS[:, 1]]
    units = (left[:, i] * right[:, j] + left[:, j] * right[:, i]) / 2
    stresses = jnp.einsum("mnc,qnkc->qmkc", work, units, precision="highest")
    return jnp.einsum("pmkc,qmkc->pqkc", units, stresses, precision="highest")


def _block(moduli: Float[Array, "6 6 plates cells"], row: int, column: int) -> Tensor:
    return Tensor.unstacked(moduli[row : row + 3, column : column + 3])


def _strain(inside: Vector, outside: Vector) -> Symmetric:
    return Symmetric(inside[0], inside[1], outside[0], inside[2] / 2, outside[1] / 2, outside[2] / 2)


def _doubled_energy(moduli: Float[Array, "6 6 plates cells"], strain: Symmetric) -> Float[Array, "plates cells"]:
    entries = jnp.stack([strain[i, j] * (1 if i == j else 2) for i, j in _PAIRS.tolist()])
    return jnp.sum(entries[:, None] * moduli * entries, axis=(0, 1))
