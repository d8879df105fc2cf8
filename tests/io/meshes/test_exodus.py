import numpy as np
import pytest
from vtkmodules.vtkCommonDataModel import vtkPartitionedDataSetCollection
from vtkmodules.vtkIOIOSS import vtkIOSSWriter

import jaxfem as jf
from tests.io.meshes.samples import (
    POINTS,
    TETS,
    VTK_CELLS,
    assert_nodes_in_place,
    counts,
    sizes,
    vtk_grid,
    write_exodus,
)

CUBE = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 1], [1, 0, 1], [1, 1, 1], [0, 1, 1]])
QUADRATIC = {  # by the manual's figures, on cells whose edges are 2 long
    "TETRA10": ("tet10", "000 200 020 002 100 110 010 001 101 011"),
    "HEX20": ("hex20", "000 200 220 020 002 202 222 022 100 210 120 010 001 201 221 021 102 212 122 012"),
    "HEX27": (
        "hex27",
        "000 200 220 020 002 202 222 022 100 210 120 010 001 201 221 021 102 212 122 012 111 110 112 011 211 101 121",
    ),
    "WEDGE15": ("wedge15", "000 200 020 002 202 022 100 110 010 001 201 021 102 112 012"),
    "WEDGE18": ("wedge18", "000 200 020 002 202 022 100 110 010 001 201 021 102 112 012 101 111 011"),
}


@pytest.mark.parametrize("element_type", QUADRATIC)
def test_quadratic_nodes_are_where_the_manual_has_them(tmp_path, element_type):
    element, positions = QUADRATIC[element_type]
    points = [list(map(int, word)) for word in positions.split()]
    mesh = jf.read_mesh(write_exodus(tmp_path / "m.e", points, [(element_type, [range(1, len(points) + 1)])]))
    assert (counts(mesh), mesh.repairs) == ({element: 1}, ())
    assert_nodes_in_place(mesh)


@pytest.mark.parametrize("element", VTK_CELLS)
def test_curved_cells_that_sandias_library_wrote(tmp_path, element):
    (grid, positions), blocks = vtk_grid([element]), vtkPartitionedDataSetCollection()
    blocks.SetPartition(0, 0, grid)
    writer = vtkIOSSWriter(file_name=str(tmp_path / "m.exo"))
    writer.SetInputData(blocks)
    writer.Write()
    mesh = jf.read_mesh(tmp_path / "m.exo")
    np.testing.assert_array_equal(np.asarray(mesh.points)[mesh.cells[element][0]], positions[element])


@pytest.mark.parametrize(
    ("element_type", "nodes", "sides"),
    [
        ("tetra4", "1245", "124 234 143 132"),
        ("PYRAMID", "12345", "125 235 345 415 1432"),
        ("WEDGE", "124568", "1254 2365 1463 132 456"),
        ("HEX", "12345678", "1265 2376 3487 1584 1432 5678"),
    ],
)
def test_sides_are_numbered_as_in_the_manual(tmp_path, element_type, nodes, sides):
    numbers = range(1, len(sides.split()) + 1)
    sets = {"ss_prop1": numbers} | {f"elem_ss{n}": [1] for n in numbers} | {f"side_ss{n}": [n] for n in numbers}
    mesh = jf.read_mesh(write_exodus(tmp_path / "m.g", CUBE, [(element_type, [list(map(int, nodes))])], sets))
    for number, corners in enumerate(sides.split(), 1):
        assert mesh.nodes(f"sideset_{number}").tolist() == sorted(int(nodes[int(c) - 1]) - 1 for c in corners)


@pytest.mark.parametrize(
    ("name", "file_format"), [("m.ex2", "NETCDF3_CLASSIC"), ("m.gen", "NETCDF4"), ("m.exo", "NETCDF3_64BIT_DATA")]
)
def test_blocks_and_sets_by_name_or_number(tmp_path, name, file_format):
    sets = {"eb_names": ["skin", "", "Stück"], "ns_prop1": [3, 4], "ns_names": ["", "none"], "node_ns1": [5, 1]}
    sets |= {"ss_prop1": [8], "ss_names": ["top"], "elem_ss1": [3], "side_ss1": [1], "node_num_map": [9, 8, 7, 6, 5]}
    blocks = [("TRISHELL3", [[1, 2, 3]]), ("TETRA", TETS[:1] + 1), ("TETRA", TETS[1:] + 1)]
    mesh = jf.read_mesh(write_exodus(tmp_path / name, POINTS, blocks, sets, file_format))
    assert sizes(mesh) == ({"nodeset_3": 2, "none": 0}, {"block_20": 1, "Stück": 1}, {"skin": 1, "top": 1})
    assert (mesh.nodes("nodeset_3").tolist(), mesh.nodes("top").tolist()) == ([4, 0], [1, 2, 4])


@pytest.mark.parametrize(
    ("block", "sets", "message"),
    [
        (("TETRA", [[1, 2, 3, 4], [2, 3, 4, 0]]), {"elem_num_map": [50, 60]}, "element 60 names node 0"),
        (("PYRAMID13", [[1] * 13]), {}, "element 1 is of type 'PYRAMID13' with 13 nodes, which is not supported"),
        (("TETRA", TETS + 1), {"ns_prop1": [1], "node_ns1": [6]}, "'nodeset_1' names node 6"),
        (("TETRA", TETS + 1), {"ss_prop1": [1], "elem_ss1": [1], "side_ss1": [5]}, "names tet4 side 5"),
    ],
)
def test_faults_are_named(tmp_path, block, sets, message):
    with pytest.raises(jf.MeshError, match=message):
        jf.read_mesh(write_exodus(tmp_path / "m.exo", POINTS, [block], sets))


@pytest.mark.parametrize("file_format", ["NETCDF3_CLASSIC", "NETCDF3_64BIT_DATA"])
def test_a_file_cut_short_is_not_filled_with_zeros(tmp_path, file_format):
    path = write_exodus(
        tmp_path / "m.e", POINTS, [("TETRA", TETS + 1)], {"coord": POINTS.T, "eb_names": ["a"]}, file_format
    )
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(jf.MeshError, match="cannot be read as netCDF"):
        jf.read_mesh(path)
