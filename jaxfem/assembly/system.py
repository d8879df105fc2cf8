"""The linear system of an implicit step, and the choice of how to solve it."""

import functools
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxfem.assembly.stiffness import Stiffness
from jaxfem.assembly.tangent import Tangent
from jaxfem.fusion import traced_once
from jaxfem.solvers.direct import Factorisation
from jaxfem.solvers.krylov import Operator, biconjugate_gradients
from jaxfem.solvers.multigrid import Multigrid
from jaxfem.solvers.sparsity import BlockJacobi

_PRODUCTS_WORTH_RENEWING = {Factorisation: 16, Multigrid: 100, BlockJacobi: 0}


class Preconditioner(NamedTuple):
    apply: Factorisation | Multigrid | BlockJacobi
    ready: Array


class System(eqx.Module):
    """tangent + nodal blocks + viscosity·stiffness + further operators, on the free displacements.

    A Krylov method works on the exact operator. On a specimen-sized mesh a factorisation
    preconditions it, and one product usually confirms the answer. On a large one multigrid does,
    and on several devices, block Jacobi.
    """

    tangent: Tangent
    nodal: Array
    viscous: tuple[Array, Stiffness] | None = None
    further: tuple[Operator, ...] = ()

    @property
    def _free(self) -> Array:
        return self.tangent.body.free

    @property
    def _most_products(self) -> int:
        return 100_000 if self.tangent.body.mesh.sparsity.levels is None else 400

    def __matmul__(self, nodal: Array) -> Array:
        """The product on all displacements, held or not."""
        product = self.tangent @ nodal + jnp.sum(self.nodal * nodal[:, None, :], axis=2)
        if self.viscous is not None:
            product += self.viscous[0] * (self.viscous[1] @ nodal)
        return sum((operator(nodal) for operator in self.further), product)

    @traced_once
    def preconditioner(self) -> Preconditioner:
        tangent, body = self.tangent, self.tangent.body
        sparsity, ready = body.mesh.sparsity, jnp.array(True)
        blocks = sparsity.plus_diagonal(tangent.assembled(), self.nodal)
        if self.viscous is not None:
            blocks += self.viscous[0] * self.viscous[1].assembled()[0]
        if sparsity.levels is not None:
            return Preconditioner(sparsity.factorisation(*tangent.with_pressures(blocks, self._free)), ready)
        if not sparsity.coarsenings:
            return Preconditioner(sparsity.block_jacobi(blocks, self._free, tangent.volume_diagonal()), ready)
        return Preconditioner(body.stiffness(tangent.displacement).multigrid(blocks, self._free), ready)

    def solve(
        self,
        preconditioner: Preconditioner,
        right_side: Array,
        tolerance: float,
        transposed: bool = False,
        most_products: Array | None = None,
    ) -> Array:
        """With the identity on what is held. NaN if the relative residual does not reach `tolerance`."""

        def product(change: Array) -> Array:
            return jnp.where(self._free, self @ jnp.where(self._free, change, 0), 0)

        def transposed_product(change: Array) -> Array:
            return jax.vjp(product, 0 * change)[1](change)[0]

        solution = biconjugate_gradients(
            transposed_product if transposed else product,
            functools.partial(preconditioner.apply, transposed=transposed),
            jnp.where(self._free, right_side, 0),
            tolerance,
            self._most_products if most_products is None else most_products,
        )
        return jnp.where(self._free, solution, right_side)

    def solve_reusing(
        self, earlier: Preconditioner, right_side: Array, tolerance: float
    ) -> tuple[Array, Preconditioner]:
        """Try the preconditioner of an earlier system first, for as long as a new one would take to make."""

        patience = _PRODUCTS_WORTH_RENEWING[type(earlier.apply)]

        def attempt(carry: tuple[Array, Preconditioner, Array]) -> tuple[Array, Preconditioner, Array]:
            _, preconditioner, tries = carry
            renew = tries == 1
            preconditioner = lax.cond(renew, lambda: self.preconditioner(), lambda: preconditioner)
            budget = jnp.where(renew, self._most_products, patience)
            return self.solve(preconditioner, right_side, tolerance, most_products=budget), preconditioner, tries - 1

        start = (jnp.nan * right_side, earlier, jnp.where(earlier.ready & (patience > 0), 2, 1))
        return lax.while_loop(lambda at: (at[2] > 0) & ~jnp.isfinite(at[0]).all(), attempt, start)[:2]
