"""The enhanced wedges and pyramids of a mesh of bricks: their forces and their stiffness."""

import dataclasses
import functools
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxfem.assembly.assumed_stress import AssumedStress
from jaxfem.assembly.locking import seen_gradient
from jaxfem.assembly.moduli import AtRest, Corotated, Deformation, Flux, Moduli, Table, linear_law
from jaxfem.assembly.part import Stresses, ToForces
from jaxfem.assembly.region import Points, Region
from jaxfem.assembly.stiffness import Cells, Stiffness, slope_and_moduli
from jaxfem.assembly.term import Tangent
from jaxfem.kernels import kernel
from jaxfem.mesh.interpolation import einsum
from jaxfem.model import Model
from jaxfem.shapes import Blocks, Nodal
from jaxfem.solvers.sparsity import Sparsity
from jaxfem.tensors import IDENTITY, Tensor


class Transitions(Cells):
    """Plain or mixed cells, with an assumed stress between their displacement and their laws."""

    assumed: tuple[AssumedStress, ...]

    def __init__(self, model: Model, regions: tuple[Region, ...], points: Nodal) -> None:
        super().__init__(model, regions, points)
        self.assumed = tuple(AssumedStress(region, self.is_mixed(index)) for index, region in enumerate(regions))

    @property
    def points(self) -> list[Points]:
        return [_in_space(region).points for region in self.regions]

    def deformed(self, displacement: Nodal) -> tuple[list[Deformation], ToForces]:
        plain, to_forces = super().deformed(displacement)
        seen, pull_back = jax.vjp(lambda plain: list(map(_seen, self.regions, self.assumed, plain)), plain)

        def through_plain(fluxes: Sequence[Flux]) -> Nodal:
            (on_plain,) = pull_back([Deformation(*flux) for flux in fluxes])
            return to_forces([Flux(*each) for each in on_plain])

        return seen, through_plain

    @kernel
    def linearised(
        self, displacement: Nodal, deformations: Sequence[Deformation], fluxes: Sequence[Flux], tables: Sequence[Table]
    ) -> tuple[Nodal, Tangent]:
        plain, _ = Cells.deformed(self, displacement)
        pressures = self.pressures(fluxes)

        def linearised(index: int) -> tuple[Flux, Moduli, Tensor | None]:
            region = self.regions[index]
            resistance = _through(
                functools.partial(_seen, region, self.assumed[index]),
                lambda seen: linear_law(seen, fluxes[index], tables[index]),
            )
            flux, linear = jax.linearize(resistance, plain[index])
            slope, curvature = slope_and_moduli(region, plain[index], pressures[index], jnp.zeros_like(tables[index]))

            def whole(change: Deformation) -> Flux:
                return jax.tree.map(jnp.add, linear(change), curvature(region, change))

            return flux, _OfCells(region, whole, self.is_mixed(index)), slope

        on_plain, moduli, slopes = zip(*map(linearised, range(len(self.regions))), strict=True)
        return -self.forces(on_plain, pressures, slopes), Stiffness(self, moduli, slopes)

    def stiffness(self, moduli: Sequence[AtRest], displacement: Nodal | None) -> Tangent:
        def turned(region: Region, assumed: AssumedStress, at_rest: AtRest) -> tuple[Moduli, Tensor | None]:
            rotation = None if displacement is None else assumed.rotation(region.spatial_gradient(displacement))
            hooke = Corotated(at_rest, rotation)
            resistance = _through(
                lambda plain: plain._replace(
                    gradient=assumed.turned(region.points.spatial(plain.gradient), hooke.frame)
                ),
                functools.partial(hooke, _in_space(region)),
            )
            slope = hooke.frame @ region.inverse_jacobian.T if assumed.mixed else None
            return _OfCells(region, resistance, assumed.mixed), slope

        return Stiffness(self, *zip(*map(turned, self.regions, self.assumed, moduli), strict=True))

    def gradients(self, displacement: Nodal) -> list[Tensor]:
        return list(map(seen_gradient, map(_in_space, self.regions), self.deformed(displacement)[0]))

    def outer_gradients(self, displacement: Nodal) -> list[Tensor]:
        plain, _ = super().deformed(displacement)
        whole = [AssumedStress(region, mixed=False) for region in self.regions]
        seen = [_seen(*each)._replace(dilatation=None) for each in zip(self.regions, whole, plain, strict=True)]
        return list(map(seen_gradient, map(_in_space, self.regions), seen))

    def working_stresses(self, displacement: Nodal, stresses: Sequence[Stresses]) -> Sequence[Stresses]:
        return [
            assumed.working_stress(region.spatial_gradient(displacement), stress)
            for region, assumed, stress in zip(self.regions, self.assumed, stresses, strict=True)
        ]


def _in_space(region: Region) -> Region:
    """The region, for gradients with respect to position."""
    identity = IDENTITY.full.map(lambda entry: jnp.full_like(region.volumes, entry))
    return dataclasses.replace(region, inverse_jacobian=identity)


def _seen(region: Region, assumed: AssumedStress, plain: Deformation) -> Deformation:
    return plain._replace(gradient=assumed.seen(region.points.spatial(plain.gradient)))


def _through(
    seen: Callable[[Deformation], Deformation], law: Callable[[Deformation], Flux]
) -> Callable[[Deformation], Flux]:
    """The flux that works on the plain deformation, of a `law` that is given what is `seen` of it."""

    def resistance(plain: Deformation) -> Flux:
        deformation, pull_back = jax.vjp(seen, plain)
        (on_plain,) = pull_back(Deformation(*law(deformation)))
        return Flux(*on_plain)

    return resistance


class _OfCells(Moduli):
    """Moduli that join the points of a cell. They are kept as its matrix, which is smaller."""

    columns: Float[Array, "inputs outputs cells"]
    """The inputs are the nodes' displacements and, in a mixed cell, its dilatation. The outputs work on these."""

    def __init__(self, region: Region, linear: Callable[[Deformation], Flux], mixed: bool) -> None:
        slopes = region.rule.gradients
        count = 3 * len(region.nodes)
        everywhere = jnp.ones_like(region.volumes)

        def column(unit: Float[Array, " inputs"]) -> Float[Array, "outputs cells"]:
            gradient = einsum("ai,qaj,qc->ijqc", unit[:count].reshape(-1, 3), slopes, everywhere)
            flux = linear(Deformation(Tensor.unstacked(gradient), unit[count] * everywhere if mixed else None))
            forces = einsum("ijqc,qaj->aic", flux.stress.stacked, slopes).reshape(count, -1)
            return forces if flux.pressure is None else jnp.vstack([forces, flux.pressure.sum(axis=0)])

        self.columns = lax.map(column, jnp.eye(count + mixed))

    def __call__(self, region: Region, change: Deformation) -> Flux:
        # The gradients at a cell's points give its displacements, but for a translation.
        points, nodes, _ = region.rule.gradients.shape
        recovery = np.linalg.pinv(region.rule.gradients.transpose(0, 2, 1).reshape(-1, nodes), 1e-9)
        recovery = recovery.reshape(nodes, points, 3)
        inputs = einsum("aqj,ijqc->aic", recovery, change.gradient.stacked).reshape(3 * nodes, -1)
        if change.dilatation is not None:
            inputs = jnp.vstack([inputs, change.dilatation[0]])
        outputs = jnp.sum(self.columns * inputs[:, None], axis=0)
        stress = Tensor.unstacked(einsum("aqj,aic->ijqc", recovery, outputs[: 3 * nodes].reshape(nodes, 3, -1)))
        if change.dilatation is None:
            return Flux(stress, None)
        return Flux(stress, outputs[-1] * region.volumes / region.volumes.sum(axis=0))

    def assembled(self, region: Region, mixed: bool, sparsity: Sparsity, further: Array | None) -> Blocks:
        nodes = len(region.nodes)
        own = self.columns[: 3 * nodes, : 3 * nodes].reshape(nodes, 3, nodes, 3, -1).transpose(2, 0, 4, 3, 1)
        return sparsity.assembled(own, region.cells.slots)
