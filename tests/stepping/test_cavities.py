import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.integrate import quad

import jaxfem as jf
from tests.scenes import called

RUBBER = jf.NeoHookean(3.0, density=1e-3)  # with a shear modulus of 1
PRESSURE = {"p": jf.CavityPressure("inner")}
ROLLERS = [jf.Fixed(f"{axis}min", axis) for axis in "xyz"]


def sphere_pressure(stretch, outer=1.1):
    """In a neo-Hookean shell of inner radius 1."""
    outside = (1 + (stretch**3 - 1) / outer**3) ** (1 / 3)
    return 2 * (1 / outside + outside**-4 / 4 - 1 / stretch - stretch**-4 / 4)


def tube_pressure(stretch, axial=1.0, outer=1.1):
    def slope(radius):
        hoop = np.sqrt(stretch**2 + (radius**2 - 1) / axial) / radius
        return (hoop**2 - (hoop * axial) ** -2) / (hoop**2 * axial * radius)

    return quad(slope, 1, outer)[0]


def ring(outer=1.1, cells=6):
    mesh = jf.rectangle((1, 1), (1, cells))
    x, y, _ = mesh.exact_points.T
    radius, angle = 1 + (outer - 1) * x, np.pi / 2 * y
    points = np.column_stack([radius * np.cos(angle), radius * np.sin(angle)]).round(14)
    return jf.Mesh(points, mesh.cells, {"inner": x == 0, "ymin": y == 0, "xmin": y == 1})


def balloon(volume, rubber=RUBBER, outer=1.1):
    """Half of a sphere."""
    conditions = [ROLLERS[1], jf.Cavity("inner", volume)]
    return jf.Model(ring(outer), rubber, conditions, section="axisymmetric")


def octant(element, cells):
    """Three patches of a cubed sphere."""
    patch = jf.box((1, 1, 1), (cells, cells, 1), element)
    x, y, z = patch.exact_points.T
    rays = np.column_stack([np.tan(np.pi / 4 * x), np.tan(np.pi / 4 * y), np.ones_like(x)])
    points = (1 + 0.1 * z[:, None]) * rays / np.linalg.norm(rays, axis=1, keepdims=True)
    points, numbers = np.unique(
        np.vstack([np.roll(points, k, axis=1) for k in range(3)]).round(12), axis=0, return_inverse=True
    )
    joined = np.vstack([numbers[k * len(x) + np.asarray(patch.cells[element])] for k in range(3)])
    sets = {f"{axis}min": points[:, k] == 0 for k, axis in enumerate("xyz")}
    return jf.Mesh(points, {element: joined}, sets | {"inner": np.linalg.norm(points, axis=1) < 1.001})


def tube():
    return jf.cylinder(1.1, 1, (4, 1, 1), "hex20", inner_radius=1, quarter=True)


def test_a_balloon_passes_its_greatest_pressure():
    stretches = np.array([1, 1.2, 1.4, 2, 3])
    model = balloon(jf.Curve([0, 26], [0, 26 * 2 * np.pi / 3]))
    run = jf.simulate(model, jf.QuasiStatic(), stretches**3 - 1, PRESSURE | {"u": jf.Displacements("inner")})
    np.testing.assert_allclose(run.observed["p"], sphere_pressure(stretches), rtol=0.005)
    inner = model.mesh.exact_points[np.asarray(model.mesh.nodes("inner"))]
    np.testing.assert_allclose(np.linalg.norm(inner + run.observed["u"][-1], axis=1), 3, rtol=1e-3)


@pytest.mark.long
@pytest.mark.parametrize("outer", [1.001, 3.0])
def test_a_film_and_a_thick_wall_take_a_sudden_volume(outer):
    def pressure(volume):
        model = balloon(volume * 2 * np.pi / 3, outer=outer)
        if outer > 2:
            model = jf.replace(model, {"mesh": jf.refine(jf.refine(jf.refine(model.mesh)))})
        return jf.simulate(model, jf.QuasiStatic(), [0, 1], PRESSURE).observed["p"][1]

    exact = jax.value_and_grad(lambda volume: sphere_pressure((1 + volume) ** (1 / 3), outer))(7.0)
    np.testing.assert_allclose(jax.jvp(pressure, (7.0,), (1.0,)), exact, rtol=0.01)


@pytest.mark.long
@pytest.mark.parametrize("x64", [True, False])
def test_a_steel_sphere_has_lames_pressure_for_a_tiny_volume(x64):
    with jax.enable_x64(x64):
        model = balloon(2 * np.pi * 1e-6, jf.Elastic(2e5, 0.3))
        pressure = jf.simulate(model, jf.QuasiStatic(), [0, 1], PRESSURE).observed["p"][1]
    assert pressure == pytest.approx(1e-6 * 2e5 * (1.1**3 - 1) / (0.4 + 1.3 * 1.1**3 / 2), rel=0.003)


@pytest.mark.long
@pytest.mark.parametrize(("element", "cells"), [("hex20", 2), ("hex8", 8)])
def test_an_octant_of_a_sphere_swells_to_three_times_its_radius(element, cells):
    stretches = np.array([1, 1.4, 2, 3])
    mesh = octant(element, cells)
    model = jf.Model(mesh, RUBBER, [*ROLLERS, jf.Cavity("inner", jf.Curve([0, 26], [0, 26 * np.pi / 6]))])
    run = jf.simulate(model, jf.QuasiStatic(), stretches**3 - 1, PRESSURE)
    np.testing.assert_allclose(run.observed["p"], sphere_pressure(stretches), rtol=0.01)


@pytest.mark.long
@pytest.mark.parametrize("axial", [1.0, 1.5])
def test_an_open_tube_is_closed_by_planes_even_if_they_move(axial):
    fill = jf.Cavity("inner", np.pi / 4 * (1.5**2 * axial - 1))
    model = jf.Model(tube(), RUBBER, [*ROLLERS, jf.Prescribed("zmax", z=axial - 1), fill])
    pressure = jf.simulate(model, jf.QuasiStatic(), [0, 1], PRESSURE).observed["p"][1]
    assert pressure == pytest.approx(tube_pressure(1.5, axial), rel=0.005)


@pytest.mark.long
def test_a_ring_in_plane_strain_has_the_volume_of_its_thickness():
    fill = jf.Cavity("inner", 5 * np.pi / 4 * (2**2 - 1))
    model = jf.Model(ring(), RUBBER, [*ROLLERS[:2], fill], section="plane_strain", thickness=5)
    assert jf.simulate(model, jf.QuasiStatic(), [0, 1], PRESSURE).observed["p"][1] == pytest.approx(
        tube_pressure(2), rel=0.005
    )


@pytest.mark.long
def test_a_sealed_cavity_keeps_its_volume_as_a_clamp_moves():
    mesh = jf.rectangle((0.1, 2), (1, 8)).mapped(lambda points: points + np.array([1, 0, 0]))
    conditions = [jf.Fixed("ymin"), jf.Prescribed("ymax", x=0, y=0.1), jf.Cavity("xmin")]
    run = jf.simulate(jf.Model(mesh, RUBBER, conditions, section="axisymmetric"), jf.QuasiStatic(), [0, 1])
    wall = (mesh.exact_points + run.state.displacement)[np.asarray(mesh.nodes("xmin"))]
    wall = wall[np.argsort(wall[:, 1])]
    volume = 0.0
    for first in range(0, 16, 2):
        radius, height = (np.polynomial.Polynomial.fit([0, 1, 2], each, 2) for each in wall[first : first + 3, :2].T)
        swept = (np.pi * radius**2 * height.deriv()).integ()
        volume += swept(2) - swept(0)
    assert volume == pytest.approx(2 * np.pi, rel=1e-6)


@pytest.mark.parametrize(
    "end", [[], pytest.param([jf.Prescribed("ymax", x=0.1, y=0)], marks=pytest.mark.long)], ids=["free", "widened"]
)
def test_an_end_that_nothing_closes_is_refused(end):
    mesh = jf.rectangle((0.1, 2), (1, 2)).mapped(lambda points: points + np.array([1, 0, 0]))
    model = jf.Model(mesh, RUBBER, [jf.Fixed("ymin"), *end, jf.Cavity("xmin", 1)], section="axisymmetric")
    with pytest.raises(jf.SimulationError, match=r"no definite volume: they end near node \d+ \(1, 2, 0\)"):
        jf.simulate(model, jf.QuasiStatic(), [0, 1])


@pytest.mark.long
def test_derivatives_of_a_pressure_under_jit_and_vmap():
    def pressure(values):
        young, volume, size = values
        model = balloon(volume * 2 * np.pi / 3, jf.NeoHookean(young))
        model = jf.replace(model, {"mesh.points": size * model.mesh.points})
        return jf.simulate(model, jf.QuasiStatic(), [0, 1], PRESSURE, substeps=1).observed["p"][1]

    def exact(values):
        young, volume, size = values
        return young / 3 * sphere_pressure((1 + volume / size**3) ** (1 / 3))

    points = jnp.array([[3.0, 7.0, 1.0], [6.0, 1.0, 1.1]])
    found = jax.jit(jax.vmap(jax.grad(pressure)))(points)
    np.testing.assert_allclose(found, jax.vmap(jax.grad(exact))(points), rtol=0.02)


@pytest.mark.long
def test_a_run_goes_on_from_a_saved_pressure(tmp_path):
    model = balloon(jf.Curve([0, 7], [0, 7 * 2 * np.pi / 3]))
    jf.save_state(tmp_path / "state.npz", jf.simulate(model, jf.QuasiStatic(), [0, 2]).state)
    state = jf.load_state(tmp_path / "state.npz", model)
    pressures = jf.simulate(model, jf.QuasiStatic(), [2, 7], PRESSURE, state=state).observed["p"]
    np.testing.assert_allclose(pressures, sphere_pressure(np.array([3, 8]) ** (1 / 3)), rtol=0.005)


@pytest.mark.long
def test_newmark_adds_the_inertia_of_the_wall():
    """At a steady flow the wall slows down, as in Rayleigh and Plesset's equation."""
    model = balloon(jf.Curve([0, 1], [0, 7 * 2 * np.pi / 3]), jf.NeoHookean(3.0, density=0.1))
    model = jf.replace(model, {"mass_damping": 60})  # which ends the wave of pressure from the sudden start
    radius = (1 + 7 * np.array([0.5, 1])) ** (1 / 3)
    outer = (radius**3 + 1.1**3 - 1) ** (1 / 3)
    inertia = -0.1 * (7 / 3) ** 2 / 2 * (radius**-4 - outer**-4)
    drag = 0.1 * 60 * 7 / 3 * (1 / radius - 1 / outer)
    pressures = jf.simulate(model, jf.Newmark(), [0, 0.5, 1], PRESSURE).observed["p"][1:]
    np.testing.assert_allclose(pressures, sphere_pressure(radius) + inertia + drag, rtol=0.005)


@pytest.mark.long
def test_a_sealed_ring_cannot_breathe():
    steel = jf.Elastic(1, 0, density=1)
    hoop = jf.Model(ring(1.02, 24), steel, ROLLERS[:2], section="plane_strain")
    sealed = jf.replace(hoop, {"conditions": [*ROLLERS[:2], jf.Cavity("inner")]})
    breathing = 1 / (2 * np.pi * 1.01)
    assert np.abs(jf.modes(hoop, 8).frequencies / breathing - 1).min() < 0.002
    assert np.abs(jf.modes(sealed, 8).frequencies / breathing - 1).min() > 0.05


@pytest.mark.long
def test_a_config_inflates_a_tube(tmp_path):
    (tmp_path / "tube.toml").write_text("""
units = { length = "mm", force = "N", time = "s" }
mesh = { type = "cylinder", radius = 1.1, inner_radius = 1, length = 1, divisions = [4, 1, 1], element = "hex20", quarter = true }
material = { type = "NeoHookean", young = "3 MPa" }
integrator = "QuasiStatic"
times = [0, 1]
observe.p = { type = "CavityPressure", set = "inner" }
conditions = [
  { type = "Fixed", set = "xmin", axes = "x" }, { type = "Fixed", set = "ymin", axes = "y" },
  { type = "Fixed", set = "zmin", axes = "z" }, { type = "Fixed", set = "zmax", axes = "z" },
  { type = "Cavity", set = "inner", volume_change = { times = [0, 1], values = [0, "0.002356 cm^3"] } },
]""")  # noqa: E501
    done = called("run", "tube.toml", "--out", "out", "--json", cwd=tmp_path)
    assert json.loads(done.stdout)["error_estimate"]["verdict"] == "fine"
    table = np.genfromtxt(tmp_path / "out/observables.csv", delimiter=",", names=True)
    assert table["p"][1] == pytest.approx(tube_pressure(2), rel=0.005)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jf.simulate(balloon(1), jf.Explicit(), [0, 1]), "Explicit cannot find the pressure"),
        (lambda: jf.simulate(balloon(1), jf.QuasiStatic(), [0, 1], {"p": jf.CavityPressure("ymin")}), "ymin"),
        (lambda: jf.Model(tube(), RUBBER, [jf.Cavity("inner")] * 2), "two cavities name"),
        (lambda: jf.Model(tube(), RUBBER, [jf.Cavity("inside")]), "inside"),
        (lambda: jf.buckling(balloon(1)), "give a Pressure"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(jf.InputError, match=message):
        call()
