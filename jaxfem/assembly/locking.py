"""The cure for locking: F-bar, or B-bar at small strain.

The change of volume that a law sees is projected onto a poorer space.

| element | space |
| --- | --- |
| hex8, quad4 | constant in each cell |
| hex20, hex27, quad8, quad9 | linear in each cell |
| enhanced wedge6, pyramid5 | the means over each cell of what is continuous and linear, within one material |
| the others | continuous and linear, within one material |

A space of each cell's own would leave the others either locked or with modes of zero energy.

A projection leaves a point free to swell while its neighbours shrink, as the law sees only their changes of shape. In
a metal that flows at finite strain, such a motion gains energy from the stress, and so grows into a false neck. It is
restrained by a bulk modulus of the order of the flow stress, which is far too small to lock. Compression makes no
neck, and there the restraint would only stiffen a coarse mesh, so it fades out.
"""

import abc
import math
from collections.abc import Sequence
from typing import TypeAlias

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxfem.assembly.moduli import Deformation
from jaxfem.assembly.region import Region
from jaxfem.basis import LAYOUTS
from jaxfem.basis.elements import linear_layout, on_host
from jaxfem.fusion import stage
from jaxfem.kernels import Struct
from jaxfem.materials import History, Material
from jaxfem.mesh.interpolation import contract, values_at
from jaxfem.model import Model
from jaxfem.shapes import AtPoints, Nodal
from jaxfem.solvers.indexing import Indices, add_up, take
from jaxfem.solvers.krylov import chebyshev_weights
from jaxfem.tensors import Scalar, Tensor, total

Fields: TypeAlias = dict[int, AtPoints]
"""Values at the quadrature points of some regions, by their index."""

# Of the linear mass matrix over its row sums. A triangle's is 1/4, but less beside the axis of revolution.
_SMALLEST_EIGENVALUE = {"triangle": 1 / 7, "tetrahedron": 1 / 5, "wedge": 1 / 12}
_SMALLEST_KEPT_OF_MEANS = 1 / 5  # there is no smallest. A slope across two layers of cells has 1/2
_PROJECTION_ERROR = 1e-4
_RESTRAINT = 3.0  # flow stresses. Under tension, less than 2/3 is unstable
_ONSET_OF_RESTRAINT = 0.01  # of plastic strain. Before it flows, a metal is as stiff as the same elastic body


class Projection(Struct):
    """Linear, exact for a constant, and symmetric in the inner product weighted by volume."""

    volumes: Fields

    @abc.abstractmethod
    def __call__(self, fields: Fields) -> Fields:
        """The projected fields of this projection's regions."""


class CellProjection(Projection):
    """Onto functions that are `orthonormal` within each cell."""

    orthonormal: tuple[AtPoints, ...]

    def __init__(self, index: int, region: Region, points: Array) -> None:
        self.volumes = {index: region.volumes}
        functions: list[Array] = []
        positions = values_at(region.rule, region.nodes, points).entries[: region.rule.dimension]
        linear = positions if LAYOUTS[region.element][1] > 1 else ()
        for function in (jnp.ones_like(region.volumes), *(position - position[0] for position in linear)):
            for known in functions:
                function = function - known * jnp.sum(region.volumes * known * function, axis=0)
            functions.append(function / jnp.sqrt(jnp.sum(region.volumes * function**2, axis=0)))
        self.orthonormal = tuple(functions)

    def __call__(self, fields: Fields) -> Fields:
        return {
            index: total(
                each * jnp.sum(volumes * each * fields[index], axis=-2, keepdims=True) for each in self.orthonormal
            )
            for index, volumes in self.volumes.items()
        }


class NodalProjection(Projection):
    """On linear elements, the average at each node. On quadratic ones, the L² projection (Taylor–Hood).

    Averaging alone would flatten the linear pressure of bending, and make a quadratic mesh too soft. The same holds
    for a projection `of_means`, which takes and gives one value for each cell, so that a lone cell does not lock.
    """

    corners: dict[int, Indices]
    shapes: dict[int, Array]
    reciprocal_volumes: Array
    smallest_eigenvalue: float | None = eqx.field(static=True)

    def __init__(self, regions: dict[int, Region], node_count: int, of_means: bool) -> None:
        tables = {i: on_host(linear_layout(region.element), region.rule.points)[0] for i, region in regions.items()}
        if of_means:
            tables = {index: np.full_like(table, 1 / table.shape[1]) for index, table in tables.items()}
        self.volumes = {index: region.volumes for index, region in regions.items()}
        self.corners = {index: region.nodes[: tables[index].shape[1]] for index, region in regions.items()}
        self.shapes = {index: jnp.asarray(table, float) for index, table in tables.items()}
        volumes = total(add_up(contract(tables[i].T, self.volumes[i]), self.corners[i], node_count) for i in regions)
        self.reciprocal_volumes = jnp.where(volumes > 0, 1 / jnp.where(volumes > 0, volumes, 1), 0)
        layouts = [LAYOUTS[region.element] for region in regions.values()]
        quadratic = (_SMALLEST_EIGENVALUE[topology] for topology, order, _ in layouts if order > 1)
        self.smallest_eigenvalue = _SMALLEST_KEPT_OF_MEANS if of_means else min(quadratic, default=None)

    def _averaged(self, fields: Fields) -> Array:
        return self.reciprocal_volumes * total(
            add_up(contract(shape.T, self.volumes[i] * fields[i]), self.corners[i], len(self.reciprocal_volumes))
            for i, shape in self.shapes.items()
        )

    def _interpolated(self, nodal: Array) -> Fields:
        return {index: contract(shape, take(nodal, self.corners[index])) for index, shape in self.shapes.items()}

    def __call__(self, fields: Fields) -> Fields:
        nodal = average = self._averaged(fields)
        if self.smallest_eigenvalue is not None:

            def improve(carry: tuple[Array, Array], weights: Array) -> tuple[tuple[Array, Array], None]:
                nodal, change = carry
                change = weights[0] * change + weights[1] * (average - self._averaged(self._interpolated(nodal)))
                return (nodal + change, change), None

            steps = jnp.asarray(chebyshev_weights(self.smallest_eigenvalue, _steps_needed(self.smallest_eigenvalue)))
            (nodal, _), _ = lax.scan(improve, (average, jnp.zeros_like(average)), steps)
        return self._interpolated(nodal)


def _steps_needed(smallest_eigenvalue: float) -> int:
    gain = math.acosh((1 + smallest_eigenvalue) / (1 - smallest_eigenvalue))
    return 1 + int(math.acosh(1 / _PROJECTION_ERROR) / gain)


class Projections(Struct):
    """The projections of all of a solid's mixed regions. Plain regions have none, and get None."""

    members: tuple[Projection, ...]

    def __init__(self, model: Model, regions: Sequence[Region], points: Nodal) -> None:
        members: list[Projection] = []
        shared: dict[tuple[str | None, int, bool], dict[int, Region]] = {}
        for index, region in enumerate(regions):
            topology, order, _ = LAYOUTS[region.element]
            if region.cell_set not in model.mixed:
                continue
            if topology in ("hexahedron", "quadrilateral"):
                members.append(CellProjection(index, region, points))
            else:
                of_means = region.formulation == "enhanced"
                shared.setdefault((region.cell_set, order, of_means), {})[index] = region
        members += [NodalProjection(group, len(points), of_means) for (_, _, of_means), group in shared.items()]
        self.members = tuple(members)

    def of(self, index: int) -> Projection | None:
        """That of the region with this `index`."""
        return next((member for member in self.members if index in member.volumes), None)

    def __call__(self, fields: Sequence[AtPoints | None]) -> list[AtPoints | None]:
        """The projection of a field on each region."""
        given = {index: field for index, field in enumerate(fields) if field is not None}
        projected = {index: field for member in self.members for index, field in member(given).items()}
        return [projected.get(index) for index in range(len(fields))]


def restraint_of(region: Region) -> float | None:
    """The modulus against what the projection leaves out, in flow stresses. An enhanced cell has its own."""
    return _RESTRAINT if region.formulation == "mixed" else None


def restraining_stresses(
    law: Material, gradient: Tensor, projected: Scalar, history: History, restraint: Scalar
) -> tuple[Tensor, Scalar] | None:
    """Those that work on a point's own `gradient` and on the `projected` dilatation, or None if the law needs none."""
    stress = law.necking_stress(history)
    if stress is None:
        return None
    flow = law.plastic_strain(history)
    modulus = restraint * stress * flow / (flow + _ONSET_OF_RESTRAINT)
    own, slope = jax.value_and_grad(dilatation, argnums=1)(law, gradient)
    pressure = modulus * (own - projected)
    return slope * pressure, -pressure


def dilatation(law: Material, gradient: Tensor) -> Scalar:
    """The change of volume at a point, as the law measures it."""
    return law.strain_measure.dilatation(gradient)


def dilated(law: Material, gradient: Tensor, projected: Scalar) -> Tensor:
    """The displacement gradient that the law sees: the point's own, but with the `projected` dilatation."""
    return law.strain_measure.dilated(gradient, dilatation(law, gradient), projected)


def seen_gradient(region: Region, deformation: Deformation) -> Tensor:
    """The same, at all the points of a `region`."""
    gradient = region.points.spatial(deformation.gradient)
    if deformation.dilatation is None:
        return gradient
    return stage(region.at_points(dilated, gradient, deformation.dilatation))
