"""A testing machine's record of drive and load, made ready to be simulated."""

import dataclasses
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxfem.errors import InputError, unknown
from jaxfem.fitting.experiments import slack as start
from jaxfem.fitting.experiments.base import Nuisance, Omitted, Readings
from jaxfem.fitting.experiments.drive import reversals, spikes, steadied
from jaxfem.fitting.experiments.failure import break_row
from jaxfem.fitting.experiments.signals import first_direction, without_outliers

REASONS = {
    "slack": "slack or toe at the start",
    "spikes": "spikes in the strain or displacement",
    "neck": "the neck beyond the greatest load",
    "break": "after the break",
    "lateral": "lateral strain beyond the elastic range",
}
"""What `trim` may name, and how a report words it."""

_FEWEST_ROWS = 8


def parts_to_trim(trim: Any, known: Sequence[str]) -> frozenset[str]:
    """The names that an experiment's `trim` stands for, out of those `known` to it."""
    if isinstance(trim, bool):
        return frozenset(known if trim else ())
    if not isinstance(trim, list | tuple):
        raise InputError(f"trim must be true, false or a list out of {', '.join(known)}, not {trim!r}")
    for name in trim:
        if name not in known:
            raise InputError(unknown("part to trim", name, known))
    return frozenset(trim)


@dataclasses.dataclass(frozen=True)
class Approach:
    """How to read a record.

    `trim` names the parts to leave out, and `nuisance` is the experiment's. A straight part with more travel than
    `linear_range` is a soft material's, and what looks like a toe is its own. The model has a `gap` if it may itself
    travel under no load. `neck` finds the first row of that among the given ones.
    """

    trim: Collection[str]
    nuisance: Any
    linear_range: float
    relaxes: bool
    gap: bool = False
    finds_preload: bool = False
    neck: Callable[[np.ndarray], int | None] | None = None


@dataclasses.dataclass(frozen=True)
class Record:
    """`path` are the rows of the file that drive the run, and `drive` and `loose` have an entry for each of those.

    `cuts` are the rows to leave out, by reason. The first loading goes in `direction`, and is elastic up to the
    row `elastic`, if that can be told. Where `loose`, the specimen has not yet carried load the other way.
    """

    path: np.ndarray
    drive: np.ndarray
    loose: np.ndarray
    direction: float
    cuts: dict[str, np.ndarray]
    slack: start.Slack | None
    elastic: int | None
    mended: bool

    def trimmed(self, readings: Readings, rows: np.ndarray) -> tuple[Readings, np.ndarray]:
        """The `readings` of these `rows` without the cuts, and the rows that are left."""
        omitted = {}
        kept = np.ones(len(rows), bool)
        for reason, cut in self.cuts.items():
            if (gone := np.isin(rows, cut)).any():
                omitted[reason] = Omitted(rows[gone], readings.abscissa[gone], readings.measured[gone])
                kept &= ~gone
        if not kept.any():
            raise InputError(f"no row is left without {' and '.join(omitted)}; to keep them, give trim = false")
        left_out = readings.left_out | {reason: len(each.rows) for reason, each in omitted.items()}
        rest = Readings(readings.abscissa[kept], readings.measured[kept], readings.columns, left_out, omitted=omitted)
        return rest, rows[kept]

    def with_slack(self, asked: dict[str, Nuisance], given: Any, rows: np.ndarray) -> dict[str, Nuisance]:
        """The nuisance quantities that were `asked` for, and the slack that was found, unless a guess was `given`."""
        if self.slack is None or (isinstance(given, Mapping) and "slack" in given):
            return asked
        # With the straight part outside the window, the slack could only take the place of a parameter.
        hidden = self.elastic is not None and np.sum(rows <= self.elastic) < 2 and "slack" not in asked
        scale = np.asarray(0.0 if hidden else self.slack.leeway)
        return asked | {"slack": Nuisance(np.asarray(self.slack.value), scale, found="slack" not in asked)}


def taken_up(drive: Array, slack: Array, loose: Array) -> Array:
    """What the specimen feels. `loose` is ±1 where it carries nothing until the slack is taken up that way, else 0."""
    return jnp.where(loose * (drive - slack) < 0, 0, drive - slack)


def read_record(drive: np.ndarray, load: np.ndarray, path: np.ndarray, how: Approach) -> Record:
    """Of the rows `path` of two columns."""
    cuts: dict[str, np.ndarray] = {}

    def cut_from(name: str, row: int | None) -> np.ndarray:
        if row is not None:
            cuts[REASONS[name]] = path[row:]
        return path[:row]

    if len(path) >= _FEWEST_ROWS:
        if "spikes" in how.trim and (wild := spikes(drive[path], load[path])).any():
            cuts[REASONS["spikes"]] = path[wild]
            path = path[~wild]
        if "break" in how.trim:
            path = cut_from("break", break_row(drive[path], load[path], how.relaxes))
        if "neck" in how.trim and how.neck:
            path = cut_from("neck", how.neck(path))

    steady = steadied(drive[path], load[path])
    direction = first_direction(load[path])
    slack = elastic = None
    if len(path) >= _FEWEST_ROWS:
        count = _first_loading(direction * steady, direction * load[path])
        first_rows = path[:count]
        slack, last = _start(
            direction * steady[:count], direction * load[first_rows], direction * drive[first_rows], how
        )
        elastic = None if last is None else int(path[last])
    if slack is not None:
        slack = slack._replace(value=direction * slack.value)
        # Only the rows under no load can show what the load cell reads at rest.
        first = slack.idle // 2 if "zero_offset" in how.nuisance else 0
        if "slack" in how.trim and slack.rows > first:
            cuts = {REASONS["slack"]: path[first : slack.rows]} | cuts

    level = direction * without_outliers(load[path])
    loose = ~np.logical_or.accumulate(level < -0.05 * np.abs(level).max())
    has_slack = slack is not None or "slack" in how.nuisance
    mended = bool(cuts) or has_slack or not np.array_equal(steady, drive[path])
    return Record(path, steady, direction * loose * has_slack, direction, cuts, slack, elastic, mended)


def _first_loading(drive: np.ndarray, load: np.ndarray) -> int:
    """The number of rows up to the first reversal under load."""
    level = without_outliers(load)
    loaded = np.argmax(level > 0.1 * np.abs(level).max())
    return next((row for row in reversals(drive, load) if row > loaded), len(load) - 1) + 1


def _start(
    drive: np.ndarray, load: np.ndarray, reading: np.ndarray, how: Approach
) -> tuple[start.Slack | None, int | None]:
    """The slack of a first loading, and its last elastic row. The `drive` is the `reading`, steadied."""
    straight = start.straight_part(drive, load)
    if straight and straight.span > how.linear_range:
        straight = None
    elastic = straight.elastic_end(drive, load) if straight else None
    if how.gap or not ("slack" in how.trim or "slack" in how.nuisance):
        return None, elastic
    if straight is None:
        return start.free_travel(drive, load), elastic
    slack = start.toe(drive, load, straight) or start.free_travel(drive, load)
    if slack is None and how.finds_preload and "zero_offset" not in how.nuisance:
        slack = start.offset(drive, load, straight, reading)
    return slack, elastic
