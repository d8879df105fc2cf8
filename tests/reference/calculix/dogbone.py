"""Prints the data of `jaxfem init specimen`, from CalculiX: python dogbone.py FINENESS > specimen.csv.

An eighth of the specimen is pulled, in 31 × 3 × 1 C3D20R times FINENESS along each axis. Units: mm, N.
"""

import itertools
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

GAUGE, WIDTH, SHOULDER, RADIUS, GRIP = 37.5, 6.25, 3.75, 20, 10
FILLET = np.sqrt(SHOULDER * (2 * RADIUS - SHOULDER))
SQUARE, MIDDLES = [(0, 0), (2, 0), (2, 2), (0, 2)], [(1, 0), (2, 1), (1, 2), (0, 1)]
CORNERS = [(*place, level) for level in (0, 2) for place in SQUARE]
EDGES = [(*place, level) for level in (0, 2) for place in MIDDLES] + [(*place, 1) for place in SQUARE]
MATERIAL = """\
*MATERIAL,NAME=ALLOY
*ELASTIC
72000,0.33
*PLASTIC
270,0
1170,1
*SOLID SECTION,ELSET=ALL,MATERIAL=ALLOY
*BOUNDARY
X0,1,1
Y0,2,2
Z0,3,3
END,2,3"""
STEP = """\
*STEP,INC=1000
*STATIC
{share},1,1e-6,{share}
*BOUNDARY
END,1,1,{travel}
*NODE PRINT,NSET=MARK
U
*NODE PRINT,NSET=END,TOTALS=ONLY
RF
*END STEP"""


def deck(fineness):
    along = np.cumsum([0, 14, 7, 7, 3]) * 2 * fineness
    across, through = 6 * fineness, 2 * fineness
    firsts = itertools.product(range(0, along[-1], 2), range(0, across, 2), range(0, through, 2))
    cells = [[tuple(np.add(first, offset)) for offset in CORNERS + EDGES] for first in firsts]
    numbers = {place: number for number, place in enumerate(sorted({*itertools.chain(*cells)}), 1)}
    lines = ["*NODE"]
    for (i, j, k), number in numbers.items():
        x = np.interp(i, along, [0, 25, GAUGE, GAUGE + FILLET, GAUGE + FILLET + GRIP])
        half_width = WIDTH + RADIUS - np.sqrt(RADIUS**2 - np.clip(x - GAUGE, 0, FILLET) ** 2)
        lines.append(f"{number},{x:.9f},{half_width * j / across:.9f},{k / through:.9f}")
    lines.append("*ELEMENT,TYPE=C3D20R,ELSET=ALL")
    for number, cell in enumerate(cells, 1):
        nodes = [str(numbers[place]) for place in cell]
        lines += [f"{number},{','.join(nodes[:15])},", ",".join(nodes[15:])]
    for name, axis, index in [("X0", 0, 0), ("Y0", 1, 0), ("Z0", 2, 0), ("END", 0, along[-1])]:
        lines += [f"*NSET,NSET={name}", *(str(number) for place, number in numbers.items() if place[axis] == index)]
    lines += ["*NSET,NSET=MARK", str(numbers[along[1], 0, through]), MATERIAL]
    legs = [(0.19, 0.25), (0.21, 0.02), (0.23, 0.2), (1.25, 0.02)]  # closest at the knee
    return "\n".join(lines + [STEP.format(travel=travel, share=share) for travel, share in legs])


def curve(fineness):
    """The extension over 50 mm, and the load."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "job.inp").write_text(deck(fineness))
        subprocess.run(["ccx", "job"], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        printed = Path(folder, "job.dat").read_text()
    motions = re.findall(r"displacements .*\n\s*\d+\s+(\S+)", printed)
    forces = re.findall(r"total force .*\n\s*(\S+)", printed)
    return 2 * np.array([0, *motions], float), 4 * np.array([0, *forces], float)


if __name__ == "__main__":
    extension = np.append(np.linspace(0, 0.25, 25), np.linspace(0.275, 1.5, 50)).round(4)
    load = np.interp(extension, *curve(int(sys.argv[1])), right=np.nan) + np.random.default_rng(0).normal(0, 10, 75)
    print("Synthetic: CalculiX on a fine mesh / E 72 GPa / yield 270 MPa / hardening 900 MPa / noise 10 N\n")
    print("Extension,Load\nmm,kN")
    print("\n".join(f"{x:.4f},{force / 1e3:.3f}" for x, force in zip(extension, load, strict=True)))
