import math
import subprocess
import sys

import pytest

import jaxfem as jf
from jaxfem.io.quantities import in_units
from jaxfem.io.units import Units, conversion, factor, needs_scale, spellings

POUND = 0.45359237 * 9.80665
PSI = POUND / 25.4**2


@pytest.mark.parametrize(
    ("unit", "to", "expected"),
    [("ksi", "MPa", 6.894757), ("N/mm2", "MPa", 1), ("N/mm²", "Pa", 1e6), ("MPA", "kPa", 1e3), ("Mm", "m", 1e-3),
     ("mm/mm", "%", 100), ("µε", "1", 1e-6), ("lbs", "N", 4.448222), ("g/cm^3", "kg/m3", 1e3), ("1/min", "Hz", 1 / 60)],
)  # fmt: skip
def test_units(unit, to, expected):
    assert factor(unit, to) == pytest.approx(expected)


def test_mass_follows_from_the_declared_units():
    assert Units("mm", "N").from_unit("kg/m^3", "density") == pytest.approx(1e-12)
    assert Units("in", "kip").label("stress") == "ksi"
    with pytest.raises(jf.InputError, match="not a known unit"):
        factor("m**9**9**9", "m")


@pytest.mark.parametrize(
    ("unit", "kind", "expected"),
    [("ton/mm^3", "density", 1), ("t/mm3", "density", 1), ("gr/cm3", "density", 1e-9), ("g/cc", "density", 1e-9),
     ("Mg/m³", "density", 1e-9), ("kg m-3", "density", 1e-12), ("lb/in3", "density", 0.45359237e-3 / 25.4**3),
     ("lbf*s^2/in^4", "density", POUND / 25.4**4), ("mpsi", "stress", 1e6 * PSI), ("Msi", "stress", 1e6 * PSI),
     ("kg/mm2", "stress", 9.80665), ("lb/in2", "stress", PSI), ("lbs/sq in", "stress", PSI), ("mpa", "stress", 1),
     ("N/(mm^2)", "stress", 1), ("N·mm⁻²", "stress", 1), ("daN/mm2", "stress", 10), ("bar", "stress", 0.1),
     ("Kg", "force", 9.80665), ("Newtons", "force", 1), ("daN", "force", 10), ("mN", "force", 1e-3),
     ("MN", "force", 1e6), ("KN", "force", 1e3), ("kp", "force", 9.80665), ("lb", "mass", 0.45359237e-3),
     ("Seconds", "time", 1), ("h", "time", 3600), ("/s", "rate", 1), ("s⁻¹", "rate", 1), ("%/min", "rate", 0.01 / 60),
     ("rad/s", "rate", 1), ("µe", "number", 1e-6), ("µm/m", "number", 1e-6), ("in/in", "number", 1),
     ("-", "number", 1), ("‰", "number", 1e-3), ("mm per min", "velocity", 1 / 60), ("in.", "length", 25.4),
     ("cm²", "area", 100), ("µm/kN", "compliance", 1e-6), ("in/lb", "compliance", 25.4 / POUND),
     ("N.m", "energy", 1e3)],
)  # fmt: skip
def test_units_mean_what_an_engineer_means(unit, kind, expected):
    assert Units("mm", "N").from_unit(unit, kind) == pytest.approx(expected, rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("unit", "kind", "message"),
    [("px", "length", "scale"), ("counts", "number", "scale"), ("mV/V", "number", "scale"), ("V", "force", "scale"),
     ("cycles", "number", "not a unit of strain"), ("deg", "number", "not a unit of strain"),
     ("rad", "number", "not a unit of strain"), ("rpm", "velocity", "not a unit of velocity"),
     ("ton", "force", "two meanings"), ("ton/in2", "stress", "two meanings"), ("mPa", "stress", "two meanings"),
     ("mn", "force", "two meanings"), ("pt", "length", "not a known unit"), ("dB", "number", "not a known unit"),
     ("g", "acceleration", "not a unit of acceleration"), ("((m^4)^4)^4", "length", "not a known unit")],
)  # fmt: skip
def test_a_unit_with_no_sure_meaning_is_refused(unit, kind, message):
    with pytest.raises(jf.InputError, match=message):
        conversion(Units("mm", "N"), unit, kind)


def test_every_listed_spelling_is_known_to_pint():
    for word in spellings._NAMES.keys() - spellings.AMBIGUOUS.keys():
        assert factor(word, word) == pytest.approx(1), word


def test_raw_readings():
    assert all(map(needs_scale, ["px", "Pixels", "counts", "V", "mV/V", "mA"]))
    assert not any(map(needs_scale, ["mm", "%", "deg", "step", ""]))
    assert factor("mV", "V") == pytest.approx(1e-3)


def test_angles_and_temperatures():
    assert factor("Hz", "rad/s") == pytest.approx(2 * math.pi)
    assert factor("rpm", "Hz") == pytest.approx(1 / 60)
    assert factor("°", "rad") == pytest.approx(math.pi / 180)
    assert factor("°C", "degC") == 1
    with pytest.raises(jf.InputError, match="by a factor"):
        factor("°C", "K")


def test_a_force_declared_as_a_mass_is_its_weight():
    assert Units("in", "lb").label("stress") == "psi"
    assert Units("mm", "N").from_system(Units("in", "lb"), "force") == pytest.approx(POUND)
    assert Units("mm", "kg").from_unit("N", "force") == pytest.approx(1 / 9.80665)


def test_area_and_compliance_in_a_config():
    found = in_units({"area": "25 mm^2", "compliance": "20 µm/kN"}, Units("m", "N"))
    assert found == pytest.approx({"area": 25e-6, "compliance": 2e-8}, rel=1e-9, abs=0)


def test_importing_the_package_imports_no_file_reader():
    code = "import sys, jaxfem; print(*{'pint', 'pandas', 'openpyxl', 'xlrd'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"
