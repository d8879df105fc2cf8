import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxfem as jf
from jaxfem.mesh.geometry import boundary_faces

CORNERS = [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0]]


@given(st.tuples(*[st.integers(1, 3)] * 3))
def test_a_box_is_filled_and_its_cells_meet_face_to_face(divisions):
    mesh, (a, b, c) = jf.box((1, 2, 3), divisions), divisions
    assert mesh.volume == pytest.approx(6)
    assert len(boundary_faces(mesh.cells)) == 4 * (a * b + b * c + a * c)
    np.testing.assert_array_equal(np.asarray(mesh.points)[mesh.node_sets["ymax"], 1], np.full((a + 1) * (c + 1), 2))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"tet4": [[0, 1, 2, 5]]}, "names node 5, but the nodes are 0 to 4"),
        ({"tet4": [[0, 1, 2, -1]]}, "names node -1"),
        ({"tet4": [[0, 1, 2, 3], [0, 1, 2, 2]]}, "cell 1 repeats a node"),
        ({"tet4": [[0, 2, 1, 3]]}, "cell 0.*inside out"),
        ({"tet4": [[0, 1, 2, 4]]}, "cell 0.*flat"),
        ({"tet4": [[0, 1, 2]]}, r"shape \(cells, 4\)"),
        ({"tet4": [[0, 1, 2, 3.5]]}, "whole numbers"),
        ({"tet": [[0, 1, 2, 3]]}, "did you mean 'tet4'"),
    ],
)
def test_bad_connectivity_is_named(cells, message):
    with pytest.raises(jf.MeshError, match=message):
        jf.Mesh(CORNERS, cells)


def test_a_node_set_keeps_its_order_and_has_each_node_once():
    mesh = jf.Mesh(CORNERS, {"tet4": [[0, 1, 2, 3]]}, {"some": [3, 1, 3, 0]})
    assert mesh.nodes("some").tolist() == [3, 1, 0]


@pytest.mark.parametrize(
    ("selection", "count"),
    [
        (jf.InBox((0, 0, 0), (0.5, 0.5, 1)), 12),
        (jf.InBox(upper=(np.inf, 0.1, np.inf)), 9),
        (jf.OnPlane((0.5, 0.5, 0), (1, 1, 0)), 9),
        (jf.OnPlane((0.2, 0, 0), (-2, 0, 0), tolerance=0.35), 18),
        (jf.Nearest((2, 2, 2)), 1),
        (jf.OnSurface(), 26),
        (jf.OnSurface(8), 8),
    ],
)
def test_selections(selection, count):
    assert len(jf.box(divisions=(2, 2, 2)).with_sets({"chosen": selection}).nodes("chosen")) == count
