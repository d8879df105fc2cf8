import numpy as np
import pytest

import jaxfem as jf
from jaxfem.mesh.quality import mean_ratios
from tests.io.meshes.samples import CUBE, NODES, TET, area_vector, assert_nodes_in_place, counts, sizes


def test_a_mirrored_cell_is_reordered_and_its_faces_follow(read):
    mesh = read(f"{NODES} | 5,1,1,1 | {TET} | 2,3,2,4,5 | *Surface,name=s | 2,S3")
    assert (mesh.volume, mesh.repairs) == (pytest.approx(0.5), ("mirrored cells reordered: 1",))
    np.testing.assert_allclose(area_vector(mesh, "s"), [0.5, -0.5, 0.5])


def test_a_repeated_cell_keeps_its_sets_and_faces(read):
    mesh = read(f"{NODES} | {TET} | *Element,type=C3D4,elset=b | 2,2,3,1,4 | *Surface,name=s | 2,S2")
    assert (counts(mesh), mesh.cell_sets["b"].tolist()) == ({"tet4": 1}, [0])
    assert (mesh.nodes("s").tolist(), mesh.repairs) == ([1, 2, 3], ("repeated cells merged: 1",))


def test_nodes_keep_the_files_order_and_are_scaled(read):
    mesh = read(
        "*Node | 40,0,0,1 | 7,5,5,5 | 30,0,1,0 | 10,0,0,0 | 20,1,0,0 | *Element,type=C3D4 | 1,10,20,30,40", scale=2
    )
    np.testing.assert_array_equal(mesh.points, [[0, 0, 2], [10, 10, 10], [0, 2, 0], [0, 0, 0], [2, 0, 0]])
    assert (mesh.cells["tet4"].tolist(), mesh.repairs) == ([[3, 4, 2, 0]], ("nodes in no cell, kept at rest: 1",))


@pytest.mark.parametrize("scale", [0, -1, np.nan, np.inf, "2", True])
def test_a_scale_is_a_positive_number(read, scale):
    with pytest.raises(jf.MeshError, match="scale must be a positive number"):
        read(f"{NODES} | {TET}", scale=scale)


@pytest.mark.parametrize(
    ("nodes", "element", "volume", "base"),
    [
        ("12335677", "wedge6", 1 / 2, 0.5),
        ("12345665", "wedge6", 1 / 2, 1),
        ("12345555", "pyramid5", 1 / 3, 1),
        ("12335555", "tet4", 1 / 6, 0.5),
        ("32115555", "tet4", 1 / 6, 0.5),
    ],
)
def test_a_collapsed_hexahedron_is_the_cell_that_it_looks_like(read, nodes, element, volume, base):
    mesh = read(f"{CUBE} | *Element,type=C3D8 | 1,{','.join(nodes)} | *Surface,name=base | 1,S1")
    assert (counts(mesh), mesh.volume) == ({element: 1}, pytest.approx(volume))
    assert f"collapsed hex8 cells read as {element}: 1" in mesh.repairs
    np.testing.assert_allclose(area_vector(mesh, "base"), [0, 0, -base])


@pytest.mark.parametrize(("element", "volume", "top"), [("wedge15", 1 / 2, 1), ("tet10", 1 / 6, 0)])
def test_a_collapsed_quadratic_hexahedron(read, element, volume, top):
    x, y, z = (jf.Basis.named("hex20").nodes.T + 1) / 2
    shrink = 1 - z * (1 - top)
    points, nodes = np.unique(np.column_stack([x * (1 - y) * shrink, y * shrink, z]), axis=0, return_inverse=True)
    lines = " | ".join(f"{number},{a},{b},{c}" for number, (a, b, c) in enumerate(points, 1))
    mesh = read(f"*Node | {lines} | *Element,type=C3D20 | 1,{','.join(map(str, nodes + 1))}")
    assert (counts(mesh), mesh.volume) == ({element: 1}, pytest.approx(volume))
    assert_nodes_in_place(mesh)


def test_elements_that_are_not_solid_are_kept_in_sets_or_counted(read):
    mesh = read(
        f"{CUBE} | *Element,type=C3D8 | 1,1,2,3,4,5,6,7,8 | *Element,type=B31 | 2,1,2 | 3,2,3"
        " | *Element,type=S3,elset=half | 4,1,2,3 | *Element,type=T3D2,elset=bar | 5,1,7 | *Elset,elset=mixed | 1,5"
    )
    assert sizes(mesh) == ({"half": 3, "bar": 2, "mixed": 8}, {"mixed": 1}, {"half": 0})
    assert mesh.repairs == (
        "surface, line and point elements in no set, left out: 2",
        "surface elements that are no face of a cell, kept as nodes of their sets: 1",
    )


@pytest.mark.parametrize(("corners", "sign"), [("2,3,4", 1), ("3,4,2", 1), ("4,3,2", -1)])
def test_a_face_between_two_cells_faces_the_way_of_its_element(read, corners, sign):
    mesh = read(f"{NODES} | 5,1,1,1 | {TET} | 2,2,3,4,5 | *Element,type=S3,elset=wall | 3,{corners}")
    np.testing.assert_allclose(area_vector(mesh, "wall"), np.full(3, sign / 2))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{CUBE} | *Element,type=C3D4 | 70,1,2,3,4", r"element 70 \(line 11\), a tet4 of nodes 1, 2, 3, 4, is flat"),
        (f"{CUBE} | *Element,type=C3D8 | 70,1,2,4,3,5,6,8,7", r"element 70 \(line 11\), a hex8 .* is tangled"),
        (f"{CUBE} | *Element,type=C3D8 | 70,1,2,3,4,5,6,7,7", "element 70 .* repeats a node"),
        (f"{NODES} | *Element,type=C3D4 | 70,1,2,3,3", "element 70 .* repeats a node"),
        (f"{NODES} | 5,.1,.1,.1 | {TET} | 70,2,3,4,5", r"element 70 .* inside out and overlaps element 1 \(line 8\)"),
        (f"{NODES} | 70,nan,0,0 | {TET}", "node 70 is at .* not finite"),
    ],
)
def test_unsound_cells_are_named_by_the_files_ids(read, text, message):
    with pytest.raises(jf.MeshError, match=message):
        read(text)


def test_the_quality_of_regular_cells_is_one_and_falls_with_stretch():
    triangle = np.array([[0, 0, 0], [1, 0, 0], [0.5, 0.75**0.5, 0]])
    square = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0.0]])
    shapes = {
        "tet4": np.array([[1, 1, 1], [1, -1, -1], [-1, -1, 1], [-1, 1, -1.0]]),
        "wedge6": np.vstack([triangle, np.add(triangle, [0, 0, 1])]),
        "hex8": np.vstack([square, np.add(square, [0, 0, 1])]),
        "pyramid5": np.vstack([square, [0.5, 0.5, 0.5**0.5]]),
    }
    for element, points in shapes.items():
        cells = {element: np.arange(len(points))[None]}
        assert mean_ratios(3 * points, cells) == pytest.approx([1])
        assert mean_ratios(points * [1, 1, 8], cells) == pytest.approx([3 * 4 / 66])
