"""The term of the stress: gather, `vmap` of the law over the points, and `segment_sum`."""

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import NamedTuple, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PyTree

from jaxfem.assembly.enhanced import Enhanced
from jaxfem.assembly.heating import Heating
from jaxfem.assembly.locking import dilated, restraining_stresses, restraint_of
from jaxfem.assembly.moduli import AtRest, Deformation, Flux, Table, mean_moduli, tabulated
from jaxfem.assembly.one_point import OnePoint
from jaxfem.assembly.part import Part, Stresses
from jaxfem.assembly.plane import PlaneRegion, SheetRegion
from jaxfem.assembly.pressures import Predicted, PredictingSum, Prediction
from jaxfem.assembly.region import Points, Region, regions_of
from jaxfem.assembly.state import Histories, State
from jaxfem.assembly.stiffness import Cells
from jaxfem.assembly.term import Increment, Response, Sum, Tangent, Term
from jaxfem.assembly.transitions import Transitions
from jaxfem.fusion import stage
from jaxfem.kernels import hot_kernel, in_chunks, kernel
from jaxfem.materials import History
from jaxfem.mesh.arranged import ArrangedMesh
from jaxfem.model import Model, Temperature
from jaxfem.shapes import AtPoints, Nodal, Number
from jaxfem.solvers.indexing import add_up
from jaxfem.solvers.one_loop import in_one_loop
from jaxfem.tensors import Tensor, total

Value = TypeVar("Value")

_REGIONS = {None: Region, "plane_strain": PlaneRegion, "axisymmetric": PlaneRegion, "plane_stress": SheetRegion}
_BRICKS: dict[str, Callable[[Region, Nodal], Part]] = {"enhanced": Enhanced, "reduced": OnePoint}


class _Uniform(NamedTuple):
    """What is the same at all points of a region."""

    material: PyTree
    dt: Float[ArrayLike, ""]
    restraint: float | None

    @staticmethod
    def of(region: Region, increment: Increment) -> "_Uniform":
        return _Uniform(region.uniform, increment.dt, restraint_of(region))


class _Varying(NamedTuple):
    points: Points
    deformation: Deformation
    history: History


def _update(uniform: _Uniform, varying: _Varying) -> tuple[Flux, History]:
    """The law at each point."""
    points, (reference, projected), history = varying

    def seen(gradient: Tensor, projected: AtPoints | None) -> Tensor:
        return gradient if projected is None else stage(points.map(dilated, uniform.material, gradient, projected))

    gradient, pull_back = jax.vjp(seen, points.spatial(reference), projected)
    stress, history = points.updated(uniform.material, gradient, history, uniform.dt)
    # Taking the stress back through the cure keeps the forces the gradient of the stored energy.
    weighted, pressure = pull_back(stress.full * points.volumes)
    if uniform.restraint is not None and projected is not None:
        restrain = functools.partial(restraining_stresses, restraint=uniform.restraint)
        if restraining := points.map(restrain, uniform.material, points.spatial(reference), projected, history):
            on_gradient, on_dilatation = restraining
            weighted += on_gradient * points.volumes
            pressure += on_dilatation * points.volumes
    return Flux(points.pulled_back(weighted), pressure), history


@hot_kernel
def _update_with_moduli(uniform: _Uniform, varying: _Varying) -> tuple[Flux, History, Table]:
    """The law with its tangent. It knows no element and no mesh, and the rest of a step takes its results as data."""
    flux, linear, history = jax.linearize(
        lambda deformation: _update(uniform, varying._replace(deformation=deformation)),
        varying.deformation,
        has_aux=True,
    )
    return stage(flux), history, tabulated(linear, varying.deformation)


class Solid(Term):
    parts: tuple[Part, ...]
    members: tuple[tuple[int, ...], ...] = eqx.field(static=True)
    """Where the regions of each part come among all the solid's."""
    node_count: int = eqx.field(static=True)
    heating: Heating | None

    def __init__(self, model: Model, mesh: ArrangedMesh) -> None:
        parts: dict[tuple[int, ...], Part] = {}
        shared: dict[type[Cells], dict[int, Region]] = {}
        for index, region in enumerate(regions_of(model, mesh, _REGIONS[model.section])):
            if region.element in ("hex8", "quad4") and region.formulation in _BRICKS:
                parts[index,] = _BRICKS[region.formulation](region, mesh.points)
            else:
                shared.setdefault(Transitions if region.formulation == "enhanced" else Cells, {})[index] = region
        for kind, regions in shared.items():
            parts[tuple(regions)] = kind(model, tuple(regions.values()), mesh.points)
        self.parts = tuple(parts.values())
        self.members = tuple(parts)
        self.node_count = mesh.node_count
        temperatures = model.conditions_of(Temperature)
        self.heating = Heating.of(temperatures[0], mesh, self.regions) if temperatures else None

    def _by_part(self, by_region: Sequence[Value]) -> list[list[Value]]:
        return [[by_region[index] for index in members] for members in self.members]

    def _by_region(self, by_part: Iterable[Sequence[Value]]) -> list[Value]:
        values = dict(zip(chain(*self.members), chain(*by_part), strict=True))
        return [values[index] for index in range(len(values))]

    @property
    def regions(self) -> list[Region]:
        return self._by_region(part.regions for part in self.parts)

    def initial_histories(self) -> Histories:
        histories = tuple(region.initial_history() for region in self.regions)
        return histories if self.heating is None else self.heating.initially(histories)

    def starting_histories(self, increment: Increment) -> Histories:
        """Those before an `increment`, with the temperatures at its end."""
        histories = increment.before.history
        return histories if self.heating is None else self.heating.at(histories, increment.time)

    def with_heating(self, heating: Heating | None) -> "Solid":
        """With None, the temperatures stay those of the state."""
        return eqx.tree_at(lambda solid: solid.heating, self, heating, is_leaf=lambda node: node is None)

    def respond(self, increment: Increment) -> Response:
        deformations, ways_back = zip(*(part.deformed(increment.displacement) for part in self.parts), strict=True)
        inputs = map(_Varying, self._points(), self._by_region(deformations), self.starting_histories(increment))
        updates = [
            in_one_loop(_update, _Uniform.of(region, increment), varying, varying.points.volumes.shape)
            for region, varying in zip(self.regions, inputs, strict=True)
        ]
        fluxes, histories = zip(*updates, strict=True)
        return Response(total(map(operator.call, ways_back, self._by_part(fluxes))), {"history": histories})

    def linearise(self, increment: Increment) -> tuple[Response, Tangent]:
        points, deformations = self._gathered(increment.displacement)
        inputs = map(_Varying, points, deformations, self.starting_histories(increment))
        updates = [
            in_chunks(_update_with_moduli, _Uniform.of(region, increment), varying, out_axes=(0, 0, 2))
            for region, varying in zip(self.regions, inputs, strict=True)
        ]
        fluxes, histories, tables = zip(*updates, strict=True)
        tangents = []
        forces = []
        predicted = []
        by_part = zip(self.parts, *map(self._by_part, (deformations, fluxes, tables)), strict=True)
        for number, (part, own_deformations, own_fluxes, own_tables) in enumerate(by_part):
            prediction = increment.multipliers and increment.multipliers[number]
            used = prediction.in_place_of(own_fluxes) if prediction else own_fluxes
            own_forces, tangent = part.linearised(increment.displacement, own_deformations, used, own_tables)
            forces.append(own_forces)
            tangents.append(tangent)
            predicted.append(prediction and Predicted(part, increment.displacement, prediction, own_fluxes, own_tables))
        response = Response(total(forces), {"history": histories})
        if not any(predicted):
            return response, Sum(tuple(tangents))
        whole = PredictingSum(tuple(tangents), tuple(predicted))
        return response._replace(pending=whole.pending()), whole

    def multipliers(self, state: State) -> tuple[Prediction | None, ...] | None:
        predictions = tuple(map(Prediction.at_start, self.parts))
        return predictions if any(predictions) else None

    def _points(self) -> list[Points]:
        return self._by_region(part.points for part in self.parts)

    @kernel
    def _gathered(self, displacement: Nodal) -> tuple[list[Points], list[Deformation]]:
        return self._points(), self._by_region(part.deformed(displacement)[0] for part in self.parts)

    def moduli_at_rest(self) -> tuple[AtRest, ...]:
        return tuple(region.moduli_at_rest() for region in self.regions)

    def stiffness(self, moduli: Sequence[AtRest] | None = None, displacement: Nodal | None = None) -> Tangent:
        """Hooke's stiffness with these `moduli`, or the laws' own, turned to a `displacement` or at rest."""
        pairs = zip(self.parts, self._by_part(moduli or self.moduli_at_rest()), strict=True)
        return Sum(tuple(part.stiffness(own, displacement) for part, own in pairs))

    def hourglass_energy(self, displacement: Nodal) -> Number | float:
        """What is stored beside the laws' own energy."""
        return sum(part.hourglass_energy(displacement) for part in self.parts if isinstance(part, OnePoint))

    def nodal_stiffness(self, moduli: Sequence[AtRest]) -> Float[Array, " nodes"]:
        """About the largest eigenvalue of each node's own block of the stiffness at rest."""

        def of(region: Region, at_rest: AtRest) -> Float[Array, " nodes"]:
            bulk, shear = mean_moduli(at_rest)
            slopes = region.slopes
            own = jnp.sum((bulk + 4 / 3 * shear) * region.volumes * slopes.dot(slopes), axis=1)
            return add_up(own, region.cells.targets, self.node_count)

        return total(map(of, self.regions, moduli))

    @property
    def rate_dependent(self) -> bool:
        return any(region.material.rate_dependent for region in self.regions)

    @property
    def may_flow(self) -> bool:
        return any(region.may_flow for region in self.regions)

    def stiffening(self, displacement: Nodal) -> Number:
        """How many times stiffer than at rest any point may be."""
        return jnp.stack([region.stiffening(displacement).max() for region in self.regions]).max()

    def nodal_gradients(self, displacement: Nodal) -> list[Tensor]:
        """As `gradients`, without any entry that the law decides."""
        return self._by_region(part.gradients(displacement) for part in self.parts)

    def gradients(self, displacement: Nodal, histories: Histories) -> list[Tensor]:
        """The displacement gradient that the law sees, at the points of each region."""
        return self.completed(self.plane_gradients(displacement), histories, 0.0)

    def outer_gradients(self, displacement: Nodal, histories: Histories) -> list[Tensor]:
        """Those that extrapolate to what a strain gauge on the cell would read."""
        gradients = self._by_region(part.outer_gradients(displacement) for part in self.parts)
        return self.completed(gradients, histories, 0.0)

    def plane_gradients(self, displacement: Nodal) -> list[Tensor]:
        """As `gradients`, but a sheet's are not yet `completed`."""
        return self._by_region(part.gradients(displacement) for part in self.parts)

    def completed(self, gradients: Sequence[Tensor], histories: Histories, dt: Float[ArrayLike, ""]) -> list[Tensor]:
        """The `gradients`, with the thickness that a sheet has after a step `dt` from the `histories`."""
        inputs = zip(self.regions, gradients, histories, strict=True)
        return [region.points.completed(region.uniform, gradient, history, dt) for region, gradient, history in inputs]

    def working_stresses(self, displacement: Nodal, stresses: Sequence[Stresses]) -> list[Stresses]:
        """The Cauchy stresses that work on the nodes, from those of the laws in each region."""
        pairs = zip(self.parts, self._by_part(stresses), strict=True)
        return self._by_region(part.working_stresses(displacement, own) for part, own in pairs)
