"""Finding points in a mesh of cells that may be curved, on the device, so that it works under `jit`."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxfem.basis import CELLS, Basis
from jaxfem.errors import InputError
from jaxfem.mesh.mesh import Block, Mesh
from jaxfem.parameters import Value, as_floats, is_traced
from jaxfem.tensors import Tensor, Vector, precision

_BULGE = 0.15  # of its size: how far a curved cell may reach beyond the box around its nodes
_CANDIDATES = 6
_NEWTON_STEPS = 10
_PAIRS_AT_ONCE = 2**20
_REACH = 0.05  # in reference coordinates: a point on a true curved surface may lie just outside its facets


class Location(eqx.Module):
    """Where points lie: `nodes` and `weights` are (points, n), padded with weights of zero."""

    cells: Array
    xi: Array
    inside: Array
    nodes: Array
    weights: Array

    def interpolate(self, nodal: Value) -> Array:
        """A field given at the nodes, (nodes, ...), at the points. NaN at a point outside the mesh."""
        values = jnp.asarray(nodal)[self.nodes]
        weights = jnp.where(self.inside[:, None], self.weights, jnp.nan)
        return jnp.sum(jnp.expand_dims(weights, range(2, values.ndim)) * values, axis=1)


def locate(mesh: Mesh, points: Value) -> Location:
    """The cell of each point and its reference coordinates there. They can be differentiated."""
    points = as_floats(points)
    if not isinstance(points, Array) or points.ndim != 2 or points.shape[1] != 3:
        raise InputError("the points to locate must have shape (n, 3)")
    return _locate(mesh.points, mesh.blocks, points)


def check_inside(location: Location, points: Array) -> None:
    if not is_traced(location.inside) and not location.inside.all():
        first, count = int(location.inside.argmin()), int((~location.inside).sum())
        raise InputError(f"point {first}, {points[first].tolist()}, is outside the mesh ({count} of {len(points)} are)")


@jax.jit
def _locate(positions: Array, blocks: tuple[Block, ...], points: Array) -> Location:
    width, first, found, excesses = max(block.cells.shape[1] for block in blocks), 0, [], []
    for block in blocks:
        rows, xi, excess = _search(Basis.named(block.element), positions[block.cells], points)
        padding = ((0, 0), (0, width - block.cells.shape[1]))
        nodes, weights = jnp.pad(block.cells[rows], padding), jnp.pad(Basis.named(block.element).values(xi), padding)
        found.append(Location(first + rows, xi, excess <= _REACH, nodes, weights))
        excesses.append(excess)
        first += len(block.cells)
    best = jnp.argmin(jnp.stack(excesses), axis=0)
    return jax.tree.map(lambda *each: jnp.stack(each)[best, jnp.arange(len(points))], *found)


def _search(basis: Basis, cells: Array, points: Array) -> tuple[Array, Array, Array]:
    """For each point, the best of `cells` (cells, n, 3), its coordinates there, and how far outside it is."""
    cell = CELLS[basis.topology]
    centre = jnp.asarray(cell.centre, float)

    def excess(xi: Vector) -> Array:
        beyond = [xi.dot(Vector(*normal.tolist())) - float(offset) for normal, offset in zip(*cell.walls, strict=True)]
        return jnp.nan_to_num(jnp.stack(beyond).max(axis=0), nan=jnp.inf)

    def linearised(nodes: Array, xi: Array) -> tuple[Array, Tensor]:
        values, gradients, _ = basis.tabulate(xi)
        offsets = nodes - nodes[0]
        jacobian = jnp.sum(offsets[:, :, None] * gradients[:, None], axis=0)
        return nodes[0] + jnp.sum(values[:, None] * offsets, axis=0), Tensor.of(jacobian).inverse

    def newton(nodes: Array, point: Array, xi: Array) -> Array:
        position, inverse = linearised(nodes, xi)
        return xi + (inverse @ Vector.of(point - position)).array

    frozen = lax.stop_gradient(cells)
    middles, inverses = jax.vmap(linearised, (0, None))(frozen, centre)

    margins = _BULGE * jnp.ptp(frozen, axis=1).max(axis=1, keepdims=True)
    lowest, highest = frozen.min(axis=1) - margins, frozen.max(axis=1) + margins

    def find(point: Array) -> tuple[Array, Array, Array]:
        """Cells whose box holds the point are ranked as if they were affine, and solved for a few at a time."""

        def solve(nodes: Array) -> tuple[Array, Array]:
            xi = lax.fori_loop(0, _NEWTON_STEPS, lambda _, xi: jnp.clip(newton(nodes, point, xi), -1.5, 1.5), centre)
            settled = jnp.abs(newton(nodes, point, xi) - xi).max() < 1e-2
            return xi, jnp.where(settled, excess(Vector.of(xi)), jnp.inf)

        def try_next(carry: tuple[Array, Any]) -> tuple[Array, Any]:
            promise, best = carry
            _, rows = lax.top_k(promise, min(_CANDIDATES, len(cells)))
            rows, xi, outside = (
                jnp.concatenate([old[None], new])
                for old, new in zip(best, (rows, *jax.vmap(solve)(frozen[rows])), strict=True)
            )
            choice = outside.argmin()
            return promise.at[rows[1:]].set(-jnp.inf), (rows[choice], xi[choice], outside[choice])

        def worth_trying(carry: tuple[Array, Any]) -> Array:
            return (carry[0].max() > -jnp.inf) & (carry[1][2] > precision().eps ** 0.5)

        rough = excess(Vector.of(centre) + inverses @ Vector.of(point - middles)).astype(jnp.float32)
        promise = jnp.where(((point >= lowest) & (point <= highest)).all(axis=1), -rough, -jnp.inf)
        return lax.while_loop(worth_trying, try_next, (promise, (jnp.int32(0), centre, jnp.array(jnp.inf, float))))[1]

    rows, xi, outside = lax.map(find, lax.stop_gradient(points), batch_size=max(1, _PAIRS_AT_ONCE // len(cells)))
    return rows, jax.vmap(newton)(cells[rows], points, xi), outside  # one more step carries the derivatives
