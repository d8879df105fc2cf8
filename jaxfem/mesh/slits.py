"""Whether a body has a slit: two surfaces that look at each other across a gap that is narrow beside their size."""

from collections.abc import Iterable

import numpy as np

from jaxfem.basis.faces import corner_count
from jaxfem.mesh.geometry import area_vectors_within

_SAMPLES = 128  # faces
_OPPOSED = 0.9  # the least cosine between one face's normal and the other's, reversed
_LEAST_EXTENT = {2: 2.5, 3: 1.5}  # of the surfaces, in units of their gap. A round hole in a thin plate has less


def has_slit(points: np.ndarray, boundary: Iterable[tuple[str, np.ndarray]], dimension: int) -> bool:
    """From rays that leave some of the faces of the `boundary`, each of which is a layout and its nodes."""
    corners = [points[nodes[:, : corner_count(layout)]] - points[0] for layout, nodes in boundary]
    centres = np.concatenate([each.mean(axis=1) for each in corners])
    radii = np.concatenate([np.linalg.norm(each - each.mean(axis=1)[:, None], axis=2).max(axis=1) for each in corners])
    vectors = np.concatenate(list(map(area_vectors_within, corners)))
    areas = np.linalg.norm(vectors, axis=1)
    normals = vectors / areas[:, None]
    chosen = np.random.default_rng(0).permutation(len(areas))[:_SAMPLES]

    extent = 0.0
    for face in chosen:
        opposed = np.flatnonzero(normals @ normals[face] < -_OPPOSED)
        offsets = centres[opposed] - centres[face]
        ahead = offsets @ normals[face]
        is_hit = (ahead > -1e-6 * radii[face]) & (np.sum(offsets**2, axis=1) - ahead**2 <= radii[opposed] ** 2)
        gap = max(ahead.min(initial=np.inf, where=is_hit), 1e-6 * radii[face])
        extent += areas[face] / gap ** (dimension - 1)
    return bool(extent * len(areas) / len(chosen) > _LEAST_EXTENT[dimension])
