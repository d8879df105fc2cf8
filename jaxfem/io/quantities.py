"""The kind of quantity under each key of a config, so that it may be written with a unit: young = "210 GPa"."""

import re
from typing import Any

from jaxfem.errors import located
from jaxfem.io.units import Units, conversion

_KEYS = {
    "number": "poisson yield_strain max_plastic voce_rate backstress_rate friction strain noise",
    "length": "size corners thickness radius inner_radius length gauge_length gauge_width gauge_radius grip_length "
    "grip_width grip_radius fillet_radius taper point points lower upper x y z origin extensometer displacement",
    "area": "area",
    "force": "array force",
    "compliance": "compliance",
    "time": "times time start stop time_offset relaxation_time stiffness_damping",
    "stress": "young yield_stress hardening voce_stress backstress_modulus relaxation_modulus c1 c2 c3 value "
    "stress modulus",
    "rate": "creep mass_damping",
    "mass": "mass",
    "density": "density",
}
_KIND_OF_KEY = {key: kind for kind, keys in _KEYS.items() for key in keys.split()}
_VECTORS = {"Gravity": "acceleration", "Force": "force", "Traction": "stress", "InitialVelocity": "velocity"}
_OBSERVED = {
    "length": "Displacements Probe",
    "velocity": "Velocities",
    "force": "Reaction ContactForce",
    "energy": "Energy",
    "stress": "Stress VonMises",
    "number": "Strain PlasticStrain",
}
_WITH_UNIT = re.compile(r"\s*([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)\s*([^\d\s.].*|1/.*)")


def kind_at(path: str) -> str | None:
    """By the last name in a dotted path."""
    names = [name for name in path.split(".") if not name.isdigit() and name != "values"]
    return _KIND_OF_KEY.get(names[-1]) if names else None


def kind_observed(observable: Any) -> str:
    name = type(observable).__name__
    if name == "Momentum":
        return "momentum" if observable.kind == "linear" else "angular momentum"
    return next(kind for kind, names in _OBSERVED.items() if name in names.split())


def in_units(node: Any, units: Units | None, place: str = "", kind: str | None = None) -> Any:
    """A copy of part of a config in which text such as "2 mm" has become a number, where a `kind` is expected."""
    if isinstance(node, list):
        return [in_units(child, units, f"{place}.{index}", kind) for index, child in enumerate(node)]
    if isinstance(node, dict):
        own = {"values": kind, "vector": _VECTORS.get(str(node.get("type")))}
        return {
            key: in_units(child, units, f"{place}.{key}".lstrip("."), own[key] if key in own else kind_at(key))
            for key, child in node.items()
        }
    if kind is None or not isinstance(node, str) or not (match := _WITH_UNIT.fullmatch(node)):
        return node
    with located(f"{place} = {node!r}"):
        return float(match[1]) * conversion(units, match[2], kind)
