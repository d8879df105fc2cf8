"""Units: jaxfem computes in any consistent system, and converts what it reads into the one that a config declares."""

import dataclasses
import functools
import math
import re
from typing import Any

from jaxfem.errors import InputError

KINDS = {
    "number": (0, 0, 0),
    "length": (1, 0, 0),
    "force": (0, 1, 0),
    "time": (0, 0, 1),
    "stress": (-2, 1, 0),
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
# In a laboratory's file, MM and Mm are never megametres, nor is mpa a millipascal.
_SPELLINGS = {
    name.casefold(): name for name in (*_STRESSES, "m", "mm", "cm", "µm", "um", "in", "s", "ms", "sec", "min")
}
_SPELLINGS |= {name.casefold(): name for name in ("N", "kN", "lbf", "kip", "kips", "kgf", "percent")}
_SPELLINGS |= {"strain": "dimensionless", "microstrain": "ppm", "με": "ppm", "ustrain": "ppm"}
_SPELLINGS |= {"mil": "thou", "mils": "thou", "msi": "Mpsi", "lbs": "lb"}
_FACTOR = r"(?:[^\W\d²³]+|%|1)(?:(?:\^|\*\*)?-?[1-4]|[²³])?"
_UNIT = re.compile(rf"{_FACTOR}(?:\s*[*/· ]\s*{_FACTOR}){{0,3}}")


@functools.cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


def parse(text: str) -> Any:
    """A pint unit, or None if the text is not one."""
    if text.strip() in ("", "-", "–", "1"):
        return _registry().dimensionless
    text = text.strip().removesuffix(".").replace("‰", "permille")
    if not _UNIT.fullmatch(text) or "mPa" in text:  # pint would work out any arithmetic; mPa is usually a slip
        return None
    spelled = re.sub(r"[^\W\d²³]+", lambda word: _SPELLINGS.get(word[0].casefold(), word[0]), text)
    try:
        return _registry().parse_units(re.sub(r"(?<=[^\W\d])(-?\d)", r"**\1", spelled))
    except Exception:  # it raises many kinds
        return None


def is_common(text: str) -> bool:
    """Whether a word at the end of a column's name must be its unit. To pint, nearly any letter is one."""
    words = re.findall(r"[^\W\d²³]+", text)
    known = all(word in ("N", "m", "s") or (len(word) > 1 and word.casefold() in _SPELLINGS) for word in words)
    return text.casefold() not in ("", "min", "strain", "1", "-", "–") and known and parse(text) is not None


def factor(unit: str, to: str) -> float:
    """How many of `to` make one `unit`."""
    source, wanted = parse(unit), parse(to)
    for text in (text for text, found in ((unit, source), (to, wanted)) if found is None):
        raise InputError(f"{text!r} is not a known unit")
    return _ratio(source, wanted, f"{unit!r} cannot be converted to {to!r}")


def _ratio(source: Any, wanted: Any, fault: str) -> float:
    if source.dimensionality == parse("kg").dimensionality and wanted.dimensionality == parse("N").dimensionality:
        source = source * _registry().standard_gravity  # a load in lb or kg is a weight
    if source.dimensionality != wanted.dimensionality:
        raise InputError(fault)
    return float(_registry().Quantity(1.0, source).m_as(wanted))


@dataclasses.dataclass(frozen=True)
class Units:
    """Those of every plain number in a config and in its results. Mass and the rest follow from these three."""

    length: str
    force: str
    time: str = "s"

    def __post_init__(self) -> None:
        for kind, example in (("length", "m"), ("force", "N"), ("time", "s")):
            if not isinstance(unit := getattr(self, kind), str):
                raise InputError(f"{kind} must be a unit, such as {example!r}, not {unit!r}")
            factor(unit, example)

    def _of(self, kind: str) -> Any:
        powers = zip(map(parse, dataclasses.astuple(self)), KINDS[kind], strict=True)
        return math.prod((unit**power for unit, power in powers if power), start=parse(""))

    def from_unit(self, unit: str, kind: str) -> float:
        """The factor that takes a `kind` of quantity from `unit` into these units."""
        if (source := parse(unit)) is None:
            raise InputError(f"{unit!r} is not a known unit")
        return _ratio(source, self._of(kind), f"{unit!r} is not a unit of {kind.replace('number', 'strain or ratio')}")

    def from_system(self, other: "Units", kind: str) -> float:
        return _ratio(other._of(kind), self._of(kind), "")

    def label(self, kind: str | None) -> str:
        if kind == "stress":
            for name in (name for name in _STRESSES if abs(self.from_unit(name, kind) - 1) < 1e-9):
                return name
        return "" if kind in (None, "number") else f"{self._of(str(kind)):~P}"


def conversion(units: Units | None, unit: str, kind: str) -> float:
    """As `Units.from_unit`. A ratio needs no declared units."""
    if units is None and kind != "number":
        raise InputError(
            f"its unit is {unit!r}, so the config must declare the model's, "
            'as in units = { length = "mm", force = "N", time = "s" }'
        )
    return (units or Units("m", "N")).from_unit(unit, kind)
