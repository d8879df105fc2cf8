"""The system of units that a config declares."""

import dataclasses
import math
from typing import Any

from jaxfem.errors import InputError
from jaxfem.io.units.convert import factor, needs_scale, parse, ratio

KINDS = {
    "number": (0, 0, 0),
    "length": (1, 0, 0),
    "area": (2, 0, 0),
    "force": (0, 1, 0),
    "time": (0, 0, 1),
    "stress": (-2, 1, 0),
    "compliance": (1, -1, 0),
    "rate": (0, 0, -1),
    "velocity": (1, 0, -1),
    "acceleration": (1, 0, -2),
    "mass": (-1, 1, 2),
    "density": (-4, 1, 2),
    "energy": (1, 1, 0),
    "momentum": (0, 1, 1),
    "angular momentum": (1, 1, 1),
}
"""The powers of length, force and time in each kind of quantity."""

_STRESSES = ("Pa", "kPa", "MPa", "GPa", "psi", "ksi")


@dataclasses.dataclass(frozen=True)
class Units:
    """Those of every plain number in a config and in its results.

    Mass and the rest follow from `length`, `force` and `time`. A `force` in kg or lb is that mass's weight.
    """

    length: str
    force: str
    time: str = "s"

    def __post_init__(self) -> None:
        for kind, example in (("length", "m"), ("force", "N"), ("time", "s")):
            if not isinstance(unit := getattr(self, kind), str):
                raise InputError(f"{kind} must be a unit, such as {example!r}, not {unit!r}")
            factor(unit, example)

    def _of(self, kind: str) -> Any:
        bases = (parse(self.length), parse(self.force, weights=True), parse(self.time))
        powers = zip(bases, KINDS[kind], strict=True)
        return math.prod((unit**power for unit, power in powers if power), start=parse(""))

    def from_unit(self, unit: str, kind: str) -> float:
        """The factor that takes a `kind` of quantity from `unit` into these units."""
        return ratio(unit, [self._of(kind)], f"{unit!r} is not a unit of {kind.replace('number', 'strain or ratio')}")

    def from_system(self, other: "Units", kind: str) -> float:
        """The factor that takes a `kind` of quantity from the `other` units into these."""
        return float((1.0 * other._of(kind)).m_as(self._of(kind)))

    def label(self, kind: str | None) -> str:
        """The unit of a `kind` of quantity, as it is printed."""
        if kind is None or kind == "number":
            return ""
        usual = (name for name in _STRESSES if kind == "stress" and abs(self.from_unit(name, kind) - 1) < 1e-9)
        return next(usual, f"{self._of(kind):~P}")


def conversion(units: Units | None, unit: str, kind: str) -> float:
    """The factor that takes a `kind` of quantity from `unit` into `units`. A ratio needs no declared units."""
    if units is None and kind != "number" and not needs_scale(unit):
        raise InputError(
            f"its unit is {unit!r}, so the config must declare the model's, "
            'as in units = { length = "mm", force = "N", time = "s" }'
        )
    return (units or Units("m", "N")).from_unit(unit, kind)
