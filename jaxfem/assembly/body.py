"""A model made ready to step: its geometry, mass and supports, and the forces on its nodes."""

from collections.abc import Callable
from typing import Any, TypeAlias

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from jaxfem.assembly.dilatation import Projection, project, projections_of
from jaxfem.assembly.loads import NodalLoad, nodal_load
from jaxfem.assembly.region import Region, regions_of
from jaxfem.assembly.stiffness import Stiffness
from jaxfem.fusion import stage
from jaxfem.materials import History
from jaxfem.model import Load, Model, PointMass, Support
from jaxfem.parameters import at_time
from jaxfem.tensors import Tensor, total

Histories: TypeAlias = tuple[History, ...]
"""The history of each region, with leaves of shape (points, cells, ...)."""


class Body(eqx.Module):
    """Derived from a model inside each run, so that nothing here can go stale."""

    model: Model
    regions: tuple[Region, ...]
    projections: tuple[Projection, ...]
    mass: Array
    """(nodes, 1). It is also what gravity pulls on, so that a free body falls without straining."""
    free: Array
    """(nodes, 3). False where a support holds the node, or it belongs to no cell."""
    loads: tuple[NodalLoad, ...]

    def __init__(self, model: Model, lumped: bool = True) -> None:
        mesh = model.mesh
        self.model = model
        self.regions = tuple(regions_of(model))
        self.projections = tuple(projections_of(model, self.regions))
        mass = total(region.nodal_masses(mesh.points, lumped) for region in self.regions)
        for extra in model.conditions_of(PointMass):
            mass = mass.at[mesh.nodes(extra.set)].add(extra.mass / len(mesh.nodes(extra.set)))
        self.mass = mass[:, None]
        self.loads = tuple(nodal_load(load, mesh, self.mass) for load in model.conditions_of(Load))
        free = jnp.broadcast_to(mesh.sparsity.connected[:, None], mesh.points.shape)
        for support in model.conditions_of(Support):
            for axis in support.displacements:
                free = free.at[mesh.nodes(support.set), axis].set(False)
        self.free = free

    @property
    def node_count(self) -> int:
        return len(self.mass)

    @property
    def mobility(self) -> Array:
        """1/mass where a node is free, and 0 where it is not."""
        return jnp.where(self.free, 1 / jnp.where(self.free, self.mass, 1), 0)

    def initial_histories(self) -> Histories:
        return tuple(region.at_points(lambda law: law.initial_history()) for region in self.regions)

    def held_displacement(self, time: Array) -> Array:
        """What the supports prescribe, and 0 elsewhere."""
        mesh = self.model.mesh
        displacement = jnp.zeros_like(mesh.points)
        for support in self.model.conditions_of(Support):
            for axis, value in support.displacements.items():
                displacement = displacement.at[mesh.nodes(support.set), axis].set(at_time(value, time))
        return displacement

    def applied_forces(self, time: Array, displacement: Any) -> Array:
        positions = self.model.mesh.points + displacement
        return sum((load(time, positions) for load in self.loads), jnp.zeros_like(positions))

    def internal_forces(self, displacement: Array, histories: Histories, dt: Any) -> tuple[Array, Histories]:
        """The forces of the stress on the nodes, and the histories, after a step `dt` to `displacement`."""
        gradients, to_nodal_gradients = jax.vjp(self._cured, [region.gradient(displacement) for region in self.regions])
        weighted, updated = [], []
        for region, gradient, history in zip(self.regions, gradients, histories, strict=True):
            stress, history = region.at_points(lambda law, *at: law.update(*at, dt), gradient, history)
            weighted.append(Tensor.from_rows(*stress.rows) * -region.volumes)
            updated.append(history)
        # Taking the stress back through the cure keeps the forces the gradient of the stored energy.
        (weighted,) = to_nodal_gradients(weighted)
        forces = total(
            region.divergence(each, self.node_count) for region, each in zip(self.regions, weighted, strict=True)
        )
        return forces, tuple(updated)

    def _cured(self, gradients: list[Tensor]) -> list[Tensor]:
        """The displacement gradients that the laws see."""
        dilatations = {
            index: self.regions[index].at_points(lambda law, at: law.strain_measure.dilatation(at), gradients[index])
            for projection in self.projections
            for index in projection.volumes
        }
        cured = list(gradients)
        for index, target in project(self.projections, dilatations).items():
            arguments = (gradients[index], dilatations[index], target)
            cured[index] = stage(
                self.regions[index].at_points(lambda law, *at: law.strain_measure.dilated(*at), *arguments)
            )
        return cured

    def stiffness(self, displacement: Array | None = None) -> Stiffness:
        """Turned to `displacement`, or at rest."""
        rotations = None
        if displacement is not None:
            rotations = tuple(
                region.at_points(lambda law, at: law.strain_measure.frame(at), region.gradient(displacement))
                for region in self.regions
            )
        return Stiffness(self.regions, self.projections, self.model.mesh.sparsity, rotations)

    def cell_integrals(self, function: Callable[..., Array], displacement: Array, histories: Histories) -> Array:
        """∫ function(material, gradient, history) dV over each cell."""
        gradients = self._cured([region.gradient(displacement) for region in self.regions])
        return self.by_cell(
            jnp.sum(region.volumes * region.at_points(function, gradient, history), axis=0)
            for region, gradient, history in zip(self.regions, gradients, histories, strict=True)
        )

    @property
    def cell_volumes(self) -> Array:
        return self.by_cell(region.volumes.sum(axis=0) for region in self.regions)

    def by_cell(self, by_region: Any) -> Array:
        """Values for each region's cells, in the mesh's order."""
        numbers, values = (
            jnp.concatenate([region.cell_numbers for region in self.regions]),
            jnp.concatenate([*by_region]),
        )
        return jnp.zeros((self.model.mesh.cell_count, *values.shape[1:]), values.dtype).at[numbers].add(values)
