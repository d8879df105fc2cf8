"""Prints the force on a rigid ball against its depth in a block, from CalculiX: indentation.py FINE ELEMENT STEPS.

The ball has a radius of 1 and no friction, and goes 0.1 deep. The block is 5 in radius and in height, and its base is
clamped. It is axisymmetric, in CAX4 or CAX8R, with FINE cells over the 0.7 nearest to the axis. Units: mm, N.
Each row takes at least STEPS increments. indentation.csv is from 40 CAX4 8.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

DEPTH, ROWS = 0.1, 20
FULL_CIRCLE = 180  # CalculiX reports the forces on a wedge of 2°
PLACES = [(0, 0), (2, 0), (2, 2), (0, 2), (1, 0), (2, 1), (1, 2), (0, 1)]
ANALYSIS = f"""\
*MATERIAL,NAME=STEEL
*ELASTIC
200000,0.3
*PLASTIC
300,0
10300,10
*MATERIAL,NAME=TOOL
*ELASTIC
200000,0.3
*SOLID SECTION,ELSET=BLOCK,MATERIAL=STEEL
*SOLID SECTION,ELSET=BALL,MATERIAL=TOOL
*SURFACE INTERACTION,NAME=HARD
*SURFACE BEHAVIOR,PRESSURE-OVERCLOSURE=LINEAR
5e7
*CONTACT PAIR,INTERACTION=HARD,TYPE=SURFACE TO SURFACE
BLOCK,BALL
*BOUNDARY
BASE,1,2
AXIS,1,1
BALL,1,1
*TIME POINTS,NAME=ROWS,GENERATE
{1 / ROWS},1,{1 / ROWS}
*STEP,NLGEOM,INC=10000
*STATIC
{{first}},1,1e-7,{{longest}}
*BOUNDARY
BALL,2,2,{-DEPTH}
*NODE PRINT,NSET=BASE,TOTALS=ONLY,TIME POINTS=ROWS
RF
*END STEP"""


def lines(fine):
    """The distances of the cells' edges from the first point of contact: even, and then growing."""
    growing = 0.7 / fine * np.cumsum((1 + 6 / fine) ** np.arange(1, 100))
    growing = growing[: np.searchsorted(growing, 4.3) + 1]
    return np.append(np.linspace(0, 0.7, fine + 1), 0.7 + growing * 4.3 / growing[-1])


def deck(fine, element, steps):
    edges = lines(fine)
    count = len(edges) - 1
    arc = 3 * fine
    places = PLACES[: 4 if element == "CAX4" else 8]

    def in_block(i, j):
        across, down = np.interp([i / 2, count - j / 2], np.arange(count + 1), edges)
        return across, -down

    def in_ball(i, j):
        radius, angle = 1 - 0.05 * j, 0.4 * i / arc
        return radius * np.sin(angle), 1 - radius * np.cos(angle)

    parts = {"BLOCK": (in_block, count, count), "BALL": (in_ball, arc, 1)}
    cells = [
        [(part, 2 * i + a, 2 * j + b) for a, b in places] for part in parts for i, j in np.ndindex(parts[part][1:])
    ]
    numbers = {node: number for number, node in enumerate(sorted({node for cell in cells for node in cell}), 1)}
    yield "*NODE"
    for (part, i, j), number in numbers.items():
        yield "{},{:.12f},{:.12f}".format(number, *parts[part][0](i, j))
    for part, row, side in [("BLOCK", 2 * count - 2, "S3"), ("BALL", 0, "S1")]:
        own = {number: cell for number, cell in enumerate(cells, 1) if cell[0][0] == part}
        yield f"*ELEMENT,TYPE={element},ELSET={part}"
        yield from (",".join(map(str, [number, *map(numbers.get, cell)])) for number, cell in own.items())
        yield f"*SURFACE,NAME={part}"
        yield from (f"{number},{side}" for number, cell in own.items() if cell[0][2] == row)
    sets = {
        "BASE": [node for node in numbers if node[::2] == ("BLOCK", 0)],
        "AXIS": [node for node in numbers if node[:2] == ("BLOCK", 0)],
        "BALL": [node for node in numbers if node[0] == "BALL"],
    }
    for name, nodes in sets.items():
        yield f"*NSET,NSET={name}"
        yield from (str(numbers[node]) for node in nodes)
    yield ANALYSIS.format(first=min(0.25, 0.4 / steps) / ROWS, longest=1 / steps / ROWS)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        fine, element, steps = sys.argv[1:]
        Path(folder, "ball.inp").write_text("\n".join(deck(int(fine), element, int(steps))) + "\n")
        subprocess.run(["ccx", "ball"], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        totals = re.findall(r"time +(\S+)\s+\S+ +(\S+)", Path(folder, "ball.dat").read_text())
    print("depth,force\n0,0")
    for time, force in totals:
        print(f"{DEPTH * float(time):.3f},{FULL_CIRCLE * float(force):.2f}")
