"""Prints CalculiX's axisymmetric deck of half the necking bar: python necking_bar.py ACROSS ALONG STEPS.

Units: mm, N, MPa. The cells are shortest at the waist.
"""

import sys

import numpy as np

RADIUS = 6.413
HALF_LENGTH = 53.334 / 2
PLACES = [(0, 0), (2, 0), (2, 2), (0, 2), (1, 0), (2, 1), (1, 2), (0, 1)]
ANALYSIS = """\
*SOLID SECTION,ELSET=BAR,MATERIAL=STEEL
*BOUNDARY
AXIS,1,1
MIDDLE,2,2
*STEP,NLGEOM,INC=100000
*STATIC
{step:.6g},1,1e-6,{step:.6g}
*BOUNDARY
END,2,2,7
*NODE PRINT,NSET=WAIST
U
*NODE PRINT,NSET=END,TOTALS=ONLY
RF
*END STEP"""


def deck(across, along, steps):
    """A node is known by its half-steps outwards and along."""
    cells = [[(2 * i + a, 2 * k + b) for a, b in PLACES] for k, i in np.ndindex(along, across)]
    numbers = {node: number for number, node in enumerate(sorted({node for cell in cells for node in cell}), 1)}
    sets = {
        "AXIS": [node for node in numbers if node[0] == 0],
        "MIDDLE": [node for node in numbers if node[1] == 0],
        "END": [node for node in numbers if node[1] == 2 * along],
        "WAIST": [(2 * across, 0)],
    }
    yield "*NODE"
    for (i, k), number in numbers.items():
        share = k / (2 * along)
        share = share / 4 + 3 * share**3 / 4
        yield f"{number},{RADIUS * i / (2 * across) * (0.982 + 0.018 * share):.9f},{HALF_LENGTH * share:.9f},0"
    yield "*ELEMENT,TYPE=CAX8R,ELSET=BAR"
    for number, cell in enumerate(cells, 1):
        yield ",".join(str(entry) for entry in (number, *map(numbers.get, cell)))
    for name, nodes in sets.items():
        yield f"*NSET,NSET={name}"
        yield from (str(numbers[node]) for node in nodes)
    yield "*MATERIAL,NAME=STEEL\n*ELASTIC\n206900,0.29\n*PLASTIC"
    for strain in (0, *np.geomspace(1e-3, 0.6, 150), 5):
        yield f"{450 + 129.24 * strain + 265 * (1 - np.exp(-16.93 * strain)):.5f},{strain:.6f}"
    yield ANALYSIS.format(step=1 / steps)


if __name__ == "__main__":
    print(*deck(*map(int, sys.argv[1:])), sep="\n")
