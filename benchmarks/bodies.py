"""A family of elastoplastic problems, drawn from a seed, each as a config and as a deck."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

import jaxfem as jf
from benchmarks.peers.calculix import ELEMENTS, mesh_cards

SHAPES = {"slender": (9, 1.2, 1), "stubby": (1.4, 1.1, 1), "plate": (10, 7, 1)}
SIZES = ((3_000, 6_000), (9_000, 18_000), (25_000, 50_000))  # unknowns
INCREMENTS = 8
STRAIN = 0.0035  # yield is at 0.00125. With much less hardening than below, CalculiX diverges in these increments

_CONFIG = """\
version = 2
integrator = "QuasiStatic"
times = {{ stop = 1, num = {frames} }}
substeps = 1
mesh = {{ path = "mesh.inp" }}
observe.force = {{ type = "Reaction", set = "xmax" }}

[material]
type = "J2"
young = 2e5
poisson = 0.3
yield_stress = 250
hardening = 1e4
kinematics = "{kinematics}"

[[conditions]]
type = "Fixed"
set = "xmin"

[[conditions]]
type = "Prescribed"
set = "xmax"
x = {{ times = [0, 1], values = [0, {pull}] }}
z = {{ times = [0, 1], values = [0, {shift}] }}
"""
_DECK = """\
*INCLUDE,INPUT=mesh.inp
*MATERIAL,NAME=STEEL
*ELASTIC
2e5,0.3
*PLASTIC
250,0
10250,1
*SOLID SECTION,ELSET=EALL,MATERIAL=STEEL
*BOUNDARY
xmin,1,3
*STEP{geometry}
*STATIC,DIRECT
{share},1
*BOUNDARY
xmax,1,1,{pull:.12e}
xmax,3,3,{shift:.12e}
*NODE PRINT,NSET=xmax,TOTALS=ONLY
RF
*END STEP
"""


class Member(NamedTuple):
    """A tapered body of steel. One end is clamped, and the other is pulled and shifted sideways."""

    shape: str
    element: str
    kinematics: str
    mesh: jf.Mesh

    @property
    def name(self) -> str:
        return f"{self.shape} {self.element}, {self.mesh.points.size:,}, {self.kinematics}"

    def write(self, folder: Path, increments: int = INCREMENTS) -> None:
        """As job.toml and job.inp, which share mesh.inp."""
        pull = STRAIN * np.ptp(self.mesh.exact_points[:, 0])
        motion = {"pull": pull, "shift": pull / 2}
        geometry = ",NLGEOM" if self.kinematics == "logarithmic" else ""
        (folder / "mesh.inp").write_text(mesh_cards(self.mesh))
        (folder / "job.toml").write_text(_CONFIG.format(frames=increments + 1, kinematics=self.kinematics, **motion))
        (folder / "job.inp").write_text(_DECK.format(geometry=geometry, share=1 / increments, **motion))


def family(seed: int, sizes: Sequence[tuple[float, float]] = SIZES) -> list[Member]:
    """Each shape in each element. The ranges of `sizes` form a Latin square, which the `seed` shifts."""
    random = np.random.default_rng(seed)
    members = []
    for (row, shape), (column, element) in itertools.product(enumerate(SHAPES), enumerate(ELEMENTS)):
        lengths = 10 * np.array(SHAPES[shape]) * random.uniform(0.8, 1.25, 3)
        unknowns = random.uniform(*sizes[(row + column + seed) % len(sizes)])
        mesh = _tapered(_box(lengths, element, unknowns), random.uniform(0.7, 0.95))
        members.append(Member(shape, element, random.choice(["small", "logarithmic"]), mesh))
    return members


def _box(lengths: np.ndarray, element: str, unknowns: float) -> jf.Mesh:
    """Of nearly cubic cells, and about so many `unknowns`."""

    def count(divisions: np.ndarray) -> int:
        corners = np.prod(divisions + 1)
        edges = sum(corners // (each + 1) * each for each in divisions)
        return 3 * {"hex8": corners, "hex20": corners + edges, "tet10": np.prod(2 * divisions + 1)}[element]

    choices = (np.ceil(lengths / lengths[0] * along).astype(int) for along in range(2, 200))
    return jf.box(lengths, min(choices, key=lambda divisions: abs(count(divisions) - unknowns)), element)


def _tapered(mesh: jf.Mesh, share: float) -> jf.Mesh:
    """The far end has this `share` of the width."""
    points = mesh.exact_points.copy()
    points[:, 1] *= 1 + (share - 1) * points[:, 0] / points[:, 0].max()
    return jf.Mesh(points, mesh.cells, {name: mesh.nodes(name) for name in ("xmin", "xmax")})
