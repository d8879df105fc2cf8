"""From what a file holds to a valid mesh, with every change reported."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxfem.basis.elements import mirrored, stiffness_rule
from jaxfem.errors import MeshError, first_of
from jaxfem.io.meshes.collapsed import uncollapsed
from jaxfem.io.meshes.groups import named_sets, turning
from jaxfem.io.meshes.raw import Omission, RawMesh, joined, unsupported
from jaxfem.mesh import Mesh
from jaxfem.mesh.geometry import distinct_corners, face_corners, jacobians, numbered, row_keys
from jaxfem.mesh.quality import first_fault
from jaxfem.mesh.sets import mask_of, nodes_of_cells, repeat_a_node

_LARGEST_COORDINATE = 1e30
_FLAT = 1e-7  # of a plane mesh's size


class _Cells(NamedTuple):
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
    if raw.dimension == 2:
        _flatten(raw, points)
    for layout, (nodes, numbers) in _cells(raw, counts).items():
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


def _flatten(raw: RawMesh, points: np.ndarray) -> None:
    """Put the `points` of a file without solids in z = 0, or raise if it is no plane mesh."""
    used = points[joined([block.nodes.ravel() for block in raw.blocks if block.dimension == 2])]
    kinds = ", ".join(dict.fromkeys(block.kind for block in raw.blocks))
    if not len(used):
        raise MeshError(f"there are no solid cells{kinds and f', only {kinds} elements; mesh the volume too'}")
    rounding = _FLAT * np.ptp(used, axis=0).max()
    if np.ptp(used[:, 2]) > rounding:
        raise MeshError(
            f"there are no solid cells, only {kinds} elements; mesh the volume too, or for a two-dimensional model, "
            "draw the mesh in the xy plane"
        )
    if abs(used[0, 2]) > rounding:
        raw.notes.append(f"the plane mesh is moved from z = {used[0, 2]:g} to z = 0")
    points[:, 2] = 0


def _cells(raw: RawMesh, counts: Counter[str]) -> dict[str, _Cells]:
    parts = defaultdict(list)
    dimension = raw.dimension
    for block in raw.blocks:
        if block.dimension != dimension:
            continue
        if block.layout is None:
            raise unsupported(block.label(0), f"a {block.kind} with {block.nodes.shape[1]} nodes")
        numbers = block.first + np.arange(len(block.nodes))
        repeats = repeat_a_node(block.nodes)
        if not repeats.all():
            parts[block.layout].append(_Cells(block.nodes[~repeats], numbers[~repeats]))
        nodes = block.nodes[repeats]
        numbers = numbers[repeats]
        if not len(nodes):
            continue
        for rows, simpler in uncollapsed(block.layout, nodes):
            if simpler is None:
                kind = "solid" if dimension == 3 else "plane"
                raise MeshError(f"{raw.describe(numbers[rows[0]])} repeats a node and is not a simpler {kind} cell")
            layout, columns = simpler
            parts[layout].append(_Cells(nodes[rows][:, columns], numbers[rows]))
            counts[f"collapsed {block.layout} cells read as {layout}"] += len(rows)
    return {layout: _in_file_order(each) for layout, each in parts.items()}


def _in_file_order(parts: list[_Cells]) -> _Cells:
    nodes, numbers = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(numbers, kind="stable")
    return _Cells(nodes[order], numbers[order])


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
