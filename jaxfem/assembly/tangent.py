"""The consistent tangent of the internal forces, from autodiff of the law at each point.

With the cure for locking, a point has a tenth input beside the nine of its gradient: the projected
dilatation. Everything is kept in reference coordinates, where the shape gradients are constants.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxfem.assembly.body import Body
from jaxfem.assembly.dilatation import CellProjection, NodalProjection, project
from jaxfem.assembly.interpolation import contract, reference_divergence, reference_gradient
from jaxfem.assembly.region import Region
from jaxfem.assembly.state import Histories
from jaxfem.assembly.stiffness import pairs
from jaxfem.fusion import stage, traced_once
from jaxfem.solvers.indexing import add_up
from jaxfem.tensors import Tensor, Vector, total


class _Response(NamedTuple):
    """What a point gives back, times its volume: the flux on its gradient, and the pressure on its dilatation."""

    flux: Tensor
    pressure: Array


class Tangent(eqx.Module):
    body: Body
    displacement: Array
    responses: tuple[_Response, ...]
    """For each region, the response to a unit of each input, along the first axis."""
    slopes: dict[int, Tensor]
    """For each cured region, the derivative of the dilatation with respect to the reference gradient."""

    def __init__(self, body: Body, displacement: Array, histories: Histories, dt: Any) -> None:
        regions = body.regions
        gradients = [stage(reference_gradient(region.rule, region.nodes, displacement)) for region in regions]
        cured = [index for projection in body.projections for index in projection.volumes]
        targets = project(body.projections, {index: _dilatation(regions[index], gradients[index]) for index in cured})
        linearised = [
            jax.linearize(
                _respond(region, history, dt, index in cured), gradient, targets.get(index, 0 * region.volumes)
            )
            for index, (region, gradient, history) in enumerate(zip(regions, gradients, histories, strict=True))
        ]
        pressures = project(body.projections, {i: linearised[i][0].pressure / regions[i].volumes for i in cured})
        self.body, self.displacement, slopes, responses = body, displacement, {}, []
        for index, (region, (_, linear)) in enumerate(zip(regions, linearised, strict=True)):
            units = jnp.eye(10 if index in cured else 9, 10)[:, :, None, None] * jnp.ones_like(region.volumes)
            directions = Tensor(*(units[:, entry] for entry in range(9)))
            flux, pressure = jax.vmap(linear)(directions, units[:, 9])
            if index in cured:
                slope = jax.grad(lambda at, region=region: _dilatation(region, at).sum())
                slopes[index], curvature = jax.linearize(slope, gradients[index])
                flux += jax.vmap(curvature)(directions) * (pressures[index] * region.volumes)
            responses.append(_Response(stage(flux), pressure))
        self.responses, self.slopes = tuple(responses), slopes

    @traced_once
    def __matmul__(self, nodal: Array) -> Array:
        """The exact product."""
        regions, projections = self.body.regions, self.body.projections
        gradients = [reference_gradient(region.rule, region.nodes, nodal) for region in regions]
        targets = project(projections, {index: slope.ddot(gradients[index]) for index, slope in self.slopes.items()})
        changes = []
        for index, (gradient, responses) in enumerate(zip(gradients, self.responses, strict=True)):
            inputs = stage([*gradient.entries, *([targets[index]] if index in targets else [])])
            changes.append(jax.tree.map(lambda r, x=inputs: total(r[k] * x[k] for k in range(len(x))), responses))
        pressures = project(projections, {i: changes[i].pressure / regions[i].volumes for i in self.slopes})
        fluxes = [
            change.flux + self.slopes[i] * (pressures[i] * regions[i].volumes) if i in pressures else change.flux
            for i, change in enumerate(changes)
        ]
        return total(
            reference_divergence(region.rule, region.nodes, flux, len(nodal))
            for region, flux in zip(regions, fluxes, strict=True)
        )

    def assembled(self) -> Array:
        """Blocks that are exact for the built-in laws, except that they leave out a nodal projection's volume term."""
        sparsity, parts = self.body.mesh.sparsity, []
        local = {i: each for each in self.body.projections if isinstance(each, CellProjection) for i in each.volumes}
        for index, (region, responses) in enumerate(zip(self.body.regions, self.responses, strict=True)):
            moduli = jnp.stack(responses.flux.entries)[:, :9].reshape(3, 3, 3, 3, *region.volumes.shape)
            table = jnp.asarray(np.einsum("qaj,qbl->abjlq", *[region.rule.gradients] * 2), float)
            blocks = jnp.einsum("abjlq,ijklqc->abcik", table, moduli, precision="highest")
            if index in local:
                projected = self._spread(index).map(lambda h, at=index: local[at]({at: h})[at])  # type: ignore[misc]
                blocks += pairs(responses.pressure[9], projected)
            parts.append(sparsity.assembled(blocks, region.cells.slots))
        return total(parts)

    def _spread(self, index: int) -> Vector:
        """The dilatation for a unit displacement of each node, with entries (nodes of one cell, points, cells)."""
        gradients = self.body.regions[index].rule.gradients.transpose(1, 0, 2)[:, :, None]
        return self.slopes[index] @ Vector.of(jnp.asarray(gradients, float))

    @property
    def _shared(self) -> list[tuple[int, NodalProjection]]:
        return [(i, each) for each in self.body.projections if isinstance(each, NodalProjection) for i in each.volumes]

    def volume_diagonal(self) -> Array:
        """An estimate, as (nodes, 3), of the diagonal of what `assembled` leaves out."""
        diagonal = jnp.zeros((self.body.node_count, 3))
        for index, _ in self._shared:
            squares = jnp.sum(self.responses[index].pressure[9, ..., None] * self._spread(index).array ** 2, axis=1)
            diagonal += add_up(squares, self.body.regions[index].nodes, len(diagonal))
        return diagonal

    def with_pressures(self, blocks: Array, free: Array) -> tuple[Array, Array]:
        """The blocks and what is free, with a fourth unknown at each node, a pressure, for what was left out."""
        if not self._shared:
            return blocks, free
        sparsity = self.body.mesh.sparsity
        blocks, compliance = jnp.pad(blocks, ((0, 0), (0, 1), (0, 1))), jnp.zeros(len(free))
        for index, projection in self._shared:
            region, shapes = self.body.regions[index], projection.shapes[index]
            weighted = self._spread(index).array * region.volumes[..., None]
            coupling, slots = jnp.einsum("qp,aqci->paci", shapes, weighted, precision="highest"), region.cells.slots
            blocks = blocks.at[:, 3, :3].add(sparsity.assembled(coupling, slots[: len(coupling)]))
            blocks = blocks.at[:, :3, 3].add(sparsity.assembled(coupling.swapaxes(0, 1), slots[:, : len(coupling)]))
            softness = contract(shapes.T, region.volumes**2 / self.responses[index].pressure[9])
            compliance += add_up(softness, projection.corners[index], len(free))
        return blocks.at[sparsity.diagonal, 3, 3].add(-compliance), jnp.column_stack([free, compliance != 0])


def _dilatation(region: Region, reference: Tensor) -> Array:
    return region.at_points(
        lambda law, at: law.strain_measure.dilatation(at), stage(reference @ region.inverse_jacobian)
    )


def _respond(region: Region, history: Any, dt: Any, cured: bool) -> Callable[[Tensor, Array], _Response]:
    def seen(reference: Tensor, target: Array) -> Tensor:
        gradient = stage(reference @ region.inverse_jacobian)
        if not cured:
            return gradient
        arguments = (gradient, _dilatation(region, reference), target)
        return stage(region.at_points(lambda law, *at: law.strain_measure.dilated(*at), *arguments))

    def respond(reference: Tensor, target: Array) -> _Response:
        gradient, pull_back = jax.vjp(seen, reference, target)
        stress, _ = region.at_points(lambda law, *at: law.update(*at, dt), gradient, history)
        return _Response(*pull_back(stress.full * region.volumes))

    return respond
