"""Conditions that apply forces."""

import abc

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from jaxfem.mesh import Mesh
from jaxfem.model.condition import Condition, check_one_or_each
from jaxfem.parameters import Curve, Value, at_time, parameter


class Load(Condition):
    @abc.abstractmethod
    def forces(self, mesh: Mesh, mass: Array, time: Array) -> Array:
        """The force on every node, given each node's `mass` as (nodes, 1)."""


class Gravity(Load):
    """A uniform acceleration."""

    vector: Value = parameter(shapes=((3,),), varies=Curve)

    def check_on(self, mesh: Mesh) -> None:
        """It fits every mesh."""

    def forces(self, mesh: Mesh, mass: Array, time: Array) -> Array:
        return mass * at_time(self.vector, time)


class NodalForces(Load):
    """A force on each node of `set` (of the mesh by default): the same vector, or one for each."""

    array: Value = parameter(shapes=((3,), (None, 3)), varies=Curve)
    set: str | None = eqx.field(static=True, default=None)

    def check_on(self, mesh: Mesh) -> None:
        check_one_or_each("array", self.array, 1, mesh, self.set)

    def forces(self, mesh: Mesh, mass: Array, time: Array) -> Array:
        forces, nothing = at_time(self.array, time), jnp.zeros_like(mesh.points)
        return nothing + forces if self.set is None else nothing.at[mesh.nodes(self.set)].set(forces)
