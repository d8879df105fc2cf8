"""The curved surface that a mesh's facets stand for, which no refinement alone would recover."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jaxfem.basis import CELLS, LAYOUTS
from jaxfem.basis.elements import mass_rule
from jaxfem.mesh.geometry import boundary_faces, face_nodes, jacobians, numbered
from jaxfem.mesh.mesh import Mesh

_CREASE = np.radians(50)  # an octagon passes for a circle, and a hexagon does not
_STRAIGHT = 1e-3  # of an edge's length
_LEAST_JACOBIAN = 0.1  # of a straight cell's


class _Edges(NamedTuple):
    """Each edge of each face of the boundary, with the face's outward normal.

    At the edge's start, `weights` is the face's part in the normal of the surface (Max, 1999). It makes that normal
    exact for facets of any size on a sphere or a cylinder.
    """

    starts: np.ndarray
    middles: np.ndarray
    ends: np.ndarray
    normals: np.ndarray
    weights: np.ndarray


def rounded(mesh: Mesh) -> Mesh | None:
    """A quadratic mesh with the middles of its edges moved from the facets to a smooth surface through their corners.

    It is None if the mesh has nothing to round: it is linear, is curved already, or has only flat sides and creases.
    """
    if any(LAYOUTS[element][1] == 1 for element in mesh.cells):
        return None
    points = mesh.exact_points
    faces = {layout: nodes for layout, (nodes, _) in face_nodes(mesh.cells, boundary_faces(mesh.cells)).items()}
    each_layout = (_edges(points, layout, nodes) for layout, nodes in faces.items())
    edges = _Edges(*map(np.concatenate, zip(*each_layout, strict=True)))
    chords = points[edges.ends] - points[edges.starts]
    lengths = np.linalg.norm(chords, axis=1)
    off_centre = points[edges.middles] - points[edges.starts] - chords / 2
    if (np.linalg.norm(off_centre, axis=1) > _STRAIGHT * lengths).any():
        return None

    bulges = _bulges(edges, chords / lengths[:, None])
    bulges[np.linalg.norm(bulges, axis=1) < _STRAIGHT] = 0
    # Of an edge's two faces, the more curved decides: at a cylinder's rim that is the side, and not the flat end.
    order = np.argsort(-np.linalg.norm(bulges, axis=1), kind="stable")
    middles, firsts = np.unique(edges.middles[order], return_index=True)
    moves = np.zeros_like(points)
    moves[middles] = (lengths[:, None] * bulges)[order[firsts]]
    if (centred := faces.get("quad9", mesh.cells.get("quad9"))) is not None:
        centred = np.asarray(centred)
        moves[centred[:, 8]] = moves[centred[:, 4:8]].sum(axis=1) / 2
    while len(crushed := _crushed(mesh, points, moves)):
        moves[crushed] = 0
    return mesh.mapped(lambda straight: straight + moves) if moves.any() else None


def _edges(points: np.ndarray, layout: str, nodes: np.ndarray) -> _Edges:
    if layout == "line3":  # as the face of a prism, whose upper rim runs back
        starts, ends, middles = np.concatenate([nodes, nodes[:, [1, 0, 2]]]).T
        outwards = np.tile(np.cross(points[nodes[:, 1]] - points[nodes[:, 0]], (0, 0, 1)), (2, 1))
        return _Edges(starts, middles, ends, _unit(outwards), outwards / np.sum(outwards**2, axis=1, keepdims=True))
    count = len(CELLS[LAYOUTS[layout][0]].vertices)
    corners = nodes[:, :count]
    following = np.roll(corners, -1, axis=1)
    forwards = points[following] - points[corners]
    backwards = -np.roll(forwards, 1, axis=1)
    spans = np.cross(forwards, backwards)
    weights = spans / (np.sum(forwards**2, axis=2) * np.sum(backwards**2, axis=2))[..., None]
    normals = _unit(spans.sum(axis=1)).repeat(count, axis=0)
    middles = nodes[:, count : 2 * count]
    return _Edges(corners.ravel(), middles.ravel(), following.ravel(), normals, weights.reshape(-1, 3))


def _bulges(edges: _Edges, along: np.ndarray) -> np.ndarray:
    """From the middle of each edge to the surface, over its length. `along` is its direction."""
    first, first_mirrored = _normals_at(edges, edges.starts)
    second, second_mirrored = _normals_at(edges, edges.ends)
    sines = np.sum(np.stack([-first_mirrored, second_mirrored]) * along, axis=2)
    seen = np.abs(np.sum(np.stack([first, second]) * along, axis=2)).max(axis=0)
    # The lesser turn counts, so that a single kink does not bend the flat sides that meet in it.
    sine = np.minimum(np.abs(sines).min(axis=0), seen) * np.sign(sines).mean(axis=0).astype(int)
    outwards = first_mirrored + second_mirrored
    outwards -= along * np.sum(outwards * along, axis=1, keepdims=True)
    return _unit(outwards) * np.tan(np.arcsin(sine) / 2)[:, None] / 2  # the height of a circular arc


def _normals_at(edges: _Edges, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """At one of the `nodes` of each edge, the normal of the smooth surface that its face is part of.

    The second normal takes any face that cuts that surface nearly square for a plane of symmetry.
    """
    normals = np.zeros_like(edges.normals)
    for own, others, cosines in _faces_around(edges, nodes):
        normals[own] += (cosines > np.cos(_CREASE)) * edges.weights[others]
    mirrored = normals.copy()
    for own, others, cosines in _faces_around(edges, nodes):
        planes = (np.abs(cosines) < np.sin(_CREASE / 2)) * edges.normals[others]
        mirrored[own] -= planes * np.sum(planes * mirrored[own], axis=1, keepdims=True)
    return _unit(normals), _unit(mirrored)


def _faces_around(edges: _Edges, nodes: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """In turns: some edges, for each another that starts at its one of the `nodes`, and their faces' cosines."""
    order = np.argsort(edges.starts)
    firsts, lasts = (np.searchsorted(edges.starts[order], nodes, side) for side in ("left", "right"))
    for turn in range((lasts - firsts).max()):
        own = np.flatnonzero(firsts + turn < lasts)
        others = order[firsts[own] + turn]
        yield own, others, np.sum(edges.normals[own] * edges.normals[others], axis=1, keepdims=True)


def _crushed(mesh: Mesh, points: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """The nodes of the cells that are too thin for these `moves`."""
    found = []
    for element, cells, _ in numbered(mesh.cells):
        before, after = (jacobians(each, cells, mass_rule(element)) for each in (points, points + moves))
        found.append(cells[(after < _LEAST_JACOBIAN * np.abs(before)).any(axis=1) & moves[cells].any(axis=(1, 2))])
    return np.concatenate([cells.ravel() for cells in found])


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
