"""Config files: the arguments of `Model`, `simulate` and `fit`, as TOML."""

import dataclasses
import tomllib
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any

from jaxfem.errors import ConfigError, InputError, check_count
from jaxfem.io import schema
from jaxfem.io.schema import build, check_keys, expect
from jaxfem.model import Model
from jaxfem.stepping import Integrator, Observable, Run, simulate
from jaxfem.stepping.observables import placed
from jaxfem.stepping.simulate import check_arguments

VERSION = 1


@dataclasses.dataclass(frozen=True)
class Measured:
    """A CSV file with the columns that `jaxfem run` writes, or some of them."""

    path: Path

    def __post_init__(self) -> None:
        object.__setattr__(self, "path", Path(self.path))


@dataclasses.dataclass(frozen=True)
class Synthetic:
    """The config's own model, run and given Gaussian noise of `noise` times each observable's peak."""

    noise: float = 0.0
    seed: int = 0

    def __post_init__(self) -> None:
        if not (isinstance(self.noise, int | float) and self.noise >= 0):
            raise InputError(f"noise must be a number, at least 0, not {self.noise!r}")
        check_count("seed", self.seed, least=0)


@dataclasses.dataclass(frozen=True)
class FitSettings:
    """`data`, and the arguments of `fit`."""

    data: Measured | Synthetic
    start: dict[str, Any]
    optimizer: Any = None
    bounds: dict[str, Any] | None = None
    starts: int | None = None
    max_iterations: int | None = None
    seed: int = 0


@dataclasses.dataclass(frozen=True)
class Config:
    path: Path
    model: Model
    integrator: Integrator
    times: Any
    observe: dict[str, Observable]
    substeps: int | None
    fit: FitSettings | None

    def simulate(self, model: Model | None = None, **options: Any) -> Run:
        """Run the config, with another model or other arguments of `simulate` if given."""
        arguments = {"times": self.times, "observe": self.observe, "substeps": self.substeps} | options
        return simulate(model or self.model, self.integrator, **arguments)


def read_config(path: str | PathLike[str], overrides: Iterable[str] = ()) -> Config:
    """Read a config, with overrides such as "material.young=2e5".

    A file named in the config is relative to the config; one named in an override, to the current folder.
    """
    file = Path(path)
    try:
        table = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        _anchor_paths(table, file.parent)
        for override in overrides:
            _override(table, override)
        version = table.get("version", VERSION)
        if version != VERSION:
            raise ConfigError(f"its version is {version!r}, and this jaxfem reads version {VERSION}")
        check_keys(table, _Document, "")
        return _Document(**table).config(file)
    except OSError as error:
        raise ConfigError(f"{file}: {error.strerror}") from None
    except (InputError, tomllib.TOMLDecodeError, UnicodeError) as error:
        raise ConfigError(f"{file}: {error}") from None


@dataclasses.dataclass(frozen=True)
class _Document:
    """The top level of a config, as written."""

    mesh: Any
    material: Any
    integrator: Any
    times: Any
    conditions: Any = dataclasses.field(default_factory=list)
    mass_damping: Any = 0.0
    stiffness_damping: Any = None
    formulation: Any = "auto"
    observe: Any = dataclasses.field(default_factory=dict)
    substeps: Any = None
    fit: Any = None
    version: int = VERSION

    def config(self, path: Path) -> Config:
        material = _materials(self.material)
        conditions = [
            build(table, schema.CONDITIONS, f"conditions.{index}")
            for index, table in enumerate(expect(self.conditions, list, "conditions"))
        ]
        mesh = schema.build_mesh(self.mesh, "mesh")
        model = Model(mesh, material, conditions, self.mass_damping, self.stiffness_damping, self.formulation)
        integrator = build(self.integrator, schema.INTEGRATORS, "integrator")
        times = build(self.times, schema.TIMES, "times") if isinstance(self.times, dict) else self.times
        observe = {
            name: build(table, schema.OBSERVABLES, f"observe.{name}")
            for name, table in expect(self.observe, dict, "observe").items()
        }
        if "time" in observe:
            raise ConfigError("observe.time: that name is taken by the column of times")
        check_arguments(model, integrator, times, observe, self.substeps)
        placed(observe, model)
        return Config(path, model, integrator, times, observe, self.substeps, self.fit and _fit_settings(self.fit))


def _materials(table: Any) -> Any:
    """One material, or a table of them by cell set."""
    if isinstance(table, dict) and table and all(isinstance(value, dict) for value in table.values()):
        return {name: build(value, schema.MATERIALS, f"material.{name}") for name, value in table.items()}
    return build(table, schema.MATERIALS, "material")


def _fit_settings(table: Any) -> FitSettings:
    check_keys(expect(table, dict, "fit"), FitSettings, "fit")
    built = {"data": build(table["data"], {"Measured": Measured, "Synthetic": Synthetic, "": Measured}, "fit.data")}
    if "optimizer" in table:
        settings = table["optimizer"] if isinstance(table["optimizer"], dict) else {}
        for key in (key for key, value in settings.items() if key != "type" and not isinstance(value, int | float)):
            raise ConfigError(f"fit.optimizer.{key} must be a number, not {settings[key]!r}")
        built["optimizer"] = build(table["optimizer"], schema.OPTIMIZERS, "fit.optimizer")
    for key in table.keys() & {"start", "bounds"}:
        built[key] = dict(_flattened(expect(table[key], dict, f"fit.{key}")))
    return FitSettings(**(table | built))


def _flattened(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """So that `material.young = 1` and `"material.young" = 1` mean the same."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _anchor_paths(node: Any, folder: Path) -> None:
    if isinstance(node, dict) and isinstance(node.get("path"), str):
        node["path"] = folder / node["path"]
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        _anchor_paths(child, folder)


def _override(table: dict[str, Any], override: str) -> None:
    rest, equals, text = (part.strip() for part in override.partition("="))
    if not equals or not rest:
        raise ConfigError(f"--set takes path=value, not {override!r}")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text  # the shell has usually eaten the quotes
    owner: Any = table
    while True:
        names = list(owner) if isinstance(owner, dict) else [str(index) for index in range(len(owner))]
        name = max((name for name in names if f"{rest}.".startswith(f"{name}.")), key=len, default=None)
        if name is None and isinstance(owner, list):
            raise ConfigError(f"--set {override}: the list has no entry {rest!r}, only 0 to {len(owner) - 1}")
        name = name or rest.partition(".")[0]
        key, rest = name if isinstance(owner, dict) else int(name), rest[len(name) + 1 :]
        if not rest:
            owner[key] = value
            return
        child = owner[key] if name in names else {}
        owner[key] = owner = {"type": child} if isinstance(child, str) else child
        if not isinstance(owner, dict | list):
            raise ConfigError(f"--set {override}: {name} is a single value, with no {rest!r} inside")
