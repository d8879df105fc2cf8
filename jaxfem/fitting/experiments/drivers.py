"""What drives a specimen: each imposes one motion, and tells the load that this takes."""

import abc
import dataclasses
from typing import Any

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from jaxfem.mesh import Location
from jaxfem.model import Cavity, Condition, Obstacle, Prescribed, PrescribedRotation
from jaxfem.model.controls import Inflation
from jaxfem.model.equations import Extensometer
from jaxfem.parameters import Curve
from jaxfem.shapes import AnyArray
from jaxfem.stepping import CavityPressure, ContactForce, Moment, Observable, Reaction

AXES = ("x", "y", "z", "-x", "-y", "-z")


def sign_of(axis: str) -> float:
    """Of one of the `AXES`."""
    return -1.0 if "-" in axis else 1.0


def number_of(axis: str) -> int:
    """Of one of the `AXES`."""
    return "xyz".index(axis[-1])


class Driver(eqx.Module):
    @abc.abstractmethod
    def condition(self, motion: Curve) -> Condition: ...

    @property
    @abc.abstractmethod
    def observable(self) -> Observable: ...

    def load(self, observed: Array) -> Array:
        """From the observable at each time."""
        return observed


class _AlongAxis(Driver):
    axis: int = eqx.field(static=True)

    def load(self, observed: Array) -> Array:
        return observed[:, self.axis]


class Grip(_AlongAxis):
    """Moves the nodes of a `set`: by the motion, or so that the two points of a `gauge` part by it."""

    set: str = eqx.field(static=True)
    gauge: Location | None = None

    def condition(self, motion: Curve) -> Condition:
        along: dict[str, Any] = {"xyz"[self.axis]: motion}
        if self.gauge is None:
            return Prescribed(self.set, **along)
        return Extensometer(self.set, **along, gauge=self.gauge)

    @property
    def observable(self) -> Observable:
        return Reaction(self.set)


class Tool(_AlongAxis):
    """Moves an `obstacle`, which follows so many `others` among the model's obstacles and contacts."""

    obstacle: Obstacle
    others: int = eqx.field(static=True)

    def condition(self, motion: Curve) -> Condition:
        path = self.obstacle.point + jnp.outer(motion.values, jnp.eye(3)[self.axis])
        return dataclasses.replace(self.obstacle, point=Curve(motion.times, path))

    @property
    def observable(self) -> Observable:
        return ContactForce(self.others)


class Chuck(_AlongAxis):
    """Turns the nodes of a `set` about an axis through a `point`."""

    set: str = eqx.field(static=True)
    point: AnyArray
    slide: bool = eqx.field(static=True, default=False)

    def condition(self, motion: Curve) -> Condition:
        return PrescribedRotation(self.set, motion, jnp.eye(3)[self.axis], self.point, self.slide)

    @property
    def observable(self) -> Observable:
        return Moment(self.set)


class Pump(Driver):
    """Fills what the faces of a `set` enclose: by the motion, or until the `gauge` has risen by it along y."""

    set: str = eqx.field(static=True)
    gauge: Location | None = None

    def condition(self, motion: Curve) -> Condition:
        if self.gauge is None:
            return Cavity(self.set, motion)
        return Inflation(self.set, rise=motion, gauge=self.gauge)

    @property
    def observable(self) -> Observable:
        return CavityPressure(self.set)
