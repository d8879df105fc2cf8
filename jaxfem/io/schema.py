"""TOML tables as calls to constructors. The keys of a table are the constructor's arguments."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from types import ModuleType
from typing import Any

import numpy as np
import optax

from jaxfem import materials, model, stepping
from jaxfem.errors import ConfigError, InputError, check_number, located, unknown
from jaxfem.fitting import LevenbergMarquardt, Smoothness, TotalVariation
from jaxfem.io.memory import check_mesh_fits
from jaxfem.io.meshes import read_mesh
from jaxfem.mesh import (
    InBox,
    Mesh,
    Nearest,
    OnPlane,
    OnSurface,
    Within,
    box,
    cylinder,
    dogbone,
    panel,
    plate_with_hole,
    refine,
    round_bar,
    second_order,
)
from jaxfem.parameters import Curve, PerCell

Constructors = Mapping[str, Callable[..., Any]]


def _named(*constructors: Callable[..., Any]) -> dict[str, Callable[..., Any]]:
    return {constructor.__name__: constructor for constructor in constructors}


def _exported(package: ModuleType, base: type) -> dict[str, Callable[..., Any]]:
    """The concrete classes of one kind that a package offers."""
    classes = (member for _, member in inspect.getmembers(package, inspect.isclass))
    return _named(*(each for each in classes if issubclass(each, base) and not inspect.isabstract(each)))


def linspace(stop: float, num: int, start: float = 0.0) -> np.ndarray:
    if not isinstance(num, int) or not 2 <= num <= 10**7:
        raise InputError(f"num must be a whole number from 2 to 10,000,000, not {num!r}")
    check_number("start", start)
    check_number("stop", stop, above=start)
    return np.linspace(start, stop, num)


# The only code that a config can reach. A table without `type` gets the constructor under "".
_GENERATORS = _named(box, cylinder, dogbone, panel, plate_with_hole, round_bar, refine, second_order)
MESHES = _GENERATORS | _named(read_mesh, Mesh) | {"": read_mesh}
SELECTIONS = _named(InBox, OnPlane, Nearest, OnSurface, Within)
MATERIALS = _exported(materials, materials.Material) | {
    "CreepPlasticity.opentissue": materials.CreepPlasticity.opentissue
}
CONDITIONS = _exported(model, model.Condition)
VALUES = _named(Curve, PerCell) | {"": Curve}
INTEGRATORS = _exported(stepping, stepping.Integrator)
OBSERVABLES = _exported(stepping, stepping.Observable)
TIMES = _named(linspace) | {"": linspace}
PENALTIES = _named(TotalVariation, Smoothness)
OPTIMIZERS = _named(LevenbergMarquardt, optax.lbfgs, optax.adam, optax.adabelief, optax.rmsprop, optax.sgd)


def build(table: Any, constructors: Constructors, place: str) -> Any:
    """The object that a table describes. A name alone stands for a table with only that `type`."""
    arguments = {"type": table} if isinstance(table, str) else dict(expect(table, dict, place))
    kind, kinds = arguments.pop("type", ""), [name for name in constructors if name]
    if not isinstance(kind, str) or kind not in constructors:
        raise ConfigError(
            f"{place}: " + (unknown("type", kind, kinds) if kind else f"needs a type: {', '.join(kinds)}")
        )
    constructor = constructors[kind]
    owner = getattr(constructor, "__self__", constructor)  # a preset takes the arguments of its class
    check_keys(arguments, owner, place)
    arguments = {key: _argument(key, value, f"{place}.{key}") for key, value in arguments.items()}
    try:
        if kind in _GENERATORS:
            check_mesh_fits(constructor, arguments)
        return constructor(**arguments)
    except (ValueError, TypeError, OverflowError) as error:
        raise ConfigError(f"{place}: {error}") from None


def build_mesh(table: Any, place: str) -> Mesh:
    """Any mesh may be given more sets and `devices`, as `Mesh` takes them."""
    arguments, sets = dict(expect(table, dict, place)), {}
    for kind in ("node_sets", "cell_sets", "face_sets"):
        sets[kind] = {
            name: build(members, SELECTIONS, f"{place}.{kind}.{name}") if isinstance(members, dict | str) else members
            for name, members in expect(arguments.pop(kind, {}), dict, f"{place}.{kind}").items()
        }
    devices = arguments.pop("devices", None)
    mesh = build(arguments, MESHES, place)
    with located(place):
        return mesh.with_sets(**sets) if devices is None else mesh.with_sets(**sets).partitioned(devices)


def build_material(table: Any, place: str) -> Any:
    """One material, or a table of them by cell set."""
    if isinstance(table, dict) and table and all(isinstance(value, dict) for value in table.values()):
        return {name: build(value, MATERIALS, f"{place}.{name}") for name, value in table.items()}
    return build(table, MATERIALS, place)


def _conditions(tables: Any, place: str) -> list[Any]:
    return [build(table, CONDITIONS, f"{place}.{index}") for index, table in enumerate(expect(tables, list, place))]


def _observe(tables: Any, place: str) -> dict[str, Any]:
    if "time" in expect(tables, dict, place):
        raise ConfigError(f"{place}.time: that name is taken by the column of times")
    return {name: build(table, OBSERVABLES, f"{place}.{name}") for name, table in tables.items()}


PARTS: dict[str, Callable[[Any, str], Any]] = {
    "mesh": build_mesh,
    "conditions": _conditions,
    "integrator": lambda table, place: build(table, INTEGRATORS, place),
    "times": lambda table, place: build(table, TIMES, place) if isinstance(table, dict) else table,
    "observe": _observe,
}
"""What both a config and an experiment may have."""


def _argument(key: str, value: Any, place: str) -> Any:
    if key == "selection":
        return build(value, SELECTIONS, place)
    if key == "mesh":
        return build_mesh(value, place)
    return build(value, VALUES, place) if isinstance(value, dict) and key != "cells" else value


def check_keys(table: Mapping[str, Any], constructor: Callable[..., Any], place: str, also: Iterable[str] = ()) -> None:
    parameters, prefix = inspect.signature(constructor).parameters, f"{place}: " if place else ""
    for key in table:
        if key not in parameters:
            raise ConfigError(prefix + unknown("key", key, [*parameters, *also]))
    for name, parameter in parameters.items():
        if parameter.default is parameter.empty and name not in table:
            raise ConfigError(f"{prefix}the key {name!r} is missing")


def expect(value: Any, kind: type, place: str) -> Any:
    if not isinstance(value, kind):
        wanted = {dict: "a table", list: "a list", str: "text", int: "a whole number"}[kind]
        raise ConfigError(f"{place} must be {wanted}, not {value!r}")
    return value
