"""The bases of faces, at points that are known only on the device. The nodes are on the first axis of each result."""

import functools

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxfem.basis.basis import LAYOUTS, Basis
from jaxfem.basis.cells import CELLS
from jaxfem.basis.elements import linear_layout

Coordinate = Float[Array, "*points"]
AtNodes = Float[Array, "nodes *points"]

_POWERS = {
    "line2": "00 10",
    "line3": "00 10 20",
    "tri3": "00 10 01",
    "tri6": "00 10 01 20 11 02",
    "quad4": "00 10 01 11",
    "quad8": "00 10 01 11 20 02 21 12",
    "quad9": "00 10 01 11 20 02 21 12 22",
}


def corner_count(layout: str) -> int:
    return len(CELLS[LAYOUTS[layout][0]].vertices)


def edges(layout: str) -> np.ndarray:
    """The two corners of each edge. On a quadratic face, the nodes of the edges follow the corners in this order."""
    return np.array(CELLS[LAYOUTS[layout][0]].edges)


@functools.cache
def _polynomials(layout: str) -> tuple[list[tuple[int, int]], np.ndarray]:
    """The powers of ξ and η in each term, and the terms' coefficients for each node."""
    powers = [(int(digits[0]), int(digits[1])) for digits in _POWERS[layout].split()]
    xi, eta, _ = Basis.named(layout).nodes.T
    return powers, np.linalg.inv([xi**first * eta**second for first, second in powers]).round(12)


def shape_values(layout: str, xi: Coordinate, eta: Coordinate) -> AtNodes:
    powers, coefficients = _polynomials(layout)
    terms = [xi**first * eta**second for first, second in powers]
    return jnp.stack(
        [sum(each * term for each, term in zip(row, terms, strict=True) if each) for row in coefficients.tolist()]
    )


def pressure_values(layout: str, xi: Coordinate, eta: Coordinate) -> AtNodes:
    """Bernstein's polynomials: like the shape functions they sum to 1, but none is ever negative."""
    linear = shape_values(linear_layout(layout), xi, eta)
    if LAYOUTS[layout][1] == 1:
        return linear
    first, second = edges(layout).T
    at_corners = linear**2
    on_edges = 2 * linear[first] * linear[second]
    if len(linear) < 4:
        return jnp.concatenate([at_corners, on_edges])
    in_middle = 4 * linear[0] * linear[2]
    if layout == "quad8":
        return jnp.concatenate([at_corners, on_edges + in_middle / 4])
    return jnp.concatenate([at_corners, on_edges, in_middle[None]])
