"""Clouds of points on a deformed surface, from closed forms."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxfem as jf
from jaxfem.mesh.distance import signed_distances


@pytest.mark.parametrize("element", ["hex8", pytest.param("tet10", marks=pytest.mark.long)])
def test_distances_are_those_from_a_box_at_its_faces_edges_and_corners(element):
    mesh = jf.box((2, 2, 2), (3, 2, 2), element)
    points = np.random.default_rng(0).uniform(-0.5, 2.5, (500, 3))
    beyond = np.abs(points - 1) - 1
    exact = np.linalg.norm(beyond.clip(0), axis=1) + beyond.max(axis=1).clip(max=0)
    found = jax.jit(signed_distances)(jnp.asarray(points), mesh.boundary, mesh.points)
    np.testing.assert_allclose(found, exact, atol=0.003)


def stretched_block():
    """An eighth of a block under a tension of 10, and points all over the sides of the whole."""
    rollers = [jf.Fixed("xmin", "x"), jf.Fixed("ymin", "y"), jf.Fixed("zmin", "z")]
    law = jf.Elastic(500, 0.2, kinematics="small")
    model = jf.Model(jf.box((3, 2, 1), (1, 1, 1), "hex8"), law, [*rollers, jf.Force("xmax", (20, 0, 0))])
    points = np.random.default_rng(0).uniform(-0.9, 0.9, (300, 3))
    points[np.arange(300), np.arange(300) % 3] = np.where(np.arange(300) % 2, 1, -1)
    return model, points * [3.03, 1.993, 0.9965]  # E is 1,000 and ν is 0.35


def test_elastic_constants_come_from_a_scan_that_is_shifted_and_turned():
    model, points = stretched_block()
    turn = np.array([[np.cos(0.002), np.sin(0.002), 0], [-np.sin(0.002), np.cos(0.002), 0], [0, 0, 1]])
    seen = points @ turn + [50.004, 20, -0.003]
    seen[7] = np.nan
    scan = jf.Scan(seen, origin=(50, 20, 0), mirror="xyz", nuisance=["rigid_motion"], integrator=jf.LinearStatic())
    result = jf.fit({"scan": scan}, model, {"material.young": 500, "material.poisson": 0.2}, discretisation="as_given")
    assert result.values["material.young"] == pytest.approx(1000, rel=1e-3)
    assert result.values["material.poisson"] == pytest.approx(0.35, rel=1e-3)
    assert result.experiments["scan"].left_out["missing values"] == 1
    assert len(jf.plot.draw_prediction(result.experiments["scan"]).axes) == 3


@pytest.mark.long
def test_a_scanned_dome_gives_the_modulus_of_a_clamped_plate():
    x, y = np.random.default_rng(0).uniform(-35, 35, (2, 2000))
    height = 1e-3 * (50**2 - x**2 - y**2) ** 2 / (64 * 2e5 / 0.91 / 12)
    scan = jf.Scan(np.column_stack([x, y, 1 + height]), "ymax", most_points=500, integrator=jf.LinearStatic())
    conditions = [jf.Fixed("xmax"), jf.Pressure("ymin", 1e-3)]
    model = jf.Model(jf.rectangle((50, 1), (12, 1)), jf.Elastic(1e5, 0.3), conditions, section="axisymmetric")
    result = jf.fit(scan, model, {"material.young": 1e5})
    assert result.values["material.young"] == pytest.approx(2e5, rel=0.01)
    assert result.experiments["0"].left_out["thinned out"] == 1500


def test_points_in_other_units_are_refused():
    model, points = stretched_block()
    with pytest.raises(jf.InputError, match="Check origin, set and units"):
        jf.predict(jf.Scan(1000 * points, mirror="xyz"), model)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mirror": "w"}, "letters out of"),
        ({"after": jf.StressStrain([0, 1], [0, 1])}, "a test that drives a mesh"),
        ({"after": jf.ForceDisplacement([0, 1], [0, 1], "xmax", "x"), "time": 2}, "takes no time"),
    ],
)
def test_options_that_cannot_be_are_refused(options, message):
    with pytest.raises(jf.InputError, match=message):
        jf.Scan(np.eye(3), **options)
