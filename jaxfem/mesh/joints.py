"""Where a connected body falls into parts that share nodes but no face, and so may turn against each other."""

import equinox as eqx
import numpy as np
from jaxtyping import Array, Int
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from jaxfem.devices import on_device
from jaxfem.kernels import Struct
from jaxfem.mesh.geometry import Cells, numbered

_MOST_PARTS = 100  # they are judged together, in a dense matrix
_MOST_SHARED = 12  # nodes between two parts; three that are not in line would do


class Joints(Struct):
    """Each node belongs to one of `count` parts. A joint is a node that another part has too."""

    parts: Int[Array, " nodes"]
    """`count` for a node that is in no cell."""
    nodes: Int[Array, " joints"]
    others: Int[Array, " joints"]
    count: int = eqx.field(static=True)


def joints_of(cells: Cells, shared_faces: np.ndarray, node_count: int, body_count: int) -> Joints | None:
    """None if faces hold each body together."""
    first, second = shared_faces[:, :, 0].T
    size = sum(map(len, cells.values()))
    count, labels = connected_components(coo_array((np.ones(len(first), bool), (first, second)), (size, size)), False)
    if count == body_count:
        return None
    # Small parts come first, and the largest are taken as one. That can hide a hinge, but never makes one up.
    ranks = np.argsort(np.argsort(np.bincount(labels), kind="stable"))
    count = min(count, _MOST_PARTS)
    labels = np.minimum(ranks, count - 1)[labels]

    pairs = [
        count * block.astype(np.int64) + labels[start : start + len(block), None] for _, block, start in numbered(cells)
    ]
    nodes, members = np.divmod(np.unique(np.concatenate([each.ravel() for each in pairs])), count)
    is_last = np.diff(nodes, append=-1) != 0
    parts = np.full(node_count, count)
    parts[nodes[is_last]] = members[is_last]
    nodes = nodes[~is_last]
    others = members[~is_last]
    if not len(nodes):
        return None
    kept = _few_of_each(count * parts[nodes] + others)
    return Joints(on_device(parts), on_device(nodes[kept]), on_device(others[kept]), count)


def _few_of_each(groups: np.ndarray) -> np.ndarray:
    """The indices of some members of each group. They are drawn at random, since evenly spaced nodes may be in line."""
    order = np.lexsort((np.random.default_rng(0).random(len(groups)), groups))
    ranks = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return np.sort(order[ranks < _MOST_SHARED])
