"""The configs of configs/verification against their references."""

import numpy as np
import pytest

import jaxfem as jf
from tests.scenes import ROOT, reference


def case(name, *overrides):
    return jf.read_config(ROOT / "configs" / "verification" / f"{name}.toml", overrides)


def shown(value):
    print(f"ours: {value}")
    return value


def test_the_waisted_bar_matches_calculix():
    run, expected = case("waisted_bar").simulate(), reference("calculix/waisted_bar.json")
    for ours, key in ((run.observed["force"][1:, 0], "grip_reaction"), (run.state.displacement, "final_displacement")):
        assert shown(np.abs(ours - np.array(expected[key])).max() / np.abs(expected[key]).max()) < 1e-5


def test_nafems_le10():
    assert shown(case("le10").simulate().observed["stress"][-1, 0, 1, 1]) == pytest.approx(-5.38e6, rel=0.02)


def test_the_thick_cylinder_reaches_its_limit_pressure():
    config = case("thick_cylinder")
    bore = config.model.mesh.nodes("inner")
    outwards = config.model.mesh.points[bore, :2] / 10
    pressure = np.sum(config.simulate().state.reaction[bore, :2] * outwards) / (np.pi / 2 * 10)
    assert shown(pressure) == pytest.approx(2 / np.sqrt(3) * 240 * np.log(2), rel=0.01)


def test_cooks_membrane():
    assert 0.98 * 6.97 < shown(case("cook").simulate().observed["corner"][-1, 1]) < 1.02 * 7.09


@pytest.mark.parametrize(("element", "margin"), [("hex8", 0.02), ("tet4", 0.04)])
def test_the_taylor_bar(element, margin):
    observed = case("taylor_bar", f"mesh.element={element}").simulate().observed
    assert (1 - margin) * 6.95 < shown(3.2 + 1e3 * observed["foot"][-1, 0]) < (1 + margin) * 7.14
    np.testing.assert_allclose(observed["energy"] + observed["dissipated"], observed["energy"][0], rtol=0.02)


def test_hertz():
    force = 4 * case("hertz").simulate().observed["force"][-1, 2]
    assert shown(force) == pytest.approx(4 / 3 * 1000 / (1 - 0.3**2) * 100**0.5 * 0.01**1.5, rel=0.05)


@pytest.mark.parametrize("stepping", [["integrator=Explicit"], ["integrator=Newmark", "substeps=20"]], ids=str)
def test_a_block_slides_above_the_friction_angle_and_sticks_below_it(stepping):
    sliding, sticking = (
        case("sliding_block", *stepping, f"conditions.0.friction={friction}").simulate().observed["centre"][:, 0]
        for friction in (0.3, 0.7)
    )
    exact = (4.905 - 0.3 * 8.495709) * np.linspace(0, 0.5, 11) ** 2 / 2
    shown((sliding[-1], exact[-1], np.abs(sticking).max()))
    np.testing.assert_allclose(sliding, exact, rtol=0.02)
    assert np.abs(sticking).max() < 1e-3 * exact[-1]


def test_one_cell_is_one_point():
    config = case("one_point")
    observed = config.simulate().observed
    stresses = jf.uniaxial(config.model.material, observed["strain"][:, 0, 0, 0])
    np.testing.assert_allclose(observed["stress"][:, 0, 0, 0], stresses, atol=1e-6)


def test_the_published_s355_parameters_give_the_published_error(public_data):
    table = public_data("measurements/steel_s355_cyclic/example_1.csv")
    strain, measured = np.loadtxt(table, delimiter=",", skiprows=1).T
    path = np.cumsum(np.abs(np.diff(strain, prepend=0)))
    misfit = jf.uniaxial(case("one_point").model.material, strain) - measured
    assert shown(np.sqrt(np.trapezoid(misfit**2, path) / np.trapezoid(measured**2, path))) == pytest.approx(
        0.0642, abs=5e-4
    )
