"""Ways to choose nodes by where they are. Each can stand for the indices of a node set."""

import abc
import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from jaxfem.errors import MeshError
from jaxfem.mesh.geometry import boundary_faces

_RELATIVE_TOLERANCE = 1e-6


class Selection(abc.ABC):
    @abc.abstractmethod
    def nodes(self, points: np.ndarray, cells: Mapping[str, np.ndarray]) -> np.ndarray:
        """The indices of the chosen nodes."""


@dataclasses.dataclass(frozen=True)
class InBox(Selection):
    """The nodes between two corners, faces included. A corner's coordinates may be infinite."""

    lower: ArrayLike = (-np.inf, -np.inf, -np.inf)
    upper: ArrayLike = (np.inf, np.inf, np.inf)

    def nodes(self, points: np.ndarray, cells: Mapping[str, np.ndarray]) -> np.ndarray:
        slack = _slack(points)
        lower, upper = _coordinates("lower", self.lower), _coordinates("upper", self.upper)
        return np.flatnonzero(((points >= lower - slack) & (points <= upper + slack)).all(axis=1))


@dataclasses.dataclass(frozen=True)
class OnPlane(Selection):
    """The nodes within `tolerance` of a plane: by default, a millionth of the mesh's size."""

    point: ArrayLike
    normal: ArrayLike
    tolerance: float | None = None

    def nodes(self, points: np.ndarray, cells: Mapping[str, np.ndarray]) -> np.ndarray:
        normal = _coordinates("normal", self.normal)
        if not normal.any():
            raise MeshError("the normal of a plane cannot be zero")
        distances = np.abs((points - _coordinates("point", self.point)) @ normal) / np.linalg.norm(normal)
        return np.flatnonzero(distances <= (_slack(points) if self.tolerance is None else self.tolerance))


@dataclasses.dataclass(frozen=True)
class Nearest(Selection):
    """The node nearest to a point."""

    point: ArrayLike

    def nodes(self, points: np.ndarray, cells: Mapping[str, np.ndarray]) -> np.ndarray:
        used = np.unique(np.concatenate([block.ravel() for block in cells.values()]))
        return used[[np.linalg.norm(points[used] - _coordinates("point", self.point), axis=1).argmin()]]


@dataclasses.dataclass(frozen=True)
class OnSurface(Selection):
    """The corner nodes of the surface, or `count` of them spread evenly over it."""

    count: int | None = None

    def nodes(self, points: np.ndarray, cells: Mapping[str, np.ndarray]) -> np.ndarray:
        surface = np.unique(boundary_faces(cells)[0])
        if self.count is None:
            return surface
        if not isinstance(self.count, int) or not 1 <= self.count <= len(surface):
            raise MeshError(f"count must be from 1 to {len(surface)}, the nodes on the surface, not {self.count!r}")
        chosen: list[int] = []
        distances = np.linalg.norm(points[surface] - points[surface].mean(axis=0), axis=1)
        while len(chosen) < self.count:  # each time, the node farthest from those chosen
            node = surface[distances.argmax()]
            from_node = np.linalg.norm(points[surface] - points[node], axis=1)
            distances = np.minimum(distances, from_node) if chosen else from_node
            chosen.append(node)
        return np.sort(chosen)


def _slack(points: np.ndarray) -> float:
    return _RELATIVE_TOLERANCE * float(np.linalg.norm(np.ptp(points, axis=0)))


def _coordinates(name: str, value: Any) -> np.ndarray:
    array = np.asarray(value)
    if array.shape != (3,) or array.dtype.kind not in "iuf":
        raise MeshError(f"{name} must be three numbers, not {value!r}")
    return array.astype(float)
