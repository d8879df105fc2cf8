"""A model made ready to step: its geometry, mass and supports, and the forces on its nodes."""

from collections.abc import Callable, Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from jaxfem.assembly.contact import Contact, Touch
from jaxfem.assembly.dilatation import Projection, project, projections_of
from jaxfem.assembly.loads import NodalLoad, nodal_load
from jaxfem.assembly.region import Region, regions_of
from jaxfem.assembly.state import Histories, State
from jaxfem.assembly.stiffness import Stiffness
from jaxfem.fusion import stage, traced_once
from jaxfem.materials.point import as_arrays
from jaxfem.mesh.arranged import ArrangedMesh
from jaxfem.model import Load, Model, Obstacle, PointMass, Support
from jaxfem.parameters import at_time
from jaxfem.tensors import Tensor, safe_sqrt, total


class Body(eqx.Module):
    """Derived from a model inside each run, so that nothing here can go stale.

    Its arrays, and the states that its methods take, are in the order of the arranged `mesh`.
    """

    model: Model
    """Without its mesh."""
    mesh: ArrangedMesh
    regions: tuple[Region, ...]
    projections: tuple[Projection, ...]
    mass: Array
    """(nodes, 1). It is also what gravity pulls on, so that a free body falls without straining."""
    free: Array
    """(nodes, 3). False where a support holds the node, or it belongs to no cell."""
    loads: tuple[NodalLoad, ...]
    contacts: tuple[Contact, ...]

    def __init__(self, model: Model, dynamic: bool = True, contact_stiffness: Sequence[Any] = ()) -> None:
        """`contact_stiffness` has a value for each obstacle, for those that name none."""
        self.mesh = mesh = ArrangedMesh(model.mesh)
        self.model = eqx.tree_at(lambda model: model.mesh, model, None)
        self.regions = tuple(regions_of(model, mesh))
        self.projections = tuple(projections_of(model, self.regions, mesh.points))
        mass = mesh.connected * total(region.nodal_masses(mesh.points, lumped=dynamic) for region in self.regions)
        for extra in model.conditions_of(PointMass):
            mass = mass.at[mesh.nodes(extra.set)].add(extra.mass / len(mesh.nodes(extra.set)))
        self.mass = mass[:, None]
        self.loads = tuple(nodal_load(load, mesh, self.mass) for load in model.conditions_of(Load))
        free = jnp.broadcast_to(mesh.connected[:, None], mesh.points.shape)
        for support in model.conditions_of(Support):
            for axis in support.displacements:
                free = free.at[mesh.nodes(support.set), axis].set(False)
        self.free = free
        obstacles = model.conditions_of(Obstacle)
        stiffness, contacts = Stiffness(self.regions, self.projections, mesh.sparsity, None, mesh.points), []
        for obstacle, default in zip(obstacles, contact_stiffness or [1] * len(obstacles), strict=True):
            factor = jnp.asarray(default if obstacle.stiffness is None else obstacle.stiffness, float)
            scales = jnp.zeros(mesh.node_count).at[mesh.nodes(obstacle.set)].set(factor)
            springs = scales * stiffness.diagonal()
            contacts.append(
                Contact(
                    obstacle, mesh.points, factor, springs, 2 * dynamic * obstacle.damping * safe_sqrt(springs * mass)
                )
            )
        self.contacts = tuple(contacts)

    @property
    def node_count(self) -> int:
        return len(self.mass)

    @property
    def mobility(self) -> Array:
        """1/mass where a node is free, and 0 where it is not."""
        return jnp.where(self.free, 1 / jnp.where(self.free, self.mass, 1), 0)

    def initial_histories(self) -> Histories:
        return tuple(region.at_points(lambda law: as_arrays(law.initial_history())) for region in self.regions)

    def held_displacement(self, time: Array) -> Array:
        """What the supports prescribe, and 0 elsewhere."""
        displacement = jnp.zeros_like(self.mesh.points)
        for support in self.model.conditions_of(Support):
            for axis, value in support.displacements.items():
                displacement = displacement.at[self.mesh.nodes(support.set), axis].set(at_time(value, time))
        return displacement

    def applied_forces(self, time: Array, displacement: Any) -> Array:
        positions = self.mesh.points + displacement
        return sum((load(time, positions) for load in self.loads), jnp.zeros_like(positions))

    @traced_once
    def internal_forces(self, displacement: Array, histories: Histories, dt: Any) -> tuple[Array, Histories]:
        """The forces of the stress on the nodes, and the histories, after a step `dt` to `displacement`."""
        gradients, to_nodal_gradients = jax.vjp(self._cured, [region.gradient(displacement) for region in self.regions])
        weighted, updated = [], []
        for region, gradient, history in zip(self.regions, gradients, histories, strict=True):
            stress, history = region.at_points(lambda law, *at: law.update(*at, dt), gradient, history)
            weighted.append(stress.full * -region.volumes)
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
        rotations, positions = None, self.mesh.points
        if displacement is not None:
            rotations = tuple(
                region.at_points(lambda law, at: law.strain_measure.frame(at), region.gradient(displacement))
                for region in self.regions
            )
            if any(region.material.strain_measure.finite for region in self.regions):
                positions = positions + displacement
        return Stiffness(self.regions, self.projections, self.mesh.sparsity, rotations, positions)

    def viscous_forces(self, displacement: Array, velocity: Array) -> Any:
        viscosity = self.model.stiffness_damping
        return 0.0 if viscosity is None else -viscosity * (self.stiffness(displacement) @ velocity)

    def damping_forces(self, displacement: Array, velocity: Array) -> Array:
        return self.viscous_forces(displacement, velocity) - self.model.mass_damping * self.mass * velocity

    def contact_forces(self, before: tuple[Touch, ...], *step: Array) -> tuple[Array, tuple[Touch, ...]]:
        """The forces of all obstacles and their new states, after a `step` as `Contact.touch` takes it."""
        touches = tuple(contact.touch(touch, *step) for contact, touch in zip(self.contacts, before, strict=True))
        return sum((touch.forces for touch in touches), jnp.zeros((self.node_count, 3))), touches

    def forces_at(self, state: State) -> Array:
        """The net force in a state, damping aside."""
        time, displacement = state.time, state.displacement
        contact, _ = self.contact_forces(state.contacts, time, time, displacement, displacement)
        return (
            self.internal_forces(displacement, state.history, 0.0)[0]
            + contact
            + self.applied_forces(time, displacement)
        )

    def stiffening(self, displacement: Array) -> Array:
        """How many times stiffer than at rest any point may be."""
        factors = (r.at_points(lambda law, at: law.stiffening(at), r.gradient(displacement)) for r in self.regions)
        return jnp.stack([factor.max() for factor in factors]).max()

    def point_values(self, function: Callable[..., Array], displacement: Array, histories: Histories) -> list[Array]:
        """function(material, gradient, history) at the points of each region."""
        gradients = self._cured([region.gradient(displacement) for region in self.regions])
        return [region.at_points(function, *at) for region, *at in zip(self.regions, gradients, histories, strict=True)]

    def integral(self, function: Callable[..., Array], state: State) -> Array:
        values = self.point_values(function, state.displacement, state.history)
        return total(
            jnp.sum(region.volumes * each, where=region.cells.real)
            for region, each in zip(self.regions, values, strict=True)
        )

    def by_cell(self, by_region: Any) -> Array:
        """Values for each region's cells, in the user's order."""
        pairs = list(zip(self.regions, by_region, strict=True))
        gathered = jnp.zeros((self.mesh.cell_count, *pairs[0][1].shape[1:]), pairs[0][1].dtype)
        for region, values in pairs:
            gathered = gathered.at[region.cells.numbers].add(values, mode="drop")
        return gathered
