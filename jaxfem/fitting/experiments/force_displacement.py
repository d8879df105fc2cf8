"""Force against displacement, on a meshed specimen that the measured displacement drives."""

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import Partial
from numpy.typing import ArrayLike

from jaxfem.dimensions import InForce, InLength, InTime
from jaxfem.errors import InputError, check_count, check_number, located, unknown
from jaxfem.fitting.experiments.base import Comparison, Readings, Target, check_forward, divided, numbers
from jaxfem.fitting.experiments.increments import corners, stations, steps_of
from jaxfem.fitting.experiments.record import Approach, Record, parts_to_trim, read_record, taken_up
from jaxfem.fitting.experiments.specimen import Rig, SpecimenTest
from jaxfem.kernels import kernel
from jaxfem.materials import SmallStrainLaw
from jaxfem.mesh import Location
from jaxfem.model import Model, Prescribed
from jaxfem.model.equations import Extensometer
from jaxfem.parameters import Curve, curves_in
from jaxfem.shapes import AnyArray, Times
from jaxfem.stepping import Probe, Reaction

_AXES = ("x", "y", "z", "-x", "-y", "-z")
_PARTS = ("slack", "offset", "lift", "spikes", "stall", "break")


class _Grip(eqx.Module):
    """`drive` is the measured displacement at each of the run's times but the first, and `share` the mesh's."""

    set: str = eqx.field(static=True)
    axis: str = eqx.field(static=True)
    drive: AnyArray
    loose: AnyArray
    share: float
    gauge: Location | None
    """The points of the extensometer, if the displacement is theirs."""

    def support(self, times: Times, slack: AnyArray) -> Prescribed:
        motion: dict[str, Any] = {self.axis: _demand(self, times, slack)}
        return (
            Prescribed(self.set, **motion) if self.gauge is None else Extensometer(self.set, **motion, gauge=self.gauge)
        )


@kernel
def _demand(grip: _Grip, times: Times, slack: AnyArray) -> Curve:
    return Curve(times, jnp.append(0.0, grip.share * taken_up(grip.drive, slack, grip.loose)))


def _simulate(rig: Rig, target: Target, slack: Array) -> Array:
    assert isinstance(rig.grip, _Grip)
    return rig.run(target, slack)["force"][1:, "xyz".index(rig.grip.axis)]


def _predict(lengths: Array, steps: Array, shares: Array, factor: Array, forces: Array, nuisance: dict) -> Array:
    """Each step is a parabola with the lesser of the curvatures at its ends, so that a kink does not spread."""
    smooth = lengths[1:] * lengths[:-1] > 0
    slopes = jnp.diff(forces) / jnp.where(lengths != 0, lengths, 1)
    bends = jnp.pad(jnp.where(smooth, jnp.diff(slopes), 0) / jnp.where(smooth, lengths[1:] + lengths[:-1], 1), 1)
    lesser = jnp.where(jnp.abs(bends[:-1]) < jnp.abs(bends[1:]), bends[:-1], bends[1:])
    bulges = jnp.where(bends[:-1] * bends[1:] > 0, lesser, 0) * lengths**2
    between = forces[steps] + shares * (jnp.diff(forces)[steps] - (1 - shares) * bulges[steps])
    return factor * between[:, None] + nuisance.get("zero_offset", 0)


class _Course(NamedTuple):
    """`along` is what places a row between two `knots`: its time if that matters, or else its steadied displacement."""

    record: Record
    readings: Readings
    rows: np.ndarray
    along: np.ndarray
    knots: np.ndarray
    times: np.ndarray
    polyline: np.ndarray


class _Plan(NamedTuple):
    """The run's `times` before they are made finer, `drive` and `loose` as for `_Grip`, and the steps' `lengths`.

    Each row lies in a `step`, at a `share` of it.
    """

    times: np.ndarray
    drive: np.ndarray
    loose: np.ndarray
    lengths: np.ndarray
    step: np.ndarray
    share: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class ForceDisplacement(SpecimenTest):
    """Force against displacement, on a meshed specimen whose grip follows the measured displacement.

    Args:
        displacement: a length for each row.
        force: a force for each row, which is the grip's reaction along the axis.
        set: the nodes of the grip.
        axis: along which they move, such as "z" or "-z".
        time: for each row, if the rate matters.
        extensometer: two positions at rest. The displacement is then theirs apart, and the grip moves so as to give it.
        force_share, displacement_share: the mesh's share of what was measured, if it is a symmetric part of the
            specimen.
        increments: the least number of steps for the whole range of displacement.
        steps_at: in place of `increments`, the displacements at which the steps end, if the test never reverses and
            its rate does not matter. Repeats that have the same ones, and no slack, share one run.
        trim: as for `StressStrain`, but the neck is never left out.

    Example:
        pull = jf.ForceDisplacement(2 * strain, stress, "xmax", "x")
    """

    displacement: InLength[ArrayLike]
    force: InForce[ArrayLike]
    set: str
    axis: str
    time: InTime[ArrayLike | None] = None
    _: dataclasses.KW_ONLY
    extensometer: InLength[ArrayLike | None] = None
    force_share: float = 1.0
    displacement_share: float = 1.0
    increments: int = 25
    steps_at: InLength[ArrayLike | None] = None
    trim: bool | Sequence[str] = True

    data_names: ClassVar[tuple[str, ...]] = ("displacement", "force", "time")
    nuisance_names: ClassVar[tuple[str, ...]] = ("zero_offset", "slack")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.axis not in _AXES:
            raise InputError(unknown("axis", self.axis, _AXES))
        check_number("force_share", self.force_share, above=0)
        check_number("displacement_share", self.displacement_share, above=0)
        check_count("increments", self.increments)
        parts_to_trim(self.trim, _PARTS)

    @property
    def quantities(self) -> tuple[str, str]:
        return "displacement", "force"

    @property
    def _first_axis(self) -> int:
        return "xyz".index(self.axis[-1])

    def least_steps(self, target: Target) -> int:
        return 0 if self.steps_at is not None else len(stations(self._course(target).polyline, self.increments)) - 1

    def prepare(self, target: Target, steps: int, fineness: int) -> Comparison:
        course = self._course(target)
        record, readings, rows, *_ = course
        plan = self._given_plan(course, fineness) if self.steps_at is not None else self._plan(course, steps, fineness)
        sign = -1.0 if "-" in self.axis else 1.0
        gauge = None if self.extensometer is None else self._gauge(self.specimen(target))
        grip = _Grip(self.set, self.axis[-1], plan.drive, plan.loose, sign * self.displacement_share, gauge)
        rig = self._rig(target, plan.times, {"force": Reaction(self.set)}, fineness, grip)
        asked = self._nuisance(zero_offset=0.1 * np.abs(readings.measured).max(), slack=0.01 * np.ptp(plan.drive))
        return Comparison(
            self,
            Partial(_simulate, rig),
            Partial(_predict, plan.lengths, plan.step, plan.share, sign / self.force_share),
            readings,
            self._weights(rows, readings.abscissa, readings.measured),
            record.with_found(asked, self.nuisance, rows),
            record.drive[np.searchsorted(record.path, rows)],
            ambiguities=record.ambiguities(rows),
            from_host=rig.from_host,
        )

    def _plan(self, course: _Course, steps: int, fineness: int) -> _Plan:
        record, _, rows, along, knots, knot_times, polyline = course
        coarse = stations(polyline, self.increments, steps)
        order = np.arange(len(knots))
        places = divided(coarse, fineness)
        times = np.interp(coarse, order, knot_times + 1e-9 * np.ptp(knot_times) * order)
        # The specimen reaches its first row from rest, in one step.
        approach = np.linspace(0, polyline[0, 0], fineness + 1)[1:-1]
        drive = np.append(approach, np.interp(places, order, polyline[:, 0]))
        loose = record.loose[np.searchsorted(record.path, knots[np.append(0 * approach, np.ceil(places)).astype(int)])]
        lengths = np.append(0 * approach, np.diff(np.interp(places, order, along[knots])))
        step, share = steps_of(rows, along, knots, places)
        return _Plan(np.append(2 * times[0] - times[1], times), drive, loose, lengths, len(approach) + step, share)

    def _given_plan(self, course: _Course, fineness: int) -> _Plan:
        given = np.trim_zeros(numbers("steps_at", self.steps_at, 1), "f")
        direction = np.sign(given[-1:].sum())
        if len(given) < 2 or not (direction * np.diff(given, prepend=0) > 0).all():
            raise InputError("steps_at must be two or more displacements that move steadily away from 0")
        # A light cycle that seats the specimen before the window leaves no trace.
        loads = np.abs(course.polyline[:, -1])
        felt = np.maximum(loads[:-1], loads[1:]) >= abs(course.readings.measured[0, 0]) / 2
        reverses = felt & (direction * np.diff(course.polyline[:, 0]) < 0)
        is_timed = course.polyline.shape[1] > 2
        if is_timed or reverses.any():
            raise InputError("steps_at is for a test that only moves that way, and in which time plays no part")
        along = course.along[course.rows]
        if (direction * (along - given[-1])).max() > 0:
            raise InputError(f"steps_at ends at {given[-1]:g}, short of the data's {along[-1]:g}")
        # As in any other plan, the first step leads to the first row, which here is at rest.
        drive = np.append(np.zeros(fineness - 1), divided(np.append(0, given), fineness))
        lengths = np.diff(drive)
        step = np.maximum(np.searchsorted(direction * drive, direction * along), fineness) - 1
        loose = np.full(len(drive), course.record.loose[0] + 0.0)
        return _Plan(np.arange(len(given) + 2.0), drive, loose, lengths, step, (along - drive[step]) / lengths[step])

    def _course(self, target: Target) -> _Course:
        displacement = numbers("displacement", self.displacement, 1)
        force = numbers("force", self.force, 1, rows=len(displacement))
        time = np.arange(len(displacement), dtype=float)
        specimen = self.specimen(target)
        laws = specimen.materials.values()
        timed = self.integrator.has_inertia or any(law.rate_dependent for law in laws) or curves_in(specimen.conditions)
        if timed:
            if self.time is None:
                raise InputError(
                    "inertia, a condition that varies, or a law that depends on the rate needs the test's time"
                )
            time = numbers("time", self.time, 1, rows=len(displacement))
        complete = np.isfinite(displacement + force + time)
        rows, left_out = self._select(displacement, force, complete)
        approach = Approach(
            parts_to_trim(self.trim, _PARTS),
            self.nuisance,
            linear_range=np.inf if all(isinstance(law, SmallStrainLaw) for law in laws) else 0.0,
            relaxes=bool(timed),
            gap=bool(specimen.touching) or self.integrator.has_inertia,
        )
        record = read_record(displacement, force, np.flatnonzero(complete[: rows[-1] + 1]), approach)
        readings, rows = record.trimmed(Readings(displacement[rows], force[rows, None], ["force"], left_out), rows)
        drive = displacement.copy()
        drive[record.path] = record.drive
        # A step that began in the slack and ended under load would be interpolated across the corner.
        idle = 0 if timed or not record.slack else min(record.slack.rows, np.searchsorted(record.path, rows[0]))
        path = record.path[idle:]
        check_forward(time, path)
        if len(path) < 2 or not np.ptp(time[path]):
            raise InputError("the test needs two or more rows, at different times")
        curve = np.column_stack([drive, time, force] if timed else [drive, force])
        knots = path[corners(curve[path])]
        return _Course(record, readings, rows, time if timed else drive, knots, time[knots], curve[knots])

    def _gauge(self, specimen: Model) -> Location | None:
        """With the point that is nearer to the grip second."""
        points = numbers("extensometer", self.extensometer, 2)
        mesh = specimen.mesh
        if points.shape not in ((2, 3), (2, mesh.dimension)):
            count = "three" if mesh.dimension == 3 else "two"
            raise InputError(f"extensometer must be two points of {count} coordinates, not {self.extensometer!r}")
        centre = mesh.exact_points[np.asarray(mesh.nodes(self.set)), : points.shape[1]].mean(axis=0)
        with located("extensometer"):
            return Probe(points[np.argsort(-np.linalg.norm(points - centre, axis=1))]).on(specimen).location
