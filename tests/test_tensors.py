import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.transform import Rotation

from jaxfem.fusion import stage
from jaxfem.tensors import IDENTITY, Tensor, Vector, gram_schmidt_rotation, nearest_rotation
from tests.scenes import TURN

matrices = arrays(float, (3, 3), elements=st.floats(-3, 3))
DEGENERATE = [(1, 1, 0), (1, 0, 0), (0, 0, 0), (1, 1, -1), (2, 1, -1), (0, 1, 1), (1, 0, 1), (0, 0, 1)]


@jax.jit
@jax.vmap
def polar(matrix):
    return nearest_rotation(Tensor.of(matrix)).array


def by_svd(matrix):
    left, singular, right = np.linalg.svd(matrix)
    sign = np.sign(np.linalg.det(left @ right))
    left[..., 2] *= sign[..., None]
    singular[..., 2] *= sign
    return left @ right, singular


def assert_rotations(rotations, tolerance):
    assert np.abs(rotations @ np.swapaxes(rotations, -1, -2) - np.eye(3)).max() < tolerance
    assert np.abs(np.linalg.det(rotations) - 1).max() < tolerance


@given(matrices, matrices)
def test_algebra_matches_numpy(a, b):
    left, right, symmetric = Tensor.of(a), Tensor.of(b), (a + a.T) / 2
    pairs = [
        ((left @ right.T - 2 * IDENTITY).array, a @ b.T - 2 * np.eye(3)),
        ((left.cofactor.T @ left).array, np.dot(a[0], np.cross(a[1], a[2])) * np.eye(3)),
        (left.symmetric.ddot(right), np.sum(symmetric * b)),
        (left.symmetric.deviator.array, symmetric - np.trace(a) / 3 * np.eye(3)),
        (left.gram.array, a.T @ a),
        (left.axial.skew.array, a - a.T),
        (left.norm, np.linalg.norm(a)),
        (Vector.of(a[0]).cross(Vector.of(b[0])).array, np.cross(a[0], b[0])),
    ]
    for ours, expected in pairs:
        np.testing.assert_allclose(ours, expected, atol=1e-12)


def test_nearest_rotation_matches_the_svd_inverted_or_not():
    deformations = np.random.default_rng(0).normal(size=(2000, 3, 3))
    np.testing.assert_allclose(polar(deformations), by_svd(deformations)[0], atol=1e-10)


@given(matrices)
def test_nearest_rotation_is_always_a_best_rotation(matrix):
    rotation = np.asarray(polar(np.stack([matrix, matrix])))[0]  # a batch, which is what `stage` acts on
    assert_rotations(rotation, 1e-14)
    assert np.sum(rotation * matrix) > by_svd(matrix)[1].sum() - 1e-4


@pytest.mark.parametrize(("x64", "tolerance"), [(True, 1e-9), (False, 2e-4)])
def test_some_nearest_rotation_is_found_where_it_is_not_unique(x64, tolerance):
    left, right = Rotation.random(400, rng=0).as_matrix().reshape(2, 200, 3, 3)
    deformations = np.concatenate([[np.diag(d), *(left @ np.diag(d) @ right)] for d in DEGENERATE])
    with jax.enable_x64(x64):
        rotations = np.asarray(polar(deformations), float)
    assert_rotations(rotations, tolerance)
    np.testing.assert_allclose((rotations * deformations).sum((1, 2)), by_svd(deformations)[1].sum(1), atol=tolerance)


def test_gram_schmidt_gives_a_rotation_for_a_flattened_cell():
    for stretches in DEGENERATE:
        for matrix in (np.diag(stretches) * 1.0, np.diag(stretches) @ TURN, TURN @ np.diag(stretches)):
            assert_rotations(gram_schmidt_rotation(Tensor.of(matrix)).array, 1e-14)


def test_first_and_second_derivatives_of_the_rotation_match_differences_at_rest_and_away():
    first = jax.jit(jax.jacrev(lambda matrix: nearest_rotation(Tensor.of(matrix)).array))
    second = jax.jit(lambda matrix, step: jax.jvp(first, (matrix,), (step,))[1])
    step = 1e-6 * np.random.default_rng(1).normal(size=(3, 3))
    for matrix in (np.eye(3), TURN @ np.diag([1.5, 0.9, -0.4])):
        change = (by_svd(matrix + step)[0] - by_svd(matrix - step)[0]) / 2
        np.testing.assert_allclose(np.tensordot(first(matrix), step), change, atol=1e-14)
        np.testing.assert_allclose(second(matrix, step), (first(matrix + step) - first(matrix - step)) / 2, atol=1e-13)


def test_stage_is_the_identity_even_for_values_that_are_not_finite():
    values = (jnp.array([1.0, jnp.nan, -jnp.inf, jnp.inf]), jnp.arange(4.0))
    np.testing.assert_array_equal(jax.jit(stage)(values), values)
