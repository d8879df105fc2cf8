"""Kinematics: what turns a small-strain law into one for large motions."""

import abc
import dataclasses
from collections.abc import Callable
from typing import Any, TypeAlias

import jax
from jax import Array

from jaxfem.fusion import stage
from jaxfem.tensors import IDENTITY, Symmetric, Tensor, gram_schmidt_rotation, nearest_rotation, spin

ToPiola: TypeAlias = Callable[[Symmetric], Tensor]

ROTATIONS: dict[str, Callable[[Tensor], Tensor]] = {"polar": nearest_rotation, "gram_schmidt": gram_schmidt_rotation}


class Kinematics(abc.ABC):
    @abc.abstractmethod
    def __call__(self, gradient: Tensor) -> tuple[Symmetric, ToPiola]:
        """The strain, and the map from the stress that works on it to the first Piola–Kirchhoff stress."""

    @abc.abstractmethod
    def frame(self, gradient: Tensor) -> Tensor:
        """The rotation that carries the stiffness at rest along with the point."""

    def dilatation(self, gradient: Tensor) -> Array:
        """The measure of the change of volume that the cure for locking smooths."""
        return self(gradient)[0].trace

    def dilated(self, gradient: Tensor, dilatation: Array, target: Array) -> Tensor:
        """The gradient with the same rotation and change of shape, but the dilatation `target`."""
        return gradient + (target - dilatation) / 3 * self.frame(gradient)


class Small(Kinematics):
    """Linear strain, right only while rotations are small."""

    def __call__(self, gradient: Tensor) -> tuple[Symmetric, ToPiola]:
        return gradient.symmetric, lambda stress: stress

    def frame(self, gradient: Tensor) -> Tensor:
        return IDENTITY


@dataclasses.dataclass(frozen=True)
class Corotational(Kinematics):
    """The strain sym(RᵀF) − I, measured in a frame R that turns with the point."""

    def dilatation(self, gradient: Tensor) -> Array:
        """The measure of the change of volume that the cure for locking smooths."""
        return self(gradient)[0].trace

    def dilated(self, gradient: Tensor, dilatation: Array, target: Array) -> Tensor:
        """The gradient with the same rotation and change of shape, but the dilatation `target`."""
        return gradient + (target - dilatation) / 3 * self.frame(gradient)

    rotation: str = "polar"
    force: str = "conservative"

    def frame(self, gradient: Tensor) -> Tensor:
        return ROTATIONS[self.rotation](gradient + IDENTITY)

    def __call__(self, gradient: Tensor) -> tuple[Symmetric, ToPiola]:
        rotation = self.frame(gradient)
        # sym(R) − I = −(R − I)ᵀ(R − I)/2. This form keeps the digits of a small strain.
        strain = stage((rotation.T @ gradient).symmetric - (rotation - IDENTITY).gram / 2)

        def to_piola(stress: Symmetric) -> Any:
            if self.force == "warped":
                return rotation @ stress
            if self.rotation == "polar":  # the derivative below, in closed form
                return rotation @ (stress + spin(strain + IDENTITY, strain @ stress))
            return jax.grad(lambda gradient: self(gradient)[0].ddot(stress))(gradient)

        return strain, to_piola
