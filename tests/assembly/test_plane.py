"""Plane stress, plane strain and axisymmetry, against closed forms."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxfem as jf
from jaxfem.basis import PLANE_ELEMENTS

SECTIONS = ("plane_stress", "plane_strain", "axisymmetric")
YOUNG = 1000.0
ROLLERS = [jf.Fixed("xmin", "x"), jf.Fixed("ymin", "y")]


def cases(*choices, quick=()):
    """Every combination. All but the `quick` ones are long."""
    return [
        pytest.param(*case, marks=() if case in quick else pytest.mark.long) for case in itertools.product(*choices)
    ]


def quarter_ring(element, count):
    """From a radius of 1 at xmin to 2 at xmax, and from the x axis at ymin to the y axis at ymax."""

    def bent(points):
        return (1 + points[:, :1]) * np.column_stack([np.cos(points[:, 1]), np.sin(points[:, 1])])

    count *= 3 if element in ("tri3", "quad4") else 1
    return jf.rectangle((1, np.pi / 2), (count, count), element).mapped(bent)


def distorted(element):
    """Two by two cells, of a rectangle 2 by 1, whose inner corner is off the centre."""
    linear = jf.rectangle((2, 1), (2, 2), "tri3" if "tri" in element else "quad4")
    mesh = linear.mapped(lambda points: points + np.all(points == (1, 0.5, 0), axis=1)[:, None] * (0.3, -0.1, 0))
    return mesh if element in mesh.cells else jf.second_order(mesh, complete=element == "quad9")


def solved(model, integrator=None, times=(0.0, 1.0), **observe):
    run = jf.simulate(model, integrator or jf.QuasiStatic(), times, observe=observe)
    return {name: np.asarray(values[-1]) for name, values in run.observed.items()}


@pytest.mark.parametrize(
    ("section", "element"),
    cases(
        SECTIONS, PLANE_ELEMENTS, quick=[("axisymmetric", "quad4"), ("plane_strain", "tri3"), ("plane_stress", "quad9")]
    ),
)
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


@pytest.mark.parametrize("element", cases(PLANE_ELEMENTS, quick=[("quad8",)]))
def test_a_thick_sphere_of_rubber_does_not_lock(element):
    mesh = quarter_ring(element, 4)
    # Green and Zerna: p = G [2/λ + 1/(2λ⁴)] between the stretches inside and outside.
    stretches = np.array([1.3, np.cbrt(1 + (1.3**3 - 1) / 8)])
    pressure = np.diff(2 / stretches + 0.5 / stretches**4)[0]
    conditions = [jf.Fixed("ymin", "y"), jf.Pressure("xmin", jf.Curve([0, 1], [0, pressure]))]
    model = jf.Model(mesh, jf.NeoHookean(3.0, bulk=1e4), conditions, section="axisymmetric")
    found = solved(model, inside=jf.Probe([(1, 0), (0, 1)]))["inside"]
    np.testing.assert_allclose(found, 0.3 * np.eye(2, 3), atol=0.01)
    assert found[1, 0] == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize(
    ("section", "element"), cases(SECTIONS[:2], ["quad4", "tri6", "quad8", "quad9"], quick=[("plane_strain", "quad4")])
)
def test_one_layer_of_long_cells_bends_exactly(section, element):
    mesh = jf.rectangle((20, 1), (2, 1), element).with_sets({"corner": jf.Nearest((0, 0))})
    turn = jf.Prescribed("xmax", x=0.02 * (0.5 - mesh.exact_points[mesh.nodes("xmax"), 1]))
    law = jf.Elastic(YOUNG, 0.499, kinematics="small")
    model = jf.Model(mesh, law, [jf.Fixed("xmin", "x"), jf.Fixed("corner", "y"), turn], section=section)
    moment = solved(model, jf.LinearStatic(), moment=jf.Moment("xmax"))["moment"][2]
    modulus = YOUNG if section == "plane_stress" else YOUNG / (1 - 0.499**2)
    assert moment == pytest.approx(modulus / 12 * 0.001, rel=1e-3)


@pytest.mark.long
@pytest.mark.parametrize("element", ["quad4", "quad8"])
def test_a_thin_disc_bends_as_a_plate(element):
    mesh = jf.rectangle((50, 1), (10, 1), element)
    law = jf.Elastic(YOUNG, 0.3, kinematics="small")
    model = jf.Model(mesh, law, [jf.Fixed("xmax", "y"), jf.Pressure("ymax", 1e-6)], section="axisymmetric")
    sag = solved(model, jf.LinearStatic(), centre=jf.Probe((0, 0)))["centre"][1]
    rigidity = YOUNG / 12 / (1 - 0.3**2)
    assert sag == pytest.approx(-5.3 / 1.3 * 1e-6 * 50**4 / 64 / rigidity, rel=0.01)


@pytest.mark.parametrize("element", cases(["quad4", "tri6"], quick=[("tri6",)]))
def test_a_pressure_acts_on_the_thinned_sheet(element):
    pull = jf.Curve([0, 1], [0, -(2**2 - 2**-4)])  # the Cauchy stress of a neo-Hookean sheet at stretches of 2
    conditions = [*ROLLERS, jf.Pressure("xmax", pull), jf.Pressure("ymax", pull)]
    model = jf.Model(distorted(element), jf.NeoHookean(3.0, bulk=1e7), conditions, section="plane_stress")
    found = solved(model, strain=jf.Strain(), stress=jf.Stress("nodes"))
    np.testing.assert_allclose(found["strain"] - np.log(2) * np.diag([1, 1, -2]), 0, atol=1e-5)
    np.testing.assert_allclose(found["stress"] - (4 - 1 / 16) * np.diag([1, 1, 0]), 0, atol=1e-6)


@pytest.mark.long
@pytest.mark.parametrize("element", PLANE_ELEMENTS)
def test_a_tube_flows_at_its_limit_pressure(element):
    law = jf.J2(2e5, 0.3, yield_stress=200, kinematics="small")
    push = jf.Prescribed("xmin", x=jf.Curve([0, 1], [0, 0.1]), frame=jf.CylindricalAxes())
    conditions = [jf.Fixed("ymin", "y"), jf.Fixed("ymax", "x"), push]
    model = jf.Model(quarter_ring(element, 4), law, conditions, section="plane_strain")
    force = solved(model, force=jf.Reaction("xmin"))["force"]
    np.testing.assert_allclose(force[:2], 2 / 3**0.5 * 200 * np.log(2), rtol=0.01)


@pytest.mark.long
@pytest.mark.parametrize(
    "law",
    [
        jf.J2(2e5, 0.3, yield_stress=200, hardening=1e3),
        jf.Ogden([1.0, 0.02], [1.5, 5.0]),
        jf.Elastic(YOUNG, 0.3),
    ],
    ids=lambda law: type(law).__name__,
)
def test_a_sheet_is_a_brick_with_free_faces(law):
    pull = [*ROLLERS, jf.Prescribed("xmax", x=jf.Curve([0, 1, 2], [0, 0.5, 0.2])), jf.Fixed("ymax", "y")]
    sheet = jf.Model(jf.rectangle(element="quad4"), law, pull, section="plane_stress")
    brick = jf.Model(jf.box(element="hex8"), law, [*pull, jf.Fixed("zmin", "z")])
    observe = {"force": jf.Reaction("xmax"), "strain": jf.Strain(), "energy": jf.Energy("stored")}
    integrator = jf.QuasiStatic(check_stability=False)
    runs = (jf.simulate(each, integrator, np.linspace(0, 2, 11), observe, substeps=1) for each in (sheet, brick))
    jax.tree.map(lambda *both: np.testing.assert_allclose(*both, rtol=1e-6, atol=1e-8), *(run.observed for run in runs))


@pytest.mark.parametrize("integrator", cases([jf.Explicit(), jf.Newmark(), jf.SemiImplicit()]))
def test_a_ring_breathes_at_its_frequency(integrator):
    mesh = jf.moved(jf.rectangle((0.1, 0.1), element="quad4"), shift=(9.95, 0))
    model = jf.Model(mesh, jf.Elastic(YOUNG, 0.3, density=1), [jf.InitialVelocity((0.01, 0))], section="axisymmetric")
    frequency = YOUNG**0.5 / 10
    times = np.linspace(0, np.pi / 2 / frequency, 401)
    found = solved(model, integrator, times, middle=jf.Probe((10, 0.05)), energy=jf.Energy(), momentum=jf.Momentum())
    assert found["middle"][0] == pytest.approx(0.01 / frequency, rel=0.005)
    assert found["energy"] == pytest.approx(2 * np.pi * 10 * 0.01 * 0.01**2 / 2, rel=0.01)
    np.testing.assert_allclose(found["momentum"], 0, atol=1e-12)


@pytest.mark.long
def test_explicit_steps_shorten_as_a_rubber_sheet_stiffens():
    conditions = [*ROLLERS, jf.Prescribed("xmax", x=jf.Curve([0, 1], [0, 3]))]
    mesh = jf.rectangle(divisions=(3, 3), element="quad4")
    law = jf.NeoHookean(3.0, density=1e-3)
    model = jf.Model(mesh, law, conditions, mass_damping=5.0, section="plane_stress", thickness=2)
    force = solved(model, jf.Explicit(), np.linspace(0, 2, 5), force=jf.Reaction("xmax"))["force"]
    assert force[0] == pytest.approx(2 * (4 - 4**-2), rel=1e-3)


@pytest.mark.long
def test_a_spinning_disc_bears_its_weight_and_swells():
    loads = [jf.BodyForce(lambda at: jnp.array([1e-3 * at[0], 0])), jf.Gravity((0, -1e-6))]
    law = jf.Elastic(YOUNG, 0.3, kinematics="small", density=2)
    model = jf.Model(jf.rectangle((10, 0.1), (8, 1)), law, [jf.Fixed("ymin", "y"), *loads], section="axisymmetric")
    found = solved(model, jf.LinearStatic(), rim=jf.Probe((10, 0)), force=jf.Reaction("ymin"))
    assert found["rim"][0] == pytest.approx(0.7 / 4 * 1e-3 * 10**3 / YOUNG, rel=1e-3)
    assert found["force"][1] == pytest.approx(2e-6 * np.pi * 10**2 * 0.1, rel=1e-6)


@pytest.mark.long
@pytest.mark.parametrize("section", ["plane_stress", "axisymmetric"])
@pytest.mark.parametrize("mode", [jax.jacfwd, jax.jacrev])
def test_derivatives_match_differences(section, mode):
    mesh = jf.plate_with_hole((8, 6), 1, (2, 2), "quad4", quarter=True)
    law = jf.J2(2e3, 0.3, yield_stress=5, hardening=100.0)
    model = jf.Model(mesh, law, [*ROLLERS, jf.Pressure("xmax", -6.0)], section=section)

    def reach(values):
        changed = jf.replace(model, {"mesh.points": values[0] * mesh.points, "material.yield_stress": values[1]})
        run = jf.simulate(changed, jf.QuasiStatic(), [0.0, 1.0], {"edge": jf.Displacements("xmax")}, substeps=1)
        return (run.observed["edge"][-1, 0, 0],) * 2

    slopes, values = jax.jit(jax.vmap(mode(reach, has_aux=True)))(np.array([1, 5]) + 1e-6 * np.eye(3, 2, -1))
    np.testing.assert_allclose(slopes[0], (values[1:] - values[0]) / 1e-6, rtol=1e-4)


@pytest.mark.long
@pytest.mark.parametrize(("element", "divisions"), [("quad4", (4, 1)), ("tri3", (40, 8)), ("quad8", (3, 1))])
def test_the_error_estimate_is_that_of_a_cantilevers_deflection(element, divisions):
    law = jf.Elastic(YOUNG, 0.3, kinematics="small")
    conditions = [jf.Fixed("xmin"), jf.Force("xmax", (0, 1))]
    model = jf.Model(jf.rectangle((10, 1), divisions, element), law, conditions, section="plane_stress")
    found = solved(model, jf.LinearStatic(), share=jf.ErrorEstimate(summed=True), tip=jf.Probe((10, 0.5)))
    timoshenko = 4 + 1.2 * 2.6 / 100
    assert 0.6 < found["share"] / (1 - found["tip"][1] / timoshenko) < 1.4


@pytest.mark.long
@pytest.mark.parametrize("section", SECTIONS)
def test_float32_keeps_its_digits_far_from_the_origin(section):
    with jax.enable_x64(False):
        mesh = jf.moved(jf.rectangle((1, 1), (2, 2), "quad4"), shift=(100, 1000))
        conditions = [jf.Fixed("ymin", "y"), jf.Prescribed("ymax", y=0.5)]
        conditions += [jf.Fixed("xmin", "x")] * (section != "axisymmetric")
        model = jf.Model(mesh, jf.NeoHookean(3.0, poisson=0.499), conditions, section=section)
        stress = solved(model, stress=jf.Stress())["stress"]
    np.testing.assert_allclose(stress[:, 1, 1], 1.5**2 - 1.5 ** (-2 if section == "plane_strain" else -1), rtol=0.005)


@pytest.mark.long
def test_devices_share_a_plane_mesh():
    law = jf.Elastic(YOUNG, 0.3, kinematics="small")
    conditions = [jf.Fixed("ymin", "y"), jf.Traction("ymax", (0, 5))]
    model = jf.Model(jf.rectangle((2, 1), (6, 3), "quad4").partitioned(2), law, conditions, section="axisymmetric")
    found = solved(model, jf.LinearStatic(), corner=jf.Probe((2, 1)))
    np.testing.assert_allclose(found["corner"], [-0.003, 0.005, 0], atol=1e-9)


@pytest.mark.long
@pytest.mark.parametrize(
    ("section", "motions"),
    [("axisymmetric", "slide along y\\."), ("plane_strain", "slide along x, y and turn about z\\.")],
)
def test_only_the_motions_that_exist_are_named(section, motions):
    model = jf.Model(jf.moved(jf.rectangle(), shift=(1, 0)), jf.Elastic(YOUNG, 0.3), section=section)
    with pytest.raises(jf.InputError, match=motions):
        solved(model, jf.LinearStatic())
