"""Wedges and pyramids among bricks, against beam theory and what any element must satisfy."""

import jax
import numpy as np
import pytest

import jaxfem as jf
from jaxfem.kernels import kernel
from tests.assembly.test_enhanced import (
    STRETCH,
    WOOD,
    body_of,
    dense,
    forces,
    linearised,
    stress_at_nodes,
    tip_deflection,
    turned_and_warped,
)
from tests.scenes import TURN, mixed_mesh

LAWS = [jf.Elastic(2.5, 0.25), jf.NeoHookean(2.5, 0.45)]
# A brick's nodes in the order that puts the third axis along x, y or z.
ALONG = {"x": [0, 3, 7, 4, 1, 2, 6, 5], "y": [0, 4, 5, 1, 3, 7, 6, 2], "z": list(range(8))}


def with_wedges(size, divisions, axis, where):
    """A box in which each brick whose centre is `where` is cut into two wedges along an `axis`."""
    box = jf.box(size, divisions, "hex8")
    bricks = np.asarray(box.cells["hex8"])
    chosen = where(*np.asarray(box.points)[bricks].mean(axis=1).T)
    wedges = bricks[chosen][:, ALONG[axis]][:, [[0, 1, 2, 4, 5, 6], [0, 2, 3, 4, 6, 7]]].reshape(-1, 6)
    faces = {
        f"{name}{end}": jf.OnPlane(point, normal)
        for name, normal in zip("xyz", np.eye(3), strict=True)
        for end, point in (("min", (0, 0, 0)), ("max", size))
    }
    return jf.Mesh(box.points, {"hex8": bricks[~chosen], "wedge6": wedges}, faces)


def distorted():
    return mixed_mesh().mapped(lambda points: points + 0.06 * np.sin(5 * points[:, ::-1] + 3 * points))


@pytest.mark.parametrize("law", [jf.Elastic(1, 0), jf.J2(1, 0, yield_stress=1)])
def test_a_thin_strip_that_is_half_wedges_bends_as_a_beam(law):
    mesh = with_wedges((100, 10, 1), (10, 2, 1), "x", lambda x, y, z: y > 5)
    assert tip_deflection(mesh, law, (0, 0, 1)) == pytest.approx(100**3 / (3 * 10 / 12), rel=0.02)


@pytest.mark.parametrize("elasticity", [jf.Isotropic(1, 0.3), WOOD])
def test_a_law_that_may_flow_bends_as_its_elasticity_does(elasticity):
    mesh = with_wedges((12, 12, 2), (3, 3, 1), "z", lambda x, y, z: x + y < 18)
    elastic, plastic = (
        tip_deflection(mesh, law, (0, 0, 1))
        for law in (jf.LinearElastic(elasticity), jf.Plastic(elasticity, jf.LinearHardening(1)))
    )
    assert plastic == pytest.approx(elastic, rel=1e-6)


def test_a_plate_with_scattered_wedges_bends_as_a_beam():
    mesh = with_wedges((100, 40, 2), (20, 8, 1), "z", lambda x, y, z: (x + 3 * y) % 55 == 0)
    assert len(mesh.cells["wedge6"]) > 25
    assert tip_deflection(mesh, jf.Elastic(1, 0), (0, 0, 1)) == pytest.approx(100**3 / (40 * 2**3 / 4), rel=0.05)


@pytest.mark.slow
def test_a_zone_of_wedges_does_not_lock_in_plane_strain():
    """A constraint on each cell's volume would leave triangles no way to bend."""
    mesh = with_wedges((40, 1, 8), (40, 1, 8), "y", lambda x, y, z: x < 30)
    mesh = mesh.with_sets({"root": jf.InBox((0, 0, 4), (0, 1, 4))})
    conditions = [jf.Fixed("xmin", "x"), jf.Fixed("root"), jf.Fixed("ymin", "y"), jf.Fixed("ymax", "y")]
    conditions.append(jf.Force("xmax", (0, 0, 1)))
    run = jf.simulate(jf.Model(mesh, jf.Elastic(3, 0.49999), conditions), jf.LinearStatic(), [0, 1])
    timoshenko = 40**3 / (3 * 4 * 8**3 / 12) + 40 / (5 / 6 * 8)
    assert run.state.displacement[-1, 2] == pytest.approx(timoshenko, rel=0.08)


@pytest.mark.parametrize("law", LAWS)
def test_distorted_cells_carry_a_uniform_stress_as_plain_ones_do(law):
    mesh = distorted()
    displacement = mesh.points @ (TURN @ STRETCH - np.eye(3)).T
    expected = forces(body_of(jf.Model(mesh, law, formulation="displacement")), displacement)
    np.testing.assert_allclose(forces(body_of(jf.Model(mesh, law)), displacement), expected, atol=1e-12)


@pytest.mark.parametrize("law", LAWS)
def test_the_forces_turn_with_a_warped_body_and_the_tangent_is_their_derivative(law):
    mesh = distorted()
    body = body_of(jf.Model(mesh, law))
    tangent, motion, expected = turned_and_warped(body, mesh)
    matrix = dense(tangent, motion)
    np.testing.assert_allclose(matrix @ motion.ravel(), expected.ravel(), atol=1e-7)
    np.testing.assert_allclose(matrix, matrix.T, atol=1e-11)

    at_rest = dense(linearised(body, 0 * mesh.points)[1], motion)
    np.testing.assert_allclose(dense(kernel(lambda body: body.solid.stiffness())(body), motion), at_rest, atol=1e-11)
    assert np.sum(np.linalg.eigvalsh(at_rest) < 1e-3) == 6


@pytest.mark.parametrize("stretches", [(0.3**-0.5, 0.3**-0.5, 0.3), (1 / 0.3, 1, 0.3), (0.5, 0.5, 4)])
def test_rubber_between_smooth_walls_has_no_hourglass_mode(stretches):
    mesh = with_wedges((1, 1, 1), (3, 3, 3), "z", lambda x, y, z: x < 0.6)
    body = body_of(jf.Model(mesh, jf.NeoHookean(3, 0.499)))
    matrix = np.asarray(dense(linearised(body, mesh.points * (np.array(stretches) - 1))[1], mesh.points))
    free = ~(np.isclose(mesh.points, 0) | np.isclose(mesh.points, 1)).ravel()
    assert np.linalg.eigvalsh(matrix[free][:, free])[0] > 0.02


@pytest.mark.parametrize("law", [jf.Elastic(2, 0), jf.J2(2, 0, yield_stress=1)])
def test_the_stress_and_strain_at_the_nodes_of_a_bent_strip_are_beam_theorys(law):
    model = jf.Model(with_wedges((10, 2, 0.5), (2, 1, 1), "x", lambda x, y, z: x < 5), law)
    x, _, z = (np.asarray(model.mesh.points) - (5, 1, 0.25)).T
    bent = 1e-7 * np.column_stack([x * z, 0 * x, -(x**2) / 2])
    found = stress_at_nodes(model, bent)
    np.testing.assert_allclose(found / 1e-7, 2 * z[:, None, None] * np.diag([1, 0, 0]), atol=1e-3)
    strain = jf.measure(model, jf.initial_state(model, bent), {"strain": jf.Strain("nodes")})["strain"]
    np.testing.assert_allclose(strain / 1e-7, z[:, None, None] * np.diag([1, 0, 0]), atol=1e-3)


@pytest.mark.long
def test_a_run_that_yields_has_the_derivative_of_its_differences():
    conditions = [jf.Fixed("start"), jf.Force("end", (0.5, 0.1, 0.3))]
    model = jf.Model(mixed_mesh(), jf.J2(100, 0.3, yield_stress=2, hardening=20), conditions)

    def deflection(poisson):
        trial = jf.replace(model, {"material.poisson": poisson})
        return jf.simulate(trial, jf.QuasiStatic(), [0, 1], substeps=1).state.displacement[15, 2]

    expected = float(deflection(0.3001) - deflection(0.2999)) / 2e-4
    assert jax.grad(deflection)(0.3) == pytest.approx(expected, rel=1e-4)
