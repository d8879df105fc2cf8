"""`jaxfem mesh`: what a mesh file holds."""

from pathlib import Path

import numpy as np

from jaxfem import plot
from jaxfem.cli.terminal import Terminal
from jaxfem.errors import InputError
from jaxfem.io import read_mesh
from jaxfem.io.files import replacing
from jaxfem.io.results import Summary
from jaxfem.mesh import Mesh
from jaxfem.mesh.geometry import cell_centres
from jaxfem.mesh.quality import mean_ratios

_PICTURES = (".png", ".pdf", ".svg")
_POOR = 0.1


def mesh_job(path: Path, scale: float, ignore: list[str], picture: Path | None, terminal: Terminal) -> None:
    if picture and picture.suffix.lower() not in _PICTURES:
        raise InputError(f"--draw takes a file that ends in {', '.join(_PICTURES)}, not {picture.name!r}")
    mesh = read_mesh(path, scale, ignore)
    summary = {"file": str(path), "scale": scale, **describe(mesh)}
    if picture:
        picture.parent.mkdir(parents=True, exist_ok=True)
        with replacing(picture) as draft:
            plot.draw_sets(mesh).savefig(draft, dpi=110)
    _tell(summary, terminal)
    if picture:
        terminal.say(f"sets drawn in {picture}")
    terminal.summary(summary)


def describe(mesh: Mesh) -> Summary:
    """Bounds and bodies are those of the cells, so a node in none counts only in `nodes`."""
    points = mesh.exact_points
    used = mesh.bodies >= 0
    ratios = mean_ratios(points, mesh.cells)
    return {
        "nodes": mesh.node_count,
        "cells": {element: len(cells) for element, cells in mesh.cells.items()},
        "dimension": mesh.dimension,
        "volume": mesh.volume,
        "bounds": {"min": points[used].min(axis=0).tolist(), "max": points[used].max(axis=0).tolist()},
        "bodies": mesh.arrangement.body_count,
        "node_sets": {name: len(nodes) for name, nodes in mesh.node_sets.items()},
        "cell_sets": {name: sum(map(len, rows)) for name, rows in mesh.cell_rows.items()},
        "face_sets": {name: len(faces) for name, faces in mesh.face_sets.items()},
        "quality": {
            "worst": float(ratios.min()),
            "worst_at": cell_centres(points, mesh.cells)[ratios.argmin()].tolist(),
            "median": float(np.median(ratios)),
            "poor_cells": int(np.sum(ratios < _POOR)),
        },
        "repairs": list(mesh.repairs),
    }


def _tell(summary: Summary, terminal: Terminal) -> None:
    quality = summary["quality"]
    bounds = zip(*summary["bounds"].values(), strict=True)
    lines = {
        "nodes": f"{summary['nodes']:,}",
        "cells": ", ".join(f"{count:,} {element}" for element, count in summary["cells"].items()),
        "area" if summary["dimension"] == 2 else "volume": f"{summary['volume']:.7g}",
        "bounds": " × ".join(f"[{low:.6g}, {high:.6g}]" for low, high in bounds),
        "bodies": f"{summary['bodies']:,}",
        "quality": f"median {quality['median']:.2f}; worst {quality['worst']:.2g}, "
        f"at ({', '.join(f'{x:.4g}' for x in quality['worst_at'])}); {quality['poor_cells']:,} cells below {_POOR}",
    }
    for name, text in lines.items():
        terminal.say(f"{name:8} {text}")
    for repair in summary["repairs"]:
        terminal.say(f"{'repair':8} {_printable(repair)}", "yellow")
    rows = [
        (_printable(name), f"{kind}s", f"{size:,}" if size else "empty")
        for kind in ("node", "cell", "face")
        for name, size in summary[f"{kind}_sets"].items()
    ]
    if rows:
        terminal.table(("set", "of", "size"), rows)
    else:
        terminal.say(f"{'sets':8} none")


def _printable(text: str) -> str:
    """A name in a file must not steer the terminal."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)
