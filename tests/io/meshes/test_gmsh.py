import struct

import numpy as np
import pytest

import jaxfem as jf
from tests.io.meshes.samples import TEXTS, WRITTEN, area_vector, assert_nodes_in_place, counts, sizes

V2, V4 = TEXTS["v2.msh"], TEXTS["v4.msh"]


@pytest.mark.parametrize("path", sorted(WRITTEN.glob("ring-*")), ids=lambda path: path.name)
def test_curved_cells_that_gmsh_wrote(path):
    mesh = jf.read_mesh(path)
    hexes, wedges = ("hex27", "wedge18") if "full" in path.name else ("hex20", "wedge15")
    assert counts(mesh) == {hexes: 2, wedges: 4, "tet10": 12}
    assert mesh.volume == pytest.approx(3 * 3 * np.pi / 4, rel=0.02)
    assert_nodes_in_place(mesh)
    np.testing.assert_allclose(area_vector(mesh, "start"), [0, -3, 0], atol=1e-12)
    if path.suffix == ".msh":
        assert sizes(mesh) == ({"edge": 3}, {"ring": 18, "3d_7": 2}, {"start": 5, "2d_7": 1})


def test_a_volume_in_two_groups_is_there_once_and_in_both(read):
    mesh = read(V2.replace("2 3 4 9 |", "1 2 3 4 |"), "m.msh")
    assert mesh.volume == pytest.approx(1 / 6)
    assert (mesh.cell_sets["a"].tolist(), mesh.cell_sets["3d_2"].tolist()) == ([0], [0])


def test_declared_groups_without_elements_exist_and_are_empty(read):
    mesh = read(V4.replace('1 | 2 1 "Fläche"', '3 | 1 5 "line" | 2 5 "face" | 3 5 "cells"'), "m.msh")
    assert sizes(mesh) == ({"line": 0}, {"cells": 0, "3d_3": 2}, {"face": 0, "2d_1": 1})
    assert mesh.with_sets({"corner": [0]}).cell_sets["cells"].size == 0


def test_other_sections_and_text_are_passed_over_and_entities_are_optional(read):
    bare = V4[: V4.index("$Entities")] + V4[V4.index("$Nodes") :]
    mesh = read(f"a remark | $Comments | $Nodes | $EndComments | {bare} | $NodeData | 1 | $EndNodeData", "m.msh")
    assert (mesh.volume, mesh.repairs) == (
        pytest.approx(0.5),
        ("surface, line and point elements in no set, left out: 1",),
    )


def test_partitions_keep_their_groups_and_the_wall_between_them_gets_none(read):
    parts = "$PartitionedEntities | 2 | 0 | 0 0 1 1 | 2 3 1 2 1 2 0 0 0 1 1 0 1 3 0 | 2 3 1 1 1 0 0 0 1 1 1 1 3 0"
    text = V4.replace("$Nodes", f"{parts} | $EndPartitionedEntities | $Nodes")
    mesh = read(text.replace("| 2 1 2 1 |", "| 2 2 2 1 |").replace("| 3 1 4 2 |", "| 3 2 4 2 |"), "m.msh")
    assert sizes(mesh) == ({}, {"3d_3": 2}, {"Fläche": 0})


def test_big_endian_with_several_elements_under_one_header(tmp_path):
    nodes = b"".join(struct.pack(">i3d", n, *at) for n, at in enumerate([*np.eye(4, 3, -1), (1, 1, 1)], 1))
    elements = struct.pack(">15i", 4, 2, 1, 1, 8, 1, 2, 3, 4, 2, 9, 2, 3, 4, 5)
    (tmp_path / "m.msh").write_bytes(
        b"$MeshFormat\n2.2 1 8\n\0\0\0\1\n$EndMeshFormat\n$Nodes\n5\n%b\n$EndNodes\n$Elements\n2\n%b\n$EndElements"
        % (nodes, elements)
    )
    mesh = jf.read_mesh(tmp_path / "m.msh")
    assert (mesh.volume, mesh.cell_sets["3d_9"].tolist()) == (pytest.approx(0.5), [1])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (V2.replace("2 3 4 9 |", "2 3 4 0 |"), r"element 7 \(line 21\) names node 0, which does not exist"),
        (V4.replace("2 3 4 9 |", "2 3 4 5 |"), r"element 7 \(line 33\) names node 5, which does not exist"),
        (V2.replace("2 3 4 9 |", "2 3 4 |"), r"element 7 \(line 21\) should have 2 tags and 4 nodes"),
        (V2.replace("| 7 4 ", "| 7 19 "), r"element 7 \(line 21\) is a 13-node pyramid, which is not supported"),
        (V4.replace("3 1 4 2", "3 1 29 2"), r"element 6 \(line 32\) is a 20-node tet"),
        (V2.replace("9 1 1 1", "9 1 1,5 1"), "line 15: expected a number, not '1,5'"),
        (V2.replace("$Nodes | 5", "$Nodes | 4"), r"line 15: expected \$EndNodes"),
        (V4.replace("2 3 5 7", "2 4 5 7"), "4 elements are announced, but there are 3"),
        (V4.replace("4.1 0", "4 0"), "save the mesh as 2.2 or 4.1"),
        ("(0 a Fluent mesh)", "not a Gmsh"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(jf.MeshError, match=message):
        read(text, "m.msh")
