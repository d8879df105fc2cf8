from types import SimpleNamespace

import numpy as np
import pytest

import jaxfem as jf
from jaxfem.basis import ELEMENTS
from jaxfem.mesh.geometry import boundary_faces
from tests.scenes import mixed_mesh

FILLET = 15**2 * np.arccos(10 / 15) / 2 + 10 * np.sqrt(125) / 2  # the area under the fillet's arc, from its centre
SHAPES = {
    "box": (lambda element: jf.box((1, 2, 3), (2, 3, 1), element), 6),
    "cylinder": (lambda element: jf.cylinder(1, 2, (8, 2, 1), element), 2 * np.pi),
    "tube": (lambda element: jf.cylinder(1, 2, (8, 2, 1), element, inner_radius=0.5, quarter=True), 0.375 * np.pi),
    "quarter": (lambda element: jf.cylinder(1, 2, (8, 2, 1), element, quarter=True), np.pi / 2),
    "plate": (lambda element: jf.plate_with_hole((6, 4, 1), 1, (8, 2, 1), element), 24 - np.pi),
    "quarter plate": (lambda element: jf.plate_with_hole((4, 6, 1), 1, (8, 2, 1), element, True), 6 - np.pi / 4),
    "dogbone": (
        lambda element: jf.dogbone(50, 10, 20, 20, 15, 2, element=element),
        2 * (500 + 800 + 4 * (20 * np.sqrt(125) - FILLET)),
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("element", ELEMENTS)
def test_a_shape_has_its_volume_and_no_cracks(shape, element):
    make, volume = SHAPES[shape]
    mesh = make(element)
    assert list(mesh.cells) == [element]
    assert mesh.volume == pytest.approx(volume, rel=1e-4 if jf.Basis.named(element).order == 2 else 1e-2)
    if shape != "dogbone":  # whose long sides have no name
        assert sum(map(len, mesh.face_sets.values())) == len(boundary_faces(mesh.cells))


def test_the_nodes_of_a_curved_side_lie_on_it():
    mesh = jf.plate_with_hole((6, 4, 1), 0.5, element="tet10")
    np.testing.assert_allclose(np.linalg.norm(mesh.points[mesh.nodes("hole"), :2], axis=1), 0.5)


@pytest.mark.parametrize("element", ELEMENTS)
def test_refining_keeps_the_shape_the_old_nodes_and_the_sets(element):
    coarse = jf.cylinder(1, 2, (2, 1, 2), element, quarter=True).with_sets(cell_sets={"top": jf.InBox((0, 0, 1))})
    fine = jf.refine(coarse)
    assert fine.volume == pytest.approx(coarse.volume)
    np.testing.assert_array_equal(fine.points[: coarse.node_count], coarse.points)
    assert len(np.unique(np.round(fine.points, 9), axis=0)) == fine.node_count
    assert len(fine.face_sets["outer"]) == 4 * len(coarse.face_sets["outer"])
    assert sum(map(len, fine.face_sets.values())) == len(boundary_faces(fine.cells))
    assert set(fine.nodes("zmax").tolist()) == set(np.flatnonzero(np.isclose(fine.points[:, 2], 2)))
    assert len(fine.cell_sets["top"]) == fine.cell_count / 2
    assert fine.points[fine.nodes("top"), 2].min() == pytest.approx(1)


def test_a_mixed_mesh_is_refined_without_cracks():
    mesh = jf.refine(mixed_mesh())
    assert mesh.volume == pytest.approx(3)
    assert len(boundary_faces(mesh.cells)) == 4 * len(boundary_faces(mixed_mesh().cells))


def test_a_node_set_on_the_surface_stays_on_the_surface():
    mesh = jf.second_order(jf.box(divisions=(3, 3, 3)).with_sets({"walls": jf.OnSurface()}))
    assert len(mesh.nodes("walls")) == 7**3 - 5**3


def test_a_pyramid_cannot_be_raised():
    with pytest.raises(jf.MeshError, match="refine the mesh instead"):
        jf.second_order(mixed_mesh())


HUGE = (10_000,) * 3


@pytest.mark.parametrize(
    "make",
    [
        lambda: jf.box(divisions=HUGE),
        lambda: jf.box(divisions=(10**12, 1, 1)),
        lambda: jf.panel([[0, 0], [1, 0], [1, 1], [0, 1]], 1, HUGE),
        lambda: jf.cylinder(1, 1, HUGE),
        lambda: jf.cylinder(1, 1, (10**6, 1, 1)),
        lambda: jf.plate_with_hole((4, 4, 1), 1, HUGE),
        lambda: jf.plate_with_hole((1e12, 4, 1), 1),
        lambda: jf.dogbone(50, 12, 20, 20, 12, 2, HUGE),
        lambda: jf.dogbone(50, 12, 1e13, 20, 12, 2),
        lambda: jf.round_bar(30, 3, 10, 5, 6, divisions=(2, 2, 10**12)),
    ],
)
def test_a_mesh_that_cannot_fit_is_refused_before_it_is_made(make):
    with pytest.raises(jf.MeshError, match=r"would need at least .* GB of memory"):
        make()


@pytest.mark.parametrize("finer", [jf.refine, jf.second_order])
def test_so_is_a_refinement(finer, monkeypatch):
    mesh = jf.box(divisions=(16, 16, 16), element="hex8")
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=1e8))
    with pytest.raises(jf.MeshError, match="GB of memory"):
        finer(mesh)
