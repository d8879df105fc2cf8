"""Plane stress, plane strain and axisymmetry, against closed forms."""

import numpy as np
import pytest

import jaxfem as jf
from jaxfem.basis import PLANE_ELEMENTS

YOUNG = 1000.0
ROLLERS = [jf.Fixed("xmin", "x"), jf.Fixed("ymin", "y")]


def distorted(element):
    """Two by two cells, of a rectangle 2 by 1, whose inner corner is off the centre."""
    linear = jf.rectangle((2, 1), (2, 2), "tri3" if "tri" in element else "quad4")
    mesh = linear.mapped(lambda points: points + np.all(points == (1, 0.5, 0), axis=1)[:, None] * (0.3, -0.1, 0))
    return mesh if element in mesh.cells else jf.second_order(mesh, complete=element == "quad9")


def solved(model, integrator=None, times=(0.0, 1.0), **observe):
    run = jf.simulate(model, integrator or jf.QuasiStatic(), times, observe=observe)
    return {name: np.asarray(values[-1]) for name, values in run.observed.items()}


@pytest.mark.parametrize("element", PLANE_ELEMENTS)
@pytest.mark.parametrize("section", ["plane_stress", "plane_strain", "axisymmetric"])
def test_a_distorted_patch_takes_a_uniform_stress(section, element):
    conditions = [*ROLLERS, jf.Pressure("xmax", 3.0), jf.Traction("ymax", (0, 5.0))]
    thickness = None if section == "axisymmetric" else 0.4
    law = jf.Elastic(YOUNG, 0.47, kinematics="small")
    model = jf.Model(distorted(element), law, conditions, section=section, thickness=thickness)
    found = solved(model, jf.LinearStatic(), stress=jf.Stress(), strain=jf.Strain(), force=jf.Reaction("ymin"))
    across = {"plane_stress": 0, "plane_strain": 0.47 * 2, "axisymmetric": -3}[section]
    stress = np.diag([-3, 5, across])
    strain = (1.47 * stress - 0.47 * stress.trace() * np.eye(3)) / YOUNG
    np.testing.assert_allclose(found["stress"] - stress, 0, atol=1e-8)
    np.testing.assert_allclose(found["strain"] - strain, 0, atol=1e-11)
    np.testing.assert_allclose(found["force"], [0, -5 * (0.8 if thickness else 4 * np.pi), 0], atol=1e-8)


@pytest.mark.parametrize("element", PLANE_ELEMENTS)
def test_a_thick_sphere_of_rubber_does_not_lock(element):
    def to_shell(points):
        radius, angle = 1 + points[:, 0], points[:, 1]
        return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])

    count = 12 if element in ("tri3", "quad4") else 4
    mesh = jf.rectangle((1, np.pi / 2), (count, count), element).mapped(to_shell)
    # Green and Zerna: p = G [2/λ + 1/(2λ⁴)] between the stretches inside and outside.
    stretches = np.array([1.3, np.cbrt(1 + (1.3**3 - 1) / 8)])
    pressure = np.diff(2 / stretches + 0.5 / stretches**4)[0]
    conditions = [jf.Fixed("ymin", "y"), jf.Pressure("xmin", jf.Curve([0, 1], [0, pressure]))]
    model = jf.Model(mesh, jf.NeoHookean(3.0, bulk=1e4), conditions, section="axisymmetric")
    found = solved(model, inside=jf.Probe([(1, 0), (0, 1)]))["inside"]
    np.testing.assert_allclose(found, 0.3 * np.eye(2, 3), atol=0.01)
    assert found[1, 0] == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("element", ["quad4", "tri6", "quad8", "quad9"])
@pytest.mark.parametrize("section", ["plane_stress", "plane_strain"])
def test_one_layer_of_long_cells_bends_exactly(section, element):
    mesh = jf.rectangle((20, 1), (2, 1), element).with_sets({"corner": jf.Nearest((0, 0))})
    turn = jf.Prescribed("xmax", x=0.02 * (0.5 - mesh.exact_points[mesh.nodes("xmax"), 1]))
    law = jf.Elastic(YOUNG, 0.499, kinematics="small")
    model = jf.Model(mesh, law, [jf.Fixed("xmin", "x"), jf.Fixed("corner", "y"), turn], section=section)
    moment = solved(model, jf.LinearStatic(), moment=jf.Moment("xmax"))["moment"][2]
    modulus = YOUNG if section == "plane_stress" else YOUNG / (1 - 0.499**2)
    assert moment == pytest.approx(modulus / 12 * 0.001, rel=1e-3)


@pytest.mark.parametrize("element", ["quad4", "quad8"])
def test_a_thin_disc_bends_as_a_plate(element):
    mesh = jf.rectangle((50, 1), (10, 1), element)
    law = jf.Elastic(YOUNG, 0.3, kinematics="small")
    model = jf.Model(mesh, law, [jf.Fixed("xmax", "y"), jf.Pressure("ymax", 1e-6)], section="axisymmetric")
    sag = solved(model, jf.LinearStatic(), centre=jf.Probe((0, 0)))["centre"][1]
    rigidity = YOUNG / 12 / (1 - 0.3**2)
    assert sag == pytest.approx(-5.3 / 1.3 * 1e-6 * 50**4 / 64 / rigidity, rel=0.01)


@pytest.mark.parametrize("element", ["quad4", "tri6"])
def test_a_pressure_acts_on_the_thinned_sheet(element):
    pull = jf.Curve([0, 1], [0, -(2**2 - 2**-4)])  # the Cauchy stress of a neo-Hookean sheet at stretches of 2
    conditions = [*ROLLERS, jf.Pressure("xmax", pull), jf.Pressure("ymax", pull)]
    model = jf.Model(distorted(element), jf.NeoHookean(3.0, bulk=1e7), conditions, section="plane_stress")
    found = solved(model, strain=jf.Strain(), stress=jf.Stress("nodes"))
    np.testing.assert_allclose(found["strain"] - np.log(2) * np.diag([1, 1, -2]), 0, atol=1e-5)
    np.testing.assert_allclose(found["stress"] - (4 - 1 / 16) * np.diag([1, 1, 0]), 0, atol=1e-6)
