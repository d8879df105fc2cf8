"""Time values, gradients and Hessians at 100,000 points in float64, beside Basix.

The exit status is 1 if an answer differs or ours is not twice as fast.
"""

import sys

import basix
import jax
import numpy as np
from timing import in_turn, machine

import jaxfem as jf

TARGET = 2.0
EVEN = basix.LagrangeVariant.equispaced
PEERS = {
    "tet10": lambda: basix.create_element(basix.ElementFamily.P, basix.CellType.tetrahedron, 2, EVEN),
    "hex20": lambda: basix.create_element(
        basix.ElementFamily.serendipity, basix.CellType.hexahedron, 2, EVEN, basix.DPCVariant.simplex_equispaced
    ),
    "hex27": lambda: basix.create_element(basix.ElementFamily.P, basix.CellType.hexahedron, 2, EVEN),
}


def compare(layout: str, count: int = 100_000) -> bool:
    ours, peer = jf.Basis.named(layout), PEERS[layout]()
    scale = 1 if layout == "tet10" else 2  # Basix's cube is [0, 1]³
    unit = np.random.default_rng(0).dirichlet(np.ones(4), count)[:, :3].copy()
    points = jax.device_put(scale * unit + 1 - scale)
    answers, seconds = in_turn(
        {"jaxfem": lambda: jax.block_until_ready(ours.tabulate(points)), "Basix": lambda: peer.tabulate(2, unit)}, 7
    )

    # The same space in another basis: make Basix's nodal at our nodes.
    change = np.linalg.inv(peer.tabulate(0, (ours.nodes + scale - 1) / scale)[0, :, :, 0])
    theirs, axes = answers["Basix"][:, :1000, :, 0] @ change, np.eye(3, dtype=int)
    expected = (
        theirs[0],
        np.moveaxis(theirs[[basix.index(*i) for i in axes]], 0, -1) / scale,
        np.moveaxis(theirs[[[basix.index(*(i + j)) for j in axes] for i in axes]], (0, 1), (-2, -1)) / scale**2,
    )
    difference = max(np.abs(a[:1000] - b).max() for a, b in zip(answers["jaxfem"], expected, strict=True))
    mine, other = (1e3 * np.median(times) for times in seconds.values())
    print(f"{layout:8}{mine:10.1f}{other:10.1f}{difference:12.1e}{other / mine:8.1f}×{TARGET:7g}×")
    return bool(difference < 1e-11 and other / mine >= TARGET)


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    print(f"{machine()}; Basix {basix.__version__}")
    print(f"{'':8}{'ours, ms':>10}{'Basix':>10}{'difference':>12}{'ours is':>9}{'target':>8}")
    sys.exit(0 if sum(map(compare, PEERS)) == len(PEERS) else 1)
