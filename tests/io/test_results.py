import errno
import json

import equinox as eqx
import jax
import numpy as np
import pytest
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkFiltersVerdict import vtkCellSizeFilter
from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridReader

import jaxfem as jf
from jaxfem.basis import ELEMENTS
from jaxfem.io.files import replacing
from jaxfem.io.paraview import write_mesh
from tests.scenes import ROOT, cantilever, mixed_mesh

AWKWARD = """=a<b & "c" 'é'"""


def read(path):
    reader = vtkXMLUnstructuredGridReader(file_name=str(path))
    sizes = vtkCellSizeFilter(input_connection=reader.GetOutputPort())
    sizes.Update()
    return sizes.GetOutput()


@pytest.mark.parametrize("element", ELEMENTS)
def test_vtk_reads_each_element_with_its_volume_and_fields(element, tmp_path):
    mesh = jf.box((1, 2, 3), (2, 1, 1), element)
    points, numbers = np.asarray(mesh.points), np.arange(mesh.cell_count)
    with jf.Series(tmp_path / "s.pvd", mesh) as series:
        series.add(0, points * [0.5, 0, 0], {AWKWARD: points[:, 1]}, {"stress": numbers[:, None, None] * np.eye(3)})
    grid = read(tmp_path / "s/00000.vtu")
    np.testing.assert_allclose(vtk_to_numpy(grid.GetCellData().GetArray("Volume")), 9 / mesh.cell_count)
    np.testing.assert_array_equal(vtk_to_numpy(grid.GetPointData().GetArray(AWKWARD)), points[:, 1])
    np.testing.assert_array_equal(vtk_to_numpy(grid.GetCellData().GetArray("stress"))[:, 4], numbers)
    read_back = jf.read_mesh(tmp_path / "s/00000.vtu")
    np.testing.assert_array_equal(read_back.cells[element], mesh.cells[element])
    assert not read_back.repairs
    assert grid.GetCellType(0) not in (13, 26, 32)  # the wedges that VTK 9.7 turned inside out

    cell = grid.GetCell(0)  # VTK's own positions of the nodes in its reference cell must map linearly to ours
    reference = np.reshape(cell.GetParametricCoords(), (-1, 3))[: cell.GetNumberOfPoints()]
    if element == "wedge15":  # a cube whose side y = 1 has shrunk to an edge
        reference[:, 0] *= 1 - reference[:, 1]
    design = np.c_[reference, np.ones(len(reference))]
    nodes = vtk_to_numpy(cell.GetPoints().GetData())
    np.testing.assert_allclose(design @ np.linalg.lstsq(design, nodes)[0], nodes, atol=1e-6)


def test_collapsed_wedges_are_told_from_the_hexahedra_beside_them(tmp_path):
    mesh = jf.second_order(jf.Mesh(mixed_mesh().points[:12], {e: mixed_mesh().cells[e] for e in ("wedge6", "hex8")}))
    write_mesh(tmp_path / "m.vtu", mesh, {})
    np.testing.assert_allclose(vtk_to_numpy(read(tmp_path / "m.vtu").GetCellData().GetArray("Volume")), [0.5, 0.5, 1])
    read_back = jf.read_mesh(tmp_path / "m.vtu")
    assert eqx.tree_equal(read_back.cells, mesh.cells)
    assert not read_back.repairs


def test_plain_wedges_that_were_written_before_are_read_without_repair():
    mesh = jf.read_mesh(ROOT / "tests/formats/1/run/out/mesh.vtu")
    assert mesh.cells["wedge6"].tolist() == [[0, 1, 2, 3, 4, 5]]
    assert not mesh.repairs


def test_set_names_stay_text(tmp_path):
    write_mesh(tmp_path / "m.vtu", jf.box().with_sets({AWKWARD: [1, 2]}), {})
    marks = vtk_to_numpy(read(tmp_path / "m.vtu").GetPointData().GetArray(f"set {AWKWARD}"))
    assert np.flatnonzero(marks).tolist() == [1, 2]


def test_a_full_disk_leaves_the_good_file(tmp_path):
    (tmp_path / "a").write_text("good")
    with pytest.raises(OSError, match="No space"), replacing(tmp_path / "a") as draft:
        draft.write_text("ba")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["good"]


def test_a_state_survives_a_file_and_is_refused_elsewhere(tmp_path):
    model, random, path = cantilever(), np.random.default_rng(0), tmp_path / "state.npz"
    state = jax.tree.map(lambda leaf: leaf + random.normal(size=leaf.shape), jf.initial_state(model))
    jf.save_state(path, state)
    assert eqx.tree_equal(jf.load_state(path, model), state)
    with pytest.raises(jf.InputError, match="another mesh, law"):
        jf.load_state(path, cantilever(jf.Elastic(1, 0.3)))
    with pytest.raises(jf.InputError, match="not a saved journal"):
        jf.load_journal(path)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(jf.InputError, match="damaged"):
        jf.load_state(path, model)
    np.savez(path, kind="state", version=1000)
    with pytest.raises(jf.InputError, match="its version is 1000"):
        jf.load_state(path, model)


def test_files_of_version_1_still_open():
    folder = ROOT / "tests" / "formats" / "1"
    config, summary = jf.read_config(folder / "fitted.toml"), json.loads((folder / "summary.json").read_text())
    young = summary["fit"]["values"]["material.young"]
    assert config.model.material.young == young
    assert (
        jf.read_config(folder / "fitted.toml", [f"material={{path='{folder / 'material.toml'}'}}"]).model.material.young
        == young
    )
    state = jf.load_state(folder / "state.npz", config.model)
    assert np.linalg.norm(state.displacement, axis=1).max() == pytest.approx(summary["final_displacement"])
    assert min(each.cost for each in jf.load_journal(folder / "journal.npz").descents) == pytest.approx(
        summary["fit"]["cost"], rel=1e-3
    )


def test_frames_that_are_measured_and_dropped_leave_nothing_behind():
    model, alive = cantilever(jf.Elastic(1e5, 0.3, density=1e3, kinematics="small")), []
    for frame in jf.frames(model, jf.Explicit(), np.linspace(0, 0.1, 12)):
        jf.measure(model, frame.state, {"energy": jf.Energy()})
        alive.append(len(jax.live_arrays()))
    assert alive[-1] <= alive[3]
