"""Values at the quadrature points, as fields on cells or nodes."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxfem.assembly.body import Body
from jaxfem.assembly.interpolation import contract
from jaxfem.basis import Basis
from jaxfem.basis.elements import linear_layout, on_host, stiffness_rule
from jaxfem.solvers.sparse import add_up
from jaxfem.tensors import total


def cell_means(body: Body, values: Sequence[Array]) -> Array:
    """From (points, cells, ...) for each region to (cells, ...)."""
    return body.by_cell(
        jnp.sum(_trailing(region.volumes / region.volumes.sum(axis=0), each) * each, axis=0)
        for region, each in zip(body.regions, values, strict=True)
    )


def recovered(body: Body, values: Sequence[Array]) -> Array:
    """To (nodes, ...): extrapolated within each cell, then averaged over the cells at each node."""
    pairs = list(zip(body.regions, values, strict=True))
    sums = total(add_up(contract(_extrapolation(r.element), each), r.nodes, body.node_count) for r, each in pairs)
    counts = total(add_up(jnp.ones(region.nodes.shape), region.nodes, body.node_count) for region in body.regions)
    return sums / _trailing(jnp.maximum(counts, 1), sums)


def _extrapolation(element: str) -> np.ndarray:
    """The least-squares fit of the linear element's functions to the points, at the nodes."""
    at_points, _ = on_host(linear_layout(element), stiffness_rule(element).points)
    return on_host(linear_layout(element), Basis.named(element).nodes)[0] @ np.linalg.pinv(at_points)


def _trailing(array: Array, like: Array) -> Array:
    return jnp.expand_dims(array, range(array.ndim, like.ndim))
