"""A config's keys `modes`, `buckling` and `imperfection`."""

from collections.abc import Mapping

from jaxfem.errors import ConfigError, SimulationError, located
from jaxfem.io.schema import arguments_in_units, check_keys, expect
from jaxfem.io.units import Units
from jaxfem.model import Model
from jaxfem.spectra import with_imperfection
from jaxfem.spectra.linear_buckling import DEFAULT_FACTORS, check_buckling
from jaxfem.spectra.vibration import DEFAULT_MODES, check_modes

_KINDS = {"modes": (check_modes, DEFAULT_MODES), "buckling": (check_buckling, DEFAULT_FACTORS)}


def counts_of(tables: Mapping[str, object], model: object) -> dict[str, int]:
    """For each of the `tables` that is given, its count, which is checked against the `model`."""
    counts = {}
    for name, table in tables.items():
        if table is None:
            continue
        check, default = _KINDS[name]
        arguments = {"count": table} if isinstance(table, int) else expect(table, dict, name)
        check_keys(arguments, lambda count=None: None, name)
        counts[name] = arguments.get("count", default)
        meshed = _meshed(model, name)
        with located(name):
            check(meshed, counts[name])
    return counts


def imperfect(model: object, table: object, units: Units | None) -> Model:
    place = "imperfection"
    arguments = expect(table, dict, place)
    check_keys(arguments, lambda amplitude, shapes=None: None, place)
    arguments = arguments_in_units(arguments, with_imperfection, place, units)
    meshed = _meshed(model, place)
    try:
        with located(place):
            return with_imperfection(meshed, **arguments)
    except SimulationError as error:
        raise ConfigError(f"{place}: {error}") from None


def _meshed(model: object, key: str) -> Model:
    if not isinstance(model, Model):
        raise ConfigError(f"the key 'mesh' is missing, which {key} needs")
    return model
