"""Cells of one element and one material, and the maps between their nodes and their quadrature points.

A value at the quadrature points is an array of shape (points, cells), or a tensor of such arrays.
"""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from jaxfem.fusion import stage
from jaxfem.materials import Material
from jaxfem.mesh.geometry import tabulate
from jaxfem.parameters import PerCell
from jaxfem.solvers.sparse import add_up, take
from jaxfem.tensors import Tensor, Vector, total


def _is_field(node: Any) -> bool:
    return isinstance(node, PerCell)


class Region(eqx.Module):
    """Node 0's shape gradient is minus the sum of the others', and is never stored.

    Working from differences to node 0 makes a translation exactly free of strain, and the forces
    of a cell sum to zero.
    """

    element: str = eqx.field(static=True)
    material: Material
    nodes: tuple[Array, ...]
    shape_gradients: tuple[Vector, ...]
    volumes: Array

    @staticmethod
    def of(points: Array, element: str, cells: Array, first_cell: int, material: Material) -> "Region":
        weights, _, gradients = tabulate(element)
        nodes = tuple(cells.T)
        reference = tuple(Vector.of(gradients[:, a, None]) for a in range(1, len(nodes)))
        jacobian = _gradient(points, nodes, reference)
        to_physical = stage(jacobian.inverse.T)

        def own_cells(value: Any) -> Any:
            return PerCell(value.values[first_cell : first_cell + len(cells)]) if _is_field(value) else value

        return Region(
            element,
            jax.tree.map(own_cells, material, is_leaf=_is_field),
            nodes,
            tuple(to_physical @ gradient for gradient in reference),
            jnp.asarray(weights[:, None], float) * jacobian.det,
        )

    def at_points(self, function: Callable[..., Any], *values: Any) -> Any:
        """`function(material, *values)` at every quadrature point, seeing that point's values alone."""
        axes = jax.tree.map(lambda value: 0 if _is_field(value) else None, self.material, is_leaf=_is_field)
        material = jax.tree.map(lambda x: x.values if _is_field(x) else x, self.material, is_leaf=_is_field)
        points, cells = self.volumes.shape
        over_cells = jax.vmap(lambda material, values: function(material, *values), (axes, 0), axis_size=cells)
        return jax.vmap(over_cells, (None, 0), axis_size=points)(material, values)

    def gradient(self, nodal: Array) -> Tensor:
        """The gradient of a (nodes, 3) field at the quadrature points."""
        return _gradient(nodal, self.nodes, self.shape_gradients)

    def integrate_stress(self, stress: Tensor, node_count: int) -> Array:
        """∫ stress·∇N dV for every node: the transpose of `gradient`, weighted by volume."""
        weighted = stage(stress * self.volumes)
        others = [(weighted @ gradient).map(lambda entry: entry.sum(axis=0)) for gradient in self.shape_gradients]
        forces = [-total(others), *others]
        return Vector(*(self.to_nodes([force[i] for force in forces], node_count) for i in range(3))).array

    def to_nodes(self, shares: Any, node_count: int) -> Array:
        """The sum at each node of `shares[a][cell]`, over the cells whose node a it is."""
        return total(add_up(share, nodes, node_count) for share, nodes in zip(shares, self.nodes, strict=True))

    @property
    def all_shape_gradients(self) -> Vector:
        """With node 0's, and with entries of shape (nodes, points, cells)."""
        return jax.tree.map(lambda *entries: jnp.stack(entries), -total(self.shape_gradients), *self.shape_gradients)

    def lumped(self, density: Array) -> Array:
        """Each cell's mass, shared among its nodes in proportion to ∫ N² dV, as (nodes, cells)."""
        mass = density * self.volumes
        shares = jnp.sum(jnp.asarray(tabulate(self.element)[1].T[:, :, None] ** 2, float) * mass, axis=1)
        return shares / shares.sum(axis=0) * mass.sum(axis=0)


def _gradient(nodal: Array, nodes: tuple[Array, ...], shape_gradients: tuple[Vector, ...]) -> Tensor:
    components = Vector.of(nodal)
    first, *others = (components.map(lambda component, at=at: take(component, at)) for at in nodes)  # type: ignore[misc]
    return stage(total((value - first).outer(slope) for value, slope in zip(others, shape_gradients, strict=True)))
