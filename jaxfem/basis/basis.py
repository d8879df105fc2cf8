"""Nodal bases on reference cells."""

import dataclasses
from typing import Self

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxfem.errors import InputError, unknown

LAYOUTS = {"tet4": ("tetrahedron", 1, "lagrange")}


@dataclasses.dataclass(frozen=True)
class Basis:
    """The functions N with N_a(node b) = δ_ab on a reference cell."""

    topology: str
    order: int = 1
    family: str = "lagrange"

    def __post_init__(self) -> None:
        if (self.topology, self.order, self.family) not in LAYOUTS.values():
            raise InputError(f"{self} is not available; the layouts are {', '.join(LAYOUTS)}")

    @classmethod
    def named(cls, layout: str) -> Self:
        if layout not in LAYOUTS:
            raise InputError(unknown("element", layout, LAYOUTS))
        return cls(*LAYOUTS[layout])

    @property
    def nodes(self) -> np.ndarray:
        return np.vstack([np.zeros(3), np.eye(3)])

    @property
    def size(self) -> int:
        return len(self.nodes)

    @property
    def faces(self) -> np.ndarray:
        """The corners of each face, anticlockwise seen from outside."""
        return np.array([[0, 2, 1], [0, 1, 3], [1, 2, 3], [0, 3, 2]])

    def values(self, xi: ArrayLike) -> Array:
        xi = jnp.asarray(xi, float)
        return jnp.concatenate([1 - xi.sum(-1, keepdims=True), xi], axis=-1)

    def gradients(self, xi: ArrayLike) -> Array:
        return jnp.broadcast_to(jnp.vstack([-jnp.ones(3), jnp.eye(3)]), (*np.shape(xi)[:-1], 4, 3))

    def hessians(self, xi: ArrayLike) -> Array:
        return jnp.zeros((*np.shape(xi)[:-1], 4, 3, 3))
