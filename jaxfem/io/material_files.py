"""A material in a file of its own, as a fit writes it and a config may name it."""

import copy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from jaxfem.errors import ConfigError, located
from jaxfem.io.quantities import in_units, kind_at
from jaxfem.io.schema import build, build_material, check_keys
from jaxfem.io.toml import VERSION, assign, check_version, read_toml
from jaxfem.io.units import Units
from jaxfem.parameters import PerCell
from jaxfem.paths import lookup


def inline_material(given: Any, units: Units | None) -> Any:
    """A material's table, with a `path` replaced by that file's material in these units. Other keys overrule it."""
    if not isinstance(given, dict):
        return given
    if not isinstance(given.get("path"), str | Path):
        return {key: child if "type" in given else inline_material(child, units) for key, child in given.items()}
    with located(f"material: {given['path']}"):
        table = read_toml(Path(given["path"]))
        check_version(table)
        check_keys(table, lambda material, units=None, version=VERSION: None, "")
        own = build(table["units"], {"": Units}, "units") if "units" in table else None
        if (units is None) != (own is None):
            raise ConfigError(f"only {'it' if own else 'the config'} declares units; both must, or neither")
        material = in_units(table["material"], own, "material")
        build_material(material, "material")
    converted = _converted(material, own, units, None) if units and own else material
    return converted | {key: value for key, value in given.items() if key != "path"}


def _converted(node: Any, source: Units, wanted: Units, kind: str | None) -> Any:
    if isinstance(node, dict):
        return {key: _converted(child, source, wanted, kind_at(key) or kind) for key, child in node.items()}
    if kind is None or isinstance(node, str | bool):
        return node
    return (np.asarray(node) * wanted.from_system(source, kind)).tolist()


def with_fitted_values(
    table: dict[str, Any], model: Any, values: Mapping[str, Any], migrations: Mapping[str, dict[str, Any]]
) -> dict[str, Any]:
    """A config's `table` in the present format, with the `values` that were found for `model` as its starts.

    `migrations` are the keys that each experiment needs for that format.
    """
    fitted: dict[str, Any] = {"version": VERSION} | copy.deepcopy(table)
    fitted["version"] = VERSION
    fitted["fit"]["start"] = [path for path in values if not path.startswith("experiments.")]
    for name, keys in migrations.items():
        fitted["experiments"][name] |= keys
    for path, value in values.items():
        numbers = np.asarray(value).tolist()
        if path.startswith("experiments."):
            name, _, quantity = path.removeprefix("experiments.").rpartition(".")
            experiment = fitted["experiments"][name]
            guesses = experiment["nuisance"]
            experiment["nuisance"] = (guesses if isinstance(guesses, dict) else {}) | {quantity: numbers}
        elif not path.startswith("mesh."):
            per_cell = isinstance(lookup(model, path), PerCell)
            assign(fitted, path, {"type": "PerCell", "values": numbers} if per_cell else numbers)
    return fitted


def material_table(config_table: dict[str, Any]) -> dict[str, Any]:
    return {key: config_table[key] for key in ("version", "units", "material") if key in config_table}
