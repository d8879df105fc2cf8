"""From what a file holds to a valid mesh, with every change reported."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxfem.basis.elements import mirrored, stiffness_rule
from jaxfem.errors import MeshError, first_of
from jaxfem.io.meshes.collapsed import uncollapsed
from jaxfem.io.meshes.groups import named_sets, turning
from jaxfem.io.meshes.raw import Omission, RawMesh
from jaxfem.mesh import Mesh
from jaxfem.mesh.geometry import distinct_corners, face_corners, jacobians, numbered, row_keys
from jaxfem.mesh.quality import first_fault
from jaxfem.mesh.sets import mask_of, nodes_of_cells, repeat_a_node

_LARGEST_COORDINATE = 1e30


class _Solids(NamedTuple):
    """Cells of one layout, and their numbers among the file's elements."""

    nodes: np.ndarray
    numbers: np.ndarray


def check_omissions(raw: RawMesh, ignore: Sequence[str]) -> None:
    """Raise if the mesh would lack a part of the file's structure, unless the user has asked to `ignore` it."""

    def folded(name: str) -> str:
        return "".join(name.upper().replace("*", "").split())

    firsts: dict[str, Omission] = {}
    for omission in raw.omissions:
        firsts.setdefault(omission.name, omission)
    described = {name: f"{name}{each.context} ({each.place})" for name, each in firsts.items()}
    if refused := [text for name, text in described.items() if folded(name) not in map(folded, ignore)]:
        names = ", ".join(f'"{name}"' for name in firsts)
        raise MeshError(
            f"{', '.join(refused)} would not be read, so the structure would not be the file's. To read the mesh and "
            f"its sets all the same, and give any joints as conditions such as Tie or Contact, add ignore = [{names}]; "
            "jaxfem mesh takes --ignore for each"
        )
    raw.notes += [f"{text} is left out, as asked" for text in described.values()]


def clean(raw: RawMesh, scale: float) -> Mesh:
    points = np.asarray(raw.points, float) * scale
    counts = Counter[str]()
    if (row := first_of(np.flatnonzero(~(np.abs(points) <= _LARGEST_COORDINATE).all(axis=1)))) is not None:
        node = raw.numbering.name(raw.numbering.ids[row])
        raise MeshError(f"node {node} is at {points[row].tolist()}, which is not finite or is beyond 1e30")

    cells = {}
    origins = list[np.ndarray]()
    flips = []
    cell_of = np.full(raw.element_count, -1)
    for layout, (nodes, numbers) in _solids(raw, counts).items():
        flipped = _reorder_mirrored(points, layout, nodes)
        if fault := first_fault(points, layout, nodes):
            raise MeshError(f"{raw.describe(numbers[fault.row])} is {fault.text}")
        kept, copy_of = _first_copies(nodes)
        cell_of[numbers] = sum(map(len, origins)) + copy_of
        cells[layout] = nodes[kept]
        origins.append(numbers[kept])
        flips.append(flipped[kept])
        counts["mirrored cells reordered"] += flipped[kept].sum()
        counts["repeated cells merged"] += len(nodes) - len(kept)
    _check_folds(raw, cells, np.concatenate(flips), np.concatenate(origins))

    counts["nodes in no cell, kept at rest"] += len(points) - len(nodes_of_cells(cells.values(), len(points)))
    node_sets, cell_sets, face_sets = named_sets(raw, cells, cell_of, counts)
    repairs = (*dict.fromkeys(raw.notes), *(f"{what}: {count}" for what, count in counts.items() if count))
    return Mesh(points, cells, node_sets, cell_sets, face_sets, repairs)


def _solids(raw: RawMesh, counts: Counter[str]) -> dict[str, _Solids]:
    parts = defaultdict(list)
    for block in raw.blocks:
        if block.dimension != 3:
            continue
        numbers = block.first + np.arange(len(block.nodes))
        repeats = repeat_a_node(block.nodes)
        if not repeats.all():
            parts[block.kind].append(_Solids(block.nodes[~repeats], numbers[~repeats]))
        nodes = block.nodes[repeats]
        numbers = numbers[repeats]
        if not len(nodes):
            continue
        for rows, simpler in uncollapsed(block.kind, nodes):
            if simpler is None:
                raise MeshError(f"{raw.describe(numbers[rows[0]])} repeats a node and is not a simpler solid cell")
            layout, columns = simpler
            parts[layout].append(_Solids(nodes[rows][:, columns], numbers[rows]))
            counts[f"collapsed {block.kind} cells read as {layout}"] += len(rows)
    if not parts:
        kinds = ", ".join(dict.fromkeys(block.kind for block in raw.blocks))
        raise MeshError(f"there are no solid cells{kinds and f', only {kinds} elements; mesh the volume too'}")
    return {layout: _in_file_order(each) for layout, each in parts.items()}


def _in_file_order(parts: list[_Solids]) -> _Solids:
    nodes, numbers = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(numbers, kind="stable")
    return _Solids(nodes[order], numbers[order])


def _reorder_mirrored(points: np.ndarray, layout: str, nodes: np.ndarray) -> np.ndarray:
    rule = stiffness_rule(layout)
    flipped = jacobians(points, nodes, rule) @ rule.weights < 0
    nodes[flipped] = nodes[flipped][:, mirrored(layout)]
    return flipped


def _first_copies(nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows to keep, and for each row the position of its copy among those."""
    _, first, copy_of = np.unique(row_keys(np.sort(nodes, axis=1)), return_index=True, return_inverse=True)
    kept = np.sort(first)
    return kept, (np.cumsum(mask_of(kept, len(nodes))) - 1)[first[copy_of]]


def _check_folds(raw: RawMesh, cells: dict[str, np.ndarray], flipped: np.ndarray, origins: np.ndarray) -> None:
    """A cell pushed through itself looks mirrored, but it lies on the same side of a face as its neighbour."""
    if flipped.all() or not flipped.any():
        return
    near = np.concatenate([block[flipped[first : first + len(block)]].ravel() for _, block, first in numbered(cells)])
    pairs, corners = face_corners(cells, mask_of(near, len(raw.points)))
    keys = row_keys(np.column_stack([distinct_corners(corners), turning(corners)]))
    own = flipped[pairs[:, 0]]
    if (face := first_of(np.flatnonzero(own)[np.isin(keys[own], keys[~own])])) is not None:
        neighbour = origins[pairs[~own & (keys == keys[face]), 0][0]]
        block = raw.block_of(neighbour)
        raise MeshError(
            f"{raw.describe(origins[pairs[face, 0]])} is tangled: "
            f"it is inside out and overlaps {block.label(neighbour - block.first)}"
        )
