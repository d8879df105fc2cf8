"""Estimates of memory, so that a job which cannot fit is refused at once rather than killed later.

They are fitted to measured peaks, and err low: they must not refuse a job that would run.
"""

import inspect
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from jaxfem.basis import ELEMENTS, LAYOUTS, Basis
from jaxfem.basis.elements import stiffness_rule
from jaxfem.errors import InputError
from jaxfem.mesh import Mesh
from jaxfem.stepping import Explicit, Integrator
from jaxfem.stepping.implicit import Implicit
from jaxfem.tensors import precision

_CELLS_IN_A_CUBE = {"tetrahedron": 6, "pyramid": 6, "wedge": 2, "hexahedron": 1}
_BYTES_FOR_A_PAIR = 40  # of nodes in a cell, while the mesh's sparsity is found


def check_mesh_fits(generator: Callable[..., Mesh], arguments: Mapping[str, Any]) -> None:
    """Before the mesh is made."""
    given = inspect.signature(generator).bind(**arguments)
    given.apply_defaults()
    if isinstance(mesh := arguments.get("mesh"), Mesh):
        cells = {
            element: len(block) * (8 if generator.__name__ == "refine" else 4) for element, block in mesh.cells.items()
        }
    else:
        element, divisions = given.arguments["element"], np.asarray(given.arguments["divisions"])
        if element not in ELEMENTS or divisions.dtype.kind not in "iu":
            return  # the generator says what is wrong
        cells = {element: math.prod(divisions.ravel().tolist()) * _CELLS_IN_A_CUBE[LAYOUTS[element][0]]}
    pairs = sum(count * Basis.named(element).size ** 2 for element, count in cells.items())
    _refuse_beyond(pairs * _BYTES_FOR_A_PAIR, f"a mesh of {sum(cells.values()):.3g} cells or more")


def check_run_fits(mesh: Mesh, integrator: Integrator, numbers_kept: int = 0, copies: int = 1) -> None:
    """`numbers_kept` are observed values, and `copies` counts the run and each derivative that goes along with it."""
    points = sum(len(block) * len(stiffness_rule(element).weights) for element, block in mesh.cells.items())
    pairs = sum(block.size * block.shape[1] for block in mesh.cells.values())
    shared = 0 if isinstance(integrator, Explicit) else 9 * pairs + 200 * points * isinstance(integrator, Implicit)
    needed = precision().bits // 8 * (shared + copies * (50 * points + numbers_kept))
    kept = f" and {numbers_kept:.3g} observed values" * bool(numbers_kept)
    _refuse_beyond(needed, f"{type(integrator).__name__} on {mesh.cell_count:,} cells{kept}")


def _refuse_beyond(needed: float, subject: str) -> None:
    import psutil

    if needed > (total := psutil.virtual_memory().total):
        raise InputError(
            f"{subject} would need at least {needed / 1e9:,.1f} GB of memory, and this machine has {total / 1e9:.1f} GB"
        )
