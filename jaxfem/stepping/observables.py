"""Quantities to record at each time. Any function of the state will also do."""

import abc
from collections.abc import Mapping, Sequence
from typing import Any, Self

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from jaxfem.assembly import Body
from jaxfem.errors import InputError
from jaxfem.mesh import Location, Mesh, locate
from jaxfem.mesh.location import check_inside
from jaxfem.parameters import Declared, Value, internal, option, parameter
from jaxfem.stepping.state import State


class Observable(Declared):
    @abc.abstractmethod
    def measure(self, body: Body, state: State) -> Array: ...

    @abc.abstractmethod
    def labels(self, mesh: Mesh) -> list[Sequence[Any]]:
        """What each index along each axis of the value stands for."""

    def on(self, mesh: Mesh) -> Self:
        """This observable, ready for the mesh. Raises if it does not fit."""
        return self


def placed(observe: Mapping[str, Any], mesh: Mesh) -> dict[str, Any]:
    ready = dict(observe)
    for name, observer in observe.items():
        try:
            ready[name] = observer.on(mesh) if isinstance(observer, Observable) else observer
        except InputError as error:
            raise type(error)(f"observe.{name}: {error}") from None
    return ready


class _AtNodes(Observable):
    set: str | None = eqx.field(static=True, default=None)

    def on(self, mesh: Mesh) -> Self:
        mesh.nodes(self.set)
        return self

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


class Probe(Observable):
    """(points, 3): the displacement of the material that is at `points` when at rest.

    A run locates the points itself. `Probe(points).on(mesh)` does it once for many runs.
    """

    points: Value = parameter(shapes=((3,), (None, 3)))
    location: Location | None = internal(kw_only=True, default=None, repr=False)

    def on(self, mesh: Mesh) -> Self:
        if self.location is not None:
            return self
        location = locate(mesh, self.points.reshape(-1, 3))
        check_inside(location, self.points.reshape(-1, 3))
        return type(self)(self.points, location=location)

    def measure(self, body: Body, state: State) -> Array:
        assert self.location is not None
        return self.location.interpolate(state.displacement).reshape(self.points.shape)

    def labels(self, mesh: Mesh) -> list[Sequence[Any]]:
        return [*map(range, self.points.shape[:-1]), "xyz"]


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
