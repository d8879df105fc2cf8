"""Specimens that a tool, a chuck or a pump drives, against closed forms and CalculiX."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import integrate, optimize

import jaxfem as jf
from jaxfem.fitting.experiments.slack import first_touch
from tests.scenes import called

CALCULIX = Path(__file__).parent.parent / "reference/calculix"
ELASTIC = jf.Elastic(2e5, 0.3)
STEEL = jf.J2(young=2e5, poisson=0.3, yield_stress=300, hardening=1000)
SHEAR = 2e5 / 2.6
PLANE_MODULUS = 2e5 / 0.91
RAMP = np.linspace(0, 1, 41)


def predicted(test, model):
    return jf.predict(test, model)["0"]


def test_a_ball_gives_hertzs_force_after_a_gap_whatever_the_signs():
    travel = np.linspace(0, 1.3e-3, 66)
    force = 4 / 3 * PLANE_MODULUS * np.sqrt(2) * np.clip(travel - 3e-4, 0, None) ** 1.5
    found = predicted(
        jf.Indentation(-(travel + 1e-5 * force), -force, radius=2, compliance=1e-5, increments=6), ELASTIC
    )
    assert found.nuisance["slack"] == pytest.approx(3e-4, rel=0.02)
    assert found.left_out["slack or toe at the start"] > 10
    assert found.misfit < 0.015


@pytest.mark.long
def test_a_cone_gives_sneddons_force():
    angle = np.radians(88)  # so blunt that the strains are small
    force = 2 / np.pi * PLANE_MODULUS * np.tan(angle) * (0.01 * RAMP) ** 2
    assert predicted(jf.Indentation(0.01 * RAMP, force, angle=angle), ELASTIC).misfit < 0.02


@pytest.mark.long
@pytest.mark.parametrize("name", ["compression", "torsion"])
def test_a_template_gives_the_yield_and_hardening_of_calculix_or_the_closed_form(name, tmp_path):
    assert called("init", name, cwd=tmp_path).returncode == 0
    found = json.loads(called("fit", f"{name}.toml", "--json", cwd=tmp_path).stdout)["fit"]["values"]
    assert found["material.yield_stress"] == pytest.approx(300, rel=0.01)
    assert found["material.hardening"] == pytest.approx(1000, rel=0.03)


@pytest.mark.long
def test_the_intervals_from_a_ball_hold_calculixs_yield_and_hardening(tmp_path):
    assert called("init", "indentation", cwd=tmp_path).returncode == 0
    found = json.loads(called("fit", "indentation.toml", "--json", cwd=tmp_path).stdout)["fit"]["intervals"]
    for truth, (low, high) in zip((300, 1000), found.values(), strict=True):
        assert 0.7 * truth < low < truth < high < 1.4 * truth


@pytest.mark.long
def test_a_cylinder_between_rough_platens_has_calculixs_force_and_barrel():
    known = json.loads((CALCULIX / "upsetting.json").read_text())
    test = jf.Compression(known["displacement"], known["force"], diameter=10, height=15, friction=0.15)
    barrel = np.array(known["barrel"])[:-1] * [1, -1]  # the half that is not meshed
    found = jf.predict({"force": test, "barrel": jf.Scan(barrel, after=test)}, STEEL)
    assert found["force"].misfit < 0.01
    assert np.abs(found["barrel"].residuals).max() < 0.03 * np.ptp(barrel[:, 0]) + 0.01


@pytest.mark.long
def test_a_rubber_ring_between_smooth_platens_stays_uniform():
    stretch = 1 - 0.4 * RAMP
    force = np.pi * (25 - 9) * (stretch - stretch**-2)
    test = jf.Compression(4 * (stretch - 1), force, diameter=10, inner_diameter=6, height=4, friction=0)
    assert predicted(test, jf.NeoHookean(3.0)).misfit < 0.003


@pytest.mark.long
def test_a_beam_on_rollers_has_timoshenkos_stiffness():
    flexibility = 100**3 / (4 * 2e5 * 5 * 4**3) + 100 / (4 * 5 / 6 * SHEAR * 5 * 4)
    test = jf.ThreePointBending(RAMP, RAMP / flexibility, span=100, width=5, thickness=4, radius=5, increments=3)
    assert predicted(test, ELASTIC).misfit < 0.01


def test_a_clamped_plate_has_kirchhoffs_stiffness():
    pressure = 64 * PLANE_MODULUS / 12 / 50**4 * 0.02 * RAMP
    assert predicted(jf.Bulge(0.02 * RAMP, pressure, diameter=100, thickness=1, increments=2), ELASTIC).misfit < 0.01


def membrane(apex_stretch):
    """The height and the pressure of a neo-Hookean disc of unit radius, thickness and shear modulus."""

    def shape(pressure):
        def rates(radius, state):
            along, ring, turn, _ = state
            around = ring / radius
            meridional = along - along**-3 * around**-2
            hoop = around - along**-2 * around**-3
            widening = (along * np.cos(turn) - around) / radius
            pull = (hoop * np.cos(turn) - meridional) / radius - 2 * (along * around) ** -3 * widening
            bend = (pressure * along * around - hoop * np.sin(turn) / radius) / meridional
            return [pull / (1 + 3 * along**-4 * around**-2), along * np.cos(turn), bend, along * np.sin(turn)]

        first = 1e-5
        turn = first * pressure * apex_stretch**2 / 2 / (apex_stretch - apex_stretch**-5)
        return integrate.solve_ivp(rates, (first, 1), [apex_stretch, first * apex_stretch, turn, 0], rtol=1e-8).y[:, -1]

    trials = np.linspace(0.01, 2, 40)
    beyond = next(pressure for pressure in trials if shape(pressure)[1] < 1)
    pressure = optimize.brentq(lambda pressure: shape(pressure)[1] - 1, beyond - 0.052, beyond)
    return shape(pressure)[3], pressure


@pytest.mark.long
def test_a_rubber_membrane_is_blown_past_its_greatest_pressure():
    height, pressure = np.transpose([(0, 0), *map(membrane, np.geomspace(1.05, 6, 24))])
    assert pressure[-1] < 0.95 * pressure.max()
    test = jf.Bulge(50 * height, pressure * 0.2 / 50, diameter=100, thickness=0.2)
    found = predicted(test, jf.NeoHookean(3.0))
    assert len(found.abscissa) == 25
    assert found.misfit < 0.01


def plastic_torque(shear):
    """Of a bar of radius 5, at this `shear` of its surface."""
    first_yield = 300 / np.sqrt(3)
    tangent = 1 / (1 / SHEAR + 3 / 1000)
    core = first_yield / np.maximum(SHEAR * shear, first_yield)
    flowing = first_yield * (1 - tangent / SHEAR) * (1 - core**3) / 3 + tangent * shear * (1 - core**4) / 4
    return 2 * np.pi * 5**3 * (SHEAR * shear * core**4 / 4 + flowing)


def test_a_bar_is_twisted_until_it_flows_and_then_unloaded():
    shear = 0.01 * np.append(RAMP, 1 - 0.2 * RAMP[1:])
    torque = np.append(
        plastic_torque(shear[:41]), plastic_torque(0.01) + np.pi / 2 * 5**3 * SHEAR * (shear[41:] - 0.01)
    )
    found = predicted(jf.Torsion(-10 * shear, -torque, diameter=10, length=50), STEEL)
    assert len(found.abscissa) == 81
    assert found.misfit < 0.005


@pytest.mark.long
@pytest.mark.parametrize("bore", [0, 8])
def test_rubber_has_rivlins_torque(bore):
    torque = np.pi / 32 * (10**4 - bore**4) * 10 * RAMP / 50
    test = jf.Torsion(10 * RAMP, torque, diameter=10, inner_diameter=bore, length=50, increments=4)
    assert predicted(test, jf.NeoHookean(3.0)).misfit < 0.001


@pytest.mark.long
def test_a_meshed_tube_turns_about_its_own_axis():
    tube = jf.moved(jf.cylinder(5, 4, (4, 1, 1), "hex20", inner_radius=4), (20, 10, 0))
    torque = SHEAR * np.pi / 2 * (5**4 - 4**4) / 4 * 1e-3 * RAMP
    test = jf.TorqueAngle(1e-3 * RAMP + 1e-8 * torque, torque, "zmax", "-z", compliance=1e-8, increments=2)
    assert predicted(test, jf.Model(tube, ELASTIC, [jf.Fixed("zmin")])).misfit < 0.001


def tube_and_its_curve():
    tube = jf.rectangle((0.1, 1), (1, 1)).mapped(lambda points: points + np.array([1, 0, 0]))
    inner = 1 + RAMP
    outer = np.sqrt(1 + (inner**2 - 1) / 1.1**2)
    pressure = np.log(inner / outer) + (outer**-2 - inner**-2) / 2
    conditions = [jf.Fixed("ymin", "y"), jf.Fixed("ymax", "y")]
    return jf.Model(tube, jf.NeoHookean(2.0), conditions, section="axisymmetric"), np.pi * (inner**2 - 1), pressure


@pytest.mark.long
def test_a_tubes_modulus_comes_from_pressure_against_volume():
    model, volume, pressure = tube_and_its_curve()
    test = jf.PressureVolume(4 * volume + 3 * pressure, pressure, "xmin", volume_share=0.25, compliance=3)
    assert jf.fit(test, model, {"material.young": 2}).values["material.young"] == pytest.approx(3, rel=0.002)


@pytest.mark.long
def test_a_config_drives_a_tool_on_its_own_mesh(tmp_path):
    rows = "".join(f"{0.001 * share:g},{2e5 * 6 * 0.001 * share / 4:g}\n" for share in RAMP)
    (tmp_path / "press.csv").write_text(f"Travel,Load\n{rows}")
    (tmp_path / "press.toml").write_text("""
        units = { length = "mm", force = "N", time = "s" }
        mesh = { type = "box", size = [2, 3, 4], divisions = [1, 1, 1], element = "hex8" }
        material = { type = "Elastic", young = "200 GPa", poisson = 0.3 }
        conditions = [
            { type = "Fixed", set = "xmin", axes = "x" },
            { type = "Fixed", set = "ymin", axes = "y" },
            { type = "Fixed", set = "zmin", axes = "z" },
        ]
        [experiments.press]
        type = "ForceDisplacement"
        path = "press.csv"
        displacement = "Travel"
        force = "Load"
        set = "zmax"
        axis = "-z"
        tool = { type = "RigidPlane", point = [0, 0, "0.4 cm"], normal = [0, 0, -1] }
    """)
    config = jf.read_config(tmp_path / "press.toml")
    assert jf.predict(config.experiments(), config.model)["press"].misfit < 0.002
    with pytest.raises(jf.InputError, match="takes the tool away"):
        jf.read_config(tmp_path / "press.toml", ["experiments.press.axis=z"]).experiments()


@pytest.mark.parametrize("name", ["indentation", "compression", "bending", "bulge", "torsion"])
def test_a_template_is_read_and_its_own_toe_is_not_taken_for_slack(name, tmp_path):
    assert called("init", name, cwd=tmp_path).returncode == 0
    config = jf.read_config(tmp_path / f"{name}.toml")
    (test,) = config.experiments().values()
    comparison = test.prepare(config.model, 0, 1)
    assert not any(comparison.readings.left_out.values())
    assert not comparison.nuisance


@pytest.mark.parametrize("power", [1, 1.2, 1.5, 2])
@pytest.mark.parametrize("gap", [0, 0.3])
def test_the_first_touch_is_found_under_noise(power, gap):
    travel = np.linspace(0, 1 + gap, 400)
    load = np.clip(travel - gap, 0, None) ** power + 1e-3 * np.random.default_rng(0).normal(size=400)
    found = first_touch(travel, load)
    assert (found.value if found else 0) == pytest.approx(gap, abs=0.02)


@pytest.mark.parametrize(
    ("make", "dimensions", "message"),
    [
        (jf.Indentation, {}, "radius of a ball, or the angle"),
        (jf.Indentation, {"radius": 0.5}, "beyond the ball's radius"),
        (jf.Indentation, {"angle": 70.3}, "in radians"),
        (jf.Indentation, {"radius": 5, "thickness": 0.8}, "beyond the thickness"),
        (jf.Indentation, {"radius": 5, "diameter": 6}, "the imprint is about 6 wide"),
        (jf.Indentation, {"radius": 5, "compliance": 2}, "no travel"),
        (jf.Compression, {"diameter": 10, "height": 0.015, "friction": 0}, "beyond the height"),
        (jf.Compression, {"diameter": 10, "height": 15, "friction": -1}, "friction cannot be negative"),
        (jf.Compression, {"diameter": -10, "height": 15, "friction": 0}, "diameter must be"),
        (jf.ThreePointBending, {"span": 20, "width": 9, "thickness": 4, "radius": 5}, "at least 28"),
        (jf.Bulge, {"diameter": 100, "thickness": 1, "friction": 0.1}, "needs a die_radius"),
        (jf.Bulge, {"diameter": 1, "thickness": 100}, "is no sheet"),
        (jf.Torsion, {"diameter": 10, "length": 50, "inner_diameter": 10}, "below the diameter"),
        (jf.Torsion, {"diameter": 10, "length": 0.05}, "check the dimensions and the units"),
    ],
)
def test_dimensions_that_cannot_be_are_refused(make, dimensions, message):
    with pytest.raises(jf.InputError, match=message):
        make(RAMP, RAMP, **dimensions)


def test_a_symmetric_mesh_refuses_an_anisotropic_material():
    wood = jf.LinearElastic(jf.Orthotropic([900, 200, 100], [0.3] * 3, [100] * 3))
    with pytest.raises(jf.InputError, match="symmetry of an isotropic material"):
        jf.predict(jf.Torsion(RAMP, RAMP, diameter=10, length=50), wood)
