"""Quantities to record at each time. Any function of the state will also do."""

import abc
from collections.abc import Sequence
from typing import Any

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from jaxfem.assembly import Body
from jaxfem.mesh import Mesh
from jaxfem.parameters import Declared, option
from jaxfem.stepping.state import State


class Observable(Declared):
    @abc.abstractmethod
    def measure(self, body: Body, state: State) -> Array: ...

    @abc.abstractmethod
    def labels(self, mesh: Mesh) -> list[Sequence[Any]]:
        """What each index along each axis of the value stands for."""

    def check_on(self, mesh: Mesh) -> None:
        """Raise if this cannot be observed on the mesh."""


class _AtNodes(Observable):
    set: str | None = eqx.field(static=True, default=None)

    def check_on(self, mesh: Mesh) -> None:
        mesh.nodes(self.set)

    def labels(self, mesh: Mesh) -> list[Sequence[Any]]:
        return [mesh.nodes(self.set).tolist(), "xyz"]


class Displacements(_AtNodes):
    """(nodes, 3), for a node set or the whole mesh."""

    def measure(self, body: Body, state: State) -> Array:
        return state.displacement[body.model.mesh.nodes(self.set)]


class Velocities(_AtNodes):
    """(nodes, 3), for a node set or the whole mesh."""

    def measure(self, body: Body, state: State) -> Array:
        return state.velocity[body.model.mesh.nodes(self.set)]


class Energy(Observable):
    """The kinetic energy, the stored elastic energy, or by default their sum."""

    kind: str = option("total", "kinetic", "stored")

    def measure(self, body: Body, state: State) -> Array:
        kinetic = jnp.sum(body.mass * state.velocity**2) / 2
        stored = body.cell_integrals(lambda law, *at: law.stored_energy(*at), state.displacement, state.history).sum()
        return {"total": kinetic + stored, "kinetic": kinetic, "stored": stored}[self.kind]

    def labels(self, mesh: Mesh) -> list[Sequence[Any]]:
        return []


class Momentum(Observable):
    """(3,): the linear momentum, or the angular momentum about the origin."""

    kind: str = option("linear", "angular")

    def measure(self, body: Body, state: State) -> Array:
        momenta = body.mass * state.velocity
        if self.kind == "angular":
            momenta = jnp.cross(body.model.mesh.points + state.displacement, momenta)
        return momenta.sum(axis=0)

    def labels(self, mesh: Mesh) -> list[Sequence[Any]]:
        return ["xyz"]


class PlasticStrain(Observable):
    """(cells,): the size of the plastic strain in each cell, as the law measures it."""

    def measure(self, body: Body, state: State) -> Array:
        sizes = body.cell_integrals(lambda law, _, past: law.plastic_strain(past), state.displacement, state.history)
        return sizes / body.cell_volumes

    def labels(self, mesh: Mesh) -> list[Sequence[Any]]:
        return [range(mesh.cell_count)]
