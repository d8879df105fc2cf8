"""Ties as an elimination: along one axis, some nodes of each interface move as weighted means of other nodes.

The weights are those of the dual mortar method. A node takes the mean of the fits on its faces, weighted so that the
two sides move equally on average over the interface. A uniform stress then crosses it exactly.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse

from jaxfem.basis import CELLS, LAYOUTS
from jaxfem.mesh.geometry import Cells, numbered
from jaxfem.mesh.interface import Fits

_NEGLIGIBLE = 1e-7  # a weight
_SOUND = 0.02  # the least integral of a shape function, over that of all on the node's faces
_STURDY = 0.05  # the same, for a node that takes on the equations of others
_FRINGE = 0.5  # of the cover nearby
_RINGS = 2  # of faces, across which an equation is handed on
_STILL_MOVES = 1e-3  # the least weight on free nodes, for an equation to say more than the supports do
_MOST_CORNERS = 8


class Means(NamedTuple):
    """Each of the `nodes` moves by its row of the `weights` times the displacements of all."""

    nodes: Int[np.ndarray, " rows"]
    weights: sparse.csr_array

    def only(self, rows: np.ndarray) -> "Means":
        return Means(self.nodes[rows], self.weights[rows])

    @property
    def differences(self) -> sparse.csr_array:
        """From the displacements, by how much each node misses its mean."""
        return _picking(self.nodes, self.weights.shape[1]) - self.weights

    def applied_to(self, weights: sparse.csr_array) -> sparse.csr_array:
        """Other `weights`, with these nodes' means in place of the nodes."""
        return _pruned(weights - weights[:, self.nodes] @ self.differences, 1e-14)


def stacked(parts: Sequence[Means], node_count: int) -> Means:
    none = Means(np.zeros(0, int), sparse.csr_array((0, node_count)))
    nodes, weights = zip(none, *parts, strict=True)
    return Means(np.concatenate(nodes), sparse.vstack(weights, "csr"))


class Dependence(NamedTuple):
    eliminated: Means
    left_over: Means
    """Equations of nodes that cannot be eliminated, with no neighbour to take them on."""


def dependence(fits: Fits, held: Bool[np.ndarray, " nodes"], taken: Bool[np.ndarray, " nodes"]) -> Dependence:
    """For one interface. A node cannot depend on others if a support has `held` it, or another constraint `taken` it.

    Its equation is then added to those of its neighbours. That keeps the sum of all, on which the patch test rests.
    """
    nodes, members = np.unique(fits.nodes, return_inverse=True)
    summing = _picking(members, len(nodes)).T
    face_areas = np.bincount(fits.faces, fits.weights)[fits.faces]
    integrals = summing @ fits.weights
    shares = integrals / (summing @ face_areas)
    # The integral is 0 at a corner of a quadratic triangle, which therefore takes a plain mean.
    trusts = np.where(np.abs(shares[members]) > _SOUND, fits.weights, face_areas * fits.covers)
    means = _pruned(_scaled(1 / (summing @ trusts), summing @ _scaled(trusts, fits.values)), _NEGLIGIBLE)

    is_opposite = np.isin(nodes, fits.values.indices)
    on_fringe = _on_fringe(fits, members)
    depends = ~(held[nodes] | taken[nodes] | is_opposite | on_fringe)
    motions = _scaled(depends, means) + _scaled(~depends, _picking(nodes, len(held)))
    defects = _scaled(integrals, motions) - summing @ _scaled(fits.weights, fits.values)

    incidence = summing @ _picking(fits.faces, fits.faces.max() + 1)
    handing = _handing_on(incidence @ incidence.T, np.where(depends & (shares > _STURDY), integrals, 0))
    eliminated = Means(nodes, _pruned(means - handing.T @ defects, _NEGLIGIBLE)).only(depends)
    return Dependence(eliminated, Means(nodes, means).only(~depends & ~on_fringe & (handing.sum(axis=1) == 0)))


def _on_fringe(fits: Fits, members: np.ndarray) -> np.ndarray:
    """Whether the other side barely reaches a node's faces, and has far more of a face nearby."""

    def largest(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
        found = np.zeros(groups.max() + 1)
        np.maximum.at(found, groups, values)
        return found

    own = largest(fits.covers, members)
    nearby = largest(largest(own[members], fits.faces)[fits.faces], members)
    return own < _FRINGE * nearby


def _handing_on(neighbours: sparse.csr_array, integrals: np.ndarray) -> sparse.csr_array:
    """For each node, how far its nearest neighbours with `integrals` must all move to add 1 to the integral."""
    handing = sparse.csr_array(neighbours.shape)
    reached = neighbours
    for _ in range(_RINGS):
        takers = _scaled(handing.sum(axis=1) == 0, reached) @ sparse.diags_array(integrals) != 0
        totals = takers @ integrals
        handing += _scaled(1 / np.where(totals > 0, totals, 1), takers)
        reached = reached @ neighbours
    return handing


def beyond_supports(equations: Means, eliminated: Means, held: Bool[np.ndarray, " nodes"]) -> Means:
    """Those of the `equations` that say more than that the `held` nodes are held, and the `eliminated` ones follow."""
    return equations.only(abs(eliminated.applied_to(equations.differences)) @ ~held > _STILL_MOVES)


def made_exact(means: Means, eliminated: Means, points: Float[np.ndarray, "nodes 3"], cells: Cells) -> Means:
    """With weights that reproduce every linear field, so that no rigid motion strains a curved interface.

    A node lies off the mean of the others' positions by some gap. It is given the gradient of their field, times that.
    """
    weights = _scaled(1 / means.weights.sum(axis=1), means.weights)
    if not len(means.nodes):
        return means
    places = points.copy()
    places[eliminated.nodes] = _scaled(1 / eliminated.weights.sum(axis=1), eliminated.weights) @ points
    targets = points[means.nodes]
    nearest = np.ravel(weights.argmax(axis=1))
    weights = weights + _closing(abs(weights), places, targets - weights @ places, flatness=1e-2)

    # What is left lies across the interface, so it takes the gradient of a cell.
    gaps = targets - weights @ places
    around = _corners_beside(nearest, cells, len(points))
    is_open = np.abs(gaps).max(axis=1) > 8 * np.finfo(float).eps * np.abs(points).max()
    weights = weights + _scaled(is_open, _closing(around, places, gaps, flatness=1e-12))
    return Means(means.nodes, _normalised(eliminated).applied_to(weights))


def _normalised(means: Means) -> Means:
    return Means(means.nodes, _scaled(1 / means.weights.sum(axis=1), means.weights))


def _closing(samples: sparse.csr_array, points: np.ndarray, gaps: np.ndarray, flatness: float) -> sparse.csr_array:
    """For each row, weights that give its gap times the gradient that fits its `samples`, unless those lie flat."""
    entries = samples.tocoo()
    summing = _picking(entries.row, samples.shape[0]).T
    arms = points[entries.col] - points[samples.indices[samples.indptr[:-1]]][entries.row]
    arms -= (summing @ (entries.data[:, None] * arms) / samples.sum(axis=1)[:, None])[entries.row]
    weighted = entries.data[:, None] * arms
    spreads = (summing @ (weighted[:, :, None] * arms[:, None]).reshape(-1, 9)).reshape(-1, 3, 3)
    slopes = (np.linalg.pinv(spreads, flatness, hermitian=True) @ gaps[..., None])[..., 0]
    return sparse.csr_array((np.sum(weighted * slopes[entries.row], axis=1), (entries.row, entries.col)), samples.shape)


def _corners_beside(nodes: np.ndarray, cells: Cells, node_count: int) -> sparse.csr_array:
    """For each of the `nodes`, 1 or more at the corners of a cell that has it."""
    corners = np.zeros((node_count, _MOST_CORNERS), int)
    for element, block, _ in numbered(cells):
        near = block[np.isin(block, nodes).any(axis=1)]
        corners[near] = near[:, None, np.arange(_MOST_CORNERS) % len(CELLS[LAYOUTS[element][0]].vertices)]
    rows = np.arange(len(nodes)).repeat(_MOST_CORNERS)
    return sparse.csr_array((np.ones(len(rows)), (rows, corners[nodes].ravel())), (len(nodes), node_count))


def _picking(columns: np.ndarray, count: int) -> sparse.csr_array:
    """A row for each of the `columns`, with a 1 there."""
    return sparse.csr_array((np.ones(len(columns)), columns, np.arange(len(columns) + 1)), (len(columns), count))


def _scaled(factors: np.ndarray, matrix: sparse.sparray) -> sparse.csr_array:
    """With each row times its factor."""
    return sparse.csr_array(sparse.diags_array(factors.astype(float), shape=(len(factors),) * 2) @ matrix)


def _pruned(matrix: sparse.sparray, least: float) -> sparse.csr_array:
    pruned = sparse.csr_array(matrix, copy=True)
    pruned.data[np.abs(pruned.data) < least] = 0
    pruned.eliminate_zeros()
    return pruned
