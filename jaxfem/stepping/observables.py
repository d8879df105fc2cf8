"""Quantities to record at each time. Any function of the state will also do."""

import abc

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from jaxfem.assembly import Body
from jaxfem.parameters import Declared, option
from jaxfem.stepping.state import State


class Observable(Declared):
    @abc.abstractmethod
    def measure(self, body: Body, state: State) -> Array: ...


class Displacements(Observable):
    """(nodes, 3), for a node set or the whole mesh."""

    set: str | None = eqx.field(static=True, default=None)

    def measure(self, body: Body, state: State) -> Array:
        return state.displacement[body.model.mesh.nodes(self.set)]


class Velocities(Observable):
    """(nodes, 3), for a node set or the whole mesh."""

    set: str | None = eqx.field(static=True, default=None)

    def measure(self, body: Body, state: State) -> Array:
        return state.velocity[body.model.mesh.nodes(self.set)]


class Energy(Observable):
    """The kinetic energy, the stored elastic energy, or by default their sum."""

    kind: str = option("total", "kinetic", "stored")

    def measure(self, body: Body, state: State) -> Array:
        kinetic = jnp.sum(body.mass * state.velocity**2) / 2
        stored = body.cell_integrals(lambda law, *at: law.stored_energy(*at), state.displacement, state.history).sum()
        return {"total": kinetic + stored, "kinetic": kinetic, "stored": stored}[self.kind]


class Momentum(Observable):
    """(3,): the linear momentum, or the angular momentum about the origin."""

    kind: str = option("linear", "angular")

    def measure(self, body: Body, state: State) -> Array:
        momenta = body.mass * state.velocity
        if self.kind == "angular":
            momenta = jnp.cross(body.model.mesh.points + state.displacement, momenta)
        return momenta.sum(axis=0)


class PlasticStrain(Observable):
    """(cells,): the size of the plastic strain in each cell, as the law measures it."""

    def measure(self, body: Body, state: State) -> Array:
        sizes = body.cell_integrals(lambda law, _, past: law.plastic_strain(past), state.displacement, state.history)
        return sizes / body.cell_volumes
