"""Loads as forces on nodes. What does not change is integrated once."""

import abc

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from jaxfem.assembly.interpolation import integrate, point_volumes, reference_gradient, values_at
from jaxfem.basis.elements import Rule, load_rule
from jaxfem.errors import InputError
from jaxfem.mesh import Block
from jaxfem.mesh.arranged import ArrangedMesh
from jaxfem.mesh.arrangement import Group
from jaxfem.model import BodyForce, Force, Gravity, Load, NodalForces, Pressure, Traction
from jaxfem.parameters import Value, at_time
from jaxfem.solvers.indexing import Indices
from jaxfem.tensors import Vector, total


class NodalLoad(eqx.Module):
    amplitude: Value

    @abc.abstractmethod
    def __call__(self, time: Array, positions: Array) -> Array: ...


class _Dead(NodalLoad):
    pattern: Array

    def __call__(self, time: Array, positions: Array) -> Array:
        return at_time(self.amplitude, time) * self.pattern


class _OnNodes(NodalLoad):
    nodes: Array

    def __call__(self, time: Array, positions: Array) -> Array:
        return jnp.zeros_like(positions).at[self.nodes].set(at_time(self.amplitude, time))


class _Following(NodalLoad):
    faces: tuple[Block, ...]

    def __call__(self, time: Array, positions: Array) -> Array:
        outwards = total(_integrate_vector(*each, len(positions)) for each in _area_vectors(self.faces, positions))
        return -at_time(self.amplitude, time) * outwards


def nodal_load(load: Load, mesh: ArrangedMesh, mass: Array) -> NodalLoad:
    match load:
        case Gravity():
            return _Dead(load.vector, mass)
        case NodalForces():
            return _OnNodes(load.array, mesh.nodes(load.set))
        case BodyForce():
            return _Dead(load.scale, total(_body_force(load, mesh, cells) for cells in mesh.groups(load.set)))
        case Pressure():
            return _Following(load.value, mesh.faces(load.set))
        case Traction() | Force():
            areas = total(
                integrate(rule, nodes, jnp.sqrt(vectors.dot(vectors)), mesh.node_count)
                for rule, nodes, vectors in _area_vectors(mesh.faces(load.set), mesh.points)
            )[:, None]
            return _Dead(load.vector, areas / areas.sum() if isinstance(load, Force) else areas)
    raise InputError(f"{type(load).__name__} is not a kind of load that can be applied")


def _area_vectors(faces: tuple[Block, ...], positions: Array) -> list[tuple[Rule, Array, Vector]]:
    """For each block of faces: its rule, its nodes, and the outward normal times the area of each point."""
    found = []
    for block in faces:
        rule, nodes = load_rule(block.element), block.cells.T
        along, across, _ = reference_gradient(rule, nodes, positions).T.rows
        found.append((rule, nodes, along.cross(across) * jnp.asarray(rule.weights[:, None], float)))
    return found


def _body_force(load: BodyForce, mesh: ArrangedMesh, cells: Group) -> Array:
    rule, nodes = load_rule(cells.element), cells.nodes
    density = jax.vmap(jax.vmap(lambda position: Vector.of(jnp.asarray(load.function(position.array), float))))
    volumes = cells.real * point_volumes(rule, reference_gradient(rule, nodes, mesh.points))
    return _integrate_vector(rule, nodes, density(values_at(rule, nodes, mesh.points)) * volumes, mesh.node_count)


def _integrate_vector(rule: Rule, nodes: Indices, weighted: Vector, node_count: int) -> Array:
    return weighted.map(lambda component: integrate(rule, nodes, component, node_count)).array
