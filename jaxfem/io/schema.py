"""TOML tables as calls to constructors. The keys of a table are the constructor's arguments."""

import dataclasses
import inspect
from collections.abc import Callable, Iterable, Mapping
from types import ModuleType
from typing import Any, TypeAlias, get_args

import numpy as np

from jaxfem import materials, model, stepping
from jaxfem.dimensions import InTime
from jaxfem.errors import ConfigError, InputError, check_number, located, unknown
from jaxfem.io.meshes import read_mesh
from jaxfem.io.units import Units, in_units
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
from jaxfem.parameters import Curve, PerCell, dimensions_of
from jaxfem.solvers.linear import BlockJacobi, Direct, Multigrid

Constructor: TypeAlias = Callable[..., Any]
Constructors: TypeAlias = Mapping[str, Constructor]


def _named(*constructors: Constructor) -> dict[str, Constructor]:
    return {constructor.__name__: constructor for constructor in constructors}


def _exported(package: ModuleType, base: type) -> dict[str, Constructor]:
    """The concrete classes of one kind that a package offers."""
    classes = (member for _, member in inspect.getmembers(package, inspect.isclass))
    return _named(*(each for each in classes if issubclass(each, base) and not inspect.isabstract(each)))


def linspace(stop: InTime[float], num: int, start: InTime[float] = 0.0) -> np.ndarray:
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
FRAMES = _named(model.InclinedAxes, model.CylindricalAxes)
SOLVERS = _named(Direct, Multigrid, BlockJacobi)
INTEGRATORS = _exported(stepping, stepping.Integrator)
OBSERVABLES = _exported(stepping, stepping.Observable)
TIMES = _named(linspace) | {"": linspace}


def build(table: object, constructors: Constructors, place: str, units: Units | None = None) -> Any:
    """The object that a table describes. A name alone stands for a table with only that `type`."""
    arguments = {"type": table} if isinstance(table, str) else dict(expect(table, dict, place))
    kind = arguments.pop("type", "")
    kinds = [name for name in constructors if name]
    if not isinstance(kind, str) or kind not in constructors:
        raise ConfigError(
            f"{place}: " + (unknown("type", kind, kinds) if kind else f"needs a type: {', '.join(kinds)}")
        )
    constructor = constructors[kind]
    check_keys(arguments, owner_of(constructor), place)
    arguments = arguments_in_units(arguments, constructor, place, units)
    parts = parts_taken(constructor)
    arguments = {
        key: build(value, parts[key], f"{place}.{key}", units)
        if key in parts
        else _argument(key, value, f"{place}.{key}", units)
        for key, value in arguments.items()
    }
    try:
        return constructor(**arguments)
    except (ValueError, TypeError, OverflowError) as error:
        raise ConfigError(f"{place}: {error}") from None


def owner_of(constructor: Constructor) -> Constructor:
    """A preset takes the arguments of its class."""
    return getattr(constructor, "__self__", constructor)


def parts_taken(constructor: Constructor) -> dict[str, Constructors]:
    """For each argument of a law that is a part, such as its hardening, the parts of that kind."""
    if not (inspect.isclass(constructor) and issubclass(constructor, materials.Part)):
        return {}
    taken: dict[str, Constructors] = {}
    for field in dataclasses.fields(constructor):
        kind, *_ = get_args(field.type) or [field.type]  # an optional part is `Kind | None`
        if inspect.isclass(kind) and issubclass(kind, materials.Part):
            parts = _exported(materials, kind)
            taken[field.name] = parts if inspect.isabstract(kind) else parts | {"": kind}
    return taken


def arguments_in_units(
    arguments: Mapping[str, Any], constructor: Constructor, place: str, units: Units | None
) -> dict[str, Any]:
    """With text such as "2 mm" turned into a number, wherever the constructor declares a dimension."""
    dimensions = dimensions_of(owner_of(constructor))
    prefix = f"{place}." if place else ""
    return {key: in_units(value, units, prefix + key, dimensions.get(key)) for key, value in arguments.items()}


def build_mesh(table: object, place: str, units: Units | None) -> Mesh:
    """Any mesh may be given more sets and `devices`, as `Mesh` takes them."""
    arguments = dict(expect(table, dict, place))
    sets = {}
    for kind in ("node_sets", "cell_sets", "face_sets"):
        sets[kind] = {
            name: build(members, SELECTIONS, f"{place}.{kind}.{name}", units)
            if isinstance(members, dict | str)
            else members
            for name, members in expect(arguments.pop(kind, {}), dict, f"{place}.{kind}").items()
        }
    devices = arguments.pop("devices", None)
    mesh = build(arguments, MESHES, place, units)
    with located(place):
        return mesh.with_sets(**sets) if devices is None else mesh.with_sets(**sets).partitioned(devices)


def build_material(table: object, place: str, units: Units | None) -> Any:
    """One material, or a table of them by cell set."""
    if isinstance(table, dict) and table and all(isinstance(value, dict) for value in table.values()):
        return {name: build(value, MATERIALS, f"{place}.{name}", units) for name, value in table.items()}
    return build(table, MATERIALS, place, units)


def _conditions(tables: object, place: str, units: Units | None) -> list[model.Condition]:
    return [
        build(table, CONDITIONS, f"{place}.{index}", units) for index, table in enumerate(expect(tables, list, place))
    ]


def _observe(tables: object, place: str, units: Units | None) -> dict[str, stepping.Observable]:
    named = expect(tables, dict, place)
    if "time" in named:
        raise ConfigError(f"{place}.time: that name is taken by the column of times")
    return {name: build(table, OBSERVABLES, f"{place}.{name}", units) for name, table in named.items()}


def _times(table: object, place: str, units: Units | None) -> Any:
    return build(table, TIMES, place, units) if isinstance(table, dict) else in_units(table, units, place, "time")


PARTS: dict[str, Callable[[object, str, Units | None], Any]] = {
    "mesh": build_mesh,
    "conditions": _conditions,
    "integrator": lambda table, place, units: build(table, INTEGRATORS, place, units),
    "times": _times,
    "observe": _observe,
}
"""What both a config and an experiment may have."""


def _argument(key: str, value: object, place: str, units: Units | None) -> Any:
    if key == "selection":
        return build(value, SELECTIONS, place, units)
    if key == "frame":
        return build(value, FRAMES, place, units)
    if key == "solver":
        return build(value, SOLVERS, place, units)
    if key == "mesh":
        return build_mesh(value, place, units)
    return build(value, VALUES, place, units) if isinstance(value, dict) and key != "cells" else value


def check_keys(table: Mapping[str, Any], constructor: Constructor, place: str, also: Iterable[str] = ()) -> None:
    parameters = inspect.signature(constructor).parameters
    prefix = f"{place}: " if place else ""
    for key in table:
        if key not in parameters:
            raise ConfigError(prefix + unknown("key", key, [*parameters, *also]))
    for name, parameter in parameters.items():
        if parameter.default is parameter.empty and name not in table:
            raise ConfigError(f"{prefix}the key {name!r} is missing")


def expect(value: object, kind: type, place: str) -> Any:
    if not isinstance(value, kind):
        wanted = {dict: "a table", list: "a list", str: "text", int: "a whole number"}[kind]
        raise ConfigError(f"{place} must be {wanted}, not {value!r}")
    return value
