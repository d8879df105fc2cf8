"""The volume that some faces enclose, with the planes and clamps that close them.

It is the flux through the faces of a linear field F whose divergence is 1. Any such field serves for a closed surface.
If there is an edge, the flux through the missing lid must not change: F lies in each plane on which the edge slides,
and is the same all along any direction in which a support moves it. Those conditions are linear in F, and the first
needs no search for the edge: it holds just if the volume's gradient is the force of a unit pressure, wherever the
nodes are free. So least squares finds the field, and what it leaves over shows an edge that nothing closes.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float

from jaxfem.assembly.constraints import Constraints
from jaxfem.basis.elements import load_rule
from jaxfem.kernels import Struct
from jaxfem.mesh import Block
from jaxfem.mesh.arranged import ArrangedMesh
from jaxfem.mesh.interpolation import area_vectors, contract, einsum, integrate, values_at
from jaxfem.mesh.section import Section
from jaxfem.model import CylindricalAxes, Fixed, Prescribed, Support
from jaxfem.parameters import curves_in, shape_at_one_time
from jaxfem.shapes import Nodal, Number
from jaxfem.tensors import Tensor, Vector, precision, total

Field = Float[Array, "3 4"]
"""F is this matrix times (x, y, z, 1)."""

_GAUSS = 0.5 + np.array([-0.5, 0.5]) / 3**0.5
_SAMPLES = 3
_LARGEST_LEAK = 1e-3


class Surface(Struct):
    points: Nodal
    faces: tuple[Block, ...]
    section: Section | None

    def flux(self, field: Field, displacement: Nodal) -> Number:
        """Into the body, and so out of the fluid."""
        positions = self.points + displacement

        def through(faces: Block) -> Number:
            rule = load_rule(faces.element)
            values = Tensor.of(field[:, :3]) @ values_at(rule, faces.cells.T, positions) + Vector.of(field[:, 3])
            return jnp.sum(values.dot(area_vectors(rule, faces.cells.T, positions, self.section)))

        return -total(map(through, self.faces))

    def areas(self, displacement: Nodal) -> Nodal:
        """The forces of a unit pressure."""

        def of(faces: Block) -> Nodal:
            rule = load_rule(faces.element)
            vectors = area_vectors(rule, faces.cells.T, self.points + displacement, self.section)
            return vectors.map(lambda each: integrate(rule, faces.cells.T, each, len(self.points))).array

        return -total(map(of, self.faces))


class Enclosure(NamedTuple):
    surface: Surface
    field: Field
    leaks: Float[Array, " nodes"]
    """Above 1 on an edge that nothing closes."""

    @staticmethod
    def of(name: str, mesh: ArrangedMesh, constraints: Constraints) -> "Enclosure":
        """For the faces of the set with this `name`."""
        surface = Surface(mesh.points, mesh.faces(name), mesh.section)
        wetted = lax.stop_gradient(mesh.points[jnp.concatenate([each.cells.ravel() for each in surface.faces])])
        size = jnp.ptp(wetted, axis=0).max()
        fields, divergences = _fields(mesh, wetted.mean(axis=0), size)

        def on_edge(shape: Nodal) -> tuple[Float[Array, "fields nodes 3"], Nodal]:
            """What each field's gradient has beyond the force of a pressure."""
            areas = surface.areas(shape)
            gradients = jax.vmap(jax.grad(surface.flux, 1), (0, None))(fields, shape)
            return gradients - divergences[:, None, None] * areas, areas

        # The conditions are identities, so they are tried on shapes that need not be real.
        waves = jnp.sin(jnp.arange(_SAMPLES * mesh.points.size, dtype=float) ** 2).reshape(_SAMPLES, -1, 3)
        excesses, areas = jax.vmap(on_edge)(jax.vmap(constraints.project)(0.2 * size * waves))
        unit = lax.stop_gradient(jnp.maximum(jnp.abs(excesses).max(), jnp.abs(areas).max()))
        is_on_edge = jnp.abs(excesses).max(axis=(0, 1, 3)) > precision().eps ** 0.6 * unit
        motions, is_uneven = lax.stop_gradient(_moved(constraints, mesh, is_on_edge))
        unbalanced = jax.vmap(jax.vmap(constraints.reduce))(excesses / unit).swapaxes(0, 1)
        along_motions = einsum("fij,jk->fik", fields[:, :, :3], motions)

        gram = einsum("fsni,gsni->fg", unbalanced, unbalanced) + einsum("fik,gik->fg", along_motions, along_motions)
        ridge = precision().eps ** 0.8 * (1 + jnp.trace(gram)) * jnp.eye(len(gram) - 1)
        weights = jnp.append(1, -jnp.linalg.solve(gram[1:, 1:] + ridge, gram[1:, 0]))
        field = contract(weights, fields)
        errors = jnp.abs(contract(weights, unbalanced)).max(axis=(0, 2))
        errors += is_on_edge * (is_uneven + jnp.abs(contract(weights, along_motions)).max())
        return Enclosure(surface, field, lax.stop_gradient(errors / _LARGEST_LEAK))

    def gain(self, start: Nodal, end: Nodal) -> Number:
        """Of volume, between two displacements. Integrating its slope keeps the digits of a small one."""

        def slope(share: Number) -> Number:
            at = start + share * (end - start)
            return jax.jvp(lambda each: self.surface.flux(self.field, each), (at,), (end - start,))[1]

        return jax.vmap(slope)(jnp.asarray(_GAUSS, float)).mean()


def _fields(
    mesh: ArrangedMesh, centre: Float[Array, "3"], size: Number
) -> tuple[Float[Array, "fields 3 4"], Float[Array, " fields"]]:
    """A basis, and its divergences: 1 for the first, and 0 for the others."""
    count = mesh.dimension
    units = np.eye(12).reshape(3, 4, 3, 4)
    if mesh.section is not None and mesh.section.is_axisymmetric:
        centre = centre.at[0].set(-mesh.section.width_at_origin / mesh.section.widening)
        basis = [(units[0, 0] + units[1, 1]) / 3, units[0, 0] / 2 - units[1, 1], units[1, 3]]
    else:
        basis = [sum(units[i, i] for i in range(count)) / count, *(units[0, 0] - units[i, i] for i in range(1, count))]
        basis += [units[i, j] for i in range(count) for j in (*range(count), 3) if i != j]
    fields = jnp.asarray(np.array(basis), float)
    offsets = size * fields[:, :, 3] - jnp.sum(fields[:, :, :3] * centre, axis=2)
    return fields.at[:, :, 3].set(offsets), jnp.eye(len(basis))[0]


def _moved(
    constraints: Constraints, mesh: ArrangedMesh, is_on_edge: Bool[Array, " nodes"]
) -> tuple[Float[Array, "3 3"], Bool[Array, " nodes"]]:
    """Columns that span the directions in which the edge is moved; and where that is not by a plain translation."""
    is_uneven = jnp.zeros_like(is_on_edge)
    for placed in constraints.supports.placed:
        if not _translates(placed.support):
            is_uneven |= placed.members[:, 0]

    def add(earlier: tuple[Array, Array], time: Number) -> tuple[tuple[Array, Array], None]:
        moments, is_uneven = earlier
        moves = is_on_edge[:, None] * constraints.prescribed(time)
        moves /= jnp.maximum(jnp.abs(moves).max(), precision().tiny)
        widens = (~mesh.slides * jnp.abs(moves) > precision().eps ** 0.5).any(axis=1)
        return (moments + einsum("ni,nj->ij", moves, moves), is_uneven | widens), None

    times = jnp.concatenate([jnp.zeros(1), *(curve.times for curve in curves_in(constraints))])
    (moments, is_uneven), _ = lax.scan(add, (jnp.zeros((3, 3)), is_uneven), times)
    moments /= jnp.maximum(jnp.trace(moments), precision().tiny)
    squares, directions = jnp.linalg.eigh(lax.stop_gradient(moments))
    return directions * (squares > 100 * precision().eps), is_uneven


def _translates(support: Support) -> bool:
    if not isinstance(support, Prescribed):
        return isinstance(support, Fixed)
    is_round = isinstance(support.frame, CylindricalAxes) and support.displacements.keys() != {2}
    return not is_round and not any(map(shape_at_one_time, support.displacements.values()))
