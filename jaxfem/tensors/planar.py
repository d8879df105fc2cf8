"""Tensors that have z as a principal axis, as those of a two-dimensional model do."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxfem.tensors.algebra import Scalar, Tensor, Vector

_KEPT = ((0, 0), (0, 1), (1, 0), (1, 1), (2, 2))


class Planar(Tensor):
    """From its five entries that need not vanish: xx, xy, yx, yy and zz."""

    @staticmethod
    def part_of(tensor: Tensor) -> Planar:
        return Planar(*(tensor[index] for index in _KEPT))

    def __getitem__(self, index: tuple[int, int]) -> Scalar:
        return self.entries[_KEPT.index(index)] if index in _KEPT else 0

    @property
    def dense(self) -> Tensor:
        """With arrays for its zeros, so that each of the nine entries can be differentiated."""
        zero = jnp.zeros_like(self.entries[0])
        return Tensor(*(self[index] if index in _KEPT else zero for index in np.ndindex(3, 3)))

    @property
    def T(self) -> Planar:
        return Planar.part_of(super().T)

    @property
    def inverse(self) -> Planar:
        xx, xy, yx, yy, zz = self.entries
        reciprocal = 1 / (xx * yy - xy * yx)
        return Planar(yy * reciprocal, -xy * reciprocal, -yx * reciprocal, xx * reciprocal, 1 / zz)

    def __add__(self, other: Tensor) -> Any:
        return _like(other, super().__add__(other))

    def __sub__(self, other: Tensor) -> Any:
        return _like(other, super().__sub__(other))

    def __matmul__(self, other: Any) -> Any:
        return _like(other, super().__matmul__(other))


def _like(operand: Tensor | Vector, result: Tensor) -> Tensor:
    return Planar.part_of(result) if isinstance(operand, Planar) else result
