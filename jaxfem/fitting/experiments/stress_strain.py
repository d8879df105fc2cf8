"""A uniaxial curve as the machine recorded it, simulated at one material point."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from jax.tree_util import Partial
from numpy.typing import ArrayLike

from jaxfem.dimensions import AsRatio
from jaxfem.errors import InputError, RowError, first_of
from jaxfem.fitting.experiments.base import Comparison, Nuisance, Readings, Target, check_forward, numbers
from jaxfem.fitting.experiments.columns import Columns, UniaxialColumns
from jaxfem.fitting.experiments.failure import neck_row
from jaxfem.fitting.experiments.point import material_of, predict_rows
from jaxfem.fitting.experiments.record import PARTS, REASONS, Approach, Record, parts_to_trim, read_record
from jaxfem.materials import Material, SmallStrainLaw

_STRAINS = {"true": (-4, 4), "engineering": (-1, 50), None: (-4, 50)}  # those that can be meant
_LINEAR_RANGE = 0.1


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class StressStrain(UniaxialColumns):
    """A uniaxial test, cyclic or not, simulated at one material point. It also takes an `Experiment`'s arguments.

    Give one of `strain`, `stretch` and `extension`, and one of `stress` and `force`. Compression is negative.

    Args:
        strain, stretch: a ratio for each row, not a percentage.
        stress: for each row.
        time: for each row. Only a rate-dependent law needs it.
        measure: "true" or "engineering". It is needed beyond 2.5% of strain; force and extension are engineering.
        extension, gauge_length: a length for each row, and the length over which it was measured.
        force, area: a force for each row, and the cross-section at rest.
        compliance: of the machine's frame, a length over a force. Its share is taken out of the extension.
        lateral_strain: a ratio for each row, which shows Poisson's ratio.
        trim: whether to leave out what is no part of the material's curve, or a list of only some of "slack",
            "offset", "lift", "spikes", "stall", "neck", "break" and "lateral".

    Example:
        jf.StressStrain(strain=[0, 0.001, 0.002], stress=[0, 205, 398])
        jf.StressStrain(force=[0, 5e3, 9.8e3], extension=[0, 0.15, 0.3], area=25, gauge_length=50, compliance=2e-5)
    """

    _: dataclasses.KW_ONLY
    lateral_strain: AsRatio[ArrayLike | None] = None
    trim: bool | Sequence[str] = True

    data_names: ClassVar[tuple[str, ...]] = (
        "strain",
        "stress",
        "time",
        "stretch",
        "extension",
        "force",
        "lateral_strain",
    )
    nuisance_names: ClassVar[tuple[str, ...]] = ("zero_offset", "slack")

    def __post_init__(self) -> None:
        super().__post_init__()
        parts_to_trim(self.trim, PARTS)

    @property
    def quantities(self) -> tuple[str, str]:
        return self._named("strain"), self._named("stress")

    def least_steps(self, target: Target) -> int:
        return len(numbers(self._drive_name, getattr(self, self._drive_name), 1))

    def prepare(self, target: Target, steps: int, fineness: int) -> Comparison:
        material = material_of(target)
        columns = self._columns()
        strain, stress, _ = columns
        time = self._time(material, len(strain))
        complete = np.isfinite(strain + stress + time)
        rows, left_out = self._select(strain, stress, complete)

        trim = parts_to_trim(self.trim, PARTS)
        approach = Approach(
            trim,
            self.nuisance,
            linear_range=_LINEAR_RANGE if isinstance(material, SmallStrainLaw) else 0.0,
            relaxes=material.rate_dependent,
            neck=functools.partial(self._neck, material, columns, time),
        )
        # What comes before a window still leaves its history.
        record = read_record(strain, stress, np.flatnonzero(complete[: rows[-1] + 1]), approach)
        check_forward(time, record.path)
        self._check_range(strain, record.path)
        readings, rows = record.trimmed(Readings(strain[rows], stress[rows, None], ["stress"], left_out), rows)
        weights = self._weights(rows, readings.abscissa, readings.measured)
        asked = self._nuisance(zero_offset=0.1 * np.abs(readings.measured).max(), slack=0.01 * np.ptp(record.drive))
        nuisance = record.with_found(asked, self.nuisance, rows)

        if self.lateral_strain is not None:
            readings = self._with_lateral(readings, rows, material, record if "lateral" in trim else None)
            lateral = readings.measured[:, 1:]
            weights = np.hstack([weights, self._weights(rows, readings.abscissa, lateral)])
            if record.slack and not record.slack.rows:  # both gauges were set to zero under the preload
                nuisance["lateral_offset"] = Nuisance(np.zeros(()), np.nanmax(np.abs(lateral)), found=True)

        simulate, frames = self._simulation(material, (record.drive, time[record.path], record.loose), steps, fineness)
        places = np.searchsorted(record.path, rows)
        slack = record.slack.value if record.slack else 0.0
        return Comparison(
            self,
            simulate,
            Partial(predict_rows, frames[places], np.ones(len(readings.columns))),
            readings,
            weights,
            nuisance,
            record.drive[places],
            self._unstated(material, record.drive[places] - slack),
            record.ambiguities(rows),
        )

    def _time(self, material: Material, count: int) -> np.ndarray:
        if not material.rate_dependent:
            return np.arange(count, dtype=float)
        if self.time is None:
            raise InputError(f"{type(material).__name__} depends on the rate of strain, so the test needs a time")
        return numbers("time", self.time, 1, rows=count)

    def _neck(self, material: Material, columns: Columns, time: np.ndarray, rows: np.ndarray) -> int | None:
        strain, stress, travel = (each[rows] for each in columns)
        load = stress * np.exp(-strain.clip(*_STRAINS["true"])) if self.known_measure == "true" else stress
        return neck_row(travel, stress, load, time[rows] if material.rate_dependent else None)

    def _check_range(self, strain: np.ndarray, rows: np.ndarray) -> None:
        low, high = _STRAINS[self.known_measure]
        if (row := first_of(rows[(strain[rows] <= low) | (strain[rows] >= high)])) is not None:
            cause = "is it in percent?" if self.extension is None else "check the gauge_length and its unit"
            raise RowError(f"no specimen reaches {strain[row]:g} of {self._named('strain')}; {cause}", row)

    def _with_lateral(
        self, readings: Readings, rows: np.ndarray, material: Material, record: Record | None
    ) -> Readings:
        """With a `record`, only the elastic rows count for a law that yields.

        A metal's flow is never quite isotropic, and a hundredth of its plastic strain outweighs Poisson's ratio.
        """
        lateral = numbers("lateral_strain", self.lateral_strain, 1, rows=self.least_steps(material))[rows]
        left_out = readings.left_out
        yields = type(material).plastic_strain is not Material.plastic_strain
        if yields and record and record.elastic is not None and rows[0] < record.elastic < rows[-1]:
            left_out = left_out | {REASONS["lateral"]: int(np.sum(rows > record.elastic))}
            lateral = np.where(rows > record.elastic, np.nan, lateral)
        if not np.nansum(np.abs(lateral)):
            raise InputError("lateral_strain has no value but zero in the rows that count")
        in_pull = np.linalg.solve(material.moduli_at_rest(), np.eye(6)[0])
        narrows = (in_pull[1:3] < -1e-6 * in_pull[0]).all()
        if narrows and np.nansum(lateral * readings.measured[:, 0]) > 0:
            raise InputError(
                "lateral_strain has the sign of the load, as if a pull made the specimen wider; "
                "turn its sign (scale = -1), or if that is so, give the material a negative poisson"
            )
        measured = np.column_stack([readings.measured, lateral])
        columns = ["stress", "lateral strain"]
        return dataclasses.replace(readings, measured=measured, columns=columns, left_out=left_out, secondary=1)
