"""A view that can be turned, through the optional pyvista."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from jaxfem.errors import JaxfemError
from jaxfem.io.paraview import CELL_TYPES
from jaxfem.model import Model
from jaxfem.plot.body import coloured
from jaxfem.stepping import State


def view(model: Model, state: State | ArrayLike, field: Any = None, label: str = "", scale: float = 1.0) -> Any:
    """A pyvista grid of what `draw` would show. Its `.plot()` opens a window."""
    try:
        import pyvista
    except ImportError:
        raise JaxfemError('this needs pyvista: run pip install ".[view]" in the clone of jaxfem') from None
    displacement, values, label = coloured(model, state, field, label)
    blocks = {CELL_TYPES[element]: np.asarray(cells) for element, cells in model.mesh.cells.items()}
    cells = np.concatenate([np.insert(each, 0, each.shape[1], axis=1).ravel() for each in blocks.values()])
    types = np.repeat(list(blocks), list(map(len, blocks.values()))).astype(np.uint8)
    grid = pyvista.UnstructuredGrid(cells, types, np.asarray(model.mesh.points) + scale * displacement)
    grid[label or "field"] = values
    return grid
