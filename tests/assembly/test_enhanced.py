"""The default hex8, against beam theory, MacNeal and Harder (1985), and what any element must satisfy."""

import dataclasses
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxfem as jf
from jaxfem.assembly import Body
from jaxfem.assembly.term import Increment
from jaxfem.kernels import kernel
from jaxfem.solvers.sparse import BlockMatrix
from jaxfem.stepping.observables import Instant
from tests.scenes import TURN, distorted_box, internal

STRETCH = np.array([[1.2, 0.1, 0], [0.1, 0.9, -0.05], [0, -0.05, 1.1]])
WOOD = jf.Orthotropic(young=(20, 2, 1), poisson=(0.3, 0.2, 0.4), shear=(0.7, 0.5, 0.3))


@kernel
def body_of(model):
    return Body(model, dynamic=False)


@kernel
def forces(body, displacement):
    return internal(body, displacement, body.solid.initial_histories(), 1.0).forces


@kernel
def dense(tangent, like):
    units = jnp.eye(like.size).reshape(-1, *like.shape)
    return jax.vmap(tangent.__matmul__)(units).reshape(like.size, -1).T


def linearised(body, displacement):
    before = SimpleNamespace(history=body.solid.initial_histories())
    return body.solid.linearise(Increment(before, 0.0, 1.0, displacement))


def tip_deflection(mesh, law, force):
    """Along a unit `force`, which the end's nodes share by their areas. The other end is clamped."""
    body = body_of(jf.Model(mesh, law, [jf.Force("xmax", force)]))
    free = np.repeat(np.asarray(mesh.points)[:, 0] > 0, 3)
    stiffness = np.asarray(dense(linearised(body, 0 * mesh.points)[1], mesh.points))[free][:, free]
    load = np.ravel(kernel(Body.applied_forces)(body, 1.0, 0 * mesh.points))[free]
    return load @ np.linalg.solve(stiffness, load)


def stress_at_nodes(model, displacement):
    state = dataclasses.replace(jf.initial_state(model), displacement=displacement)
    return kernel(lambda body, state: jf.Stress("nodes").measure(Instant(body, state)))(body_of(model), state)


def straight_beam(lean=(0, 0, 0, 0, 0, 0, 0)):
    """The face between each two cells leans by 45° times its `lean`."""

    def leaning(points):
        x, y, z = np.asarray(points).T
        return np.column_stack([x + np.take(lean, np.rint(x).astype(int)) * (y - 0.1), y, z])

    return jf.box((6, 0.2, 0.1), (6, 1, 1), "hex8").mapped(leaning)


@pytest.mark.parametrize(("force", "expected"), [((1, 0, 0), 3e-5), ((0, 1, 0), 0.1081), ((0, 0, 1), 0.4321)])
def test_the_straight_beam(force, expected):
    assert tip_deflection(straight_beam(), jf.Elastic(1e7, 0.3), force) == pytest.approx(expected, rel=0.02)


def test_the_straight_beam_twists_as_far_as_the_docs_say():
    """One cell across can warp only as an ellipse does."""
    mesh = straight_beam()
    x, y, z = (np.asarray(mesh.points) - (0, 0.1, 0.05)).T
    torque = np.column_stack([0 * x, -z / 0.02, y / 0.08]) * (x == 6)[:, None]
    free = np.repeat(x > 0, 3)
    stiffness = np.asarray(dense(linearised(body_of(jf.Model(mesh, jf.Elastic(1e7, 0.3))), 0 * mesh.points)[1], torque))
    load = torque.ravel()[free]
    twist = load @ np.linalg.solve(stiffness[free][:, free], load)
    assert 0.9 < twist / 0.03208 < 1


@pytest.mark.parametrize(
    ("lean", "shares"), [((0, 1, 1, 1, 1, 1, 0), (0.62, 0.58)), ((0, -1, 1, -1, 1, -1, 0), (0.04, 0.03))]
)
def test_the_distorted_beams_bend_as_far_as_the_docs_say(lean, shares):
    for force, expected, share in zip([(0, 1, 0), (0, 0, 1)], (0.1081, 0.4321), shares, strict=True):
        assert share < tip_deflection(straight_beam(lean), jf.Elastic(1e7, 0.3), force) / expected < 1


@pytest.mark.parametrize(("force", "expected"), [((0, 0, 1), 0.005424), ((0, 1, 0), 0.001754)])
def test_the_twisted_beam(force, expected):
    def twisted(points):
        x, y, z = (np.asarray(points) - (0, 0.55, 0.16)).T
        across = (y + 1j * z) * np.exp(1j * np.pi * x / 24)
        return np.column_stack([x, across.real, across.imag])

    mesh = jf.box((12, 1.1, 0.32), (12, 2, 1), "hex8").mapped(twisted)
    assert tip_deflection(mesh, jf.Elastic(29e6, 0.22), force) == pytest.approx(expected, rel=0.01)


def test_a_thin_strip_of_ten_cells_bends_as_a_beam():
    mesh = jf.box((100, 10, 1), (10, 1, 1), "hex8")
    model = jf.Model(mesh, jf.Elastic(2e5, 0.3), [jf.Fixed("xmin"), jf.Force("xmax", (0, 0, 1))])
    run = jf.simulate(model, jf.LinearStatic(), [0, 1])
    assert run.state.displacement[-1, 2] == pytest.approx(100**3 / (3 * 2e5 * 10 / 12), rel=0.011)


@pytest.mark.parametrize(
    ("law", "young"),
    [
        (jf.Elastic(2, -0.5), 2),
        (jf.Elastic(2, 0.4999), 2),
        (jf.J2(2, 0.3, yield_stress=1), 2),
        (jf.NeoHookean(2, 0.499), 2),
        (jf.LinearElastic(WOOD, orientation=TURN.T[:2]), 20),
    ],
)
def test_one_long_cell_has_the_stiffness_of_pure_bending(law, young):
    """A couple on each end, in a cell that is turned off the axes."""
    mesh = jf.box((10, 2, 0.5), (1, 1, 1), "hex8")
    x, _, z = (np.asarray(mesh.points) - (5, 1, 0.25)).T
    couples = np.outer(np.sign(x * z), TURN[:, 0]).ravel()
    body = body_of(jf.Model(mesh.mapped(lambda points: points @ TURN.T), law))
    stiffness = dense(linearised(body, 0 * mesh.points)[1], mesh.points)
    work = couples @ np.linalg.pinv(stiffness, 1e-12) @ couples
    assert work == pytest.approx(10 / (young * 2 * 0.5**3 / 12), rel=1e-5)


LAWS = [jf.Elastic(2.5, 0.25), jf.NeoHookean(2.5, 0.45)]


@pytest.mark.parametrize("law", LAWS)
def test_distorted_cells_pass_the_patch_test(law):
    mesh = distorted_box("hex8")
    gradient = TURN @ STRETCH - np.eye(3)
    nodal = np.asarray(forces(body_of(jf.Model(mesh, law)), mesh.points @ gradient.T))
    assert np.abs(np.delete(nodal, mesh.nodes("surface"), axis=0)).max() < 1e-12
    np.testing.assert_allclose(-nodal.T @ mesh.points, law.update(jf.Tensor.of(gradient), (), 0)[0].array, atol=1e-12)


def warped(mesh):
    return mesh.points @ STRETCH + 0.05 * np.sin(7 * mesh.points[:, ::-1] + 4 * mesh.points)


def turned_and_warped(body, mesh):
    """Checks that the forces turn too. Gives the tangent, a motion, and their product by differences."""
    displacement = warped(mesh) @ TURN.T - mesh.points
    response, tangent = linearised(body, displacement)
    np.testing.assert_allclose(response.forces, forces(body, warped(mesh) - mesh.points) @ TURN.T, atol=1e-12)

    motion = np.cos(5 * mesh.points)
    expected = (forces(body, displacement - 1e-6 * motion) - forces(body, displacement + 1e-6 * motion)) / 2e-6
    return tangent, motion, expected


@pytest.mark.parametrize("law", LAWS)
def test_the_forces_turn_with_a_warped_body_and_the_matrix_is_their_derivative(law):
    mesh = distorted_box("hex8")
    body = body_of(jf.Model(mesh, law))
    tangent, motion, expected = turned_and_warped(body, mesh)
    blocks = kernel(lambda body, tangent: body.system(tangent).matrix().blocks)(body, tangent)
    np.testing.assert_allclose(BlockMatrix(body.mesh.sparsity.pattern, blocks) @ motion, expected, atol=1e-7)
    matrix = dense(tangent, motion)
    np.testing.assert_allclose(matrix @ motion.ravel(), expected.ravel(), atol=1e-7)
    np.testing.assert_allclose(matrix, matrix.T, atol=1e-11)


def test_a_law_sees_the_true_volume_of_warped_cells():
    """Otherwise a high pressure would work on the hourglass modes, and buckle them."""
    mesh = distorted_box("hex8")

    @kernel
    def volume(body, displacement):
        (gradient,) = body.solid.gradients(displacement, body.solid.initial_histories())
        return jnp.sum(body.solid.regions[0].volumes * (gradient + jf.IDENTITY).det)

    found = volume(body_of(jf.Model(mesh, LAWS[1])), warped(mesh) - mesh.points)
    assert found == pytest.approx(mesh.mapped(lambda _: warped(mesh)).volume, rel=1e-13)


@pytest.mark.parametrize("size", [(1, 1, 1), (1, 1, 5), (5, 5, 1)])
@pytest.mark.parametrize(
    "stretches", [(0.3**-0.5, 0.3**-0.5, 0.3), (1 / 0.3, 1, 0.3), (0.95, 0.95, 0.95), (0.5, 0.5, 4)]
)
def test_rubber_between_smooth_walls_has_no_hourglass_mode(size, stretches):
    """A neo-Hookean solid is stable under any uniform strain, if it has no free surface."""
    mesh = jf.box(size, (3, 3, 3), "hex8")
    body = body_of(jf.Model(mesh, jf.NeoHookean(3, 0.499)))
    matrix = np.asarray(dense(linearised(body, mesh.points * (np.array(stretches) - 1))[1], mesh.points))
    free = ~(np.isclose(mesh.points, 0) | np.isclose(mesh.points, np.array(size))).ravel()
    assert np.linalg.eigvalsh(matrix[free][:, free])[0] > 0.05


@pytest.mark.parametrize("stretch", [0.5, 2])
def test_a_metal_that_flows_has_no_hourglass_mode(stretch):
    """In tension it is past its greatest force, so each cell could neck on its own."""
    mesh = jf.box((2, 2, 0.2), (2, 2, 2), "hex8")
    body = body_of(jf.Model(mesh, jf.J2(2e5, 0.3, yield_stress=400, hardening=20)))
    _, tangent = linearised(body, mesh.points * (np.array([stretch**-0.5, stretch**-0.5, stretch]) - 1))
    chequered = np.outer((-1) ** np.rint(mesh.points @ np.array([1, 1, 10])), [0, 0, 1])
    assert chequered.ravel() @ dense(tangent, mesh.points) @ chequered.ravel() > 0


@pytest.mark.parametrize("law", [jf.Elastic(2, 0.3), jf.J2(2, 0.3, yield_stress=1)])
def test_the_stress_at_the_nodes_of_one_bent_cell_is_beam_theorys(law):
    model = jf.Model(jf.box((10, 2, 0.5), (1, 1, 1), "hex8"), law)
    x, y, z = (np.asarray(model.mesh.points) - (5, 1, 0.25)).T
    bent = 1e-7 * np.column_stack([x * z, -0.3 * y * z, 0 * x])
    found = stress_at_nodes(model, bent)
    np.testing.assert_allclose(found / 1e-7, 2 * z[:, None, None] * np.diag([1, 0, 0]), atol=1e-5)


@pytest.mark.slow
def test_a_bracket_that_yields_has_calculixs_force_on_two_cells_through_its_thickness():
    """The tutorial's, against 24 × 3 × 4 C3D20R."""
    steel = jf.J2(205e3, 0.3, yield_stress=350, voce_stress=260, voce_rate=14)
    conditions = [jf.Fixed("xmin"), jf.Prescribed("xmax", z=jf.Curve([0, 1], [0, 3]))]
    model = jf.Model(jf.box((60, 10, 5), (12, 1, 2), "hex8"), steel, conditions)
    run = jf.simulate(model, jf.QuasiStatic(), [0, 1], {"force": jf.Reaction("xmax")}, substeps=5)
    assert run.observed["force"][1, 2] == pytest.approx(442.7, rel=0.03)
