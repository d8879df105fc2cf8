"""A rubber of one's own, from its energy."""

import abc

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxfem.materials.base import History
from jaxfem.materials.part import number
from jaxfem.materials.rubber import Rubber
from jaxfem.parameters import Value
from jaxfem.tensors import IDENTITY, Scalar, Symmetric, Tensor, volume_change

# Five strains that keep the volume, of unit norm and normal to each other.
_SHEARS = np.array([[1, -1, 0, 0, 0, 0], np.array([1, 1, -2, 0, 0, 0]) / 3**0.5, *np.eye(6)[3:]]) / 2**0.5


class Hyperelastic(Rubber):
    """The base of a rubber of your own. Define `energy`; the part of the volume is added to it.

    Args:
        poisson, bulk: Poisson's ratio at rest, or the bulk modulus. Given neither, it is all but incompressible.
        density, orientation: as for every `Material`.

    Example:
        class Gent(jf.Hyperelastic):
            shear: float = jf.material_parameter(dimension="stress", above=0)
            limit: float = jf.material_parameter(dimension="number", above=0)

            def energy(self, F):
                return -self.shear * self.limit / 2 * jnp.log1p(-(jnp.sum(F**2) - 3) / self.limit)
    """

    poisson: Value = number("number", above=-1, below=0.5, default=None, kw_only=True)

    @abc.abstractmethod
    def energy(self, deformation: Float[Array, "3 3"], /) -> Float[Array, ""]:
        """The energy in a unit of rest volume, for a deformation gradient with det F = 1, in the material axes."""

    @property
    def shear_modulus(self) -> Float[Array, ""]:
        """At rest, averaged over all directions."""
        return self._mean_shear_modulus(IDENTITY)

    def update(self, gradient: Tensor, history: History, dt: Scalar) -> tuple[Tensor, History]:
        return jax.grad(self._total_energy)(gradient.full.map(lambda entry: jnp.asarray(entry, float))), history

    def stored_energy(self, gradient: Tensor, history: History) -> Float[Array, ""]:
        return self._total_energy(gradient) - self._energy_of(IDENTITY)

    def stiffening(self, gradient: Tensor) -> Float[Array, ""]:
        shape = _without_volume(gradient + IDENTITY, volume_change(gradient))
        tension = self._energy_and_tension(shape)[1]
        # At worst, all that the mean has gained is in one of the five directions.
        gain = len(_SHEARS) * jnp.abs(self._mean_shear_modulus(shape) - self.shear_modulus)
        return self._stiffening(gradient, self.shear_modulus + gain + jnp.abs(tension), tension)

    def _total_energy(self, gradient: Tensor) -> Float[Array, ""]:
        swelling = volume_change(gradient)
        energy, tension = self._energy_and_tension(_without_volume(gradient + IDENTITY, swelling))
        return energy + self._volume_energy(swelling, tension)

    def _energy_of(self, shape: Tensor) -> Float[Array, ""]:
        with jax.default_matmul_precision("highest"):  # a GPU would round the products in `energy`
            return self.energy(jnp.asarray(shape.array, float))

    def _energy_and_tension(self, shape: Tensor) -> tuple[Float[Array, ""], Float[Array, ""]]:
        """The tension is the rate of the energy as the point is stretched further, at the rate dev(b̄)/Ī₁."""
        squares = shape.T.gram
        return jax.jvp(self._energy_of, (shape,), (squares.deviator / squares.trace @ shape,))

    def _mean_shear_modulus(self, shape: Tensor) -> Float[Array, ""]:
        def modulus(entries: Float[Array, " 6"]) -> Float[Array, ""]:
            def energy(amount: Float[Array, ""]) -> Float[Array, ""]:
                strain = amount * Symmetric(*entries)
                return self._energy_of((IDENTITY + strain + strain.gram / 2) @ shape)

            return jax.jacfwd(jax.jacfwd(energy))(jnp.zeros(())) / 2

        return jax.vmap(modulus)(jnp.asarray(_SHEARS, float)).mean()


def _without_volume(deformation: Tensor, swelling: Scalar) -> Tensor:
    return deformation * jnp.exp(-jnp.log1p(swelling) / 3)
