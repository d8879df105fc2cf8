"""Parts that share an edge or a node, and no face."""

import jax
import numpy as np
import pytest

import jaxfem as jf


def cubes(*corners):
    """Unit cubes, whose nodes are one where they meet. `last` is the face x = max of the last of them."""
    unit = jf.box(element="hex8")
    positions = np.concatenate([unit.exact_points[np.asarray(unit.cells["hex8"][0])] + each for each in corners])
    points, nodes = np.unique(positions, axis=0, return_inverse=True)
    last = jf.InBox(np.add(corners[-1], (1, 0, 0)), np.add(corners[-1], 1))
    return jf.Mesh(points, {"hex8": nodes.reshape(-1, 8)}, {"wall": jf.OnPlane((0, 0, 0), (1, 0, 0)), "last": last})


def hung(mesh, *conditions):
    return jf.Model(mesh, jf.Elastic(2e5, 0.3, density=1e-3), [jf.Fixed("wall"), jf.Gravity((0, 0, -1.0)), *conditions])


def solved(mesh, *conditions):
    return jf.simulate(hung(mesh, *conditions), jf.LinearStatic(), [0, 1])


ON_AN_EDGE = ((0, 0, 0), (1, 0, 1))
EDGE = r"hinge at the edge from node \d+ \(1, 0, 1\) to node \d+ \(1, 1, 1\), and can turn about y\."


@pytest.mark.parametrize("x64", [True, False], ids=["float64", "float32"])
@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: cubes(*ON_AN_EDGE), r"\(8 nodes.*'last'.*" + EDGE),
        (lambda: jf.refine(jf.second_order(cubes(*ON_AN_EDGE))), "hinge at the edge.*turn about y"),
        (lambda: cubes(*ON_AN_EDGE, (2, 0, 2)), EDGE),
        (lambda: cubes((0, 0, 0), (1, 1, 1)), r"hinge at one node, node \d+ \(1, 1, 1\), and can turn about x, y, z"),
    ],
    ids=["edge", "long edge", "chain", "node"],
)
def test_a_hinge_is_named(make, message, x64):
    with jax.enable_x64(x64), pytest.raises(jf.InputError, match=message):
        solved(make())


def test_under_jit_the_status_names_a_node_of_the_hinge():
    mesh = cubes(*ON_AN_EDGE)
    status = jax.jit(lambda mesh: solved(mesh).status)(mesh)
    assert status.failure == jf.Failure.NOT_HELD
    np.testing.assert_array_equal(mesh.exact_points[int(status.place), ::2], 1)


class Springs(jf.Load):
    def forces(self, mesh, time, displacement):
        return -1e3 * displacement * (mesh.points[:, :1] > 1.5)


def test_a_hinged_part_with_a_support_carries_its_weight():
    run = solved(cubes(*ON_AN_EDGE), jf.Fixed("last", "z"))
    np.testing.assert_allclose(run.state.reaction[:, 2].sum(), 2e-3)


@pytest.mark.parametrize(
    ("corners", "condition"),
    [
        (ON_AN_EDGE, jf.Equation(["last"], "z", [1])),
        (ON_AN_EDGE, jf.RigidPlane((0, 0, 1), (0, 0, 1), set="last")),
        (ON_AN_EDGE, Springs()),
        (((0, 0, 0), (1, 0, 1), (2, 0, 2), (3, 0, 1)), jf.Fixed("last")),
        (((0, 0, 0), (1, 0, 1), (0, 1, 1)), jf.Fixed("wall")),
    ],
    ids=["equation", "obstacle", "springs", "three-hinged arch", "two hinges at an angle"],
)
def test_a_part_that_is_held_otherwise_is_no_fault(corners, condition):
    assert jf.simulate(hung(cubes(*corners), condition), jf.QuasiStatic(), [0]).status.ok
