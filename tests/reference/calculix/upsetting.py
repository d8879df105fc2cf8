"""Writes upsetting.json, from CalculiX: the force on a cylinder between rough platens, and the barrel that is left.

The cylinder is 10 in diameter and 15 high, and is shortened by 4.5 and then let go. Friction is 0.15. Its upper half is
modelled, in axisymmetric CAX8R. Units: mm, N.
"""

import json
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np

RADIUS, HALF, TRAVEL, ROWS = 5, 7.5, 4.5, 45
ACROSS, UP = 10, 12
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
*SOLID SECTION,ELSET=BILLET,MATERIAL=STEEL
*SOLID SECTION,ELSET=PLATEN,MATERIAL=TOOL
*SURFACE INTERACTION,NAME=ROUGH
*SURFACE BEHAVIOR,PRESSURE-OVERCLOSURE=LINEAR
5e6
*FRICTION
0.15,2e5
*CONTACT PAIR,INTERACTION=ROUGH,TYPE=SURFACE TO SURFACE
BILLET,PLATEN
*BOUNDARY
MIDDLE,2,2
AXIS,1,1
PLATEN,1,1
*TIME POINTS,NAME=ROWS,GENERATE
{1 / ROWS:.12f},1,{1 / ROWS:.12f}
*STEP,NLGEOM,INC=10000
*STATIC
1e-3,1,1e-7,{0.5 / ROWS:.12f}
*BOUNDARY
PLATEN,2,2,{-TRAVEL / 2}
*NODE PRINT,NSET=MIDDLE,TOTALS=ONLY,TIME POINTS=ROWS
RF
*END STEP
*STEP,NLGEOM,INC=10000
*STATIC
0.1,1,1e-7,0.1
*BOUNDARY
PLATEN,2,2,{-TRAVEL / 2 + 0.05}
*NODE PRINT,NSET=SIDE
U
*END STEP"""

SIZES = {"BILLET": (ACROSS, UP), "PLATEN": (1, 1)}
CELLS = [[(part, 2 * i + a, 2 * j + b) for a, b in PLACES] for part in SIZES for i, j in np.ndindex(SIZES[part])]
NUMBERS = {node: number for number, node in enumerate(sorted({node for cell in CELLS for node in cell}), 1)}
SIDE = [node for node in NUMBERS if node[:2] == ("BILLET", 2 * ACROSS)]


def position(part, i, j):
    return (RADIUS * i / (2 * ACROSS), HALF * j / (2 * UP)) if part == "BILLET" else (RADIUS * i, HALF + j)


def deck():
    yield "*NODE"
    yield from ("{},{:.12f},{:.12f}".format(number, *position(*node)) for node, number in NUMBERS.items())
    for part, row, side in [("BILLET", 2 * UP - 2, "S3"), ("PLATEN", 0, "S1")]:
        own = {number: cell for number, cell in enumerate(CELLS, 1) if cell[0][0] == part}
        yield f"*ELEMENT,TYPE=CAX8R,ELSET={part}"
        yield from (",".join(map(str, [number, *map(NUMBERS.get, cell)])) for number, cell in own.items())
        yield f"*SURFACE,NAME={part}"
        yield from (f"{number},{side}" for number, cell in own.items() if cell[0][2] == row)
    sets = {
        "MIDDLE": [node for node in NUMBERS if node[::2] == ("BILLET", 0)],
        "AXIS": [node for node in NUMBERS if node[:2] == ("BILLET", 0)],
        "PLATEN": [node for node in NUMBERS if node[0] == "PLATEN"],
        "SIDE": SIDE,
    }
    for name, nodes in sets.items():
        yield f"*NSET,NSET={name}"
        yield from (str(NUMBERS[node]) for node in nodes)
    yield ANALYSIS


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "billet.inp").write_text("\n".join(deck()) + "\n")
        subprocess.run(["ccx", "billet"], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        printed = Path(folder, "billet.dat").read_text()
    totals = np.array(re.findall(r"total force.*time +(\S+)\s+\S+ +(\S+)", printed), float)
    motion = np.array(printed.rpartition("displacements")[2].partition("\n")[2].split(), float).reshape(-1, 4)
    results = {
        "displacement": [0, *(TRAVEL * totals[:, 0]).round(4)],
        "force": [0, *(FULL_CIRCLE * totals[:, 1]).round(1)],
        "barrel": ([position(*node) for node in SIDE] + motion[:, 1:3]).round(5).tolist(),
    }
    Path(__file__).with_suffix(".json").write_text(json.dumps(results) + "\n")
