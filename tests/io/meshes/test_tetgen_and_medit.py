import numpy as np
import pytest

import jaxfem as jf
from tests.io.meshes.samples import TEXTS, WRITTEN, area_vector, assert_nodes_in_place, counts, sizes, write

MEDIT = TEXTS["medit.mesh"]


@pytest.mark.parametrize("name", ["corner.1.node", "corner.1.ele", "corner.1"])
def test_what_tetgen_wrote_by_either_file_or_their_stem(name):
    mesh = jf.read_mesh(WRITTEN / name)
    assert (counts(mesh), mesh.volume) == ({"tet10": 1}, pytest.approx(1 / 6))
    assert sizes(mesh) == ({}, {"3d_9": 1}, {"2d_0": 1, "2d_5": 1, "2d_6": 2})
    np.testing.assert_allclose(area_vector(mesh, "2d_6"), [-0.5, -0.5, 0])
    assert_nodes_in_place(mesh)


@pytest.mark.parametrize(
    ("elements", "message"),
    [
        ("1 4 0 | 7 1 2 3 9", r"element 7 \(line 2 of m.ele\) names node 9"),
        ("2 4 0 | 1 1 2 3 4", "m.ele announces 2 elements but has 1"),
        ("1 4 0 | 1 1 2 x 4", "line 2 of m.ele: expected a number, not 'x'"),
        ("1 4 0 | 1 1 2 3", "line 2 of m.ele: expected an id and 4 nodes"),
        ("1 4 0 | 1 1 2 3.5 4", "line 2 of m.ele: ids must be whole numbers"),
        ("", "the header of m.ele"),
    ],
)
def test_faults_of_tetgen_files_are_named(read, tmp_path, elements, message):
    write(tmp_path / "m.node", TEXTS["pair.node"])
    with pytest.raises(jf.MeshError, match=message):
        read(elements, "m.ele")


def test_half_a_pair_names_the_other_half(read):
    with pytest.raises(jf.MeshError, match=r"no such file as m\.ele"):
        read(TEXTS["pair.node"], "m.node")


def test_medit_references_are_sets_by_dimension(read):
    assert sizes(read(MEDIT, "m.mesh")) == ({"0d_0": 4, "0d_4": 1}, {"3d_1": 1, "3d_2": 1}, {"2d_1": 1})


def test_an_unknown_medit_section_is_reported(read):
    mesh = read(MEDIT.replace("End", "Tetraedra | 1 | 1 2 3 5 1"), "m.mesh")
    assert mesh.repairs == ("the section Tetraedra is not read",)


def test_medit_prisms_and_pyramids(read):
    vertices = " | ".join(f"{' '.join(word)} 0" for word in ["000", "100", "110", "010", "001", "101", "111"])
    mesh = read(
        f"MeshVersionFormatted 1 | Dimension 3 | Vertices | 7 | {vertices}"
        " | Prisms | 1 | 1 2 3 5 6 7 0 | Pyramids | 1 | 1 3 7 5 4 0",
        "m.mesh",
    )
    assert (counts(mesh), mesh.volume) == ({"wedge6": 1, "pyramid5": 1}, pytest.approx(1 / 2 + 1 / 3))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MEDIT.replace("Tetrahedra | 2", "Tetrahedra | 1"), "line 19: there are more tetrahedra than the 1 announced"),
        (MEDIT.replace("4 5 2", "4 0 2"), r"element 2 \(line 19\) names node 0"),
        (MEDIT.replace("End", "HexahedraQ2 | 1 | End"), "HexahedraQ2, which is not supported"),
        (MEDIT.replace("Dimension | 3", "Dimension | 4"), "dimension 4"),
        ("MFEM mesh v1.0", "not a Medit text file"),
    ],
)
def test_faults_of_medit_files_are_named(read, text, message):
    with pytest.raises(jf.MeshError, match=message):
        read(text, "m.mesh")
