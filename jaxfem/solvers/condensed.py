"""An inverse for a matrix some of whose nodes may move only in a few given ways."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxfem.kernels import Struct
from jaxfem.shapes import Flag, Nodal
from jaxfem.solvers.linear import Approximate
from jaxfem.tensors import precision


class Condensed(Struct):
    """The inverse with those nodes held, plus that of the Schur complement on their motions."""

    held: Approximate
    free: Bool[Array, "nodes 3"]
    responses: Float[Array, "motions nodes 3"]
    """Each motion, with the other nodes in balance."""
    compliance: Float[Array, "motions motions"]

    @staticmethod
    def of(
        held: Approximate,
        free: Bool[Array, "nodes 3"],
        responses: Float[Array, "motions nodes 3"],
        product: Callable[[Nodal], Nodal],
    ) -> "Condensed":
        """`product` is the matrix's."""
        forces = jax.vmap(product)(responses)
        values, vectors = jnp.linalg.eigh(jnp.einsum("ani,bni->ab", responses, forces, precision="highest"))
        # It is kept positive, as the search for an unstable motion needs.
        sizes = jnp.maximum(jnp.abs(values), precision().eps * jnp.abs(values).max() + precision().tiny ** 0.5)
        return Condensed(held, free, responses, jnp.matmul(vectors / sizes, vectors.T, precision="highest"))

    @property
    def is_definite(self) -> Flag:
        return self.held.is_definite

    def __call__(self, right_side: Nodal, transposed: bool = False) -> Nodal:
        amounts = jnp.sum(self.compliance * jnp.sum(self.responses * right_side, axis=(1, 2)), axis=1)
        return self.free * self.held(self.free * right_side, transposed) + jnp.sum(
            amounts[:, None, None] * self.responses, axis=0
        )
