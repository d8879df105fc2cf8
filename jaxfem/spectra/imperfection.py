"""A model whose shape at rest departs a little from the perfect one, along its modes."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from jaxfem.dimensions import InLength
from jaxfem.errors import InputError, located, unknown
from jaxfem.model import Model
from jaxfem.parameters import as_floats, is_traced
from jaxfem.paths import replace
from jaxfem.spectra.linear_buckling import buckling
from jaxfem.spectra.vibration import modes


def with_imperfection(
    model: Model, amplitude: InLength[ArrayLike], shapes: str | Float[ArrayLike, "*count nodes 3"] = "buckling"
) -> Model:
    """The model with its points moved along some shapes, so that a run can follow it past a buckling load.

    Args:
        model: the perfect body.
        amplitude: the length by which the first shape moves the node that it moves most; or a list, for each shape.
        shapes: "buckling" or "modes", for the model's own from the lowest; or an array of one or more.

    Example:
        column = jf.Model(mesh, material, [jf.Fixed("xmin"), jf.Force("xmax", (-100, 0, 0))])
        bowed = jf.with_imperfection(column, 0.002)
    """
    if not isinstance(model, Model):
        raise InputError(f"model must be a Model, not {type(model).__name__}")
    amplitudes = as_floats(amplitude)
    if not isinstance(amplitudes, Array) or amplitudes.ndim > 1 or not amplitudes.size or _is_faulty(amplitudes):
        raise InputError(f"amplitude must be a length, or a list of one for each shape, not {amplitude!r}")
    chosen = _shapes(model, shapes, amplitudes.size)
    squares = jnp.sum(chosen**2, axis=2).max(axis=1)
    if _is_faulty(1 / squares) or _is_faulty(squares):
        raise InputError("a shape of the imperfection is zero, or is not finite")
    moves = jnp.sum((amplitudes / jnp.sqrt(squares))[:, None, None] * chosen, axis=0)
    mesh = model.mesh
    with located("with the imperfection"):
        points = mesh.points + moves if is_traced(mesh.points, moves) else mesh.exact_points + np.asarray(moves)
        return replace(model, {"mesh.points": points})


def _is_faulty(numbers: Array) -> bool:
    return not is_traced(numbers) and not np.isfinite(numbers).all()


def _shapes(model: Model, shapes: str | ArrayLike, count: int) -> Float[Array, "count nodes 3"]:
    if isinstance(shapes, str):
        if shapes not in ("buckling", "modes"):
            raise InputError(unknown("kind of shapes", shapes, ("buckling", "modes")))
        return (buckling(model, count) if shapes == "buckling" else modes(model, count)).shapes
    given = as_floats(shapes)
    wanted = model.mesh.points.shape
    if not isinstance(given, Array) or given.ndim > 3 or given.shape[-2:] != wanted:
        raise InputError(f'shapes must be "buckling", "modes", or an array of one or more of the shape {wanted}')
    given = given.reshape(-1, *wanted)
    if len(given) < count:
        raise InputError(f"there are {count} amplitudes for {len(given)} shapes")
    return given[:count]
