"""A config's experiments: their constructors' arguments, with the names of a file's columns in place of the data."""

import contextlib
import dataclasses
import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from jaxfem.errors import ConfigError, InputError, RowError, check_number, located, unknown
from jaxfem.fitting import Experiment, ForceDisplacement, FullField, Relaxation, StressStrain, Tracks
from jaxfem.io import schema
from jaxfem.io.quantities import in_units, kind_observed
from jaxfem.io.schema import build, check_keys, expect
from jaxfem.io.tables import Table, read_table
from jaxfem.io.toml import flattened
from jaxfem.io.units import Units, conversion
from jaxfem.stepping.observables import column_names

_COLUMNS: dict[type, dict[str, str]] = {
    StressStrain: {"strain": "number", "stress": "stress", "time": "time"},
    Relaxation: {"time": "time", "modulus": "stress", "stress": "stress"},
    ForceDisplacement: {"displacement": "length", "force": "force", "time": "time"},
    Tracks: {"time": "time"},
    FullField: {"time": "time", "displacement": "length", "points": "length"},
}
"""The keys that take columns, and their kinds. The first is the abscissa, and the second what was measured."""
_TYPES = {kind.__name__: kind for kind in _COLUMNS}
_FILE_KEYS = ("path", "encoding", "sheet", "separator", "decimal")


@dataclasses.dataclass(frozen=True)
class _Column:
    """`unit` overrules the file's, and `scale` multiplies the values, as -1 does for a sign convention."""

    column: str | int
    unit: str | None = None
    scale: float = 1.0


def _noise(noise: float = 0.0, seed: int = 0) -> dict[str, Any]:
    return {"noise": noise, "seed": seed}


class ExperimentSpec:
    """Checked when the config is read, but loaded only when it is wanted: its data may be the output of a run."""

    def __init__(self, table: Any, place: str, units: Units | None, defaults: dict[str, Any]) -> None:
        arguments, self._place, self._units = dict(expect(table, dict, place)), place, units
        name = arguments.pop("type", "")
        if not isinstance(name, str) or name not in _TYPES:
            fault = unknown("type", name, _TYPES) if name else f"needs a type: {', '.join(_TYPES)}"
            raise ConfigError(f"{place}: {fault}")
        self._type, self.notes = _TYPES[name], list[str]()
        self._file = {key: arguments.pop(key) for key in _FILE_KEYS if key in arguments}
        self.synthetic = None
        if self._type is Tracks and "synthetic" in arguments:
            self.synthetic = build(arguments.pop("synthetic"), {"": _noise}, f"{place}.synthetic")
        accepted = inspect.signature(self._type).parameters
        shared = {key: value for key, value in defaults.items() if key in accepted and value is not None}
        if self._type is Tracks:
            shared |= {"time": defaults["times"] if self.synthetic else "time", "values": None}
        elif self._type.at_one_point:  # type: ignore[attr-defined]
            shared = {}
        self._arguments = shared | {key: _built(key, value, f"{place}.{key}") for key, value in arguments.items()}
        check_keys(self._arguments, self._type, place, also=_FILE_KEYS)

    @property
    def kinds(self) -> tuple[str, str | None]:
        """Of the abscissa, and of the measured values unless those are of several kinds."""
        if self._type is not Tracks:
            return tuple(_COLUMNS[self._type].values())[:2]  # type: ignore[return-value]
        kinds = set(map(kind_observed, self._arguments["observe"].values()))
        return "time", kinds.pop() if len(kinds) == 1 else None

    def kind_of(self, nuisance: str) -> str | None:
        return {"slack": self.kinds[0], "time_offset": "time", "zero_offset": self.kinds[1]}.get(nuisance)

    def load(self, target: Any) -> Experiment:
        self.notes.clear()
        with located(self._place):
            tables, arguments = self._tables(), dict(self._arguments)
            for key, kind in zip(("window", "value_window"), self.kinds, strict=True):
                arguments[key] = in_units(arguments.get(key, [-np.inf, np.inf]), self._units, key, kind)
            if isinstance(guesses := arguments.get("nuisance"), dict):
                arguments["nuisance"] = {k: in_units(v, self._units, k, self.kind_of(k)) for k, v in guesses.items()}
            for key, kind in _COLUMNS[self._type].items():
                if key in arguments:
                    arguments[key] = self._data(key, arguments[key], kind, tables)
            experiment = self._type(**arguments)
            if self.synthetic:
                experiment = experiment.synthetic(target, **self.synthetic)
                noise = 100 * self.synthetic["noise"]
                self.notes.append(f"the data are SYNTHETIC: a run of this model, with noise of {noise:g}% of the peak")
            elif self._type is Tracks:
                experiment = dataclasses.replace(experiment, values=self._tracks(experiment, target, tables))
            with _naming_lines(tables):
                experiment.prepare(target, experiment.least_steps(target), 1)
        return experiment

    def _tables(self) -> list[Table]:
        options = dict(self._file)
        paths = options.pop("path", [])
        paths = paths if isinstance(paths, list) else [paths]
        if not all(isinstance(each, str | Path) for each in [*paths, *options.values()]):
            raise InputError(f"{', '.join(self._file)} must be text")
        if len(paths) > 1 and self._type is not FullField:
            raise InputError("path must be one file; give each test an experiment of its own")
        tables = [read_table(path, **options) for path in paths]
        self.notes += [f"{t.path.name}: lines of text below the data: {t.lines_below}" for t in tables if t.lines_below]
        return tables

    def _data(self, key: str, given: Any, kind: str, tables: list[Table]) -> Any:
        """Numbers stay as they are. A name, or a list of names, stands for columns."""
        if isinstance(given, list) and given and all(isinstance(each, str | dict) for each in given):
            return np.column_stack([self._data(key, each, kind, tables) for each in given])
        if not isinstance(given, str | dict):
            if tables and given is not None and (key, self._type) != ("time", FullField):
                raise InputError(f"{key} must name a column; to choose one by its number, write {{ column = 1 }}")
            one_for_each = isinstance(given, list) and tables
            if one_for_each and len(given) != len(tables):
                raise InputError(f"time has {len(given)} entries for {len(tables)} files")
            if given is not None and len(tables) > 1 and not one_for_each:
                raise InputError("with several files, time must be a column, or a list with an entry for each")
            return np.repeat(given, list(map(len, tables))) if one_for_each else given
        if not tables:
            raise InputError(f"{key} names a column, but there is no path to a file")
        spec = build({"column": given} if isinstance(given, str) else given, {"": _Column}, key)
        check_number(f"{key}.scale", spec.scale)
        return spec.scale * np.concatenate([self._converted(table, spec, kind) for table in tables])

    def _converted(self, table: Table, spec: _Column, kind: str) -> np.ndarray:
        values, unit = table[spec.column], table.unit(spec.column) if spec.unit is None else str(spec.unit)
        if unit is None:
            if self._units and kind != "number":
                label = self._units.label(kind)
                self.notes.append(f"{table.path.name}: {spec.column!r} has no unit, and is taken to be in {label}")
            return values
        try:
            return values * conversion(self._units, unit, kind)
        except InputError as error:
            hint = f'. To overrule the file, write {{ column = "{spec.column}", unit = "…" }}' * (spec.unit is None)
            raise InputError(f"{table.path}: column {spec.column!r}: {error}{hint}") from None

    def _tracks(self, tracks: Tracks, target: Any, tables: list[Table]) -> dict[str, Any]:
        """By default, the columns are named as `jaxfem run` names them."""
        if len(self._arguments["observe"]) == 0:
            raise InputError("there is nothing under observe to compare with")
        labels = column_names(tracks.observe, tracks.specimen(target).mesh)
        kinds = {label: kind_observed(tracks.observe[name]) for name, each in labels.items() for label in (name, *each)}
        if tracks.values is not None:
            given = dict(flattened(expect(tracks.values, dict, "values")))
        elif tables:
            time = self._arguments["time"]
            skipped, spelled = (
                str(time.get("column") if isinstance(time, dict) else time),
                {k.casefold(): k for k in kinds},
            )
            names = [name for name in tables[0].names if name and name.casefold() != skipped.casefold()]
            given = {spelled.get(name.casefold(), name): {"column": name} for name in names}
        else:
            raise InputError("there are no data: give a path, values or synthetic")
        for label in given.keys() - kinds.keys():
            raise InputError(f"{unknown('observed column', label, kinds)}. Under values, name the column for each")
        return {label: self._data(f"values.{label}", each, kinds[label], tables) for label, each in given.items()}


def _built(key: str, value: Any, place: str) -> Any:
    return schema.PARTS[key](value, place) if key in schema.PARTS else value


@contextlib.contextmanager
def _naming_lines(tables: list[Table]) -> Iterator[None]:
    try:
        yield
    except RowError as error:
        row = error.row
        for table in tables:
            if row < len(table):
                raise InputError(f"{table.path}, line {table.lines[row]}: {error.fault}") from None
            row -= len(table)
        raise
