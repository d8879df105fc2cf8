"""Time and memory to read a box of tets in each format, at a quarter, a half and the whole of a million cells.

Usage: python -m benchmarks.read_mesh [FILE NAME ...], such as gmsh41.msh. Each reading has a process of its own.
"""

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import jax
import meshio
import numpy as np

import jaxfem as jf
from benchmarks.machine import description

DIVISIONS = [(55, 55, 14), (55, 55, 28), (55, 55, 56)]


def table(rows: np.ndarray, pattern: str) -> str:
    """Numbered lines; meshio's text writers take minutes at this size."""
    return "".join([pattern % (number, *row) for number, row in enumerate(rows.tolist(), 1)])


def abaqus(path: Path, mesh: meshio.Mesh) -> None:
    nodes, cells = table(mesh.points, "%d, %r, %r, %r\n"), table(mesh.cells[0].data + 1, "%d, %d, %d, %d, %d\n")
    path.write_text(f"*NODE, NSET=all\n{nodes}*ELEMENT, TYPE=C3D4, ELSET=all\n{cells}")


def tetgen(path: Path, mesh: meshio.Mesh) -> None:
    cells = mesh.cells[0].data + 1
    path.with_suffix(".node").write_text(f"{len(mesh.points)} 3 0 0\n" + table(mesh.points, "%d %r %r %r\n"))
    path.write_text(f"{len(cells)} 4 0\n" + table(cells, "%d %d %d %d %d\n"))


WRITERS: dict[str, Callable[[Path, meshio.Mesh], None]] = {
    "gmsh22.msh": partial(meshio.gmsh.write, fmt_version="2.2", binary=False),
    "gmsh22-binary.msh": partial(meshio.gmsh.write, fmt_version="2.2", binary=True),
    "gmsh41.msh": partial(meshio.gmsh.write, fmt_version="4.1", binary=False),
    "gmsh41-binary.msh": partial(meshio.gmsh.write, fmt_version="4.1", binary=True),
    "abaqus.inp": abaqus,
    "zlib.vtu": meshio.vtu.write,
    "legacy.vtk": partial(meshio.vtk.write, fmt_version="4.2", binary=False),
    "tetgen.ele": tetgen,
    "medit.mesh": meshio.medit.write,
    "exodus.exo": meshio.exodus.write,
    "hdf5.xdmf": meshio.xdmf.write,
}


def peak_megabytes() -> float:
    """Linux's own figure, since the one in `resource` is inherited from the parent."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def processor_seconds() -> float:
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def measure(path: Path) -> None:
    jax.config.update("jax_enable_x64", True)
    jf.box()  # starts JAX, which any use of a mesh needs
    wall, processor, memory = time.perf_counter(), processor_seconds(), peak_megabytes()
    mesh = jax.block_until_ready(jf.read_mesh(path))
    wall, processor, memory = time.perf_counter() - wall, processor_seconds() - processor, peak_megabytes() - memory
    assert abs(mesh.volume - 1) < 1e-9
    print(f"{path.name:18} {mesh.cell_count:9,} {wall:7.1f} {processor:6.1f} {memory:5.0f}")


def main(names: list[str]) -> None:
    jax.config.update("jax_enable_x64", True)
    print(f"{description()}\n{'file':18} {'tets':>9} {'wall s':>7} {'CPU s':>6} {'MB':>5}", flush=True)
    for divisions in DIVISIONS:
        box = jf.box(divisions=divisions, element="tet4")
        # A mesher's numbering is far less orderly than a box's, and sorting and gathering feel that.
        random = np.random.default_rng(0)
        order, cells = random.permutation(box.node_count), random.permutation(np.asarray(box.cells["tet4"], int))
        tags = {name: [np.ones(len(cells), int)] for name in ("gmsh:physical", "gmsh:geometrical")}
        for name in names:
            mesh = meshio.Mesh(np.asarray(box.points)[order], {"tetra": np.argsort(order)[cells]})
            mesh.cell_data = tags if name.startswith("gmsh22") else {}
            with tempfile.TemporaryDirectory() as folder:
                WRITERS[name](Path(folder, name), mesh)
                subprocess.run(
                    [sys.executable, "-m", "benchmarks.read_mesh", "--measure", Path(folder, name)], check=True
                )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure(Path(sys.argv[2]))
    else:
        main(sys.argv[1:] or list(WRITERS))
