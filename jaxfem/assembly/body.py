"""A model made ready to step: its geometry, mass and supports, and the forces on its nodes."""

from collections.abc import Callable
from typing import Any, TypeAlias

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from jaxfem.assembly.region import Region
from jaxfem.assembly.stiffness import Stiffness
from jaxfem.materials import History
from jaxfem.model import Load, Model, Support
from jaxfem.parameters import at_time
from jaxfem.tensors import total

Histories: TypeAlias = tuple[History, ...]
"""The history of each region, with leaves of shape (points, cells, ...)."""


class Body(eqx.Module):
    """Derived from a model inside each run, so that nothing here can go stale."""

    model: Model
    regions: tuple[Region, ...]
    mass: Array
    """(nodes, 1). It is zero at a node that belongs to no cell."""
    free: Array
    """(nodes, 3). False where a support holds the node, or it belongs to no cell."""

    def __init__(self, model: Model) -> None:
        mesh, regions, first_cell = model.mesh, [], 0
        for block in mesh.blocks:
            regions.append(Region.of(mesh.points, block.element, block.cells, first_cell, model.material))
            first_cell += len(block.cells)
        self.model = model
        self.regions = tuple(regions)
        self.mass = total(
            region.to_nodes(region.lumped(region.at_points(lambda law: law.density)), mesh.node_count)
            for region in regions
        )[:, None]
        free = jnp.broadcast_to(self.mass != 0, mesh.points.shape)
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

    def applied_forces(self, time: Array) -> Array:
        mesh = self.model.mesh
        loads = (load.forces(mesh, self.mass, time) for load in self.model.conditions_of(Load))
        return sum(loads, jnp.zeros_like(mesh.points))

    def internal_forces(self, displacement: Array, histories: Histories, dt: Any) -> tuple[Array, Histories]:
        """The forces of the stress on the nodes, and the histories, after a step `dt` to `displacement`."""
        forces, updated = [], []
        for region, history in zip(self.regions, histories, strict=True):
            stress, history = region.at_points(
                lambda law, gradient, history: law.update(gradient, history, dt), region.gradient(displacement), history
            )
            forces.append(region.integrate_stress(stress, self.node_count))
            updated.append(history)
        return -total(forces), tuple(updated)

    def stiffness(self, displacement: Array | None = None) -> Stiffness:
        return Stiffness.at(self.regions, displacement)

    def cell_integrals(self, function: Callable[..., Array], displacement: Array, histories: Histories) -> Array:
        """∫ function(material, gradient, history) dV over each cell."""
        integrals = [
            jnp.sum(region.volumes * region.at_points(function, region.gradient(displacement), history), axis=0)
            for region, history in zip(self.regions, histories, strict=True)
        ]
        return jnp.concatenate(integrals)

    @property
    def cell_volumes(self) -> Array:
        return jnp.concatenate([region.volumes.sum(axis=0) for region in self.regions])
