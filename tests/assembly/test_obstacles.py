"""Rigid tools on faces, against closed forms."""

import numpy as np
import pytest

import jaxfem as jf
from jaxfem.tensors import Vector

HOOKE = jf.Elastic(1000, 0.3, density=1, kinematics="small")
ROLLERS = [jf.Fixed("xmin", "x"), jf.Fixed("ymin", "y")]
FORCE = {"force": jf.ContactForce()}
SQUARE = np.array([[(-9, -9, 0), (9, 9, 0), (9, -9, 0)], [(-9, -9, 0), (-9, 9, 0), (9, 9, 0)]], float)
long = pytest.mark.long


def lowered(start, by):
    return jf.Curve([0, 1], [start, np.subtract(start, by)])


@pytest.mark.parametrize(
    ("element", "cells", "platen"),
    [
        ("hex8", 1, jf.RigidPlane),
        pytest.param("hex8", 2, jf.RigidPlane, marks=long),
        pytest.param("hex20", 2, jf.RigidPlane, marks=long),
        pytest.param("tet10", 2, jf.RigidPlane, marks=long),
        pytest.param("hex8", 2, jf.RigidSurface, marks=long),
    ],
)
def test_a_cube_between_platens_has_a_uniform_stress(element, cells, platen):
    upper = platen(lowered((0, 0, 1), (0, 0, 0.001)), SQUARE if platen is jf.RigidSurface else (0, 0, -1))
    conditions = [upper, jf.RigidPlane((0, 0, 0), (0, 0, 1)), *ROLLERS]
    model = jf.Model(jf.box(divisions=(cells,) * 3, element=element), HOOKE, conditions)
    found = jf.simulate(model, jf.QuasiStatic(), [0, 1], FORCE | {"stress": jf.Stress("nodes")}).observed
    assert found["force"][1, 2] == pytest.approx(-1, rel=0.002)
    np.testing.assert_allclose(found["stress"][1, :, 2, 2], -1, rtol=0.002)


def test_a_force_takes_a_block_across_a_gap():
    conditions = [jf.RigidPlane((0, 0, -0.001), (0, 0, 1)), jf.Force("zmax", (0, 0, -1)), *ROLLERS]
    run = jf.simulate(jf.Model(jf.box(element="hex8"), HOOKE, conditions), jf.QuasiStatic(), [0, 1], FORCE)
    assert run.observed["force"][1, 2] == pytest.approx(1)
    assert run.state.displacement[:, 2].min() == pytest.approx(-0.002, rel=0.002)


@pytest.mark.slow
@pytest.mark.parametrize("element", ["hex8", pytest.param("tet4", marks=long), pytest.param("hex20", marks=long)])
def test_a_ball_in_the_middle_of_one_face_pushes_it_away(element):
    ball = jf.RigidSphere(lowered((5, 5, 13), (0, 0, 0.1)), 3)
    model = jf.Model(jf.box((10, 10, 10), element=element), HOOKE, [ball, jf.Fixed("zmin")])
    found = jf.simulate(model, jf.QuasiStatic(), [0, 1], FORCE | {"below": jf.Probe((5, 5, 10))}).observed
    assert found["below"][1, 2] == pytest.approx(-0.1, rel=0.1)
    assert found["force"][1, 2] < -4 / 3 * 1000 / 0.91 * 3**0.5 * 0.1**1.5  # one cell is stiffer than Hertz's solid


ARC = np.linspace(0, 0.5, 60)
CONE = np.radians(87)


@long
@pytest.mark.parametrize(
    ("tool", "exact"),
    [
        (lambda path: jf.RigidCone(path, (0, 1, 0), CONE), 2 / np.pi * np.tan(CONE) * 0.01**2),
        (
            lambda path: jf.RigidRevolution(path, (0, 1, 0), np.column_stack([ARC, ARC**2 / 2])),
            4 / 3 * 0.01**1.5,
        ),
    ],
    ids=["Sneddon", "Hertz"],
)
def test_tools_of_revolution_on_a_half_space(tool, exact):
    mesh = jf.moved(jf.rectangle((30, 30), (40, 30), "quad8", (800, 1 / 800)), (0, -30))
    law = jf.Elastic(1000, 0.45, kinematics="small")
    model = jf.Model(mesh, law, [tool(lowered((0, 0, 0), (0, 0.01, 0))), jf.Fixed("ymin")], section="axisymmetric")
    force = jf.simulate(model, jf.QuasiStatic(), [0, 1], FORCE, substeps=1).observed["force"][1, 1]
    assert -force == pytest.approx(1000 / (1 - 0.45**2) * exact, rel=0.015)


def test_a_triangulated_cube_has_the_distances_of_a_cube(tmp_path):
    corners = [f"v {x} {y} {z}" for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)]
    sides = ["1 2 4 3", "5 7 8 6", "1 5 6 2", "3 4 8 7", "1 3 7 5", "2 6 8 4"]
    (tmp_path / "cube.obj").write_text("\n".join([*corners, *(f"f {side}" for side in sides)]))
    points = np.random.default_rng(0).uniform(-2, 2, (500, 3))
    gaps, _ = jf.RigidSurface((0, 0, 0), jf.read_facets(tmp_path / "cube.obj")).gap(Vector.of(points))
    beyond = abs(points) - 1
    np.testing.assert_allclose(gaps, np.linalg.norm(beyond.clip(0), axis=1) + beyond.max(axis=1).clip(max=0))


def test_a_profile_that_runs_the_wrong_way_is_refused():
    with pytest.raises(jf.ParameterError, match="runs clockwise"):
        jf.RigidRevolution((0, 0, 0), (0, 0, 1), [(0, 1), (1, 1), (1, 0), (0, 0)])
