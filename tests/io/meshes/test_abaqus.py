import re

import numpy as np
import pytest

import jaxfem as jf
from tests.io.meshes.samples import CUBE, NODES, TET, area_vector, counts, face_points, sizes, write

PART = f"*Part, name=P | {NODES} | {TET} | *Nset, nset=tip | 4 | *Elset, elset=all | 1 | *End Part"
TWO = f"{NODES} | 5,1,1,1 | {TET} | 2,2,3,4,5"


def test_parts_with_the_same_ids_are_placed_by_their_instances(read):
    mesh = read(
        f"*Part,name=A | {NODES} | {TET} | *End Part | *Part,name=B | {NODES.replace('2,1,0,0', '2,2,0,0')} | {TET}"
        " | *End Part | *Assembly,name=all | *Instance,name=A-1,part=A | *End Instance"
        " | *Instance,name=B-1,part=B | 5,0,0 | *End Instance | *End Assembly"
    )
    assert (mesh.node_count, mesh.volume, mesh.points[:, 0].max()) == (8, pytest.approx(0.5), 7)


def test_a_set_on_the_second_block_is_the_second_element(read):
    mesh = read(f"{NODES} | 5,1,1,1 | {TET} | *Element,type=C3D4,elset=B | 2,2,3,4,5")
    assert mesh.cell_sets["B"].tolist() == [1]


def test_an_instance_is_moved_and_then_turned(read):
    mesh = read(f"{PART} | *Instance, name=I, part=p | 1., 0., 0. | 0,1,0, 0,1,5, 90. | *End Instance")
    np.testing.assert_allclose(mesh.points, [[1, 2, 0], [1, 3, 0], [0, 2, 0], [1, 2, 1]], atol=1e-15)


def test_sets_of_the_assembly_reach_into_instances(read):
    mesh = read(
        f'{PART} | *Assembly | *Instance, name=A, part=P | *End Instance | *Instance, name="B, 2", part=P | 3,0,0'
        " | *End Instance | *Node | 1, 9,9,9 | *Nset, nset=ref | 1, | *Nset, nset=n, instance=a | 1, tip"
        ' | *Nset, nset=N, instance="B, 2", generate | 1, 3, 2 | *Nset, nset=named | "B, 2.TIP", A.2, ref'
        ' | *Elset, elset=_s_S1, internal, instance="B, 2" | 1 | *Surface, type=ELEMENT, name=s | _s_S1, S1'
        " | *Element, type=SPRINGA, elset=spring | 1, A.4, 1 | *End Assembly"
    )
    members = {name: sorted(nodes.tolist()) for name, nodes in mesh.node_sets.items()}
    assert members == {
        "A.tip": [3],
        "B, 2.tip": [7],
        "ref": [8],
        "n": [0, 3, 4, 6],
        "named": [1, 7, 8],
        "spring": [3, 8],
    }
    assert (mesh.cell_sets["B, 2.all"].tolist(), mesh.nodes("s").tolist()) == ([1], [4, 5, 6])


def test_parts_without_instances_are_reported(read):
    assert read(PART).repairs == ("part 'P' has no instance, and is read where it lies",)
    mesh = read(f"{PART} | {PART.replace('=P', '=Q')} | *Instance, name=I, part=P | *End Instance")
    assert (mesh.node_count, mesh.repairs) == (4, ("part 'Q' has no instance, and is left out",))


def test_the_freedoms_of_the_syntax(read):
    mesh = read(
        "text before | *HEADING | 1, 2 | ** *NODE, |   * node , | nset = All | 1 | 2, 1.D0 | ** between |  | 3,,1.,"
        " | 4, 0, 0, +.1e1, 0., 0., 1. | *eLeMeNt, Type=c3d4h, | 7, 1, 2, | ** inside |  3, 4,"
        " | *Nset, nset=odd, GENERATE | 1, 999999999, 2 | *NSET, NSET=both, | ODD, 2 | *Nset, nset=ALL | 1, 0, 0"
        " | *Elset, elset=e | 7 | *Elset, elset=none | *Nset, nset=of_e, elset=E | *Node Print, nset=All | U"
    )
    np.testing.assert_array_equal(mesh.points, np.eye(4, 3, -1))
    assert sizes(mesh) == ({"All": 4, "odd": 2, "both": 3, "of_e": 4}, {"e": 1, "none": 0}, {})


def test_includes_stand_for_their_text(read, tmp_path):
    write(tmp_path / "sub dir/nodes.txt", "1,0,0,0 | 2,1,0,0 | *Include, input=more.txt")
    write(tmp_path / "sub dir/more.txt", "3,0,1,0")
    cells = write(tmp_path / "cells.txt", "1,1,2,3,4")
    deck = '*Node | *INCLUDE, INPUT="sub dir\\nodes.txt" | 4,0,0,1 | *Element, type=C3D4, input=cells.txt'
    assert read(deck).volume == pytest.approx(1 / 6)
    write(cells, "** first | 1,1,2,3,8")
    with pytest.raises(jf.MeshError, match=r"element 1 \(line 2 of cells.txt\) names node 8"):
        read(deck)


@pytest.mark.parametrize(("copies", "depth"), [(1, 40), (2, 20)])
def test_includes_are_limited(read, tmp_path, monkeypatch, copies, depth):
    monkeypatch.setattr("jaxfem.io.meshes.abaqus.cards.MOST_INCLUDES", 100)
    for level in range(depth):
        write(tmp_path / f"{level}.inp", " | ".join([f"*Include, input={level + 1}.inp"] * copies))
    write(tmp_path / f"{depth}.inp", "** the end")
    with pytest.raises(jf.MeshError, match="includes are limited to a depth of 32"):
        read("*Include, input=0.inp")


@pytest.mark.parametrize(
    ("system", "expected"),
    [
        ("5,6,7", [[5, 6, 7], [6, 6, 7], [5, 7, 7], [5, 6, 8]]),
        ("1,0,0, 1,3,9", [[1, 0, 0], [1, 1, 0], [0, 0, 0], [1, 0, 1]]),
        ("0,0,0, 0,2,0 | 0,5,5", [[0, 0, 0], [0, 1, 0], [0, 0, 1], [1, 0, 0]]),
    ],
)
def test_a_local_system_holds_until_the_next(read, system, expected):
    mesh = read(f"*System | {system} | {NODES} | *System | *Node | 5,1,2,3 | {TET}")
    np.testing.assert_allclose(mesh.points, [*expected, [1, 2, 3]], atol=1e-15)


def test_cylindrical_nodes(read):
    mesh = read(f"*Node, system=C | 1,0,0,0 | 2,1,0,0 | 3,1,90,0 | 4,0,0,1 | {TET}")
    np.testing.assert_allclose(mesh.points, np.eye(4, 3, -1), atol=1e-15)


@pytest.mark.parametrize(
    ("element", "nodes", "faces"),
    [
        ("C3D4", "1245", "123 142 243 341"),
        ("C3D5", "12345", "1234 152 253 354 451"),
        ("DC3D6", "124568", "123 465 1254 2365 3146"),
        ("C3D8RH", "12345678", "1234 5876 1562 2673 3784 4851"),
        ("C3D8I", "56781234", "1234 5876 1562 2673 3784 4851"),  # mirrored
    ],
)
def test_faces_are_numbered_as_in_the_manual(read, element, nodes, faces):
    surfaces = " | ".join(f"*Surface, name=f{number} | 1, s{number}" for number in range(1, len(faces.split()) + 1))
    mesh = read(f"{CUBE} | *Element, type={element} | 1,{','.join(nodes)} | {surfaces}")
    for number, corners in enumerate(faces.split(), 1):
        assert mesh.nodes(f"f{number}").tolist() == sorted(int(nodes[int(corner) - 1]) - 1 for corner in corners)


def test_the_nodes_in_the_faces_of_a_27_node_brick(read):
    positions = (
        "000 200 220 020 002 202 222 022 100 210 120 010 102 212 122 012 001 201 221 021 111 110 112 101 211 121 011"
    )
    nodes = " | ".join(f"{number},{','.join(at)}" for number, at in enumerate(positions.split(), 1))
    mesh = read(f"*Node | {nodes} | *Element, type=C3D27R | 1,{','.join(map(str, range(1, 28)))}")
    np.testing.assert_array_equal(mesh.points[mesh.cells["hex27"][0]], jf.Basis.named("hex27").nodes + 1)


def test_surfaces_of_every_kind(read):
    mesh = read(
        f"{TWO} | *Element, type=S3R, elset=skin | 3,1,2,3 | *Elset, elset=both | 1,2 | *Nset, nset=n | 1,2"
        " | *Surface, name=free | both, | *Surface, name=first | 1, S3 | *Surface, name=second | 2, S1"
        " | *Surface, name=on_skin | skin, SPOS | *Surface, type=NODE, name=n | n, 1. | 4"
        " | *Surface, type=SEGMENTS, name=rigid | START, 0, 0 | *Tie, name=t | first, second",
        ignore=["*TIE"],
    )
    assert sizes(mesh) == (
        {"n": 2, "n_surface": 3},
        {"both": 2},
        {"free": 6, "first": 1, "second": 1, "skin": 1, "on_skin": 1},
    )
    np.testing.assert_allclose([area_vector(mesh, "first"), -area_vector(mesh, "second")], np.full((2, 3), 0.5))
    assert not face_points(mesh, "n_surface")[0][:, 1].any()
    assert counts(mesh) == {"tet4": 2}
    assert [repair.split()[0] for repair in mesh.repairs] == ["surface", "*TIE"]


@pytest.mark.parametrize(
    ("text", "name", "line"),
    [
        ("*Tie, name=t | a, b", "*TIE", 8),
        ("*Equation | 2 | 1,1,1., 2,1,-1.", "*EQUATION", 8),
        ("*RigidBody, nset=a, ref node=1", "*RIGID BODY", 8),
        ("*Node | 5 | *Coupling, ref node=5, surface=s | *Kinematic", "*COUPLING", 10),
        ("*Coupling, ref node=4, surface=s | *Distributing", "*COUPLING", 8),
        ("*Node | 5" + 2 * " | *Coupling, ref node=5, surface=s | *Distributing", "*COUPLING", 10),
        ("*Embedded Element, host elset=a | b", "*EMBEDDED ELEMENT", 8),
        ("*Step | *Contact Pair, interaction=i | a, b", "*CONTACT PAIR", 9),
        ("*MPC | PIN, 1, 2", "*MPC", 8),
        ("*Element, type=S3R, elset=skin | 2,1,2,3 | *Shell Section, elset=SKIN | 0.1", "S3R", 10),
        ("*Element, type=T3D2, elset=bar | 2,1,2 | *Solid Section, elset=bar | 0.1", "T3D2", 10),
        ("*Element, type=CPS3, elset=sheet | 2,1,2,3 | *Solid Section, elset=sheet", "CPS3", 10),
        ("*Element, type=B31, elset=b | 2,1,2 | *Beam Section, elset=b, section=CIRC | 0.1", "B31", 10),
        ("*Element, type=SPRINGA, elset=s | 2,1,2 | *Spring, elset=s | | 10.", "SPRINGA", 10),
        ("*Element, type=MASS, elset=m | 2,1 | *Mass, elset=m | 10.", "MASS", 10),
    ],
)
def test_what_a_mesh_cannot_hold_is_refused_unless_it_is_ignored(read, text, name, line):
    deck = f"{NODES} | {TET} | {text}"
    for ignore in ([], ["*FASTENER"]):
        with pytest.raises(jf.MeshError, match=rf"m.inp: {re.escape(name)}[ A-Za-z*]* \(line {line}\) would not"):
            read(deck, ignore=ignore)
    assert read(deck, ignore=[name.lower().strip("*")]).repairs[0].startswith(name)


def test_what_joins_nothing_is_read(read):
    mesh = read(
        f"{CUBE} | 9,5,5,5 | *Element, type=SC8R, elset=all | 1,1,2,3,4,5,6,7,8 | *Shell Section, elset=all"
        " | *Element, type=CPS4, elset=top | 2,5,6,7,8 | *Coupling, ref node=9, surface=top | *Distributing"
    )
    assert mesh.repairs[0].startswith("*COUPLING (line 16) only spreads a load")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,0,0,0", "there are no keywords"),
        (f"{NODES} | *Element,type=C3D4 | 1,1,2,3 | 2,1,2,3,4", r"element 1 \(line 7\) does not have the 4 nodes"),
        (f"{NODES} | {TET} | 2,1,2", r"element 2 \(line 8\) does not have the 4 nodes"),
        (f"{NODES} | {TET} | 1,1,2,4,3", "element 1 is defined twice"),
        (f"{NODES} | 4,1,1,1 | {TET}", "node 4 is defined twice"),
        (f"{NODES} | 5,<width>,0,0 | {TET}", "line 6: expected a number, not '<width>'"),
        (f"{NODES} | *Element,type=COH3D8 | 12,1,2,3,4,1,2,3,4", r"element 12 \(line 7\) is of type COH3D8"),
        (f"{CUBE} | *Element,type=AC3D8 | 1,1,2,3,4,5,6,7,8", r"\(line 11\) is of type AC3D8, an acoustic"),
        (f"{CUBE} | *Element,type=EC3D8R | 1,1,2,3,4,5,6,7,8", "EC3D8R, an Eulerian"),
        (f"{CUBE} | *Element,type=FC3D8 | 1,1,2,3,4,5,6,7,8", "FC3D8, a fluid"),
        (f"{CUBE} | *Element,type=F3D8 | 1,1,2,3,4,5,6,7,8", "F3D8, a fluid"),
        (f"{NODES} | *Element | 1,1,2,3,4", r"line 6: \*ELEMENT needs TYPE="),
        (f"{NODES} | *Element,type=C3D4,offset=3 | 1,1,2,3,4", "parameter OFFSET"),
        (f"{NODES} | *Element,type=CPS3 | 1,1,2,4", "no solid cells, only triangle"),
        (f"{NODES} | {TET} | *Ngen | 1,4", r"line 8: \*NGEN makes or moves"),
        (f"{NODES} | {TET} | *Nmap, nset=a, type=scale", r"\*NMAP makes or moves"),
        (f"*Node, system=S | 1,1,0,0 | {TET}", "only SYSTEM=R and SYSTEM=C"),
        (f"{NODES} | {TET} | *Nset,nset=a | 1 | 2,7", "line 10: node 7 does not exist"),
        (f"{NODES} | {TET} | *Nset,nset=top | 1 | *Nset,nset=b | tip", "unknown node set 'tip'; did you mean 'top'"),
        (f"{NODES} | {TET} | *Nset,nset=a,generate | 1,4,0", "line 9: GENERATE needs"),
        (f"{NODES} | {TET} | *Surface,name=s | 1,S5", "element 1 has no face 'S5'"),
        (f"*Part,name=P | {NODES} | {TET}", r"line 1: \*PART has no \*END PART"),
        (f"{PART} | *Instance,name=I,part=Q | *End Instance", "unknown part 'Q'"),
        (f"{PART} | *Instance,name=I,library=old,instance=I | *End Instance", "parameter INSTANCE"),
        (f"{PART} | *Instance,name=I,part=P | 0,0,0 | 1,1,1,1,1,1,90 | *End Instance", "do not define an axis"),
        (f"{PART.replace('2,3,4', '2,3,6')} | *Instance,name=I,part=P | *End Instance", "I.1 .* names node I.6"),
        ("*Include, input=m.inp", "line 1: m.inp includes itself"),
        ("*Include, input=gone.inp", "line 1: there is no such file as gone.inp"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(jf.MeshError, match=message):
        read(text)
