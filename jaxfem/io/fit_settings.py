"""A config's `[fit]` table."""

import dataclasses
from typing import Any

from jaxfem.errors import ConfigError, InputError, located
from jaxfem.fitting import LevenbergMarquardt, Smoothness, TotalVariation
from jaxfem.fitting.experiments.base import Target
from jaxfem.fitting.penalties import Penalty
from jaxfem.io.schema import build, check_keys, expect
from jaxfem.io.toml import TomlTable, flattened
from jaxfem.io.units import Units, in_units
from jaxfem.parameters import numbers_of
from jaxfem.paths import dimension_at, lookup

_PENALTIES = {"TotalVariation": TotalVariation, "Smoothness": Smoothness}
_OPTAX = ("lbfgs", "adam", "adabelief", "rmsprop", "sgd")


@dataclasses.dataclass(frozen=True)
class FitSettings:
    """The arguments of `fit`."""

    start: dict[str, Any]
    optimizer: Any = None
    bounds: dict[str, tuple[float, float]] | None = None
    fields: dict[str, Penalty] | None = None
    starts: int | None = None
    max_iterations: int | None = None
    seed: int = 0
    devices: int | None = None
    discretisation: str = "corrected"


def read_fit_settings(table: TomlTable, model: Target, units: Units | None) -> FitSettings:
    """For the paths of a `model` or a sample."""
    check_keys(table, FitSettings, "fit")
    built: dict[str, Any] = {}
    if "optimizer" in table:
        built["optimizer"] = _optimizer(table["optimizer"])
    if isinstance(table["start"], list):  # paths alone start from the config's own values
        with located("fit.start"):
            built["start"] = {path: numbers_of(lookup(model, expect(path, str, "a path"))) for path in table["start"]}
    for key in table.keys() & {"start", "bounds"} - built.keys():
        built[key] = {
            path: in_units(value, units, f"fit.{key}.{path}", _dimension_if_known(model, path))
            for path, value in flattened(expect(table[key], dict, f"fit.{key}"))
        }
    if "fields" in table:
        built["fields"] = {
            path: build(penalty, _PENALTIES, f"fit.fields.{path}")
            for path, penalty in flattened(expect(table["fields"], dict, "fit.fields"))
        }
    return FitSettings(**(table | built))


def _optimizer(table: object) -> Any:
    import optax

    arguments = table if isinstance(table, dict) else {}  # or else a name alone
    for key, value in arguments.items():
        if key != "type" and not isinstance(value, int | float):
            raise ConfigError(f"fit.optimizer.{key} must be a number, not {value!r}")
    constructors = {"LevenbergMarquardt": LevenbergMarquardt} | {name: getattr(optax, name) for name in _OPTAX}
    return build(table, constructors, "fit.optimizer")


def _dimension_if_known(model: Target, path: str) -> str | None:
    """A path that leads nowhere is reported by the fit, and is no reason to refuse a run."""
    try:
        return dimension_at(model, path)
    except InputError:
        return None
