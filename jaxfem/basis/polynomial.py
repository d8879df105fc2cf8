"""A nodal polynomial basis, evaluated by whichever of two exact routes is faster."""

import dataclasses

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxfem.basis.products import Products, Tabulation

_MOST_FOR_INTERPOLATION = 64


@dataclasses.dataclass(frozen=True, eq=False)
class Polynomials:
    """The functions `span` @ `combination`, or `span` itself if that is already nodal."""

    nodes: np.ndarray
    span: Products
    combination: np.ndarray | None = None

    def __call__(self, xi: Array) -> Tabulation:
        if len(self.nodes) > _MOST_FOR_INTERPOLATION:
            return self._direct(xi)
        # A derivative lies in the same space, so it is the interpolant of its values at the nodes.
        # That makes it one matrix product, which for a small basis beats the product rule.
        values = self._direct(xi, derivatives=0).values
        _, *at_nodes = self._direct(self.nodes)
        tables = (np.asarray(table, xi.dtype) for table in at_nodes)
        return Tabulation(values, *(jnp.tensordot(values, table, 1, precision="highest") for table in tables))

    def _direct(self, xi: Array | np.ndarray, derivatives: int = 2) -> Tabulation:
        parts = self.span(xi, derivatives)
        if self.combination is None:
            return parts
        einsum = (
            np.einsum if isinstance(xi, np.ndarray) else lambda *operands: jnp.einsum(*operands, precision="highest")
        )
        rules = ("...m,mn->...n", "...mi,mn->...ni", "...mij,mn->...nij")
        matrix = self.combination.astype(xi.dtype)
        return Tabulation(*(einsum(rule, part, matrix) for rule, part in zip(rules, parts, strict=True)))
