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
