"""From the corners of an enhanced quad4 to the deformation at its points: `brick.py`, in two dimensions.

A law sees the cell's mean deformation, and a small strain that varies along each of its two axes. The nodes say how
the stretch along the other axis varies, and how the hoop strain does. `bending.py` completes that strain so that no
stress acts across the layers. Arrays end in (plates, cells), and plate k varies along axis k.
"""

from typing import ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from jaxfem.assembly.bending import patterns
from jaxfem.assembly.moduli import Deformation
from jaxfem.assembly.part import Stresses
from jaxfem.assembly.region import Region
from jaxfem.basis import Basis
from jaxfem.basis.elements import stiffness_rule
from jaxfem.fusion import stage
from jaxfem.kernels import Struct
from jaxfem.materials.kinematics import Kinematics
from jaxfem.mesh.interpolation import contract, einsum, weighted_sum
from jaxfem.shapes import AtPoints
from jaxfem.tensors import IDENTITY, Planar, Tensor, Vector, total, volume_change

_CORNERS = Basis.named("quad4").nodes[:, :2]
_HOURGLASS = _CORNERS.prod(axis=1) / 4
_VARIATIONS = stiffness_rule("quad4").points[:, :2]
_MEAN_SQUARE = 1 / 3  # of a variation
_SLOPES = _VARIATIONS.T / (4 * _MEAN_SQUARE)
"""From values at the points to their slopes along the axes."""
_ALONG_Z = Vector(0, 0, 1)


class Quad(Struct):
    """The geometry of cells at rest. Its terms are the entries of the gradient at the points, and an hourglass mode."""

    kinematics: Kinematics | None = eqx.field(static=True)
    """Whose frame turns the varying strain. With None, the whole mean deformation carries it."""
    may_flow: bool = eqx.field(static=True)
    is_sheet: bool = eqx.field(static=True)
    slides: tuple[bool, bool] = eqx.field(static=True)
    weights: Float[Array, "terms 4 2 cells"]
    """Of each displacement in each term."""
    shares: AtPoints
    """Of the cell's volume."""
    edges: Float[Array, "3 plates cells"]
    """The derivative of position along each plate."""
    patterns: Float[Array, "2 5 plates cells"]
    """The `Planar` strain for a unit stretch of the edge, and for one of the hoop."""

    dimension: ClassVar[int] = 2

    def __init__(self, region: Region, positions: Float[Array, "4 3 cells"]) -> None:
        assert region.section is not None
        measure = region.material.strain_measure
        self.kinematics = None if measure.stiffens else measure
        self.may_flow = measure.stiffens and region.may_flow
        self.is_sheet = region.section.is_plane_stress
        self.slides = (not region.section.is_axisymmetric, True)
        self.shares = region.volumes / region.volumes.sum(axis=0)
        self.edges = contract(_CORNERS.T[::-1] / 4, positions).swapaxes(0, 1)
        self.patterns = self._patterns(region, region.material.isochoric)

        units = region.section.unit_gradients(region.rule)[..., :2].transpose(0, 2, 3, 1)[..., None]
        gradients = jnp.stack((Planar(*jnp.asarray(units, float)) @ region.inverse_jacobian).entries)
        # The hourglass mode is what is left of a displacement without its mean gradient.
        mean = einsum("eaiqc,qc->eaic", gradients[:4], self.shares).reshape(2, 2, 4, 2, -1)
        warp = contract(_HOURGLASS, positions)[:2]
        hourglass = _HOURGLASS[:, None, None] * np.eye(2)[:, None, :, None] - einsum("kjaic,jc->kaic", mean, warp)
        self.weights = jnp.concatenate([jnp.moveaxis(gradients, 3, 1).reshape(20, 4, 2, -1), hourglass])

    def _patterns(self, region: Region, isochoric: bool) -> Float[Array, "2 5 plates cells"]:
        along = Vector(*self.edges)
        across = _ALONG_Z * jnp.sqrt(along.dot(along))
        edges = stage(Tensor.from_rows(along, across, along.cross(_ALONG_Z)))
        at_rest = region.of_material(lambda law: law.moduli_at_rest())
        stretch, _, _, hoop, fibre = patterns(at_rest, edges, isochoric and not self.is_sheet)
        chosen = map(Tensor.unstacked, (fibre, 0 * hoop) if self.is_sheet else (stretch, hoop))
        strains = (Planar.part_of(edges.T @ each @ stage(edges.T.inverse)) for each in chosen)
        found = jnp.stack([jnp.stack(strain.entries) for strain in strains])
        return found.at[:, 4].set(0) if self.is_sheet else found  # a sheet's law finds its own thickness

    def unreduced(self, region: Region) -> "Quad":
        """With the whole varying strain, rather than the smaller one that an isochoric law is given."""
        return eqx.tree_at(lambda quad: quad.patterns, self, self._patterns(region, isochoric=False))

    @property
    def inverse_jacobian(self) -> Tensor:
        """Gradients are given with respect to position."""
        ones = jnp.ones_like(self.shares[0])
        return Planar(ones, 0 * ones, 0 * ones, ones, ones)

    def changes(self, corners: Float[Array, "4 3 cells"]) -> Float[Array, "4 2 cells"]:
        """The displacements that there are, less a translation."""
        return corners[:, :2] - np.array(self.slides)[:, None] * corners[0, :2]

    def terms(self, corners: Float[Array, "4 3 cells"]) -> Float[Array, "terms cells"]:
        by_displacement = self.weights.reshape(len(self.weights), 8, -1).swapaxes(0, 1)
        return weighted_sum(by_displacement, self.changes(corners).reshape(8, -1))

    def unit_terms(self, index: Int[ArrayLike, ""]) -> Float[Array, "terms cells"]:
        """For a unit of one of the cell's 8 displacements."""
        return self.weights.reshape(len(self.weights), 8, -1)[:, index]

    def on_corners(self, forces: Float[Array, "terms cells"]) -> Float[Array, "4 3 cells"]:
        """The transpose of `terms`."""
        return jnp.pad(weighted_sum(self.weights, forces), ((0, 0), (0, 1), (0, 0)))

    def _mean(self, terms: Float[Array, "terms cells"]) -> Planar:
        return stage(_own_gradient(terms).map(lambda entry: jnp.sum(self.shares * entry, axis=0)))

    def mean_gradient(self, terms: Float[Array, "terms cells"]) -> Tensor:
        return self._mean(terms).dense

    def _carrier(self, terms: Float[Array, "terms cells"]) -> Planar:
        """What takes the varying strain from the body at rest to the deformed one."""
        mean = self.mean_gradient(terms)
        return _as_arrays(mean + IDENTITY if self.kinematics is None else self.kinematics.frame(mean))

    def deformation(self, terms: Float[Array, "terms cells"]) -> Deformation:
        carrier = self._carrier(terms)
        if self.kinematics is not None:
            return self.turned(terms, carrier)
        strain = self._strain(terms, carrier)
        mean = self._mean(terms)
        if self.may_flow:  # the varying strain is then logarithmic, to second order
            mean += carrier @ (strain @ strain).map(lambda entry: entry.sum(axis=0) * _MEAN_SQUARE / 2)
        gradient = mean + (carrier @ strain).map(self._at_points)
        if self.is_sheet:
            return Deformation(stage(gradient), None)
        gain = jnp.sum(self.shares * volume_change(_own_gradient(terms)), axis=0)
        return stage(Deformation(gradient, gain + (1 + gain) * self._at_points(strain.trace)))

    def turned(self, terms: Float[Array, "terms cells"], rotation: Tensor) -> Deformation:
        """In a cell that has only turned. For a given `rotation` this is linear."""
        carrier = _as_arrays(rotation)
        return Deformation(
            stage(self._mean(terms) + (carrier @ self._strain(terms, carrier)).map(self._at_points)), None
        )

    def _strain(self, terms: Float[Array, "terms cells"], carrier: Planar) -> Planar:
        edges = Vector(*self.edges)
        stretch = edges.dot(carrier.inverse @ Vector(terms[20], terms[21], 0)) / edges.dot(edges)
        hoop = contract(_SLOPES, _own_gradient(terms)[2, 2]) / carrier[2, 2]
        return stage(Planar(*(stretch * self.patterns[0] + hoop * self.patterns[1])))

    def _at_points(self, slopes: Float[Array, "plates cells"]) -> AtPoints:
        """What varies has no mean, so that a distorted cell passes the patch test."""
        values = contract(_VARIATIONS, slopes)
        return values - jnp.sum(self.shares * values, axis=0)

    def working_stress(self, terms: Float[Array, "terms cells"], stress: Stresses) -> Stresses:
        """The Cauchy `stress`, with the variation that does its work on the nodes, and has none across the layers."""
        if self.is_sheet:
            return stress
        carrier = self._carrier(terms)
        slopes = contract(_SLOPES, stress)
        along, hoop = (Tensor.of(slopes).ddot(carrier @ Planar(*each) @ carrier.inverse) for each in self.patterns)
        edges = carrier @ Vector(*self.edges)
        working = total([edges.outer(edges) * (along / edges.dot(edges)), _ALONG_Z.outer(_ALONG_Z) * hoop])
        return stress + contract(_VARIATIONS, working.array - slopes)


def _own_gradient(terms: Float[Array, "terms cells"]) -> Planar:
    return Planar(*jnp.unstack(terms[:20].reshape(5, 4, -1)))


def _as_arrays(tensor: Tensor) -> Planar:
    return jax.tree.map(lambda entry: jnp.asarray(entry, float), Planar.part_of(tensor))
