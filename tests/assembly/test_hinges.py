"""Parts that share an edge or a node, and no face."""

import jax
import numpy as np
import pytest

import jaxfem as jf

STEEL = jf.Elastic(2e5, 0.3, density=1e-3)
WEIGHT = jf.Gravity((0, 0, -1.0))


def cubes(*corners):
    """Unit cubes, whose nodes are one where they meet. `last` is the face x = max of the last of them."""
    unit = jf.box(element="hex8")
    positions = np.concatenate([unit.exact_points[np.asarray(unit.cells["hex8"][0])] + each for each in corners])
    points, nodes = np.unique(positions, axis=0, return_inverse=True)
    last = jf.InBox(np.add(corners[-1], (1, 0, 0)), np.add(corners[-1], 1))
    return jf.Mesh(points, {"hex8": nodes.reshape(-1, 8)}, {"wall": jf.OnPlane((0, 0, 0), (1, 0, 0)), "last": last})


def solved(mesh, *conditions):
    return jf.simulate(jf.Model(mesh, STEEL, [jf.Fixed("wall"), WEIGHT, *conditions]), jf.LinearStatic(), [0, 1])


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


def test_a_part_that_is_held_otherwise_is_no_fault():
    mesh = cubes(*ON_AN_EDGE)
    weight = 2e-3
    np.testing.assert_allclose(solved(mesh, jf.Fixed("last", "z")).state.reaction[:, 2].sum(), weight)
    assert solved(mesh, jf.Equation(["last"], "z", [1])).status.ok
    assert jf.simulate(jf.Model(mesh, STEEL, [jf.Fixed("wall"), WEIGHT, Springs()]), jf.QuasiStatic(), [0]).status.ok
    # Three hinges that are not in line make an arch.
    arch = cubes((0, 0, 0), (1, 0, 1), (2, 0, 2), (3, 0, 1))
    np.testing.assert_allclose(solved(arch, jf.Fixed("last")).state.reaction[:, 2].sum(), 2 * weight)
    # Two hinges that are not parallel hold a part.
    corner = cubes((0, 0, 0), (0, 1, 1), (1, 0, 1))
    np.testing.assert_allclose(solved(corner).state.reaction[:, 2].sum(), 1.5 * weight)
