import numpy as np
import pytest

import jaxfem as jf

NODES = "# a comment\n\n5 3 0 0\n1 0 0 0\n2 1 0 0\n3 0 1 0\n4 0 0 1\n5 1 1 1 # another\n"
GMSH = """$MeshFormat\n2.2 0 8\n$EndMeshFormat
$PhysicalNames\n3\n2 1 "base"\n3 1 "a"\n3 2 "b"\n$EndPhysicalNames
$Nodes\n4\n1 0 0 0\n2 1 0 0\n3 0 1 0\n7 0 0 1\n$EndNodes
$Elements\n3\n1 2 2 1 1 1 2 3\n2 4 2 1 1 1 2 3 7\n3 4 2 2 1 1 2 3 7\n$EndElements\n"""


def tetgen(folder, elements, nodes=NODES):
    (folder / "m.node").write_text(nodes)
    (folder / "m.ele").write_text(elements)
    return folder / "m.ele"


def test_tetgen_with_a_mirrored_cell(tmp_path):
    mesh = jf.read_mesh(tetgen(tmp_path, "2 4 0\n1 1 2 3 4\n2 3 2 4 5\n"))
    assert mesh.volume == pytest.approx(0.5)
    assert mesh.repairs == ("mirrored cells reordered: 1",)
    np.testing.assert_array_equal(jf.read_mesh(tmp_path / "m").points, mesh.points)


@pytest.mark.parametrize(
    ("elements", "message"),
    [
        ("1 4 0\n1 1 2 3 9\n", "element 1 names node 9"),
        ("2 4 0\n1 1 2 3 4\n", "announces 2 rows but has 1"),
        ("1 4 0\n1 1 2 x 4\n", "not a TetGen table"),
        ("", "not a TetGen table"),
    ],
)
def test_bad_tetgen(tmp_path, elements, message):
    with pytest.raises(jf.MeshError, match=message):
        jf.read_mesh(tetgen(tmp_path, elements))


def test_a_gmsh_cell_in_two_groups_is_there_once(tmp_path):
    (tmp_path / "m.msh").write_text(GMSH)
    mesh = jf.read_mesh(tmp_path / "m.msh")
    assert mesh.volume == pytest.approx(1 / 6)
    assert {name: len(nodes) for name, nodes in mesh.node_sets.items()} == {"base": 3, "a": 4, "b": 4}
    assert (mesh.cell_sets["b"].tolist(), mesh.face_sets["base"].tolist()) == ([0], [[0, 0]])


@pytest.mark.parametrize("length", [0, 20, 120, 170])
def test_truncated_gmsh(tmp_path, length):
    (tmp_path / "m.msh").write_text(GMSH[:length])
    with pytest.raises(jf.MeshError, match=r"m\.msh"):
        jf.read_mesh(tmp_path / "m.msh")


@pytest.mark.parametrize(
    ("name", "nodes", "cells", "volume"),
    [
        ("bunny.msh", 4670, 19379, 6.010398),
        ("beams.msh", 289, 851, 0.12),
        ("shock.msh", 3357, 10924, 50),
        ("mesh-3d-box-innersphere_bin.msh", 150, 577, 1),
        ("armadillo_4k.node", 1180, 3717, 1.8596),
        ("beam.ele", 208, 450, 0.0048),
    ],
)
def test_public_meshes(public_data, name, nodes, cells, volume):
    mesh = jf.read_mesh(public_data(f"meshes/{name}"))
    assert (mesh.node_count, mesh.cell_count, mesh.volume) == (nodes, cells, pytest.approx(volume, rel=1e-5))


def test_public_groups(public_data):
    mesh = jf.read_mesh(public_data("meshes/mesh-3d-box-innersphere_bin.msh"))
    sizes = {name: len(members) for name, members in (mesh.face_sets | mesh.cell_sets).items()}
    assert sizes == {"2d_1": 168, "3d_1": 485, "3d_2": 92}
    assert len(jf.second_order(mesh).nodes("2d_1")) == 2 * 168 + 2  # by Euler's formula
