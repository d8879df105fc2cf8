"""Natural frequencies, by subspace iteration."""

import functools

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxfem.assembly import Body
from jaxfem.assembly.system import System
from jaxfem.assembly.tangent import Tangent
from jaxfem.errors import SimulationError, check_count
from jaxfem.model import Model, Obstacle
from jaxfem.model.rigid_motions import free_motions
from jaxfem.parameters import is_traced
from jaxfem.paths import replace
from jaxfem.stepping.explicit import Explicit
from jaxfem.tensors import precision, safe_sqrt

_MOST_ITERATIONS = 200
_matmul = functools.partial(jnp.matmul, precision="highest")


def natural_frequencies(model: Model, count: int = 6) -> Array:
    """The lowest frequencies of the body at rest, in cycles per unit time, with lumped mass and no contact.

    A free body's first six are zero, to rounding. Their first derivatives are exact where they are distinct.
    """
    check_count("count", count)
    Explicit().check_on(model)
    frequencies = _frequencies(model, count)
    if not is_traced(frequencies) and not jnp.isfinite(frequencies).all():
        raise SimulationError(
            f"{count} natural frequencies could not be found; "
            f"the body may have fewer, or be too slender for {precision().dtype}"
        )
    return frequencies


@functools.partial(jax.jit, static_argnums=1)
def _frequencies(model: Model, count: int) -> Array:
    model = replace(model, {"conditions": [each for each in model.conditions if not isinstance(each, Obstacle)]})
    body = Body(model)
    rigid = jnp.trace(free_motions(model, body.mesh, jnp.zeros(()), 0.0), axis1=1, axis2=2).sum()
    modes, converged = _lowest_modes(lax.stop_gradient(body), count, jnp.rint(rigid))
    # Rayleigh's quotient is stationary, so the modes need no derivatives.
    stiffness = body.stiffness()
    squares = jax.vmap(lambda mode: jnp.sum(mode * (stiffness @ mode)) / jnp.sum(body.mass * mode**2))(modes)
    return safe_sqrt(squares) / (2 * jnp.pi) * jnp.where(converged & (count <= body.free.sum()), 1, jnp.nan)


def _lowest_modes(body: Body, count: int, rigid: Array) -> tuple[Array, Array]:
    eps, roots = float(precision().eps), jnp.sqrt(body.mass) * body.free
    scale = eps**0.6 * jnp.max(body.mobility * body.stiffness().diagonal()[:, None])
    shift = jnp.where(rigid > 0, scale, 0)  # so that a free body solves
    tangent = Tangent(body, jnp.zeros_like(roots), body.initial_histories(), 0.0)
    system = System(tangent, shift * body.mass[..., None] * jnp.eye(3))
    preconditioner = system.preconditioner()

    def flexibility(column: Array) -> Array:
        return (scale * roots * system.solve(preconditioner, roots * column.reshape(roots.shape), eps**0.6)).ravel()

    def improve(carry: tuple[Array, ...]) -> tuple[Array, ...]:
        number, images, *_ = carry
        basis, _ = jnp.linalg.qr(images)
        images = jax.vmap(flexibility, 1, 1)(basis)
        values, mixing = (part[..., ::-1] for part in jnp.linalg.eigh(_matmul(basis.T, images)))
        basis, images = _matmul(basis, mixing), _matmul(images, mixing)
        errors = jnp.linalg.norm(images - values * basis, axis=0) / (eps**0.45 * values + 100 * eps**0.8 * values[0])
        # An elastic mode far below the shift cannot be told from its neighbours.
        lost = (rigid > 0) & (jnp.arange(width) >= rigid) & (values > 1 - eps**0.2)
        return number + 1, images, jnp.where(lost, jnp.nan, errors)[:count].max()

    width = max(count, min(2 * count + 8, roots.size))
    start: tuple[Array, ...] = (
        jnp.array(0),
        jax.random.normal(jax.random.key(0), (roots.size, width)),
        jnp.array(jnp.inf),
    )
    _, images, error = lax.while_loop(lambda at: (at[0] < _MOST_ITERATIONS) & (at[2] > 1), improve, start)
    modes = (images / jnp.linalg.norm(images, axis=0)).T[:count].reshape(count, *roots.shape)
    return modes * jnp.sqrt(body.mobility), error <= 1
