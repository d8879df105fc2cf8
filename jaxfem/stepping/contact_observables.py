"""The observables of obstacles and contacts."""

from collections.abc import Sequence
from typing import ClassVar, Self

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array

from jaxfem.basis.elements import load_rule
from jaxfem.basis.faces import corner_count, edges
from jaxfem.errors import InputError
from jaxfem.mesh import Block, Mesh
from jaxfem.mesh.interpolation import area_vectors, integrate
from jaxfem.model import Model
from jaxfem.shapes import Nodal
from jaxfem.solvers.indexing import add_up, take
from jaxfem.stepping.observables import AtNodes, Instant, Observable
from jaxfem.tensors import total


class ContactForce(Observable):
    """The total force of an obstacle on the body, or of a `Contact` on its `set`, as (3,).

    Args:
        obstacle: its number among the model's obstacles and contacts, from 0.

    Example:
        observe = {"force": jf.ContactForce(0)}
    """

    obstacle: int = eqx.field(static=True, default=0)
    dimension: ClassVar[str] = "force"

    def on(self, model: Model) -> Self:
        if self.obstacle not in range(count := len(model.touching)):
            raise InputError(
                f"the model has {count} obstacles and contacts, counted from 0, and no obstacle {self.obstacle!r}"
            )
        return self

    def measure(self, now: Instant) -> Array:
        return now.state.contacts[self.obstacle].at_sites.sum(axis=0)

    def labels(self, mesh: Mesh) -> list[Sequence[int | str]]:
        return ["xyz"]


class _OfContacts(AtNodes):
    def on(self, model: Model) -> Self:
        if not model.touching:
            raise InputError(f"{type(self).__name__} needs an obstacle or a Contact, and the model has none")
        return super().on(model)

    def labels(self, mesh: Mesh) -> list[Sequence[int | str]]:
        return [mesh.nodes(self.set).tolist()]


class ContactPressure(_OfContacts):
    """The pressure of all obstacles and contacts at each node, averaged over the faces round it, as (nodes,).

    Args:
        set: the nodes, of either side; by default, all of the mesh.

    Example:
        observe = {"pressure": jf.ContactPressure("zmax")}
    """

    dimension: ClassVar[str] = "stress"

    def measure(self, now: Instant) -> Array:
        mesh = now.body.mesh
        blocks = mesh.faces(None)
        positions = mesh.points + now.body.is_finite * now.state.displacement

        def of(block: Block) -> Nodal:
            rule = load_rule(block.element)
            vectors = area_vectors(rule, block.cells.T, positions, mesh.section)
            return vectors.map(lambda entry: integrate(rule, block.cells.T, entry, mesh.node_count)).array

        areas = _with_corners_mended(total(map(of, blocks)), blocks)

        def pressure(pressing: Nodal) -> Array:
            forces = _with_corners_mended(pressing, blocks)
            overlap = -jnp.sum(forces * areas, axis=1)  # faces that are side-on take no share
            counts = overlap > 0.1 * jnp.linalg.norm(forces, axis=1) * jnp.linalg.norm(areas, axis=1)
            return jnp.where(counts, jnp.sum(forces**2, axis=1) / jnp.where(counts, overlap, 1), 0)

        return total(pressure(contact.pressing) for contact in now.state.contacts)[mesh.nodes(self.set)]


def _with_corners_mended(shares: Nodal, blocks: Sequence[Block]) -> Nodal:
    """A corner of a quadratic face has none of its area, or less. With a quarter of each edge's, it has Bernstein's."""
    curved = [block for block in blocks if block.cells.shape[1] > corner_count(block.element)]
    if not curved:
        return shares
    ends = jnp.concatenate([block.cells[:, edges(block.element)].reshape(-1, 2) for block in curved])
    middles = jnp.concatenate(
        [block.cells[:, corner_count(block.element) :][:, : len(edges(block.element))].ravel() for block in curved]
    )
    uses = add_up(jnp.ones(len(middles)), middles, len(shares))
    quarters = take(shares, middles) / (4 * take(uses, middles)[:, None])
    return shares + add_up(jnp.stack([quarters, quarters], axis=1), ends, len(shares))


class ContactSlip(_OfContacts):
    """How far each node has slid while it was pressed, as (nodes,). It is exactly 0 where friction has always held.

    Args:
        set: the nodes; by default, all of the mesh. A `Contact` reports on its own `set`, not on its `other`.

    Example:
        observe = {"slip": jf.ContactSlip("zmax")}
    """

    dimension: ClassVar[str] = "length"

    def measure(self, now: Instant) -> Array:
        return total(contact.slip for contact in now.state.contacts)[now.body.mesh.nodes(self.set)]
