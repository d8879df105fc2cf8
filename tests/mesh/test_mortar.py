import jax
import numpy as np
import pytest

from jaxfem.basis import Basis
from jaxfem.basis.elements import linear_layout, load_rule, on_host
from jaxfem.mesh.mortar import Faces, may_share, segments
from jaxfem.mesh.search import Boxes, overlapping, tree_order
from jaxfem.tensors import Vector


def test_the_search_finds_what_trying_every_pair_finds_or_says_that_it_has_no_room():
    random = np.random.default_rng(0)
    lists = []
    for count in (900, 1301):
        centres = random.uniform(size=(count, 3)) ** 3 * (1, 1, 0.01)
        centres = centres[jax.jit(tree_order)(centres)]
        lists.append(Boxes(centres - 0.03 * centres[:, :1], centres + 0.03 * centres[:, :1]))
    first, second = lists
    expected = np.argwhere(((first.low[:, None] <= second.high) & (first.high[:, None] >= second.low)).all(axis=2))
    search = jax.jit(overlapping, static_argnums=2)
    found = search(first, second, 16_000)
    assert len(expected) > 500 and not found.overflowed
    assert sorted(np.column_stack(found[:2])[: found.found].tolist()) == expected.tolist()
    assert search(first, second, len(expected) - 1).overflowed


def tiles(layout, count, turned_over):
    """The nodes of faces that cover the unit square unevenly, or the unit interval."""
    grid = np.stack(np.meshgrid(*[np.linspace(0, 1, count + 1)] * 2, 0, indexing="ij"), axis=-1)[:, :, 0]
    grid[1:-1, 1:-1, :2] += np.random.default_rng(count).uniform(-0.15, 0.15, (count - 1, count - 1, 2)) / count
    corners = np.stack([grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]]).reshape(4, -1, 3)
    if layout.startswith("tri"):
        corners = np.concatenate([corners[:3], corners[[0, 2, 3]]], axis=1)
    if layout.startswith("line"):
        corners = np.stack([grid[:-1, 0], grid[1:, 0]])
    shapes, _ = on_host(linear_layout(layout), Basis.named(layout).nodes)
    return np.einsum("nc,cfx->nfx", shapes, corners[::-1] if turned_over else corners)


def shares(layout, nodes):
    rule = load_rule(layout)
    along, across, _ = np.einsum("qnj,nfx->jqfx", rule.gradients, nodes)
    areas = np.linalg.norm(along if layout.startswith("line") else np.cross(along, across), axis=-1)
    return np.einsum("q,qn,qf->nf", rule.weights, rule.values, areas)


@pytest.mark.parametrize(
    ("first", "second", "count"),
    [("quad4", "quad4", 2), ("quad4", "quad4", 5), ("quad8", "tri6", 3), ("tri3", "quad9", 3), ("line3", "line2", 3)],
)
def test_segments_give_each_node_of_both_sides_its_share_of_the_area(first, second, count):
    own = tiles(first, 2, False)
    other = tiles(second, count, True)
    rows, columns = np.indices((own.shape[1], other.shape[1])).reshape(2, -1)

    @jax.jit
    def integrate(own, other):
        pair = (Faces(first, Vector.of(own)), Faces(second, Vector.of(other)))
        return segments(*pair), may_share(*pair)

    found, shared = integrate(own[:, rows], other[:, columns])
    weights = np.asarray(found.weights) * np.asarray(shared)
    for layout, nodes, values, faces in ((first, own, found.first, rows), (second, other, found.second, columns)):
        sums = [np.bincount(faces, each) for each in (weights * np.asarray(values)).sum(axis=1)]
        np.testing.assert_allclose(sums, shares(layout, nodes), atol=2e-5)
    np.testing.assert_allclose(np.sum(found.pressures, axis=0), 1)


def test_shares_do_not_leap_as_edges_that_nearly_coincide_cross_over():
    own = tiles("quad4", 1, False)
    offsets = np.linspace(-2e-7, 2e-7, 41)
    other = tiles("quad4", 1, True) + np.outer(offsets, (0, 1, 0))
    other[..., 1] += 1e-7 * other[..., 0]
    pair = Faces("quad4", Vector.of(own + 0 * other)), Faces("quad4", Vector.of(other))
    found = jax.jit(lambda: segments(*pair))()
    products = np.einsum("qp,aqp,bqp->abp", found.weights, found.pressures, found.second)
    assert np.ptp(products, axis=2).max() < 1e-5
