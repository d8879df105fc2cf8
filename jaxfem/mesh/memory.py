"""The least memory that a run on some cells needs, so that a mesh which cannot fit is refused before it is made."""

from collections.abc import Mapping

from jaxfem.basis import Basis
from jaxfem.basis.elements import stiffness_rule
from jaxfem.errors import MeshError
from jaxfem.tensors import precision

_FITS_ANYWHERE = 1e8  # bytes


def check_cells_fit(cells: Mapping[str, float]) -> None:
    """For this many cells of each element."""
    refuse_beyond_memory(numbers_held(cells), f"a run on {sum(cells.values()):.3g} cells or more")


def numbers_held(cells: Mapping[str, float], states: float = 1, matrices: int = 0) -> float:
    """A state has its numbers at each quadrature point, and a matrix for each pair of nodes in a cell."""
    return sum(
        count
        * (100 * states * len(stiffness_rule(element).weights) + (4 + 9 * matrices) * Basis.named(element).size ** 2)
        for element, count in cells.items()
    )


def refuse_beyond_memory(numbers: float, subject: str) -> None:
    needed = numbers * precision().bits / 8
    if needed < _FITS_ANYWHERE:
        return
    import psutil

    if needed > (total := psutil.virtual_memory().total):
        raise MeshError(
            f"{subject} would need at least {needed / 1e9:,.1f} GB of memory, and this machine has {total / 1e9:.1f} GB"
        )
