"""Values, gradients and Hessians at 100,000 points in float64, beside Basix."""

import jax
import numpy as np

import jaxfem as jf
from benchmarks.report import Report
from benchmarks.timing import in_turn

POINTS = 100_000


def compare(report: Report, layout: str) -> None:
    import basix

    even, family, cell = basix.LagrangeVariant.equispaced, basix.ElementFamily, basix.CellType
    arguments = {
        "tet10": (family.P, cell.tetrahedron, 2, even),
        "hex20": (family.serendipity, cell.hexahedron, 2, even, basix.DPCVariant.simplex_equispaced),
        "hex27": (family.P, cell.hexahedron, 2, even),
    }
    ours, peer = jf.Basis.named(layout), basix.create_element(*arguments[layout])
    scale = 1 if layout == "tet10" else 2  # Basix's cube is [0, 1]³
    unit = np.random.default_rng(0).dirichlet(np.ones(4), POINTS)[:, :3].copy()
    points = jax.device_put(scale * unit + 1 - scale)
    timings = in_turn({f"jaxfem, {layout}": lambda: ours.tabulate(points), "Basix": lambda: peer.tabulate(2, unit)}, 7)
    report.table(timings, "ms", 1e3)
    mine, other = timings.values()

    # The same space in another basis: make Basix's nodal at our nodes.
    change = np.linalg.inv(peer.tabulate(0, (ours.nodes + scale - 1) / scale)[0, :, :, 0])
    theirs, axes = other.answer[:, :1000, :, 0] @ change, np.eye(3, dtype=int)
    expected = (
        theirs[0],
        np.moveaxis(theirs[[basix.index(*i) for i in axes]], 0, -1) / scale,
        np.moveaxis(theirs[[[basix.index(*(i + j)) for j in axes] for i in axes]], (0, 1), (-2, -1)) / scale**2,
    )
    found = np.concatenate([np.ravel(each[:1000]) for each in mine.answer])
    report.agreement("Basix", found, np.concatenate([each.ravel() for each in expected]), 1e-11)
    report.target("Basix's time over ours", other.median / mine.median, least=2)
    report.floor(layout, mine.median, sum(each.nbytes for each in mine.answer), sum(each.size for each in mine.answer))


def main() -> None:
    jax.config.update("jax_enable_x64", True)
    report = Report(f"Bases: values, gradients and Hessians at {POINTS:,} points, float64")
    for layout in ("tet10", "hex20", "hex27") if report.has("basix") else ():
        compare(report, layout)
    report.finish()


if __name__ == "__main__":
    main()
