"""Whether cells are sound, and how well they are shaped."""

from typing import Any, NamedTuple

import numpy as np

from jaxfem.basis.basis import LAYOUTS
from jaxfem.basis.elements import dimension_of, stiffness_rule
from jaxfem.errors import first_of
from jaxfem.mesh.geometry import Cells, determinants, jacobians, mappings, numbered

_PLATE_LIKE = 0.33  # a mean ratio
_SAMPLE = 200  # cells of each kind
_FLAT = 1e-12  # a cell's Jacobian over the cube of its extent, or the square

# ∂X/∂ξ of the cell whose edges are all equally long.
_REGULAR: dict[str, Any] = {
    "triangle": [[1, 1 / 2, 0], [0, 3**0.5 / 2, 0], [0, 0, 1]],
    "quadrilateral": np.eye(3),
    "tetrahedron": [[1, 1 / 2, 1 / 2], [0, 3**0.5 / 2, 3**0.5 / 6], [0, 0, (2 / 3) ** 0.5]],
    "wedge": [[1, 1 / 2, 0], [0, 3**0.5 / 2, 0], [0, 0, 1 / 2]],
    "hexahedron": np.eye(3),
    "pyramid": np.diag([1, 1, 2**0.5]),
}


class Fault(NamedTuple):
    row: int
    text: str


def first_fault(points: np.ndarray, element: str, cells: np.ndarray) -> Fault | None:
    """The first cell whose Jacobian is not positive at every integration point."""
    at_points = jacobians(points, cells, stiffness_rule(element))
    extents = np.max([np.ptp(axis[cells.T], axis=0) for axis in points.T], axis=0)
    limit = _FLAT * extents ** dimension_of(element)
    faulty = np.flatnonzero(at_points.min(axis=1) <= limit)
    if (row := first_of(faulty)) is not None:
        largest = at_points[row].max()
        fault = "tangled" if largest > limit[row] else "inside out" if largest < -limit[row] else "flat"
        return Fault(row, f"{fault} ({len(faulty)} of {len(cells)} {element} cells are not sound)")
    return None


def are_mostly_flat(points: np.ndarray, cells: Cells) -> bool:
    """Whether, in a sample, most cells are as far from regular as a brick that is ten times as wide as thick."""
    sample = {element: block[:: len(block) // _SAMPLE + 1] for element, block in cells.items()}
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):  # unsound cells are reported later
        return bool(np.median(mean_ratios(points, sample)) < _PLATE_LIKE)


def mean_ratios(points: np.ndarray, cells: Cells) -> np.ndarray:
    """Each cell's shape, from 1 if it is regular to 0 if it is flat.

    With A the gradient of the map from the regular cell, it is the least 3 det(A)^⅔ / ‖A‖² at an integration point,
    or in the plane 2 det(A) / ‖A‖².
    """
    ratios = []
    for element, block, _ in numbered(cells):
        rule = stiffness_rule(element)
        from_regular = rule._replace(gradients=rule.gradients @ np.linalg.inv(_REGULAR[LAYOUTS[element][0]]))
        for mapping in mappings(points, block, from_regular):
            count = rule.dimension
            squares = (mapping[:, :count, :, :count] ** 2).sum(axis=(1, 3))
            ratios.append((count * np.abs(determinants(mapping)) ** (2 / count) / squares).min(axis=1))
    return np.concatenate(ratios)
