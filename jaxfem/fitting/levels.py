"""How finely experiments are simulated, and the ways to make that finer."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import NamedTuple

from jaxfem.basis import LAYOUTS
from jaxfem.errors import InputError
from jaxfem.mesh import Mesh
from jaxfem.mesh.refinement import Refinement, halve, raise_order
from jaxfem.mesh.rounding import rounded

_MOST_NODES = 250_000
_MOST_FINENESS = 64


@dataclasses.dataclass(frozen=True)
class Level:
    """Each experiment on a mesh, by name, has one of the `meshes`. `refinements` lead from those to finer ones.

    Each of its steps is divided into `fineness`. If something `acts_on_nodes`, as a point mass does, quadratic
    cells must be complete: the corners of a hex20's face take a negative share of a pressure.
    """

    meshes: Mapping[str, Mesh] = dataclasses.field(default_factory=dict)
    acts_on_nodes: bool = False
    refinements: Mapping[str, Refinement] = dataclasses.field(default_factory=dict)
    fineness: int = 1

    def mesh(self, name: str) -> Mesh:
        return self.refinements[name].mesh if name in self.refinements else self.meshes[name]

    @property
    def nodes(self) -> int:
        """Of the largest mesh."""
        return max((self.mesh(name).node_count for name in self.meshes), default=0)

    @property
    def dimension(self) -> int:
        """The highest of the meshes'."""
        return max((mesh.dimension for mesh in self.meshes.values()), default=3)

    def with_fineness(self, fineness: int) -> "Level":
        return dataclasses.replace(self, fineness=fineness)

    def with_meshes(self, refine: Callable[[Mesh], Refinement | None]) -> "Level | None":
        """`refine` gives None for a mesh that has nothing to gain, and this gives None if none has."""
        distinct = {id(self.mesh(name)): self.mesh(name) for name in self.meshes}  # most experiments share one
        further = {key: refine(mesh) for key, mesh in distinct.items()}
        refinements = dict(self.refinements)
        for name in self.meshes:
            if found := further[id(self.mesh(name))]:
                refinements[name] = refinements[name].then(found) if name in refinements else found
        return dataclasses.replace(self, refinements=refinements) if any(further.values()) else None


class Change(NamedTuple):
    """`make` gives the next level, or None if there is nothing to change."""

    name: str
    subject: str
    make: Callable[[Level], Level | None]
    growths: tuple[int, int] = (1, 1)

    def growth(self, dimension: int) -> int:
        """About how many times the nodes the next level has."""
        return self.growths[dimension - 2]


def is_linear(mesh: Mesh) -> bool:
    """Whether its order can be raised. A pyramid's cannot."""
    return all(LAYOUTS[element][1] == 1 and element != "pyramid5" for element in mesh.cells)


def _with_raised_order(level: Level) -> Level | None:
    def raised(mesh: Mesh) -> Refinement | None:
        return raise_order(_unless_too_large(mesh, ORDER_RAISED), level.acts_on_nodes) if is_linear(mesh) else None

    return level.with_meshes(raised)


def _rounded(mesh: Mesh) -> Refinement | None:
    curved = rounded(mesh)
    return None if curved is None else Refinement.none(curved)


def _halved(mesh: Mesh) -> Refinement:
    return halve(_unless_too_large(mesh, CELLS_HALVED))


def _unless_too_large(mesh: Mesh, change: Change) -> Mesh:
    if change.growth(mesh.dimension) * mesh.node_count > _MOST_NODES:
        raise InputError(f"a finer mesh would have over {_MOST_NODES:,} nodes")
    return mesh


def _with_halved_steps(level: Level) -> Level | None:
    return level.with_fineness(2 * level.fineness) if level.fineness < _MOST_FINENESS else None


ORDER_RAISED = Change("order raised", "mesh", _with_raised_order, (4, 5))
FACETS_ROUNDED = Change("facets rounded", "mesh", lambda level: level.with_meshes(_rounded))
CELLS_HALVED = Change("cells halved", "mesh", lambda level: level.with_meshes(_halved), (4, 7))
STEPS_HALVED = Change("steps halved", "steps", _with_halved_steps)
