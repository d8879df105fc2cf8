"""Measures and boundaries of blocks of cells, on the host."""

import functools
from collections.abc import Mapping

import jax
import numpy as np

from jaxfem.basis import Basis, quadrature


@functools.cache
def tabulate(element: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The weights (points,), basis values (points, nodes) and gradients (points, nodes, 3) of an element's rule."""
    basis = Basis.named(element)
    rule = quadrature(basis)
    with jax.ensure_compile_time_eval(), jax.enable_x64():
        return rule.weights, np.asarray(basis.values(rule.points)), np.asarray(basis.gradients(rule.points))


def point_volumes(points: np.ndarray, element: str, cells: np.ndarray) -> np.ndarray:
    """The signed volume that each quadrature point stands for, as (cells, points)."""
    weights, _, gradients = tabulate(element)
    return weights * np.linalg.det(np.einsum("cai,qaj->cqij", points[cells] - points[cells[:, :1]], gradients))


def boundary_faces(cells: Mapping[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The corners of the faces that belong to one cell only, and the number of that cell."""
    faces = [np.asarray(block)[:, Basis.named(element).faces] for element, block in cells.items()]
    counts = np.concatenate([np.full(len(block), block.shape[1]) for block in faces])
    corners = np.concatenate([block.reshape(-1, block.shape[-1]) for block in faces])
    _, first, repeats = np.unique(np.sort(corners, axis=1), axis=0, return_index=True, return_counts=True)
    outer = np.sort(first[repeats == 1])
    return corners[outer], np.repeat(np.arange(len(counts)), counts)[outer]
