"""Multigrid's plan for a model whose stiffness jumps from cell to cell.

An aggregate that holds nodes of two stiff parts ties them together, which costs hundreds of iterations.
"""

import dataclasses
from collections.abc import Mapping

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, Float

from jaxfem.devices import on_device
from jaxfem.kernels import Struct, frozen
from jaxfem.materials import Material
from jaxfem.materials.part import in_each_cell, varies_by_cell
from jaxfem.mesh import Mesh
from jaxfem.mesh.arrangement import Arrangement
from jaxfem.mesh.coarsening import JUMP, nodes_of
from jaxfem.parameters import is_traced
from jaxfem.solvers.hierarchy import Hierarchy


class ContrastPlan(Struct):
    """A plan changes only the time that a solve takes. So a model's copies keep it, and with it their programs."""

    hierarchy: Hierarchy | None
    """None if the stiffness had no jumps, so that the mesh's own will do."""
    checksum: int = eqx.field(static=True)
    """Of the pattern for which it was made."""

    def suits(self, arrangement: Arrangement) -> bool:
        return self.checksum == arrangement.sparsity.checksum

    def applied(self, arrangement: Arrangement) -> Arrangement:
        """The `arrangement`, with this plan in place of its mesh's."""
        if self.hierarchy is None:
            return arrangement
        sparsity = dataclasses.replace(arrangement.sparsity, hierarchy=self.hierarchy)
        return dataclasses.replace(arrangement, sparsity=sparsity)


def plan_contrast(
    materials: Mapping[str | None, Material], mesh: Mesh, arrangement: Arrangement
) -> ContrastPlan | None:
    """None if no values of the `materials` would need one, or if tracing hides the mesh or the moduli."""
    may_jump = len(materials) > 1 or any(map(varies_by_cell, materials.values()))
    checksum = arrangement.sparsity.checksum
    if not may_jump or checksum is None or not arrangement.sparsity.suits_multigrid:
        return None
    with jax.ensure_compile_time_eval():
        materials, mesh = frozen((dict(materials), mesh))
        if is_traced(materials, mesh, arrangement):
            return None
        stiffnesses = _stiffnesses(materials, mesh)
    if not stiffnesses.max() > JUMP * stiffnesses.min():
        return ContrastPlan(None, checksum)
    points = mesh.exact_points if arrangement.order is None else mesh.exact_points[np.asarray(arrangement.order)]
    by_element = [stiffnesses[np.asarray(group.numbers)] for group in arrangement.groups]
    nodes = nodes_of(arrangement.sparsity.pattern.graph(), arrangement.cells, points, by_element)
    return ContrastPlan(None if nodes.alike is None else on_device(Hierarchy.of(nodes)), checksum)


def _stiffnesses(materials: Mapping[str | None, Material], mesh: Mesh) -> np.ndarray:
    """Of each cell, in the user's order."""
    stiffnesses = np.zeros(mesh.cell_count)
    for name, material in materials.items():
        cells = slice(None) if name is None else np.concatenate(mesh.cell_numbers(name))
        moduli = np.asarray(_shear_moduli(material))
        stiffnesses[cells] = moduli[cells] if moduli.size == mesh.cell_count else moduli
    return stiffnesses


@jax.jit
def _shear_moduli(material: Material) -> Float[Array, " *cells"]:
    return in_each_cell(lambda law: law.shear_modulus, material)
