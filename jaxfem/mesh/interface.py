"""Where two sets of faces meet at rest, and how the field of one is fitted on each face of the other.

This is the geometry of the mortar method. It is worked out once, on the host and in float64.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int
from scipy import sparse
from scipy.spatial import KDTree

from jaxfem.basis import LAYOUTS, Basis
from jaxfem.basis.elements import linear_layout, on_host
from jaxfem.basis.faces import corner_count, shape_values
from jaxfem.errors import MeshError
from jaxfem.kernels import kernel
from jaxfem.mesh.geometry import area_vectors_within
from jaxfem.mesh.mesh import Block
from jaxfem.mesh.mortar import Faces, segments
from jaxfem.tensors import Vector

_FACING = 0.5  # the least cosine between one face's normal and the other's, reversed
_SMOOTH = 0.64  # that between neighbours on a curved surface; beyond it they meet at an edge
_GAP = 0.025  # of the smaller face
_LARGEST_GAP = 0.25  # of the larger face, however the surfaces curve
_LEAST_COVER = 1e-3  # of a face. On less, rounding would decide the fit
_CURVED = 1e-3  # of a face's size: how far its nodes may be from their places on a straight face
_DIVISIONS = 4  # of the edges of a curved face
_PAIRS_AT_ONCE = 256


class Facets(NamedTuple):
    """The straight pieces of faces of one `layout`. A curved face has many."""

    layout: str
    nodes: Int[np.ndarray, "faces nodes"]
    curvatures: Float[np.ndarray, " faces"]
    sizes: Float[np.ndarray, " faces"]
    areas: Float[np.ndarray, " faces"]
    owners: Int[np.ndarray, " facets"]
    corners: Float[np.ndarray, "facets corners 3"]
    coordinates: Float[np.ndarray, "facets corners 2"]
    """Those of the corners, in the face that owns them."""

    @staticmethod
    def of(faces: Block, points: np.ndarray) -> "Facets":
        layout = faces.element
        nodes = np.asarray(faces.cells)
        count = corner_count(layout)
        positions = points[nodes]
        sizes = _diameters(positions[:, :count])
        straight, _ = on_host(linear_layout(layout), Basis.named(layout).nodes)
        is_curved = np.abs(positions - straight @ positions[:, :count]).max(axis=(1, 2)) > _CURVED * sizes
        owners = []
        corners = []
        coordinates = []
        for rows, divisions in ((np.flatnonzero(~is_curved), 1), (np.flatnonzero(is_curved), _DIVISIONS)):
            pieces = _pieces(layout, divisions)
            owners.append(rows.repeat(len(pieces)))
            corners.append(np.einsum("pca,fai->fpci", on_host(layout, pieces)[0], positions[rows]))
            coordinates.append(np.tile(pieces[..., :2], (len(rows), 1, 1)))
        owner = np.concatenate(owners)
        flat = np.concatenate([each.reshape(-1, count, 3) for each in corners])
        areas = np.bincount(owner, np.linalg.norm(area_vectors_within(flat), axis=1))
        return Facets(
            layout, nodes, _curvatures(nodes, points, count), sizes, areas, owner, flat, np.vstack(coordinates)
        )


def _pieces(layout: str, divisions: int) -> Float[np.ndarray, "pieces corners 3"]:
    """Equal parts of the reference face."""
    corners = Basis.named(linear_layout(layout)).nodes
    along = corners[1] - corners[0]
    across = corners[-1] - corners[0]
    rows = 1 if len(corners) == 2 else divisions
    pieces = []
    for i, j in itertools.product(range(divisions), range(rows)):
        origin = i * along + j * across
        if len(corners) != 3 or i + j < divisions:
            pieces.append(origin + corners - corners[0])
        if len(corners) == 3 and i + j < divisions - 1:
            pieces.append(origin + along + across - (corners - corners[0]))
    return corners[0] + np.array(pieces) / divisions


def _normals(corners: Float[np.ndarray, "faces corners 3"]) -> Float[np.ndarray, "faces 3"]:
    vectors = area_vectors_within(corners)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _diameters(corners: Float[np.ndarray, "faces corners 3"]) -> Float[np.ndarray, " faces"]:
    return 2 * np.linalg.norm(corners - corners.mean(axis=1, keepdims=True), axis=2).max(axis=1)


def _curvatures(nodes: np.ndarray, points: np.ndarray, corner_count: int) -> Float[np.ndarray, " faces"]:
    """Of the smooth surface that the faces stand for, from the angles between neighbours."""
    corners = points[nodes[:, :corner_count]]
    faces = np.arange(len(nodes)).repeat(nodes.shape[1])
    incidence = sparse.csr_array((np.ones(nodes.size, bool), (faces, nodes.ravel())))
    first, second = sparse.triu(incidence @ incidence.T, 1).nonzero()
    normals = _normals(corners)
    turns = np.linalg.norm(normals[first] - normals[second], axis=1)
    is_smooth = np.sum(normals[first] * normals[second], axis=1) > _SMOOTH
    distances = np.linalg.norm(np.mean(corners[first] - corners[second], axis=1), axis=1)
    curvatures = np.zeros(len(nodes))
    for each in (first, second):
        np.maximum.at(curvatures, each[is_smooth], turns[is_smooth] / distances[is_smooth])
    return curvatures


def facing(own: Facets, other: Facets, reach: float) -> Int[np.ndarray, "2 pairs"]:
    """The pairs of facets that look at each other, and are within about their size, or a `reach`, of meeting."""

    def near(first: Facets, second: Facets) -> np.ndarray:
        radii = _diameters(first.corners) + _LARGEST_GAP * first.sizes[first.owners] + reach
        found = KDTree(second.corners.mean(axis=1)).query_ball_point(first.corners.mean(axis=1), radii)
        rows = np.arange(len(found)).repeat(list(map(len, found)))
        return np.stack([rows, np.fromiter(itertools.chain.from_iterable(found), int)])

    first, second = np.concatenate([near(own, other), near(other, own)[::-1]], axis=1)
    pairs = np.stack(np.divmod(np.unique(first * len(other.owners) + second), len(other.owners)))
    normals = _normals(own.corners)[pairs[0]]
    apart = own.corners.mean(axis=1)[pairs[0]] - other.corners.mean(axis=1)[pairs[1]]
    sideways = np.linalg.norm(np.cross(apart, normals), axis=1)
    overlap = 2 * sideways < _diameters(own.corners)[pairs[0]] + _diameters(other.corners)[pairs[1]]
    return pairs[:, overlap & (np.sum(normals * _normals(other.corners)[pairs[1]], axis=1) < -_FACING)]


class _Moments(NamedTuple):
    """Integrals over what each pair of facets shares."""

    own: Float[np.ndarray, "pairs a a"]
    """Of the products of the first face's shape functions."""
    mixed: Float[np.ndarray, "pairs a b"]
    """Of the products of those with the second's."""
    areas: Float[np.ndarray, " pairs"]
    gaps: Float[np.ndarray, " pairs"]
    """The mean distance."""


@functools.cache
def _integrator(layouts: tuple[str, str], is_axisymmetric: bool) -> Callable[..., _Moments]:
    degree = 2 + 2 * max(LAYOUTS[layout][1] for layout in layouts)

    def interpolated(values: Array, at_corners: Array) -> Array:
        return jnp.sum(values[..., None] * at_corners.swapaxes(0, 1)[:, None], axis=0)

    def integrate(corners: Sequence[Array], coordinates: Sequence[Array]) -> _Moments:
        first, second = (
            Faces(linear_layout(layout), Vector.of(each.swapaxes(0, 1)))
            for layout, each in zip(layouts, corners, strict=True)
        )
        weights, *linear, _ = segments(first, second, degree)
        here, there = map(interpolated, linear, corners)
        own, other = (
            shape_values(layout, *jnp.unstack(interpolated(values, at_corners), axis=-1))
            for layout, values, at_corners in zip(layouts, linear, coordinates, strict=True)
        )
        areas = weights.sum(axis=0)
        distances = jnp.abs(jnp.sum((there - here) * first.normals.array, axis=-1))
        gaps = jnp.sum(weights * distances, axis=0) / jnp.where(areas > 0, areas, 1)
        weighted = own * weights * (here[..., 0] if is_axisymmetric else 1)
        with_own, with_other = (jnp.einsum("aqp,bqp->pab", weighted, each) for each in (own, other))
        return _Moments(with_own, with_other, areas, gaps)  # type: ignore[arg-type]

    return kernel(integrate)


def _moments(own: Facets, other: Facets, pairs: np.ndarray, is_axisymmetric: bool) -> _Moments:
    """In chunks of one size, so that one program serves every mesh."""
    integrate = _integrator((own.layout, other.layout), is_axisymmetric)
    count = pairs.shape[1]
    chunks = []
    with jax.core.eval_context(), jax.enable_x64(True):
        for rows in np.arange(count + -count % _PAIRS_AT_ONCE).reshape(-1, _PAIRS_AT_ONCE):
            first, second = pairs.take(rows, axis=1, mode="clip")
            corners = (own.corners[first], other.corners[second])
            chunks.append(jax.device_get(integrate(corners, (own.coordinates[first], other.coordinates[second]))))
    return _Moments(*(np.concatenate(each)[:count] for each in zip(*chunks, strict=True)))


class Fits(NamedTuple):
    """On each face, the least-squares fit of the other side's field. There is an entry for each node of each face."""

    faces: Int[np.ndarray, " entries"]
    nodes: Int[np.ndarray, " entries"]
    values: sparse.csr_array
    """The fit at that node, from the values at the mesh's nodes."""
    weights: Float[np.ndarray, " entries"]
    """The integral of the node's shape function, over the part of the face that the other side covers."""
    covers: Float[np.ndarray, " entries"]
    """The share of the face that this part is."""


def fits(
    own: Sequence[Facets], other: Sequence[Facets], node_count: int, tolerance: float | None, is_axisymmetric: bool
) -> Fits:
    """Faces meet within a `tolerance`, or else within a small share of their size. It raises if none do."""
    found = []
    least_gap = np.inf
    first_face = 0
    for facets in own:
        size = facets.nodes.shape[1]
        products = np.zeros((len(facets.nodes), size, size))
        covers = np.zeros(len(facets.nodes))
        sides = sparse.csr_array((facets.nodes.size, node_count))
        for opposite in other:
            pairs = facing(facets, opposite, tolerance or 0)
            if not pairs.size:
                continue
            moments = _moments(facets, opposite, pairs, is_axisymmetric)
            faces = facets.owners[pairs[0]]
            partners = opposite.owners[pairs[1]]
            share = moments.areas > 1e-7 * np.minimum(facets.areas[faces], opposite.areas[partners])
            least_gap = moments.gaps.min(initial=least_gap, where=share)
            meet = share & (moments.gaps <= (tolerance or _allowed_gaps(facets, faces, opposite, partners)))
            np.add.at(products, faces[meet], moments.own[meet])
            np.add.at(covers, faces[meet], moments.areas[meet] / facets.areas[faces[meet]])
            entries = size * faces[meet, None] + np.arange(size)
            rows, columns = np.broadcast_arrays(entries[:, :, None], opposite.nodes[partners[meet], None, :])
            sides += sparse.csr_array((moments.mixed[meet].ravel(), (rows.ravel(), columns.ravel())), sides.shape)

        covered = np.flatnonzero(covers > _LEAST_COVER)
        if len(covered):
            steps = np.arange(len(covered) + 1)
            inverses = sparse.bsr_array((np.linalg.inv(products[covered]), steps[:-1], steps))
            values = sparse.csr_array(inverses @ sides[(size * covered[:, None] + np.arange(size)).ravel()])
            weights = products[covered].sum(axis=2).ravel()
            nodes = facets.nodes[covered].ravel()
            found.append(Fits(first_face + covered.repeat(size), nodes, values, weights, covers[covered].repeat(size)))
        first_face += len(facets.nodes)
    if not found:
        raise MeshError(_why_apart(least_gap))
    faces, nodes, values, weights, covers = zip(*found, strict=True)
    return Fits(np.hstack(faces), np.hstack(nodes), sparse.vstack(values, "csr"), np.hstack(weights), np.hstack(covers))


def _allowed_gaps(own: Facets, faces: np.ndarray, other: Facets, partners: np.ndarray) -> np.ndarray:
    """Two meshes of one curved surface are apart by the rise of its arcs over their chords."""
    larger = np.maximum(own.sizes[faces], other.sizes[partners])
    smaller = np.minimum(own.areas[faces] / own.sizes[faces], other.areas[partners] / other.sizes[partners])
    if corner_count(own.layout) == 2:
        smaller = np.minimum(own.sizes[faces], other.sizes[partners])
    rise = np.maximum(own.curvatures[faces], other.curvatures[partners]) * larger**2 / 6
    return _GAP * smaller + np.minimum(rise, _LARGEST_GAP * larger)


def _why_apart(least_gap: float) -> str:
    if least_gap == np.inf:
        return "no face of one lies opposite a face of the other, and near it"
    return f"they are {least_gap:.3g} apart where they are nearest. Move a part, or give the Tie a tolerance above that"
