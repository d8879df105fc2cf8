import copy
import dataclasses
import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxfem as jf
from jaxfem.basis import CELLS, LAYOUTS

BASES = [
    *map(jf.Basis.named, LAYOUTS),
    *(jf.Basis(topology, order) for topology in list(CELLS)[1:-1] for order in (0, 4)),
    *(jf.Basis(topology, order, "serendipity") for topology in ("quadrilateral", "hexahedron") for order in (1, 3, 6)),
]


@pytest.mark.parametrize("x64", [True, False], ids=["float64", "float32"])
@pytest.mark.parametrize("basis", BASES, ids=lambda basis: f"{basis.topology}-{basis.family}-{basis.order}")
def test_every_basis_passes_every_check(basis, x64):
    with jax.enable_x64(x64):
        report, at_nodes = jf.check_basis(basis), basis.tabulate(basis.nodes)
    assert report.ok, report
    assert all(np.isfinite(part).all() and part.dtype == ("f8" if x64 else "f4") for part in at_nodes)


def test_a_basis_is_immutable_hashable_and_built_once():
    basis = jf.Basis("hexahedron", order=2, family="serendipity")
    assert basis is jf.Basis.named("hex20") is copy.deepcopy(basis)
    assert len({basis, jf.Basis.named("hex20"), jf.Basis.named("hex27")}) == 2
    with pytest.raises(dataclasses.FrozenInstanceError):
        basis.order = 3
    with pytest.raises(ValueError, match="read-only"):
        basis.nodes[0, 0] = 3


def test_any_batch_of_points_works_under_every_transformation():
    basis, points = jf.Basis.named("wedge15"), np.random.default_rng(0).uniform(size=(2, 4, 3))
    hessians = jax.jit(lambda basis, points: basis.hessians(points))(basis, points)
    assert hessians.shape == (2, 4, 15, 3, 3)
    np.testing.assert_allclose(jax.vmap(jax.vmap(jax.jacrev(basis.gradients)))(points), hessians, atol=1e-13)


def test_the_pyramids_gradients_at_its_apex_are_their_limits_along_the_axis():
    basis = jf.Basis.named("pyramid5")
    np.testing.assert_allclose(basis.gradients([0, 0, 1]), basis.gradients([0, 0, 0.999]))
    assert np.isfinite(jax.hessian(basis.values)(jnp.array([0.0, 0, 1]))).all()


def test_a_custom_basis_needs_only_values_and_a_wrong_one_is_caught():
    def make(middle):
        return jf.CustomBasis(
            "line", [[-1], [1], [0]], lambda x: [*(x[0] * (x[0] + s) / 2 for s in (-1, 1)), middle(x[0])], 2
        )

    right, points = make(lambda x: 1 - x**2), np.array([[0.3, 0, 0], [-0.8, 0, 0]])
    np.testing.assert_allclose(right.hessians(points), jf.Basis.named("line3").hessians(points), atol=1e-14)
    assert jf.check_basis(right)
    assert jf.check_basis(make(lambda x: 1 - x**4)).failures == ["partition of unity", "polynomial reproduction"]


def exact_integral(topology, powers):
    def over_interval(power):
        return 0 if power % 2 else 2 / (power + 1)

    cell, factorial = CELLS[topology], math.factorial
    if topology == "pyramid":
        a, b, c = powers
        return over_interval(a) * over_interval(b) * factorial(a + b + 2) * factorial(c) / factorial(a + b + c + 3)
    simplex, rest = powers[: cell.simplex_axes], powers[cell.simplex_axes :]
    return (
        math.prod(map(factorial, simplex))
        / factorial(sum(simplex) + len(simplex))
        * math.prod(map(over_interval, rest))
    )


@pytest.mark.parametrize("topology", CELLS)
def test_quadrature_is_exact_to_its_degree(topology):
    dimension = CELLS[topology].dimension
    for degree in range(12):
        points, weights = jf.quadrature(topology, degree)
        assert (weights > 0).all()
        for powers in itertools.product(range(degree + 1), repeat=dimension):
            if sum(powers) <= degree:
                integral = weights @ np.prod(points[:, :dimension] ** powers, axis=1)
                assert integral == pytest.approx(exact_integral(topology, powers), abs=1e-13)


@pytest.mark.parametrize("topology", ["tetrahedron", "hexahedron", "wedge", "pyramid"])
def test_face_quadrature_satisfies_the_divergence_theorem(topology):
    flux = np.zeros(3)
    for face, normal in enumerate(CELLS[topology].walls[0]):
        points, weights = jf.quadrature(topology, 7, face)
        flux += normal * (weights @ np.prod(points ** [2, 2, 3], axis=1))
    expected = [
        power * exact_integral(topology, [2, 2, 3] - axis)
        for power, axis in zip([2, 2, 3], np.eye(3, dtype=int), strict=True)
    ]
    np.testing.assert_allclose(flux, expected, atol=1e-14)


def test_an_order_four_field_on_a_curved_tet10():
    """A quadratic in position is a quartic in the reference cell, so the field holds it exactly."""
    geometry, field, random = jf.Basis.named("tet10"), jf.Basis("tetrahedron", 4), np.random.default_rng(0)
    positions = geometry.nodes + 0.05 * random.normal(size=(10, 3))
    half = random.normal(size=(3, 3))
    hessian, xi = half + half.T, random.dirichlet(np.ones(4), 5)[:, 1:]
    at_nodes = geometry.values(field.nodes) @ positions
    nodal = np.einsum("ai,ij,aj->a", at_nodes, hessian, at_nodes) / 2
    _, gradients, hessians = jf.physical_derivatives(field, xi, positions, geometry)
    np.testing.assert_allclose(nodal @ gradients, geometry.values(xi) @ positions @ hessian, atol=1e-11)
    np.testing.assert_allclose(np.einsum("a,paij->pij", nodal, hessians), [hessian] * 5, atol=1e-10)
