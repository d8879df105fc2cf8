"""The shapes of modes of vibration or of buckling, side by side."""

import numpy as np

from jaxfem.errors import InputError
from jaxfem.model import Model
from jaxfem.plot.body import BodyView
from jaxfem.plot.figure import Figure
from jaxfem.spectra import Buckling, Modes

_MOST_SHAPES = 12
_AMPLITUDE = 0.1  # of the body's size


def draw_shapes(model: Model, found: Modes | Buckling, unit: str = "") -> Figure:
    """A figure of the first twelve shapes that are not rigid, coloured by how far each node moves.

    Args:
        model: the body.
        found: what `modes` or `buckling` gave for it.
        unit: the name of that of the frequencies.

    Example:
        jf.plot.draw_shapes(model, jf.modes(model, 2), "Hz").savefig("modes.png")
    """
    if not isinstance(found, Modes | Buckling):
        raise InputError(f"found must be what modes or buckling gives, not {type(found).__name__}")
    values = np.asarray(found.frequencies if isinstance(found, Modes) else found.factors)
    shown = np.flatnonzero(np.isfinite(values) & ((values > 0) | ~values.any()))[:_MOST_SHAPES]
    shapes = np.asarray(found.shapes)[shown]
    shapes = shapes / np.linalg.norm(shapes, axis=2).max(axis=1)[:, None, None]
    size = np.ptp(model.mesh.exact_points, axis=0).max()
    view = BodyView(model, _AMPLITUDE * size * shapes, label="displacement")

    columns = len(shown) if len(shown) <= 3 else 2 if len(shown) == 4 else 3
    rows = -(-len(shown) // columns)
    width, height = np.ptp(view.positions[..., :2], axis=(0, 1))
    figure = Figure(figsize=(3.8 * columns, rows * (0.5 + 3.6 * min(height / width, 1.2))), layout="constrained")
    for place, number in enumerate(shown):
        value = f"{values[number]:.5g} {unit}" if isinstance(found, Modes) else f"factor {values[number]:.5g}"
        view.draw(figure.add_subplot(rows, columns, place + 1), place, f"mode {number + 1}: {value}".strip())
    return figure
