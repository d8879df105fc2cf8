"""The deformed body, coloured by a field: as a figure, or as a view that the optional pyvista can turn."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize
from numpy.typing import ArrayLike

from jaxfem.errors import InputError, JaxfemError, unknown
from jaxfem.io.meshes.vtk_cells import as_vtk_cells
from jaxfem.mesh import Mesh
from jaxfem.mesh.geometry import boundary_faces, face_nodes, numbered
from jaxfem.model import Gravity, Model
from jaxfem.parameters import Curve, PerCell, numbers_of
from jaxfem.plot.figure import Figure
from jaxfem.stepping import (
    Displacements,
    Observable,
    PlasticStrain,
    State,
    Strain,
    Stress,
    Velocities,
    VonMises,
    measure,
)

_FIELDS: dict[str, Observable] = {
    "displacement": Displacements(),
    "velocity": Velocities(),
    "stress": Stress(),
    "strain": Strain(axes="current"),
    "von_mises": VonMises(),
    "plastic_strain": PlasticStrain(),
}
_AZIMUTH = np.radians(25)
_ELEVATION = np.radians(18)
_LIGHT = np.array([-0.3, 0.6, 0.74])  # in the view's axes: right, up, towards the eye
_MOST_FACES_WITH_EDGES = 4000
_RIMS = {"tri3": [0, 1, 2], "quad4": [0, 1, 2, 3], "tri6": [0, 3, 1, 4, 2, 5]} | dict.fromkeys(
    ["quad8", "quad9"], (0, 4, 1, 5, 2, 6, 3, 7)
)


class BodyView:
    """One camera and one colour scale for several frames of a body.

    Args:
        model: gives the mesh, and by its gravity, which way is down.
        displacements: (frames, nodes, 3); lengths.
        fields: (frames, cells) or (frames, nodes), to colour by; by default, the size of the displacement.
        label: for the colour bar.
        scale: how many times the motion is enlarged.

    Example:
        figure, axes = jf.plot.BodyView(model, run.observed["displacement"]).figure(frame=1, title="loaded")
    """

    def __init__(
        self,
        model: Model,
        displacements: ArrayLike,
        fields: ArrayLike | None = None,
        label: str = "",
        scale: float = 1.0,
    ) -> None:
        mesh = model.mesh
        motion = np.asarray(displacements)
        self.faces, owners = _outlines(mesh)
        camera = _camera(model)
        self.rest = mesh.exact_points @ camera.T
        self.positions = self.rest + scale * motion @ camera.T
        self.label = label or ("displacement" if fields is None else "")
        self.label += "" if scale == 1 else f" (motion × {scale:g})"
        values = np.linalg.norm(motion, axis=-1) if fields is None else np.asarray(fields)
        if fields is not None and values.shape[1:] == (mesh.cell_count,):
            self.values = values[:, owners]
        elif values.shape[1:] == (mesh.node_count,):
            self.values = values[:, self.faces].mean(axis=-1)
        else:
            raise InputError(f"a field needs one value for each cell or each node, not shape {values.shape[1:]}")
        low = self.values.min()
        high = self.values.max()
        if low < -0.02 * abs(high):
            self.colours = ScalarMappable(Normalize(-max(-low, high), max(-low, high)), "RdBu_r")
        else:
            self.colours = ScalarMappable(Normalize(0, high if high > 0 else 1), "YlOrRd")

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
        low = seen.min(axis=(0, 1))
        high = seen.max(axis=(0, 1))
        margin = 0.03 * (high - low).max()
        axes.set(xlim=(low[0] - margin, high[0] + margin), ylim=(low[1] - margin, high[1] + margin), aspect="equal")
        axes.set_title(title, parse_math=False)
        axes.set_axis_off()

    def add_colour_bar(self, figure: Figure, axes: Axes | Sequence[Axes]) -> None:
        figure.colorbar(self.colours, ax=axes, shrink=0.7, panchor=False).set_label(self.label, parse_math=False)

    def figure(self, frame: int = 0, title: str = "") -> tuple[Figure, Axes]:
        figure = Figure(figsize=(7, 4.6), layout="constrained")
        axes = figure.subplots()
        self.draw(axes, frame, title)
        self.add_colour_bar(figure, axes)
        return figure, axes


def draw(
    model: Model,
    state: State | ArrayLike,
    field: str | ArrayLike | PerCell | None = None,
    label: str = "",
    scale: float = 1.0,
) -> Figure:
    """A matplotlib figure of the deformed body, coloured by a field.

    Args:
        model: gives the mesh, and by its gravity, which way is down.
        state: a state, or only a displacement (nodes, 3).
        field: a value for each cell or node or, for a state, "displacement", "velocity", "stress", "strain",
            "von_mises" or "plastic_strain", with an optional component as in "stress.xy".
        label: for the colour bar; by default, the field's name.
        scale: how many times the motion is enlarged.

    Example:
        jf.plot.draw(model, run.state, "displacement.x", scale=10).savefig("body.png")
    """
    displacement, values, label = coloured(model, state, field, label)
    return BodyView(model, displacement[None], values[None], label, scale).figure()[0]


def coloured(
    model: Model, state: State | ArrayLike, field: str | ArrayLike | PerCell | None, label: str
) -> tuple[np.ndarray, np.ndarray, str]:
    """The displacement, and the values and the name of a field as `draw` takes it."""
    displacement = np.asarray(state.displacement if isinstance(state, State) else state)
    if displacement.shape != model.mesh.points.shape:
        raise InputError(f"a displacement must have shape {model.mesh.points.shape}, not {displacement.shape}")
    if field is not None and not isinstance(field, str):
        return displacement, np.asarray(numbers_of(field)), label
    name, _, component = (field or "displacement").partition(".")
    if name not in _FIELDS:
        raise InputError(unknown("field", name, _FIELDS))
    if name == "displacement":
        values = displacement
    elif isinstance(state, State):
        values = np.asarray(measure(model, state, {name: _FIELDS[name]})[name])
    else:
        raise InputError(f"{name} needs a whole state, such as run.state, not only a displacement")
    if component and (len(component) != values.ndim - 1 or component.strip("xyz")):
        raise InputError(f"{name} has no component {component!r}")
    for axis in component:
        values = values[:, "xyz".index(axis)]
    return (
        displacement,
        values if values.ndim == 1 else np.linalg.norm(values.reshape(len(values), -1), axis=1),
        label or field or name,
    )


def _outlines(mesh: Mesh) -> tuple[np.ndarray, np.ndarray]:
    """The nodes around each face of the boundary or each plane cell, padded to rows of one length, and its cell."""
    found = {element: (cells, first + np.arange(len(cells))) for element, cells, first in numbered(mesh.cells)}
    if mesh.dimension == 3:
        found = face_nodes(mesh.cells, boundary_faces(mesh.cells))
    width = max(len(_RIMS[layout]) for layout in found)
    rims = [nodes[:, np.pad(_RIMS[layout], (0, width - len(_RIMS[layout])))] for layout, (nodes, _) in found.items()]
    return np.concatenate(rims), np.concatenate([owners for _, owners in found.values()])


def _camera(model: Model) -> np.ndarray:
    """Rows: right, up and towards the eye. The longest level side of the body runs to the right."""
    if model.mesh.dimension == 2:
        return np.eye(3)
    sides = np.ptp(model.mesh.exact_points, axis=0)
    up = np.eye(3)[np.argsort(-sides)[1] if sides[1] == sides.min() < 0.5 * np.median(sides) else 1]  # a plate faces us
    for gravity in model.conditions_of(Gravity):
        pulls = np.atleast_2d(gravity.vector.values if isinstance(gravity.vector, Curve) else gravity.vector)
        strongest = np.unravel_index(np.abs(pulls).argmax(), pulls.shape)
        if pulls[strongest]:
            up = -np.sign(pulls[strongest]) * np.eye(3)[strongest[1]]
    right = np.eye(3)[np.argmax(sides * (up == 0))]
    right = np.cos(_AZIMUTH) * right - np.sin(_AZIMUTH) * np.cross(right, up)
    eye = np.cos(_ELEVATION) * np.cross(right, up) + np.sin(_ELEVATION) * up
    return np.array([right, np.cross(eye, right), eye])


def view(
    model: Model,
    state: State | ArrayLike,
    field: str | ArrayLike | PerCell | None = None,
    label: str = "",
    scale: float = 1.0,
) -> Any:
    """What `draw` would show, as a pyvista grid. Its `.plot()` opens a window. It needs the extra `view`.

    Args:
        model, state, field, label, scale: as for `draw`.

    Example:
        grid = jf.plot.view(model, run.state, "displacement.x")
    """
    try:
        import pyvista
    except ImportError:
        raise JaxfemError('this needs pyvista: run pip install ".[view]" in the clone of jaxfem') from None
    displacement, values, label = coloured(model, state, field, label)
    types, sizes, nodes = as_vtk_cells(model.mesh.cells)
    cells = np.insert(nodes, sizes.cumsum() - sizes, sizes)
    grid = pyvista.UnstructuredGrid(cells, types, model.mesh.exact_points + scale * displacement)
    grid[label or "field"] = values
    return grid
