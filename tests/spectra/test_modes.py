import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.optimize import brentq

import jaxfem as jf

YOUNG, DENSITY = 2e5, 8e-9
STEEL = jf.Elastic(YOUNG, 0, density=DENSITY)
CLAMPED = np.array([1.875104, 4.694091])  # kL of a cantilever
FREE = 4.730041


def bending(root, length, thickness):
    """Euler and Bernoulli's frequency of a rectangular beam."""
    return root**2 / (2 * np.pi * length**2) * thickness * np.sqrt(YOUNG / DENSITY / 12)


def beam(conditions=(), material=STEEL, size=(100, 1, 1)):
    return jf.Model(jf.box(size, (10, 1, 1), "hex20"), material, conditions)


def strip(conditions, material=STEEL, size=(100, 1), **options):
    mesh = jf.rectangle(size, (50, 1)).with_sets({"left": jf.Nearest((0, size[1] / 2, 0))})
    return jf.Model(mesh, material, conditions, **{"section": "plane_stress"} | options)


def test_nafems_fv52():
    mesh = jf.box((10, 10, 1), (4, 4, 1), "hex20")
    x, y, z = mesh.exact_points.T
    mesh = mesh.with_sets({"edges": (z == 0) & ((x % 10 == 0) | (y % 10 == 0))})
    found = jf.modes(jf.Model(mesh, jf.Elastic(2e11, 0.3, density=8000), [jf.Fixed("edges", "z")]), 8)
    np.testing.assert_allclose(found.frequencies, [0, 0, 0, 44.762, 110.52, 110.52, 169.08, 193.93], rtol=1e-3)
    # The rigid modes of unit modal mass come first, and a translation is among them.
    np.testing.assert_allclose(found.shapes[:3, :, 2], 0, atol=1e-9)
    assert np.abs(found.shapes[:3]).max(axis=(1, 2)).min() == pytest.approx((100 * 8000) ** -0.5, rel=1e-5)


def test_a_cantilever_in_the_plane_has_its_frequencies_shapes_and_slopes():
    model = strip([jf.Fixed("xmin")])
    found = jf.modes(model, 2)
    np.testing.assert_allclose(found.frequencies, bending(CLAMPED, 100, 1), rtol=0.005)
    k = CLAMPED[0] * model.mesh.exact_points[:, 0] / 100
    shape = np.cosh(k) - np.cos(k) - 0.734096 * (np.sinh(k) - np.sin(k))
    np.testing.assert_allclose(found.shapes[0, :, 1] * np.sqrt(100 * DENSITY), shape, atol=0.005)

    def frequencies(young):
        return jf.modes(jf.replace(model, {"material.young": young}), 2).frequencies

    np.testing.assert_allclose(jax.jacfwd(frequencies)(YOUNG), found.frequencies / (2 * YOUNG), rtol=1e-7)


@pytest.mark.parametrize("kinematics", ["corotational", pytest.param("small", marks=pytest.mark.long)])
def test_a_taut_strip_rises_with_its_tension(kinematics):
    steel = jf.replace(STEEL, {"kinematics": kinematics})
    for tension in (-10, 20, 200):
        ends = [jf.Fixed("left", "x"), jf.Fixed("xmin", "y"), jf.Fixed("xmax", "y")]
        model = strip([*ends, jf.Force("xmin", (-tension, 0)), jf.Force("xmax", (tension, 0))], steel)
        state = jf.simulate(model, jf.QuasiStatic(), [0, 1]).state
        orders = np.array([1, 2])
        exact = np.sqrt(bending(orders * np.pi, 100, 1) ** 2 + (orders / 200) ** 2 * tension / DENSITY)
        np.testing.assert_allclose(jf.modes(model, 2, state).frequencies, exact, rtol=0.005)


@pytest.mark.long
@pytest.mark.parametrize("x64", [True, False])
def test_a_free_bar_has_six_rigid_modes_and_then_a_pair(x64):
    with jax.enable_x64(x64):
        bar = beam(material=jf.Elastic(YOUNG, 0, density=DENSITY), size=(50, 1, 1))
        frequencies = jf.modes(bar, 8).frequencies
    np.testing.assert_allclose(frequencies, [0] * 6 + [bending(FREE, 50, 1)] * 2, rtol=0.005)


@pytest.mark.long
@pytest.mark.parametrize("derivative", [jax.jacfwd, jax.jacrev])
def test_a_repeated_frequency_has_the_slope_of_a_central_difference(derivative):
    model = beam()

    def frequencies(changes):
        points = model.mesh.points.at[:, 1].multiply(changes[0])
        changed = jf.replace(model, {"mesh.points": points, "material.young": YOUNG * changes[1]})
        return jf.modes(changed, 7).frequencies

    slopes = jax.jit(derivative(frequencies))(jnp.ones(2))
    # Only one of the pair bends across the width, and the second lies beyond the count.
    np.testing.assert_allclose(slopes, np.outer([0] * 6 + [bending(FREE, 100, 1)], [0.5, 0.5]), rtol=0.005)


@pytest.mark.long
@pytest.mark.parametrize("element", ["hex8", "tet10"])
def test_derivatives_of_frequencies_and_shapes_pass_through_a_state(element):
    mesh = jf.box((6, 1, 0.7), (4, 1, 1), element)
    weights = np.random.default_rng(0).normal(size=mesh.points.shape)

    def measures(values):
        young, force, mass = values
        conditions = [jf.Fixed("xmin"), jf.Force("xmax", force * jnp.array([1, 0.05, 0])), jf.PointMass("xmax", mass)]
        model = jf.Model(mesh, jf.NeoHookean(young, 0.4, density=1), conditions)
        found = jf.modes(model, 3, jf.simulate(model, jf.QuasiStatic(), [0, 1], substeps=2).state)
        return jnp.concatenate([found.frequencies, jnp.sum(found.shapes * weights, axis=(1, 2))])

    at = jnp.array([100.0, 3.0, 0.5])
    differences = np.transpose([(measures(at + h) - measures(at - h)) / (2 * h.sum()) for h in 1e-3 * np.diag(at)])
    np.testing.assert_allclose(jax.jacfwd(measures)(at), differences, rtol=1e-3, atol=1e-6)
    if element == "hex8":
        np.testing.assert_allclose(jax.grad(lambda at: measures(at).sum())(at), differences.sum(axis=0), rtol=1e-3)


@pytest.mark.long
def test_a_second_derivative_follows_the_change_of_shape():
    def frequency(share):
        model = strip([jf.Fixed("xmin"), jf.Fixed("ymin", "y"), jf.PointMass("xmax", share * 100 * DENSITY)])
        return jf.modes(model, 1).frequencies[0] * 200 * np.pi / np.sqrt(YOUNG / DENSITY)

    roots = [brentq(lambda k, share=share: k * np.tan(k) - 1 / share, 0, 1.57) for share in (0.49, 0.5, 0.51)]
    assert jax.hessian(frequency)(0.5) == pytest.approx(np.diff(roots, 2)[0] / 0.01**2, rel=2e-3)


@pytest.mark.long
def test_modes_under_vmap_and_a_failure_under_jit():
    model = strip([jf.Fixed("xmin")])
    lowest = jax.jit(jax.vmap(lambda density: jf.modes(jf.replace(model, {"material.density": density}), 1)))
    found = lowest(DENSITY * jnp.array([1, 4, -1]))
    exact = bending(CLAMPED[0], 100, 1) * np.array([1, 0.5, np.nan])
    np.testing.assert_allclose(found.frequencies[:, 0], exact, rtol=0.002, equal_nan=True)


@pytest.mark.long
def test_an_equation_and_a_point_mass_make_an_oscillator():
    mesh = jf.rectangle((100, 1), (10, 1)).with_sets({"tip": jf.Nearest((100, 0, 0))})
    conditions = [jf.Fixed("xmin"), jf.Fixed("ymin", "y"), jf.Equation(["xmax", "tip"], "x", [1, -1])]
    model = jf.Model(mesh, STEEL, [*conditions, jf.PointMass("tip", 200 * DENSITY)], section="plane_stress")
    root = brentq(lambda k: k * np.tan(k) - 0.5, 0, 1.5)
    assert jf.modes(model, 1).frequencies[0] == pytest.approx(root * np.sqrt(YOUNG / DENSITY) / (200 * np.pi), rel=1e-5)


@pytest.mark.long
def test_two_tied_halves_vibrate_and_buckle_as_one_bar():
    halves = {"a": jf.rectangle((50, 1), (25, 1)), "b": jf.moved(jf.rectangle((50, 1), (30, 2)), shift=(50, 0, 0))}
    free = jf.Model(jf.join(halves), STEEL, [jf.Tie("b.xmin", "a.xmax")], section="plane_stress")
    np.testing.assert_allclose(jf.modes(free, 4).frequencies, [0, 0, 0, bending(FREE, 100, 1)], rtol=0.002)
    column = jf.replace(free, {"conditions": [*free.conditions, jf.Fixed("a.xmin"), jf.Force("b.xmax", (-1, 0))]})
    assert jf.buckling(column, 1).factors[0] == pytest.approx(np.pi**2 * YOUNG / 48e4, rel=0.002)


@pytest.mark.long
def test_a_thin_ring_breathes_and_is_free_along_its_axis():
    mesh = jf.rectangle((1, 1), (1, 1)).mapped(lambda points: points + np.array([99.5, 0, 0]))
    frequencies = jf.modes(jf.Model(mesh, STEEL, section="axisymmetric"), 3).frequencies
    hoop = np.sqrt(YOUNG / DENSITY) / (200 * np.pi)
    np.testing.assert_allclose(frequencies, [0, hoop / np.sqrt(2), hoop], rtol=1e-3)


@pytest.mark.long
def test_a_closed_contact_holds_a_mode_and_only_in_a_state():
    wall = jf.RigidPlane((100, 0), (-1, 0), set="xmax")
    model = strip([jf.Prescribed("xmin", x=0.01), jf.Fixed("ymin", "y"), wall])
    quarter_wave = np.sqrt(YOUNG / DENSITY) / 400
    assert jf.modes(model, 1).frequencies[0] == pytest.approx(quarter_wave, rel=1e-3)
    state = jf.simulate(model, jf.QuasiStatic(), [0, 1]).state
    assert jf.modes(model, 1, state).frequencies[0] == pytest.approx(2 * quarter_wave, rel=0.01)


@pytest.mark.long
def test_a_yielded_bar_vibrates_elastically():
    steel = jf.J2(YOUNG, 0, 200, 1000, density=DENSITY, kinematics="small")
    model = strip([jf.Fixed("xmin", "x"), jf.Fixed("ymin", "y"), jf.Prescribed("xmax", x=0.3)], steel)
    state = jf.simulate(model, jf.QuasiStatic(), [0, 1]).state
    assert jf.modes(model, 1, state).frequencies[0] == pytest.approx(np.sqrt(YOUNG / DENSITY) / 200, rel=0.002)


@pytest.mark.long
def test_states_that_have_no_modes_are_refused():
    column = strip([jf.Fixed("xmin"), jf.Force("xmax", (-6, 0))])
    straight = jf.simulate(column, jf.QuasiStatic(check_stability=False), [0, 1], substeps=1).state
    with pytest.raises(jf.SimulationError, match="not stable"):
        jf.modes(column, 2, straight)
    bent = jf.replace(column, {"conditions.1.vector": (0, 0.1)})
    with pytest.raises(jf.SimulationError, match="LinearStatic's"):
        jf.modes(bent, 2, jf.simulate(bent, jf.LinearStatic(), [0, 1]).state)


@pytest.mark.long
def test_a_body_with_few_freedoms_gives_them_all_and_no_more():
    mesh = jf.Mesh(np.vstack([np.zeros(3), np.eye(3)]), {"tet4": [[0, 1, 2, 3]]}, {"base": [0, 1, 2]})
    model = jf.Model(mesh, jf.Elastic(1, 0, density=1), [jf.Fixed("base")])
    # The stiffness at the top is V times G, G and E, and its mass is V/10.
    np.testing.assert_allclose(jf.modes(model, 3).frequencies, np.sqrt([5, 5, 10]) / (2 * np.pi))
    with pytest.raises(jf.SimulationError, match="may have fewer"):
        jf.modes(model, 4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jf.modes(beam(), 0), "count must be"),
        (lambda: jf.modes(beam(), 10**6), "count can be at most"),
        (lambda: jf.modes(beam(material=jf.Elastic(1, 0))), "needs a density"),
        (lambda: jf.modes(beam(), 1, "state"), "state must be a State"),
        (lambda: jf.modes(STEEL), "model must be a Model"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(jf.InputError, match=message):
        call()
