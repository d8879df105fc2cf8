"""Uniaxial tests, simulated at one material point."""

import dataclasses
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import Partial
from numpy.typing import ArrayLike

from jaxfem.errors import InputError, RowError, check_number, unknown
from jaxfem.fitting.experiments.base import Comparison, Experiment, Readings, check_forward, divided, numbers
from jaxfem.fitting.experiments.increments import steadied
from jaxfem.materials import Material, uniaxial
from jaxfem.materials.point import nominal_uniaxial
from jaxfem.parameters import Declared

_MEASURES = {"true": (-4, 4), "engineering": (-1, 50)}  # and the strains that can be meant
_TINY_STRAIN = 1e-6


class Sample(Declared):
    """A material with no mesh, whose paths still begin with "material."."""

    material: Material


def _material_of(target: Any) -> Material:
    material = target if isinstance(target, Material) else target.material
    if not isinstance(material, Material):
        raise InputError("a test at one point needs a single material, not one for each cell set")
    return material


def _true(strains: Array, times: Array, target: Any, slack: Array) -> Array:
    return uniaxial(_material_of(target), strains - slack, times)


def _engineering(strains: Array, times: Array, target: Any, slack: Array) -> Array:
    return nominal_uniaxial(_material_of(target), strains - slack, times)


def _predict(frames: Array, factor: Array, stresses: Array, nuisance: dict[str, Array]) -> Array:
    return factor * jnp.asarray(stresses)[frames, None] + nuisance.get("zero_offset", 0)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class _PointTest(Experiment):
    measure: str = dataclasses.field(default="true", kw_only=True)

    at_one_point: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.measure not in list(_MEASURES):
            raise InputError(unknown("measure", self.measure, _MEASURES))

    def _simulation(self, strains: np.ndarray, times: np.ndarray, steps: int, parts: int) -> Partial:
        path = (divided(np.pad(each, (0, steps - len(each)), "edge"), parts) for each in (strains, times))
        return Partial(_true if self.measure == "true" else _engineering, *path)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class StressStrain(_PointTest):
    """Stress against strain, in "true" or "engineering" measures. Only a rate-dependent law needs `time`."""

    strain: ArrayLike
    stress: ArrayLike
    time: ArrayLike | None = None

    nuisance_names: ClassVar[tuple[str, ...]] = ("zero_offset", "slack")

    @property
    def quantities(self) -> tuple[str, str]:
        return f"{self.measure} strain", f"{self.measure} stress"

    def least_steps(self, target: Any) -> int:
        return len(numbers("strain", self.strain, 1))

    def prepare(self, target: Any, steps: int, fineness: int) -> Comparison:
        strain, material = numbers("strain", self.strain, 1), _material_of(target)
        stress, time = numbers("stress", self.stress, 1, rows=len(strain)), np.arange(len(strain), dtype=float)
        if material.rate_dependent:
            if self.time is None:
                raise InputError(f"{type(material).__name__} depends on the rate of strain, so the test needs a time")
            time = numbers("time", self.time, 1, rows=len(strain))
        complete = np.isfinite(strain + stress + time)
        rows, left_out = self._select(strain, stress, complete)
        path = np.flatnonzero(complete[: rows[-1] + 1])  # what comes before a window still leaves its history
        check_forward(time, path)
        low, high = _MEASURES[self.measure]
        for row in path[(strain[path] <= low) | (strain[path] >= high)][:1]:
            raise RowError(f"no specimen reaches {strain[row]:g} of {self.measure} strain; is it in percent?", row)
        parts, measured = fineness * (self.substeps or 1), stress[rows, None]
        return Comparison(
            self,
            self._simulation(steadied(strain[path], stress[path]), time[path], steps, parts),
            Partial(_predict, parts * np.searchsorted(path, rows), 1.0),
            Readings(strain[rows], measured, ["stress"], left_out),
            self._weights(rows, strain[rows], measured),
            self._nuisance(zero_offset=0.1 * np.abs(measured).max(), slack=0.01 * np.ptp(strain[path])),
        )


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Relaxation(_PointTest):
    """The `modulus`, or else the `stress` under a given `strain`, against the time since a sudden stretch."""

    time: ArrayLike
    modulus: ArrayLike | None = None
    stress: ArrayLike | None = None
    strain: float | None = None
    weighting: str = dataclasses.field(default="relative", kw_only=True)

    nuisance_names: ClassVar[tuple[str, ...]] = ("zero_offset",)

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.modulus is None) == (self.stress is None) or (self.stress is None) != (self.strain is None):
            raise InputError("give either modulus, or stress and the strain at which it was measured")
        check_number("strain", self.strain or 0, above=-1)
        if (self.strain or 0) >= 1 and self.measure == "true":
            raise InputError(f"a true strain of {self.strain:g} is beyond any such test; is it in percent?")

    @property
    def quantities(self) -> tuple[str, str]:
        return "time", "modulus" if self.stress is None else f"{self.measure} stress"

    def least_steps(self, target: Any) -> int:
        return len(numbers("time", self.time, 1)) + 1

    def prepare(self, target: Any, steps: int, fineness: int) -> Comparison:
        _material_of(target)
        time, name = numbers("time", self.time, 1), "modulus" if self.stress is None else "stress"
        values = numbers(name, getattr(self, name), 1, rows=len(time))
        rows, left_out = self._select(time, values, np.isfinite(time + values))
        check_forward(time, rows)
        if time[rows[0]] < 0:
            raise RowError("time counts from the stretch, so it cannot be negative", rows[0])
        strain, factor = (_TINY_STRAIN, 1 / _TINY_STRAIN) if self.strain is None else (self.strain, 1.0)
        parts, measured = fineness * (self.substeps or 1), values[rows, None]
        return Comparison(
            self,
            self._simulation(np.full(len(rows) + 1, strain), np.append(0, time[rows]), steps, parts),
            Partial(_predict, parts * np.arange(1, len(rows) + 1), factor),
            Readings(time[rows], measured, [name], left_out),
            self._weights(rows, time[rows], measured),
            self._nuisance(zero_offset=0.1 * np.abs(measured).max()),
        )
