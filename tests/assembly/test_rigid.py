"""Rigid parts and couplings, against the mechanics of rigid bodies and of beams."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from scipy.special import ellipk

import jaxfem as jf

SMALL = jf.Elastic(1000, 0, density=1, kinematics="small")
TURNING = jf.Elastic(1000, 0, density=1)
HINGE = {"x": 0, "y": 0, "z": 0, "rx": 0, "rz": 0}
long = pytest.mark.long


def beam(element="hex20"):
    """With EI = 1000 / 12 about y."""
    return jf.box((10, 1, 1), (5, 1, 1), element)


def block():
    return jf.box((2, 1, 1), (2, 1, 1), "hex8").with_sets({"all": jf.InBox()})


def test_a_force_beside_a_rigid_end_stretches_and_bends_a_beam():
    arm = jf.Rigid("xmax", point=(12, 0.5, 0.5))
    model = jf.Model(beam(), SMALL, [jf.Fixed("xmin"), arm, jf.Coupling("xmax", (2, 0, 0), point=(10, 0.5, 3.5))])
    run = jf.simulate(model, jf.LinearStatic(), [0, 1], {"end": jf.RigidMotion("xmax")})
    angle = 6 * 10 * 12 / 1000
    np.testing.assert_allclose(run.observed["end"][-1], [0.02, 0, -(5 + 2) * angle, 0, angle, 0], atol=1e-9)


def test_a_coupling_spreads_a_moment_without_stiffening_the_face():
    """In pure bending the section changes its shape, by ν times the curvature."""
    model = jf.Model(
        beam().with_sets({"a": jf.Nearest((0, 0, 0)), "b": jf.Nearest((0, 1, 0))}),
        jf.replace(SMALL, {"poisson": 0.3}),
        [jf.Fixed("xmin", "x"), jf.Fixed("a"), jf.Fixed("b", "z"), jf.Coupling("xmax", moment=(0, 2, 0))],
    )
    stress = jf.simulate(model, jf.LinearStatic(), [0, 1], {"stress": jf.Stress("nodes")}).observed["stress"][-1]
    expected = 2 * 12 * (model.mesh.points[:, 2, None, None] - 0.5) * np.diag([1, 0, 0])
    np.testing.assert_allclose(stress, expected, atol=1e-7)


def rolled(conditions, **options):
    mesh = jf.box((10, 1, 0.1), (40, 1, 1), "hex8")
    observe = {"end": jf.RigidMotion("xmax"), "moment": jf.Moment("xmax"), "force": jf.Reaction("xmax")}
    model = jf.Model(mesh, TURNING, [jf.Fixed("xmin"), *conditions])
    return jf.simulate(model, jf.QuasiStatic(), [0, 1], observe, **options).observed


@long
def test_a_strip_is_rolled_into_an_arc_by_its_rigid_end():
    """Its curvature is M / EI, with EI = 1 / 12."""
    observed = rolled([jf.Rigid("xmax", ry=jf.Curve([0, 1], [0, 2.0]))])
    np.testing.assert_allclose(observed["end"][-1], [5 * np.sin(2) - 10, 0, 5 * np.cos(2) - 5, 0, 2, 0], atol=0.01)
    np.testing.assert_allclose(observed["moment"][-1], [0, 0.2 / 12, 0], atol=1e-4)
    np.testing.assert_allclose(observed["force"][-1], 0, atol=1e-8)


@long
def test_a_moment_rolls_it_alike():
    observed = rolled([jf.Rigid("xmax"), jf.Coupling("xmax", moment=(0, 0.2 / 12, 0))])
    np.testing.assert_allclose(observed["end"][-1], [5 * np.sin(2) - 10, 0, 5 * np.cos(2) - 5, 0, 2, 0], atol=0.03)


@long
def test_a_whole_turn_is_not_taken_for_none():
    def torque(twist):
        model = jf.Model(jf.box((1, 1, 20), (1, 1, 12), "hex8"), TURNING, [jf.Fixed("zmin"), twist])
        return jf.simulate(model, jf.QuasiStatic(), [0, 1], {"torque": jf.Moment("zmax")}).observed["torque"][-1]

    angle = jf.Curve([0, 1], [0, 2 * np.pi])
    expected = torque(jf.PrescribedRotation("zmax", angle, (0, 0, 1), point=(0.5, 0.5, 20)))
    np.testing.assert_allclose(torque(jf.Rigid("zmax", x=0, y=0, z=0, rx=0, ry=0, rz=angle)), expected, atol=1e-6)


@long
def test_a_force_on_a_rigid_arm_bends_a_tied_beam_far_and_has_derivatives():
    mesh = jf.join({"a": block(), "b": jf.moved(jf.box((8, 1, 1), (4, 2, 1), "hex8"), (2, 0, 0))})

    def angle(force):
        pull = jf.Coupling("a", jnp.array([0, 0, force]), point=(0, 0.5, 0.5))
        conditions = [jf.Rigid("a"), jf.Tie("a.xmax", "b.xmin"), jf.Fixed("b.xmax"), pull]
        run = jf.simulate(jf.Model(mesh, TURNING, conditions), jf.QuasiStatic(), [0, 1], {"a": jf.RigidMotion("a")}, 3)
        return run.observed["a"][-1, 4]

    assert angle(1e-3) == pytest.approx(1e-3 * (8**2 / 2 + 2 * 8) * 12 / 1000, rel=1e-3)
    slope = float(angle(2.0001) - angle(1.9999)) / 2e-4
    assert angle(2.0) > 0.7
    np.testing.assert_allclose(jax.jvp(angle, (2.0,), (1.0,))[1], slope, rtol=1e-6)
    np.testing.assert_allclose(jax.jit(jax.vmap(jax.grad(angle)))(jnp.array([2.0])), slope, rtol=1e-6)


def inertia_of(mesh, about):
    """That of the lumped masses of equal bricks, of unit density."""
    masses = np.bincount(np.ravel(mesh.cells["hex8"])) * mesh.volume / mesh.cell_count / 8
    arms = mesh.exact_points - about
    spread = (masses * arms.T) @ arms
    return np.trace(spread) * np.eye(3) - spread


@long
@pytest.mark.parametrize(("integrator", "error"), [(jf.Explicit(), 2e-3), (jf.Newmark(), 5e-3)], ids=repr)
def test_a_pendulum_that_falls_from_the_level_rises_to_it_again(integrator, error):
    pivot = np.array([0, 0.5, 0.5])
    model = jf.Model(block(), TURNING, [jf.Rigid("all", pivot, **HINGE), jf.Gravity((0, 0, -10))])
    inertia = inertia_of(block(), pivot)[1, 1]
    quarter = ellipk(0.5) * (inertia / 20) ** 0.5
    observe = {"pose": jf.RigidMotion("all"), "force": jf.Reaction("all")}
    observed = jf.simulate(model, integrator, quarter * np.arange(5), observe).observed
    np.testing.assert_allclose(abs(observed["pose"][:, 4]), np.pi / 2 * np.array([0, 1, 2, 1, 0]), atol=np.pi * error)
    assert observed["force"][1, 2] == pytest.approx(20 + 2 * 40 / inertia, rel=0.02)


@long
@pytest.mark.parametrize("integrator", [jf.Explicit(), jf.Newmark()], ids=repr)
def test_a_tumbling_part_with_a_soft_one_tied_on_keeps_its_momenta_and_energy(integrator):
    mesh = jf.join({"a": block(), "b": jf.moved(jf.box(divisions=(1, 2, 2), element="hex8"), (2, 0, 0))})
    spin = jf.InitialVelocity(np.cross([1, 0.5, -0.7], mesh.exact_points - 1))
    model = jf.Model(mesh, TURNING, [jf.Rigid("a"), jf.Tie("a.xmax", "b.xmin"), spin])
    observe = {"linear": jf.Momentum(), "angular": jf.Momentum("angular"), "energy": jf.Energy()}
    run = jf.simulate(model, integrator, [0, 3], observe, 300)
    for first, last in run.observed.values():
        np.testing.assert_allclose(last, first, atol=5e-4 * abs(first).max())
    points, moved = (each[np.asarray(mesh.nodes("a"))] for each in (mesh.points, mesh.points + run.state.displacement))
    assert Rotation.align_vectors(moved - moved[0], points - points[0])[1] < 1e-6


@long
def test_the_derivative_of_a_damped_swing():
    def angle(gravity):
        conditions = [jf.Rigid("all", (0, 0.5, 0.5), **HINGE), jf.Gravity(jnp.array([0, 0, -gravity]))]
        model = jf.Model(block(), TURNING, conditions, mass_damping=0.5)
        return jf.simulate(model, jf.Newmark(), [0, 0.8], {"pose": jf.RigidMotion("all")}, 6).observed["pose"][-1, 4]

    np.testing.assert_allclose(jax.jvp(angle, (10.0,), (1.0,))[1], (angle(10.001) - angle(9.999)) / 2e-3, rtol=1e-6)


@long
def test_a_platen_on_a_quarter_model_is_driven_at_its_point():
    conditions = [jf.Fixed("xmin", "x"), jf.Fixed("ymin", "y"), jf.Fixed("zmin", "z"), jf.Rigid("zmax", z=-0.01)]
    for integrator in (jf.LinearStatic(), jf.QuasiStatic(solver=jf.Multigrid())):
        run = jf.simulate(jf.Model(block(), SMALL, conditions), integrator, [0, 1], {"force": jf.Reaction("zmax")})
        np.testing.assert_allclose(run.observed["force"][-1], [0, 0, -20], atol=1e-8)


@long
def test_a_rigid_end_of_a_plane_beam():
    mesh = jf.rectangle((10, 0.1), (40, 1))
    conditions = [jf.Fixed("xmin"), jf.Rigid("xmax"), jf.Coupling("xmax", moment=(0, 0, 0.1 / 12))]
    model = jf.Model(mesh, TURNING, conditions, section="plane_stress")
    end = jf.simulate(model, jf.QuasiStatic(), [0, 1], {"end": jf.RigidMotion("xmax")}).observed["end"][-1]
    np.testing.assert_allclose(end, [10 * np.sin(1) - 10, 10 - 10 * np.cos(1), 0, 0, 0, 1], atol=0.03)


@long
def test_a_column_with_a_rigid_extension_buckles_as_the_closed_form_says():
    """With an arm as long as itself, kL tan kL = 1."""
    arm = jf.moved(jf.box((10, 1, 0.2), (1, 1, 1), "hex20"), (10, 0, 0))
    mesh = jf.join({"a": jf.box((10, 1, 0.2), (6, 1, 1), "hex20"), "b": arm})
    conditions = [jf.Fixed("a.xmin"), jf.Tie("a.xmax", "b.xmin"), jf.Rigid("b"), jf.Force("b.xmax", (-1e-3, 0, 0))]
    (factor,) = jf.buckling(jf.Model(mesh, SMALL, conditions), 1).factors
    assert factor * 1e-3 == pytest.approx(0.860334**2 * 1000 * 0.2**3 / 12 / 100, rel=2e-3)


@long
def test_a_hanging_part_swings_at_a_pendulums_frequency():
    """Its inertia about the hinge is 2 (4/3 + 1/12)."""
    model = jf.Model(block(), TURNING, [jf.Rigid("all", (0, 0.5, 0.5), **HINGE), jf.Gravity((10, 0, 0))])
    (frequency,) = jf.modes(model, 1, state=jf.initial_state(model)).frequencies
    assert frequency == pytest.approx((20 / (17 / 6)) ** 0.5 / (2 * np.pi), rel=1e-6)


def test_a_part_that_its_point_leaves_free_is_named():
    model = jf.Model(block(), SMALL, [jf.Rigid("xmin", **HINGE)])
    with pytest.raises(jf.InputError, match=r"is not held: it can turn about y\."):
        jf.simulate(model, jf.LinearStatic(), [0, 1])


@long
def test_supports_that_would_deform_a_rigid_part_are_named():
    model = jf.Model(block(), SMALL, [jf.Rigid("all"), jf.Fixed("xmin"), jf.Prescribed("xmax", x=0.1)])
    with pytest.raises(jf.SimulationError, match="different displacements"):
        jf.simulate(model, jf.LinearStatic(), [0, 1])


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        ([jf.Rigid("edge")], "'edge' lie on one line"),
        ([jf.Coupling("edge", (1, 0, 0))], "'edge' lie on one line"),
        ([jf.Rigid("xmin"), jf.Rigid("ymin")], "node 0 is in both the Rigid part 'xmin' and the Rigid part 'ymin'"),
    ],
)
def test_bad_parts_are_named(conditions, message):
    with pytest.raises(jf.InputError, match=message):
        jf.Model(block().with_sets({"edge": jf.InBox(upper=(2, 0, 0))}), SMALL, conditions)
