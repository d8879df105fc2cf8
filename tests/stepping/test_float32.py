"""Float32 gives the right answer, or says first that float64 is needed."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxfem as jf
from tests.scenes import ROLLERS

FAR = np.array([5e6, -3e6 + 0.123, 4e6 + 0.7])
YOUNG = 2e5


@pytest.fixture(autouse=True)
def _float32():
    with jax.enable_x64(False):
        yield


def steel():
    return jf.Elastic(YOUNG, 0.0, density=7.85e-9)


def block(corner=FAR, size=(3.3, 1.1, 0.7), element="hex8"):
    return jf.box(size, (2, 1, 1), element).mapped(lambda points: points + corner)


def test_a_body_far_from_the_origin_has_its_own_shape():
    """A bar under a traction and a body force that grows along it, whose tip moves by tL/E + bL³/3E."""
    body_force = jf.BodyForce(lambda x: jnp.array([10 * (x[0] - 5e6), 0, 0]))
    model = jf.Model(block(), steel(), [*ROLLERS, jf.Pressure("xmax", -100.0), body_force])
    middle = FAR + np.array([0, 0.55, 0.35])
    observe = {
        "tip": jf.Probe(middle + np.array([3.3, 0, 0])),
        "many": jf.Probe(np.tile(middle + np.array([1.65, 0, 0]), (70, 1))),
        "force": jf.Reaction("xmin"),
        "moment": jf.Moment("xmin", point=FAR),
    }
    run = jax.jit(lambda model, observe: jf.simulate(model, jf.LinearStatic(), [0, 1], observe))(model, observe)
    force = 0.77 * (100 + 10 * 3.3**2 / 2)
    np.testing.assert_allclose(run.observed["tip"][1, 0], (100 * 3.3 + 10 * 3.3**3 / 3) / YOUNG, rtol=1e-4)
    halfway = (100 * 1.65 + 5 * (3.3**2 * 1.65 - 1.65**3 / 3)) / YOUNG
    np.testing.assert_allclose(run.observed["many"][1, :, 0], halfway, rtol=1e-4)
    np.testing.assert_allclose(run.observed["force"][1, 0], -force, rtol=1e-4)
    np.testing.assert_allclose(run.observed["moment"][1], [0, -0.35 * force, 0.55 * force], atol=1e-4 * force)


def test_supports_turn_and_expand_about_a_far_axis():
    frame = jf.CylindricalAxes((1, 0, 0), FAR - 0.1)
    conditions = [jf.PrescribedRotation("xmax", 1e-3, (1, 0, 0), FAR), jf.Prescribed("xmin", 1e-3, 0, 0, frame=frame)]
    mesh = block(element="tet4")
    moved = jf.simulate(jf.Model(mesh, steel(), conditions), jf.LinearStatic(), [0, 1]).state.displacement
    arms = (mesh.exact_points - FAR)[np.asarray(mesh.nodes("xmax"))]
    np.testing.assert_allclose(moved[mesh.nodes("xmax")], np.cross([1e-3, 0, 0], arms), atol=1e-8)
    radial = (mesh.exact_points - FAR + 0.1)[np.asarray(mesh.nodes("xmin"))] * [0, 1, 1]
    radial /= np.linalg.norm(radial, axis=1, keepdims=True)
    np.testing.assert_allclose(moved[mesh.nodes("xmin")], 1e-3 * radial, atol=1e-8)


def test_far_meshes_are_selected_refined_and_written_with_all_their_digits(tmp_path):
    mesh = jf.refine(block()).with_sets({"quarter": jf.OnPlane(FAR + 0.825, (1, 0, 0))})
    assert len(mesh.nodes("quarter")) == 9
    assert mesh.volume == pytest.approx(3.3 * 0.77)
    with jf.Series(tmp_path / "far.pvd", mesh) as series:
        series.add(0.0, np.full((mesh.node_count, 3), 1e-3, np.float32))
    written = jf.read_mesh(tmp_path / "far" / "00000.vtu")
    np.testing.assert_allclose(written.exact_points, mesh.exact_points + 1e-3, rtol=0, atol=1e-6)


def test_positions_that_were_rounded_before_they_were_given_ask_for_float64():
    mesh = block(size=(33, 11, 7), element="tet4")
    rounded = jf.Mesh(mesh.points, mesh.cells, mesh.node_sets)
    with pytest.raises(jf.SimulationError, match=r"^float64 is needed: float32 rounds the positions"):
        jf.simulate(jf.Model(rounded, steel(), ROLLERS), jf.QuasiStatic(), [0])
    with pytest.raises(jf.MeshError, match=r"^points so far from the origin must be given in float64"):
        jf.Mesh(block(size=(0.1, 0.1, 0.1), element="tet4").points, mesh.cells)


@pytest.mark.parametrize(("corner", "height"), [(np.full(3, 1000.0), 10), (FAR, 10), (np.zeros(3), 1000)])
def test_a_platen_a_micron_above_a_block_neither_pulls_nor_comes_early(corner, height):
    """It then presses by a micron."""
    top = corner + np.array([0, 0, height])
    path = jf.Curve([0, 1, 2, 3], [top + np.array([0, 0, gap]) for gap in (1e-3, 1e-3, -1e-3, 1e-3)])
    platen = jf.RigidPlane(path, (0, 0, -1), stiffness=1e3)
    model = jf.Model(block(corner, (height,) * 3), steel(), [*ROLLERS, platen])
    run = jf.simulate(model, jf.QuasiStatic(), [0, 1, 2, 3], {"force": jf.ContactForce()}, substeps=1)
    forces = run.observed["force"][:, 2]
    np.testing.assert_array_equal(forces[np.array([0, 1, 3])], 0)
    np.testing.assert_allclose(forces[2], -YOUNG * height * 1e-3, rtol=0.005 if height == 10 else 0.03)


@pytest.mark.parametrize("integrator", [jf.Explicit(), jf.SemiImplicit()], ids=["Explicit", "SemiImplicit"])
def test_a_fall_of_many_short_steps_loses_nothing(integrator):
    material = jf.Elastic(2e11, 0.3, density=7850)
    cube = jf.Model(jf.box((0.05, 0.05, 0.05)), material, [jf.Gravity((0, 0, -9.81))])
    substeps = None if isinstance(integrator, jf.Explicit) else 20_000
    run = jf.simulate(cube, integrator, [0, 1], {"stress": jf.VonMises()}, substeps)
    np.testing.assert_allclose(run.state.velocity[:, 2], -9.81, rtol=2e-6)
    lead = 1 / substeps if substeps else 0  # of backward Euler
    np.testing.assert_allclose(run.state.displacement[:, 2], -9.81 / 2 * (1 + lead), rtol=2e-5)
    assert run.observed["stress"].max() < 1e3  # one last digit of the displacement would give 2e6


def test_a_state_keeps_its_remainders_in_a_file_that_either_precision_reads(tmp_path):
    model = jf.Model(block(), steel())
    state = jf.initial_state(model, velocity=(1, 0, 0))
    state = jf.replace(state, {"remainders": state.remainders._replace(velocity=1e-8 * state.velocity)})
    jf.save_state(tmp_path / "single.npz", state)
    np.testing.assert_array_equal(
        jf.load_state(tmp_path / "single.npz", model).remainders.velocity, 1e-8 * state.velocity
    )
    with jax.enable_x64(True):
        jf.save_state(tmp_path / "double.npz", jf.load_state(tmp_path / "single.npz", jf.Model(block(), steel())))
    np.testing.assert_array_equal(jf.load_state(tmp_path / "double.npz", model).velocity, state.velocity)


def cantilever(length, law, *conditions):
    return jf.Model(jf.box((length, 2, 1), (20, 1, 1), "hex20"), law, [jf.Fixed("xmin"), *conditions])


@pytest.mark.parametrize(("length", "poisson"), [(60, 0.0), (100, 0.0), (500, 0.0), (10, 0.49999)])
def test_a_slender_or_incompressible_beam_is_solved_or_asks_first_for_float64(length, poisson):
    model = cantilever(length, jf.Elastic(YOUNG, poisson), jf.Force("xmax", (0, 0, 1)))
    try:
        outcome = jf.simulate(model, jf.LinearStatic(), [0, 1]).state.displacement[:, 2].max()
    except jf.SimulationError as error:
        outcome = str(error)
    if isinstance(outcome, str):
        assert outcome.startswith("float64")
        assert length != 60
    else:  # the clamp stiffens an incompressible beam a little
        assert outcome == pytest.approx(2 * length**3 / YOUNG, rel=0.05 if poisson else 0.005)


def test_a_platen_on_the_tip_of_a_beam_feels_its_whole_force():
    platen = jf.RigidPlane(jf.Curve([0, 1], [(0, 0, 1), (0, 0, 0.9)]), (0, 0, -1), set="xmax")
    observe = {"platen": jf.ContactForce(), "clamp": jf.Reaction("xmin")}
    run = jf.simulate(cantilever(40, steel(), platen), jf.QuasiStatic(), [0, 1], observe, substeps=1)
    force = 0.1 * YOUNG / (2 * 40**3)
    np.testing.assert_allclose([-run.observed["platen"][1, 2], run.observed["clamp"][1, 2]], force, rtol=0.002)


def test_a_fall_of_many_implicit_steps_loses_nothing():
    cube = jf.Model(jf.box(), jf.Elastic(1e6, 0.3, density=1e3), [jf.Gravity((0, 0, -9.81))])
    state = jf.simulate(cube, jf.Newmark(), [0, 1], substeps=10_000).state
    np.testing.assert_allclose([state.displacement[:, 2].mean(), state.velocity[:, 2].mean()], [-4.905, -9.81], 2e-4)
