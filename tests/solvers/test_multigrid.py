from unittest.mock import Mock

import equinox as eqx
import jax
import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import spsolve

import jaxfem as jf
from jaxfem.assembly import Body
from jaxfem.assembly.system import Conjugate
from jaxfem.devices import on_device
from jaxfem.kernels import hot_kernel
from jaxfem.solvers.pattern import Pattern
from jaxfem.solvers.sparse import BlockMatrix

long = pytest.mark.long


def random_matrix(shape, block, seed):
    random = np.random.default_rng(seed)
    graph = random.random(shape) < random.random((shape[0], 1)) / 2  # rows of very different lengths
    graph[np.arange(shape[0]), np.arange(shape[0]) % shape[1]] = True
    pattern = Pattern.of(sparse.csr_array(graph), width=4)
    rows, columns = np.repeat(pattern.rows, 4), pattern.columns.ravel()
    used = np.append(True, (np.diff(rows) != 0) | (np.diff(columns) != 0))
    blocks, dense = random.normal(size=(len(rows), *block)) * used[:, None, None], np.zeros((*shape, *block))
    np.add.at(dense, (rows, columns), blocks)
    return BlockMatrix(on_device(pattern), blocks), dense.transpose(0, 2, 1, 3).reshape(shape[0] * block[0], -1), graph


def test_sparse_products_are_the_dense_ones():
    (a, dense_a, graph_a), (b, dense_b, graph_b) = random_matrix((23, 23), (3, 3), 0), random_matrix((23, 9), (3, 6), 1)
    ab, ba = (on_device(Pattern.of(sparse.csr_array(each))) for each in (graph_a @ graph_b, graph_b.T @ graph_a))
    x, y = np.sin(np.arange(54.0)).reshape(9, 6), np.cos(np.arange(69.0)).reshape(23, 3)

    @jax.jit
    def products(a, b, x, y):
        return (b @ x).ravel(), b.transposed_times(y).ravel(), a.times(b, ab).dense(), b.times(a, ba, True).dense()

    expected = (dense_b @ x.ravel(), y.ravel() @ dense_b, dense_a @ dense_b, dense_b.T @ dense_a)
    for found, each in zip(products(a, b, x, y), expected, strict=True):
        np.testing.assert_allclose(found, each, atol=1e-12)


@hot_kernel
def solved(model):
    body = Body(model, dynamic=False)
    forces = body.applied_forces(0.0, 0 * model.mesh.points)
    system = body.system(body.solid.stiffness())
    inverse = Conjugate(system, jf.Multigrid(), 1e-10, 500)
    displacement, convergence = inverse.solve(system, forces)
    return displacement, convergence.iterations, inverse.matrix.blocks, forces, inverse.matrix.free


def test_a_beam_takes_few_iterations_and_matches_a_direct_solver():
    beam = jf.box(size=(3, 0.5, 0.5), divisions=(48, 8, 8))
    points = np.vstack([beam.points, (9, 9, 9)])  # and a node in no cell
    mesh = jf.Mesh(points, beam.cells, {"xmin": beam.nodes("xmin"), "zmin": beam.nodes("zmin")})
    conditions = [jf.Fixed("xmin"), jf.Fixed("zmin", "z"), jf.Gravity((0, -1, 0))]
    displacement, iterations, blocks, forces, free = solved(jf.Model(mesh, jf.Elastic(1e4, 0.3, density=1), conditions))
    assert 5 < iterations < 35

    pattern, free = mesh.arrangement.sparsity.pattern, np.flatnonzero(free)
    matrix = sparse.bsr_array((blocks, pattern.columns.ravel(), pattern.starts)).tocsc()[free][:, free]
    expected = spsolve(matrix, np.ravel(forces)[free])
    assert np.ravel(displacement)[free] == pytest.approx(expected, abs=1e-8 * np.abs(expected).max())


@hot_kernel
def iterations_and_error(model, solver):
    """To 1e-8, and the error that is then left in a displacement which is known."""
    body = Body(model, dynamic=False)
    system = body.system(body.solid.stiffness())
    known = system.constraints.project(jax.numpy.sin(3 * body.mesh.points[:, ::-1]) * body.mesh.points[:, :1] ** 2)
    inverse = Conjugate(system, solver, 1e-8, 500)
    _, convergence = inverse.solve(system, body.applied_forces(0.0, 0 * known))
    return convergence.iterations, abs(inverse(system.product(known)) - known).max() / abs(known).max()


def hanging(mesh, material):
    return jf.Model(mesh, material, [jf.Fixed("xmin"), jf.Gravity((0, -1, -1))])


def rubber(element, divisions):
    return hanging(jf.box(divisions=(divisions,) * 3, element=element), jf.Elastic(1, 0.499, density=1))


def plate(element, divisions):
    return hanging(jf.box((1, 1, 0.01), divisions, element), jf.Elastic(1, 0.3, density=1))


def inclusions(element, divisions, as_field):
    """Eight balls that are a thousand times as stiff as the rest."""
    mesh = jf.box(divisions=(divisions,) * 3, element=element)
    centres = np.asarray(mesh.points)[mesh.cells[element]].mean(axis=1)
    inside = np.linalg.norm(2 * centres % 1 - 0.5, axis=1) < 0.33
    if as_field:
        return hanging(mesh, jf.Elastic(jf.PerCell(np.where(inside, 1e3, 1)), 0.3, density=1))
    mesh = mesh.with_sets(cell_sets={"balls": np.flatnonzero(inside), "rest": np.flatnonzero(~inside)})
    return hanging(mesh, {"balls": jf.Elastic(1e3, 0.3, density=1), "rest": jf.Elastic(1, 0.3, density=1)})


def strip(section):
    mesh = jf.rectangle((1, 0.05), (40, 12), "quad8")
    return jf.Model(mesh, jf.Elastic(1, 0.3, density=1), [jf.Fixed("xmin"), jf.Gravity((0, -1))], section=section)


@pytest.mark.parametrize(
    ("make", "arguments"),
    [
        (rubber, ("tet4", 10)),
        (inclusions, ("tet4", 13, False)),
        (plate, ("hex20", (16, 16, 1))),
        pytest.param(rubber, ("hex8", 14), marks=long),
        pytest.param(rubber, ("hex20", 7), marks=long),
        pytest.param(inclusions, ("hex8", 16, True), marks=long),
        pytest.param(inclusions, ("tet10", 10, True), marks=long),
        pytest.param(plate, ("tet4", (40, 40, 2)), marks=long),
        pytest.param(plate, ("hex8", (20, 20, 2)), marks=long),
        pytest.param(plate, ("tet10", (20, 20, 1)), marks=long),
        pytest.param(strip, ("plane_strain",), marks=long),
    ],
    ids=lambda each: getattr(each, "__name__", str(each)),
)
def test_hard_problems_take_at_most_fifty_iterations(make, arguments):
    iterations, error = iterations_and_error(make(*arguments), jf.Multigrid())
    assert iterations <= 50
    assert error < 1e-4


def test_a_cube_that_is_mapped_to_a_plate_is_planned_as_one():
    cube = jf.box(divisions=(4, 4, 4), element="hex8")
    assert not cube.mapped(lambda points: 2 * points).arrangement.sparsity.hierarchy.has_lines
    lines = cube.mapped(lambda points: points * [1, 0.1, 1]).arrangement.sparsity.hierarchy.coarsenings[0].lines
    assert np.ptp(cube.exact_points[lines.nodes], axis=1).tolist() == [[0, 1, 0]] * 25


def test_a_copy_of_a_model_keeps_its_plan_and_a_uniform_model_needs_none():
    model = inclusions("tet4", 13, True)
    assert jf.replace(model, {"material.young": 2.0}).contrast_plan is model.contrast_plan is not None
    assert jf.replace(model, {"mesh": jf.box(), "material.young": 2.0}).contrast_plan is None
    graded = jf.PerCell(np.geomspace(1, 1e3, model.mesh.cell_count))
    assert hanging(model.mesh, jf.Elastic(graded, 0.3, density=1)).contrast_plan.hierarchy is None


def test_new_values_of_a_field_compile_nothing():
    mesh = jf.box(divisions=(20, 10, 10), element="hex8")
    model = hanging(mesh, jf.Elastic(jf.PerCell(np.ones(2000)), 0.3, density=1))
    layered = jf.replace(model, {"material.young": np.where(np.arange(2000) % 200 < 100, 1.0, 100.0)})
    assert jax.tree.structure(layered) == jax.tree.structure(model)


def test_another_mesh_of_as_many_nodes_and_blocks_gets_its_own_plan():
    layers = jf.Elastic(jf.PerCell(np.where(np.arange(2000) % 200 < 100, 1.0, 100.0)), 0.3, density=1)
    first, second = (hanging(jf.box(divisions=each, element="hex8"), layers) for each in [(20, 10, 10), (10, 10, 20)])
    assert first.contrast_plan.hierarchy is not None
    assert eqx.tree_equal(jf.replace(first, {"mesh": second.mesh}).contrast_plan, second.contrast_plan)


def test_a_batch_whose_factors_would_not_fit_gets_multigrid(monkeypatch):
    monkeypatch.setattr("jaxfem.solvers.linear.device_memory", lambda: 2**27)
    model = hanging(jf.box(divisions=(5, 5, 5), element="hex8"), jf.Elastic(1e3, 0.3, density=1, kinematics="small"))

    def sag(young):
        run = jf.simulate(jf.replace(model, {"material.young": young}), jf.QuasiStatic(), [0, 1], substeps=1)
        return run.state.displacement.min()

    monkeypatch.setattr(jf.Multigrid, "preconditioner", Mock(side_effect=NotImplementedError))
    assert jax.eval_shape(jax.vmap(sag), np.ones(2)).shape == (2,)
    with pytest.raises(NotImplementedError):
        jax.eval_shape(jax.vmap(sag), np.ones(1000))


@long
def test_the_factors_of_a_mixed_quadratic_mesh_are_all_but_exact():
    """Its pressures have their consistent compliance, to which the projection comes within 1e-4."""
    iterations, _ = iterations_and_error(rubber("tet10", 2), jf.Direct())
    assert iterations <= 4


def test_a_long_semi_implicit_step_on_a_large_mesh_gets_multigrid():
    mesh = jf.box(size=(3, 0.5, 0.5), divisions=(48, 7, 7))
    model = jf.Model(mesh, jf.Elastic(1e7, 0.3, density=1), [jf.Fixed("xmin"), jf.Gravity((0, -1, 0))])

    def sag(integrator):
        return jf.simulate(model, integrator, [0, 0.1]).state.displacement

    expected = sag(jf.SemiImplicit(1e-10, 5000, solver=jf.BlockJacobi()))
    np.testing.assert_allclose(sag(jf.SemiImplicit(1e-10, 40)), expected, atol=1e-8 * np.abs(expected).max())


def test_a_thin_clamped_plate_is_solved_at_once_by_default():
    """A quarter of it. Block Jacobi needs thousands of iterations."""
    mesh = jf.box((50, 50, 0.2), (8, 8, 2), "hex27")
    held = [jf.Fixed("xmin"), jf.Fixed("ymin"), jf.Fixed("xmax", "x"), jf.Fixed("ymax", "y")]
    model = jf.Model(mesh, jf.Elastic(2e5, 0.3), [*held, jf.Pressure("zmax", 1e-4)])
    run = jf.simulate(model, jf.LinearStatic(max_iterations=50), [0, 1])
    rigidity = 2e5 * 0.2**3 / (12 * (1 - 0.3**2))
    assert -run.state.displacement[:, 2].min() == pytest.approx(0.001265 * 1e-4 * 100**4 / rigidity, rel=0.03)
