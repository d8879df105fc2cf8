import numpy as np
import pytest
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkBitArray, vtkStringArray
from vtkmodules.vtkIOLegacy import vtkUnstructuredGridWriter
from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridWriter

import jaxfem as jf
from tests.io.meshes.samples import TEXTS, area_vector, counts, sizes, vtk_grid

LEGACY, VTU = TEXTS["legacy.vtk"], TEXTS["ascii.vtu"]
WRITERS = [
    *((".vtk", {"file_type": kind, "file_version": version}) for kind in (1, 2) for version in (42, 51)),
    (".vtu", {"data_mode": 0}),
    (".vtu", {"data_mode": 1, "compressor_type": 0}),
    (".vtu", {"data_mode": 1, "compressor_type": 1, "block_size": 64, "header_type": 64}),
    (".vtu", {"data_mode": 2, "compressor_type": 0, "encode_appended_data": False, "byte_order": 0}),
    (".vtu", {"data_mode": 2, "compressor_type": 3, "encode_appended_data": False}),
    (".vtu", {"data_mode": 2, "compressor_type": 1, "encode_appended_data": True}),
]


def named(array, name):
    array.SetName(name)
    return array


def saved(path, grid, **options):
    writer = (vtkXMLUnstructuredGridWriter if path.suffix == ".vtu" else vtkUnstructuredGridWriter)(file_name=str(path))
    for name, value in options.items():
        getattr(writer, f"Set{name.title().replace('_', '')}")(value)
    writer.SetInputData(grid)
    assert writer.Write()
    return path


@pytest.mark.parametrize(("suffix", "options"), WRITERS, ids=str)
def test_every_element_as_vtk_writes_it(tmp_path, suffix, options):
    grid, positions = vtk_grid()
    words, bits, nodes = named(vtkStringArray(), "words"), named(vtkBitArray(), "bits"), grid.GetNumberOfPoints()
    for length in (0, 5, 300):
        words.InsertNextValue("x" * length)
        bits.InsertNextValue(1)
    grid.GetFieldData().AddArray(words)
    grid.GetFieldData().AddArray(bits)
    grid.GetCellData().SetVectors(named(numpy_to_vtk(np.ones((9, 3), int), deep=True), "vectors"))
    grid.GetCellData().AddArray(named(numpy_to_vtk(np.ones(9), deep=True), "real"))
    grid.GetCellData().AddArray(named(numpy_to_vtk(np.arange(9, dtype="i2") // 5 - 1, deep=True), "my part"))
    grid.GetPointData().AddArray(named(numpy_to_vtk(np.arange(nodes), deep=True), "ids"))
    grid.GetPointData().SetScalars(named(numpy_to_vtk((np.arange(nodes) < 4).astype("i4"), deep=True), "held"))

    mesh = jf.read_mesh(saved(tmp_path / f"m{suffix}", grid, **options))
    for element, expected in positions.items():
        np.testing.assert_array_equal(np.asarray(mesh.points)[mesh.cells[element][0]], expected)
    assert sizes(mesh) == ({"held_0": nodes - 4, "held_1": 4}, {"my part_-1": 5, "my part_0": 4}, {})
    assert mesh.repairs == (f"array 'ids': too many different values to make sets of: {nodes}",)
    assert mesh.volume == pytest.approx(2 / 6 + 3 + 3 / 2 + 1 / 3)


def test_a_voxel_and_a_pixel(read):
    mesh = read(
        "# vtk DataFile Version 2.0 | title | ASCII | DATASET UNSTRUCTURED_GRID | POINTS 8 int"
        " | 0 0 0 2 0 0 0 3 0 2 3 0 0 0 1 2 0 1 0 3 1 2 3 1 | CELLS 2 14 | 8 0 1 2 3 4 5 6 7 | 4 4 5 6 7"
        " | CELL_TYPES 2 | 11 8 | CELL_DATA 2 | SCALARS tag int 1 | LOOKUP_TABLE default | 1 1",
        "m.vtk",
    )
    assert (counts(mesh), mesh.volume) == ({"hex8": 1}, pytest.approx(6))
    assert sizes(mesh) == ({}, {"tag_1": 1}, {"tag_2d_1": 1})
    np.testing.assert_allclose(area_vector(mesh, "tag_2d_1"), [0, 0, 6])


def test_pieces_are_read_side_by_side(read):
    piece = VTU[VTU.index("<Piece") : VTU.index("</UnstructuredGrid>")]
    mesh = read(VTU.replace(piece, 2 * piece), "m.vtu")
    assert (mesh.node_count, mesh.volume, mesh.cell_sets["Fläche_2"].tolist()) == (10, pytest.approx(1), [1, 3])
    assert mesh.repairs == ("pieces that share no nodes, read side by side: 2",)


def test_lz4_is_refused_with_the_way_out(tmp_path):
    with pytest.raises(jf.MeshError, match="save the file with zlib"):
        jf.read_mesh(saved(tmp_path / "m.vtu", vtk_grid(["tet4"])[0], compressor_type=2))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("m.vtk", LEGACY.replace("10 5 10", "10 5 42"), "cell 2 is a polyhedron with 4 nodes, which is not supported"),
        ("m.vtk", LEGACY.replace("4 1 2 3 4", "4 1 2 3 5"), "cell 2 names node 5, which does not exist"),
        ("m.vtk", LEGACY.replace("UNSTRUCTURED_GRID", "POLYDATA"), "line 4: expected DATASET UNSTRUCTURED_GRID"),
        ("m.vtu", VTU.replace("10 10", "10 12"), "cell 1 is of VTK type 12 with 4 nodes"),
        ("m.vtu", VTU.replace("2 3 4", "2 3 -1"), "cell 1 names node -1"),
        ("m.vtu", VTU.replace('Points="5"', 'Points="6"'), "there should be 18 values, but there are 15"),
    ],
)
def test_faults_are_named(read, name, text, message):
    with pytest.raises(jf.MeshError, match=message):
        read(text, name)
