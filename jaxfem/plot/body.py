"""The deformed body, coloured by a field."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np
from matplotlib.animation import FuncAnimation, PillowWriter
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from jaxfem.errors import InputError
from jaxfem.mesh import Mesh
from jaxfem.mesh.geometry import boundary_faces, face_nodes
from jaxfem.model import Gravity, Model
from jaxfem.parameters import Curve

_AZIMUTH, _ELEVATION = np.radians(25), np.radians(18)
_LIGHT = np.array([-0.3, 0.6, 0.74])  # in the view's axes: right, up, towards the eye
_MOST_FACES_WITH_EDGES = 4000
_RIMS = {"tri3": [0, 1, 2], "quad4": [0, 1, 2, 3], "tri6": [0, 3, 1, 4, 2, 5]} | dict.fromkeys(
    ["quad8", "quad9"], (0, 4, 1, 5, 2, 6, 3, 7)
)


class BodyView:
    """One camera and one colour scale for several frames, at true scale, with gravity pointing down.

    `fields` has a value for each cell or each node in each frame; by default, the size of the displacement.
    """

    def __init__(
        self, model: Model, displacements: ArrayLike, fields: ArrayLike | None = None, label: str = ""
    ) -> None:
        mesh, motion = model.mesh, np.asarray(displacements)
        self.faces, owners = _outlines(mesh)
        camera = _camera(model)
        self.rest = np.asarray(mesh.points) @ camera.T
        self.positions = self.rest + motion @ camera.T
        self.label = label or ("displacement" if fields is None else "")
        values = np.linalg.norm(motion, axis=-1) if fields is None else np.asarray(fields)
        if fields is not None and values.shape[1:] == (mesh.cell_count,):
            self.values = values[:, owners]
        elif values.shape[1:] == (mesh.node_count,):
            self.values = values[:, self.faces].mean(axis=-1)
        else:
            raise InputError(f"a field needs one value for each cell or each node, not shape {values.shape[1:]}")
        low, high = min(self.values.min(), 0), self.values.max()
        self.colours = ScalarMappable(Normalize(low, high if high > low else low + 1), "YlOrRd")

    def draw(self, axes: Axes, frame: int, title: str = "") -> None:
        """One frame, over the outline of the body at rest."""
        axes.clear()
        axes.add_collection(PolyCollection(list(self.rest[self.faces, :2]), color="0.9", linewidths=0.5))
        corners = self.positions[frame][self.faces]
        normals = np.cross(corners - corners[:, :1], np.roll(corners, -1, axis=1) - corners[:, :1]).sum(axis=1)
        visible = np.flatnonzero(normals[:, 2] > 0)
        visible = visible[np.argsort(corners[visible, :, 2].mean(axis=1))]  # far faces first
        lit = normals[visible] @ _LIGHT / np.linalg.norm(normals[visible], axis=1)
        colours = self.colours.to_rgba(self.values[frame][visible])[:, :3] * (0.7 + 0.3 * lit.clip(0))[:, None]
        edges = 0.6 * colours if len(self.faces) <= _MOST_FACES_WITH_EDGES else colours
        axes.add_collection(
            PolyCollection(list(corners[visible, :, :2]), facecolors=colours, edgecolors=edges, linewidths=0.3)
        )
        seen = np.concatenate([self.rest[None], self.positions])[:, np.unique(self.faces), :2]
        low, high = seen.min(axis=(0, 1)), seen.max(axis=(0, 1))
        margin = 0.03 * (high - low).max()
        axes.set(xlim=(low[0] - margin, high[0] + margin), ylim=(low[1] - margin, high[1] + margin), aspect="equal")
        axes.set_title(title, parse_math=False)
        axes.set_axis_off()

    def add_colour_bar(self, figure: Figure, axes: Any) -> None:
        figure.colorbar(self.colours, ax=axes, shrink=0.7).set_label(self.label, parse_math=False)


def draw(model: Model, displacement: ArrayLike, field: ArrayLike | None = None, label: str = "") -> Figure:
    """The deformed body, coloured by a value for each cell or node."""
    view = BodyView(model, np.asarray(displacement)[None], None if field is None else np.asarray(field)[None], label)
    return _single(view)[0]


def animate(view: BodyView, times: Sequence[float], path: str | PathLike[str]) -> None:
    """Save the view's frames as a GIF."""
    figure, axes = _single(view)
    figure.draw_without_rendering()
    figure.set_layout_engine("none")  # or the body would jitter as the title changes

    def show(frame: int) -> list[Any]:
        view.draw(axes, frame, f"t = {times[frame]:.3g}")
        return []

    FuncAnimation(figure, show, len(times)).save(str(path), writer=PillowWriter(fps=15), dpi=80)


def _single(view: BodyView) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(7, 5), layout="constrained")
    axes = figure.subplots()
    view.draw(axes, 0, " ")
    view.add_colour_bar(figure, axes)
    return figure, axes


def _outlines(mesh: Mesh) -> tuple[np.ndarray, np.ndarray]:
    """The nodes around each face of the boundary, some repeated to make rows of one length, and its cell."""
    found = face_nodes(mesh.cells, boundary_faces(mesh.cells))
    width = max(len(_RIMS[layout]) for layout in found)
    rims = [nodes[:, np.pad(_RIMS[layout], (0, width - len(_RIMS[layout])))] for layout, (nodes, _) in found.items()]
    return np.concatenate(rims), np.concatenate([owners for _, owners in found.values()])


def _camera(model: Model) -> np.ndarray:
    """Rows: right, up and towards the eye. The longest level side of the body runs to the right."""
    up = np.array([0.0, 1.0, 0.0])
    for gravity in model.conditions_of(Gravity):
        pulls = np.atleast_2d(gravity.vector.values if isinstance(gravity.vector, Curve) else gravity.vector)
        strongest = np.unravel_index(np.abs(pulls).argmax(), pulls.shape)
        if pulls[strongest]:
            up = -np.sign(pulls[strongest]) * np.eye(3)[strongest[1]]
    right = np.eye(3)[np.argmax(np.ptp(np.asarray(model.mesh.points), axis=0) * (up == 0))]
    right = np.cos(_AZIMUTH) * right - np.sin(_AZIMUTH) * np.cross(right, up)
    eye = np.cos(_ELEVATION) * np.cross(right, up) + np.sin(_ELEVATION) * up
    return np.array([right, np.cross(eye, right), eye])
