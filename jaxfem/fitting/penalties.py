"""Penalties on the roughness of a parameter that has a value for each cell."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from jaxfem.errors import InputError, check_number
from jaxfem.fitting.experiments.base import Target
from jaxfem.mesh.geometry import cell_centres, neighbours
from jaxfem.model import Model
from jaxfem.parameters import PerCell, numbers_of
from jaxfem.paths import fittable, means_per_cell, split_path

_ROUNDED_JUMP = 0.01  # total variation is quadratic below a jump of 1%, so that it has a gradient


@dataclasses.dataclass(frozen=True)
class Penalty:
    """It acts on the fit's coordinates: for a modulus, its logarithm. With no `weight`, cross-validation picks one."""

    weight: float | None = None

    def __post_init__(self) -> None:
        check_number("weight", 1 if self.weight is None else self.weight, above=0)


class TotalVariation(Penalty):
    """The penalty ∫|∇x| dV / V^⅔ on a fitted field, which keeps sharp borders. For a modulus, x is its logarithm.

    Args:
        weight: a number, its factor in the cost. By default cross-validation chooses it.

    Example:
        fields = {"material.young": jf.TotalVariation()}  # for fit(..., fields=fields)
    """


class Smoothness(Penalty):
    """The penalty ½ ∫|∇x|² dV / V^⅓, for a fitted field that varies gently. For a modulus, x is its logarithm.

    Args:
        weight: a number, its factor in the cost. By default cross-validation chooses it.

    Example:
        fields = {"material.young": jf.Smoothness(weight=1e-4)}  # for fit(..., fields=fields)
    """


class Roughness(eqx.Module):
    """A penalty on one field, as residuals on the faces between `pairs` of cells."""

    path: str = eqx.field(static=True)
    sharp: bool = eqx.field(static=True)
    pairs: Int[np.ndarray, "faces 2"]
    sizes: Float[np.ndarray, " faces"]
    weight: np.float64

    def residuals(self, field: Array) -> Array:
        by_cell = field.reshape(len(field), -1)
        jumps = by_cell[self.pairs[:, 0]] - by_cell[self.pairs[:, 1]]
        if self.sharp:
            jumps *= jnp.sqrt(2 / (jnp.sqrt(jumps**2 + _ROUNDED_JUMP**2) + _ROUNDED_JUMP))
        return (jnp.sqrt(self.weight * self.sizes)[:, None] * jumps).ravel()


def as_fields(
    model: Target, start: Mapping[str, Any], fields: Mapping[str, Penalty]
) -> tuple[dict[str, Any], tuple[Roughness, ...]]:
    """The starts, with one value for each cell at the paths of `fields`, and the penalties on those."""
    starts = dict(start)
    penalties = []
    for path, penalty in fields.items():
        if not isinstance(penalty, TotalVariation | Smoothness):
            raise InputError(f"fields[{path!r}] must be TotalVariation() or Smoothness(), not {penalty!r}")
        if path not in start:
            raise InputError(f"{path} is among the fields, but has no start")
        if not isinstance(model, Model) or fittable(model, path).varies is not PerCell:
            raise InputError(f"{path} cannot be a field: only the material of a model can vary from cell to cell")
        mesh = model.mesh
        guess = np.asarray(numbers_of(start[path]))
        cells = np.arange(mesh.cell_count)
        if isinstance(model.material, Mapping):
            owner, _ = split_path(path.removeprefix("material."), model.material, path)
            cells = np.asarray(mesh.cell_sets[owner])
        if not means_per_cell(model, path, guess.shape):
            guess = np.broadcast_to(guess, (len(cells), *guess.shape))
        starts[path] = guess[cells] if guess.ndim and len(guess) == mesh.cell_count else guess

        points = mesh.exact_points
        pairs, areas = neighbours(points, mesh.cells)
        pairs, areas = (each[np.isin(pairs, cells).all(axis=1)] for each in (pairs, areas))
        distances = np.linalg.norm(np.diff(cell_centres(points, mesh.cells)[pairs], axis=1)[:, 0], axis=1)
        sharp = isinstance(penalty, TotalVariation)
        length = mesh.volume ** (1 / mesh.dimension)
        sizes = areas / (length ** (mesh.dimension - 2) * (length if sharp else distances))
        penalties.append(Roughness(path, sharp, np.searchsorted(cells, pairs), sizes, np.float64(penalty.weight or 0)))
    return starts, tuple(penalties)
