"""Two-dimensional meshes, as other programs write them."""

import meshio
import numpy as np
import pytest
from vtkmodules.vtkFiltersVerdict import vtkCellSizeFilter
from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridReader

import jaxfem as jf
from jaxfem.basis import PLANE_ELEMENTS
from tests.io.meshes.samples import counts, write, write_exodus

MESHIO = {"tri3": "triangle", "tri6": "triangle6", "quad4": "quad", "quad8": "quad8", "quad9": "quad9"}
SQUARE = np.array([[0, 0], [2, 0], [2, 2], [0, 2]])
NODES = "*Node | 1,0,0 | 2,2,0 | 3,2,2 | 4,0,2 | 5,4,0 | 6,4,2"
QUADS = "*Element,type=CPE4R,elset=all | 1,1,2,3,4 | 2,2,3,6,5"  # the second runs clockwise


def edges(mesh, name):
    """The ends of each edge of a set, in their order."""
    (block,) = mesh.faces(name)
    return mesh.exact_points[np.asarray(block.cells)[:, :2], :2].tolist()


@pytest.mark.parametrize("element", PLANE_ELEMENTS)
@pytest.mark.parametrize("suffix", ["msh", "vtu", "vtk", "xdmf", "exo"])
def test_every_element_in_every_format(tmp_path, suffix, element):
    given = jf.plate_with_hole((8, 6), 1, (2, 2), element, quarter=True)
    points = given.exact_points[:, : 2 if suffix in ("xdmf", "exo") else 3]
    path = tmp_path / f"m.{suffix}"
    meshio.write(path, meshio.Mesh(points, {MESHIO[element]: given.cells[element]}), "gmsh" * (suffix == "msh") or None)
    mesh = jf.read_mesh(path)
    np.testing.assert_array_equal(mesh.cells[element], given.cells[element])
    np.testing.assert_allclose(mesh.points, given.points)
    assert (mesh.dimension, mesh.repairs) == (2, ())


@pytest.mark.parametrize("element", PLANE_ELEMENTS)
def test_vtk_measures_what_is_written_for_paraview(tmp_path, element):
    mesh = jf.rectangle((3, 2), (2, 2), element, grading=(2, 3))
    with jf.Series(tmp_path / "out.pvd", mesh) as series:
        series.add(0.0, mesh.points)
    reader = vtkXMLUnstructuredGridReader(file_name=str(tmp_path / "out" / "00000.vtu"))
    sizes = vtkCellSizeFilter(compute_sum=True, input_connection=reader.output_port)
    sizes.Update()
    assert sizes.output.GetFieldData().GetArray("Area").GetValue(0) == pytest.approx(24)


def test_gmsh_curves_become_faces_that_run_round_the_body(read):
    text = (
        '$MeshFormat | 2.2 0 8 | $EndMeshFormat | $PhysicalNames | 3 | 0 1 "pin" | 1 2 "top" | 2 3 "plate" '
        "| $EndPhysicalNames | $Nodes | 4 | 1 0 0 5 | 2 2 0 5 | 3 2 2 5 | 4 0 2 5 | $EndNodes "
        "| $Elements | 4 | 1 15 2 1 1 1 | 2 1 2 2 1 4 3 | 3 2 2 3 1 1 3 2 | 4 2 2 3 1 1 4 3 | $EndElements"
    )
    mesh = read(text, "m.msh")
    assert mesh.repairs == ("the plane mesh is moved from z = 5 to z = 0", "mirrored cells reordered: 2")
    assert edges(mesh, "top") == [[[2, 2], [0, 2]]]
    assert (mesh.nodes("pin").tolist(), mesh.cell_sets["plate"].tolist(), mesh.volume) == ([0], [0, 1], 4)


def test_an_abaqus_surface_follows_a_cell_that_is_mended(read):
    mesh = read(f"{NODES} | {QUADS} | *Surface,name=top | 1,S3 | 2,S2 | *Solid section,elset=all | 0.5")
    assert sorted(edges(mesh, "top")) == [[[2, 2], [0, 2]], [[4, 2], [2, 2]]]
    assert 'section = "plane_strain" and thickness = 0.5' in mesh.repairs[0]


def test_a_quadratic_truss_marks_the_edge_between_its_ends(read):
    mesh = read(
        "*Node | 1,0,0 | 2,2,0 | 3,0,2 | 4,1,0 | 5,1,1 | 6,0,1 | *Element,type=CAX6 | 1,1,2,3,4,5,6 "
        "| *Element,type=T3D3,elset=slope | 2,3,5,2"
    )
    assert edges(mesh, "slope") == [[[2, 0], [0, 2]]]


def test_a_collapsed_quadrilateral_is_a_triangle(read):
    assert counts(read(f"{NODES} | *Element,type=CPS4 | 1,1,2,3,4 | 2,2,5,3,3")) == {"quad4": 1, "tri3": 1}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{NODES} | *Element,type=CPS3 | 1,1,2,3 | 2,3,2,4", "is tangled"),
        (f"{NODES} | {QUADS} | *Surface,name=top | 1,S5", "no face 'S5', only S1 to S4"),
        (
            f"{NODES} | {QUADS} | *Elset,elset=a | 1 | *Elset,elset=b | 2 "
            "| *Solid section,elset=a | 0.5 | *Solid section,elset=b",
            "several thicknesses",
        ),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(jf.MeshError, match=message):
        read(text)


@pytest.mark.parametrize(("element_type", "axes", "side"), [("QUAD4", 2, 2), ("SHELL4", 3, 4)])
def test_exodus_numbers_the_sides_of_quads_and_of_shells(tmp_path, element_type, axes, side):
    sets = {"ss_prop1": [1], "elem_ss1": [1], "side_ss1": [side]}
    points = np.pad(SQUARE, ((0, 0), (0, axes - 2)))
    mesh = jf.read_mesh(write_exodus(tmp_path / "m.e", points, [(element_type, [[1, 2, 3, 4]])], sets))
    assert edges(mesh, "sideset_1") == [[[2, 0], [2, 2]]]


def test_medit_in_two_dimensions(read):
    text = (
        "MeshVersionFormatted 2 | Dimension 2 | Vertices | 4 | 0 0 0 | 2 0 0 | 2 2 0 | 0 2 0 "
        "| Edges | 1 | 3 2 7 | Quadrilaterals | 1 | 1 2 3 4 9 | End"
    )
    mesh = read(text, "m.mesh")
    assert (edges(mesh, "1d_7"), mesh.cell_sets["2d_9"].tolist()) == ([[[2, 0], [2, 2]]], [0])


def test_triangle_lists_each_middle_node_opposite_its_corner(tmp_path):
    write(tmp_path / "m.node", "6 2 0 0 | 1 0 0 | 2 2 0 | 3 0 2 | 4 1 1 | 5 0 1 | 6 1 0")
    write(tmp_path / "m.ele", "1 6 0 | 1 1 2 3 4 5 6")
    write(tmp_path / "m.edge", "1 1 | 1 2 1 3")
    mesh = jf.read_mesh(tmp_path / "m.node")
    assert (mesh.cells["tri6"].tolist(), edges(mesh, "1d_3")) == ([[0, 1, 2, 5, 3, 4]], [[[0, 0], [2, 0]]])
