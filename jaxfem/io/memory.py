"""Estimates of memory, so that a job which cannot fit is refused at once rather than killed later.

They err low, so as not to refuse a job that would run. In float64, `jaxfem run` was measured to
peak at 1.8 kB for a tet4 and 47 kB for a hex20 under Explicit, and at 2.7 and 161 kB under SemiImplicit.
"""

from jaxfem.mesh import Mesh
from jaxfem.mesh.memory import numbers_held, refuse_beyond_memory
from jaxfem.stepping import Explicit, Integrator


def check_run_fits(mesh: Mesh, integrator: Integrator, observed: int = 0, copies: int = 1) -> None:
    """`observed` values are kept, and `copies` counts the run and each derivative that goes along with it."""
    cells = {element: len(block) for element, block in mesh.cells.items()}
    numbers = numbers_held(cells, (1 + copies) / 2, not isinstance(integrator, Explicit)) + copies * observed
    kept = f" and {observed:.3g} observed values" if observed else ""
    refuse_beyond_memory(numbers, f"{type(integrator).__name__} on {mesh.cell_count:,} cells{kept}")
