"""A mesh as the solvers see it, and the way between its order and the user's."""

from collections.abc import Iterator
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxfem.devices import cut, whole
from jaxfem.errors import MeshError, unknown
from jaxfem.kernels import Struct
from jaxfem.mesh.arrangement import Arrangement, Group
from jaxfem.mesh.joints import Joints
from jaxfem.mesh.mesh import Block, Mesh
from jaxfem.mesh.section import Section
from jaxfem.solvers.indexing import take
from jaxfem.solvers.sparsity import Sparsity


class ArrangedMesh(Struct):
    """Arrays over the nodes are in the order of places. A set lists its places in the user's order.

    The `points` are measured from the `origin`: the mesh's own if it is `local`, and otherwise 0.
    """

    arrangement: Arrangement
    joints: Joints | None
    surface: Array
    """These two are the mesh's, in the user's order."""
    origin: Array
    points: Array
    set_nodes: dict[str, Array]
    set_faces: dict[str, tuple[Block, ...]]
    boundary: tuple[Block, ...]
    cell_rows: dict[str, tuple[Array, ...]]
    section: Section | None
    """None for a solid mesh."""

    def __init__(
        self,
        mesh: Mesh,
        local: bool = True,
        section: str | None = None,
        thickness: Array | None = None,
        arrangement: Arrangement | None = None,
    ) -> None:
        """`Model.arranged` gives one with that model's section and arrangement."""
        assert (section is None) == (mesh.dimension == 3)
        self.arrangement = arrangement or mesh.arrangement
        self.joints = mesh.joints
        self.surface = mesh.surface
        order = mesh.arrangement.order
        self.origin = jnp.asarray(mesh.origin) if local else jnp.zeros(3)
        points = mesh.measured_from(self.origin)
        self.points = points if order is None else cut(take(points, order), self.arrangement.grid)
        self.set_nodes = mesh.set_nodes
        self.set_faces = mesh.set_faces
        self.boundary = mesh.boundary
        self.cell_rows = mesh.cell_rows
        self.section = None if section is None else Section(section, thickness, self.origin)

    @property
    def sparsity(self) -> Sparsity:
        return self.arrangement.sparsity

    @property
    def is_reordered(self) -> bool:
        return self.arrangement.order is not None

    @property
    def connected(self) -> Array:
        """Whether each node belongs to one of the user's cells."""
        return self.arrangement.bodies < self.arrangement.body_count

    @property
    def dimension(self) -> int:
        return 3 if self.section is None else 2

    @property
    def movable(self) -> Array:
        """Along each axis, whether a node can move at all. None leaves a section's plane, or its axis."""
        movable = self.connected[:, None] & (np.arange(3) < self.dimension)
        if self.section is None or not self.section.is_axisymmetric:
            return movable
        return movable & ~(self.section.on_axis(self.points)[:, None] & (np.arange(3) == 0))

    @property
    def slides(self) -> np.ndarray:
        """Along each axis, whether a translation leaves the body unstrained. Along the radius it does not."""
        return np.array([self.section is None or not self.section.is_axisymmetric, True, True])

    @property
    def node_count(self) -> int:
        """With the spare nodes."""
        return len(self.points)

    @property
    def cell_count(self) -> int:
        """Without the padding."""
        return sum(group.count for group in self.arrangement.groups)

    def places(self, nodes: Array) -> Array:
        return nodes if self.arrangement.places is None else take(self.arrangement.places, nodes)

    def node_at(self, place: Array) -> Array:
        return place if self.arrangement.order is None else self.arrangement.order[place]

    def nodes(self, name: str | None) -> Array:
        if name is not None:
            if name not in self.set_nodes:
                raise MeshError(unknown("node set", name, self.set_nodes))
            return self.places(self.set_nodes[name])
        return jnp.arange(self.node_count) if self.arrangement.places is None else self.arrangement.places

    def faces(self, name: str | None) -> tuple[Block, ...]:
        """Those of a set, or all of the boundary."""
        blocks = self.boundary if name is None else self.set_faces[name]
        return tuple(Block(block.element, self.places(block.cells)) for block in blocks)

    def groups(self, name: str | None) -> Iterator[Group]:
        """The cells of a set, or of the whole mesh."""
        for index, group in enumerate(self.arrangement.groups):
            if name is None:
                yield group
            elif count := len(self.cell_rows[name][index]):
                yield group.within(self.arrangement.subsets[name][index], count)

    def cell_numbers(self, name: str | None) -> Array:
        """The user's, in order."""
        if name is None:
            return jnp.arange(self.cell_count)
        counts = [group.count for group in self.arrangement.groups]
        return jnp.concatenate([rows + sum(counts[:index]) for index, rows in enumerate(self.cell_rows[name])])

    def inward(self, nodal: Any) -> Array:
        """From the user's order, with zero at the spare nodes."""
        if not self.is_reordered:
            return nodal
        blank = cut(jnp.zeros((self.node_count, *nodal.shape[1:]), nodal.dtype), self.arrangement.grid)
        return blank.at[self.nodes(None)].set(nodal, unique_indices=True)

    def outward(self, nodal: Array) -> Array:
        """To the user's order."""
        return self.whole(take(nodal, self.nodes(None))) if self.is_reordered else nodal

    def whole(self, tree: Any) -> Any:
        return whole(tree, self.arrangement.grid)
