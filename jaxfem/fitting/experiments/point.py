"""What the tests at one material point share."""

import dataclasses
import functools
from collections.abc import Callable
from typing import ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import Partial

from jaxfem.errors import InputError, unknown
from jaxfem.fitting.experiments.base import Experiment, Target, divided
from jaxfem.fitting.experiments.record import taken_up
from jaxfem.materials import Material
from jaxfem.materials.point import uniaxial_test

MEASURES = ("true", "engineering")

_LONGEST_TRAVEL = 0.002  # of true strain; the two rates then differ by 0.1% at most


def material_of(target: Target) -> Material:
    """The one material of a model or a sample, or `target` itself."""
    material = target if isinstance(target, Material) else target.material
    if not isinstance(material, Material):
        raise InputError("a test at one point needs a single material, not one for each cell set")
    return material


@functools.cache  # so that experiments of one kind share a compiled program
def _uniaxial(engineering: bool, substeps: int | None) -> Callable[..., Array]:
    def simulate(strains: Array, times: Array, loose: Array, target: Target, slack: Array) -> Array:
        return uniaxial_test(material_of(target), taken_up(strains, slack, loose), times, engineering, substeps)

    return simulate


def predict_rows(frames: Array, factors: Array, simulated: Array, nuisance: dict[str, Array]) -> Array:
    """The stress at `frames` and, if there are two `factors`, the lateral strain."""
    offsets = jnp.stack([nuisance.get("zero_offset", 0.0), nuisance.get("lateral_offset", 0.0)])
    return factors * jnp.asarray(simulated)[frames, : len(factors)] + offsets[: len(factors)]


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class PointTest(Experiment):
    """`measure` is "true" or "engineering". It may be left out where the strains are too small to tell them apart."""

    measure: str | None = dataclasses.field(default=None, kw_only=True)

    at_one_point: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.measure not in (None, *MEASURES):
            raise InputError(unknown("measure", self.measure, MEASURES))

    @property
    def known_measure(self) -> str | None:
        """As given, or as follows from the other arguments."""
        return self.measure

    def _named(self, quantity: str) -> str:
        return f"{self.known_measure or ''} {quantity}".strip()

    def _unstated(self, material: Material, strain: np.ndarray) -> np.ndarray | None:
        return strain if self.known_measure is None and material.strain_measure.finite else None

    def _simulation(
        self, material: Material, path: tuple[np.ndarray, np.ndarray, np.ndarray], steps: int, fineness: int
    ) -> tuple[Partial, np.ndarray]:
        """The run along a `path` of strains, times and looseness, and the frame of the run at each of its rows."""
        strains, times, loose = (np.pad(each, (0, steps - len(each)), "edge") for each in path)
        engineering = self.known_measure == "engineering"
        parts = np.full(steps - 1, fineness * (self.substeps or 1))
        if engineering and material.rate_dependent and material.strain_measure.finite and self.substeps is None:
            # Between rows the grip has a steady speed, and between frames the true strain has.
            travel = np.abs(np.diff(np.log1p(strains)))
            parts *= np.ceil(travel / _LONGEST_TRAVEL).astype(int).clip(1)
        simulate = _uniaxial(engineering, None if self.substeps is None else 1)
        return Partial(simulate, *(divided(each, parts) for each in (strains, times, loose))), np.cumsum([0, *parts])
