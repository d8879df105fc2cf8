"""Cells of one element and one material."""

from collections.abc import Callable, Iterator
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from jaxfem.assembly.interpolation import contract, point_volumes, reference_divergence, reference_gradient
from jaxfem.basis import LAYOUTS
from jaxfem.basis.elements import Rule, mass_rule, stiffness_rule
from jaxfem.fusion import stage
from jaxfem.materials import Material
from jaxfem.mesh.arranged import ArrangedMesh
from jaxfem.mesh.arrangement import Group
from jaxfem.model import Model
from jaxfem.parameters import PerCell
from jaxfem.solvers.indexing import Indices, add_up
from jaxfem.tensors import Tensor, Vector


def _is_field(node: Any) -> bool:
    return isinstance(node, PerCell)


class Region(eqx.Module):
    cells: Group
    cell_set: str | None = eqx.field(static=True)
    material: Material
    inverse_jacobian: Tensor
    volumes: Array
    """(points, cells)."""

    @property
    def element(self) -> str:
        return self.cells.element

    @property
    def nodes(self) -> Indices:
        """(nodes of one cell, cells)."""
        return self.cells.nodes

    @property
    def rule(self) -> Rule:
        return stiffness_rule(self.element)

    def at_points(self, function: Callable[..., Any], *values: Any) -> Any:
        """`function(material, *values)` at every quadrature point, seeing that point's values alone."""
        axes = jax.tree.map(lambda value: 0 if _is_field(value) else None, self.material, is_leaf=_is_field)
        material = jax.tree.map(lambda x: x.values if _is_field(x) else x, self.material, is_leaf=_is_field)
        points, cells = self.volumes.shape
        over_cells = jax.vmap(lambda material, values: function(material, *values), (axes, 0), axis_size=cells)
        return jax.vmap(over_cells, (None, 0), axis_size=points)(material, values)

    def gradient(self, nodal: Array) -> Tensor:
        """The gradient of a (nodes, 3) field at the quadrature points."""
        return stage(reference_gradient(self.rule, self.nodes, nodal) @ self.inverse_jacobian)

    def divergence(self, weighted_stress: Tensor, node_count: int) -> Array:
        """Σ weighted_stress·∇N for every node: the transpose of `gradient`."""
        return reference_divergence(self.rule, self.nodes, stage(weighted_stress) @ self.inverse_jacobian.T, node_count)

    def shape_gradients(self, frame: Tensor) -> Vector:
        """R∇N, with entries of shape (nodes of one cell, points, cells)."""
        reference = Vector.of(jnp.asarray(self.rule.gradients.transpose(1, 0, 2)[:, :, None], float))
        return stage(stage(frame @ self.inverse_jacobian.T) @ reference)

    def nodal_masses(self, points: Array, lumped: bool) -> Array:
        """∫ ρN dV at each node or, if `lumped`, shares of each cell's mass that are all positive."""
        if self.material.density is None:
            return jnp.zeros(len(points))
        rule = mass_rule(self.element)
        density = self.at_points(lambda law: law.density)[0]
        mass = density * point_volumes(rule, reference_gradient(rule, self.nodes, points))
        if lumped and LAYOUTS[self.element][1] > 1:  # ∫ N is negative at the corners of tet10 and hex20
            squares = contract(rule.values.T**2, mass)
            return add_up(squares / squares.sum(axis=0) * mass.sum(axis=0), self.nodes, len(points))
        return add_up(contract(rule.values.T, mass), self.nodes, len(points))


def regions_of(model: Model, mesh: ArrangedMesh) -> Iterator[Region]:
    for name, material in model.materials.items():
        first_in_set = 0
        for cells in mesh.groups(name):
            rule = stiffness_rule(cells.element)
            jacobian = stage(reference_gradient(rule, cells.nodes, mesh.points))
            own = _own_values(material, cells, first_in_set, mesh.cell_count)
            yield Region(cells, name, own, *stage((jacobian.inverse, point_volumes(rule, jacobian))))
            first_in_set += cells.count


def _own_values(material: Material, cells: Group, first_in_set: int, cell_count: int) -> Material:
    """A field has a value for each cell of the mesh, or for each of its material's set."""

    def own(value: Any) -> Any:
        if not _is_field(value):
            return value
        rows = cells.numbers if len(value.values) == cell_count else first_in_set + cells.ranks
        return PerCell(value.values.at[rows].get(mode="clip"))

    return jax.tree.map(own, material, is_leaf=_is_field)
