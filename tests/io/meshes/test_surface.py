import sys

import pytest

import jaxfem as jf
from tests.io.meshes.samples import CUBE_OBJ, TET_STL


def test_a_closed_surface_is_filled_and_leaves_no_file(read, tmp_path, monkeypatch, capfd):
    pytest.importorskip("pytetwild", reason="the extra 'surface' is not installed")
    monkeypatch.chdir(tmp_path)
    inside_out = CUBE_OBJ.replace(" 1 | v", " -0.02 | v")
    assert read(inside_out, "m.obj", scale=10).volume == pytest.approx(20, rel=0.005)
    assert ([path.name for path in tmp_path.iterdir()], capfd.readouterr().out) == (["m.obj"], "")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("m.stl", TET_STL, 'needs the extra "surface"'),
        ("m.stl", TET_STL.upper(), 'needs the extra "surface"'),
        ("m.obj", CUBE_OBJ, 'needs the extra "surface"'),
        ("m.obj", CUBE_OBJ.replace(" | f 1 4 3 2", ""), r"not closed: 4 edges border a gap, such as the one from \("),
        ("m.obj", CUBE_OBJ.replace("1 4 3 2", "2 3 4 1"), "face opposite ways along 4 edges"),
        ("m.obj", CUBE_OBJ.replace("1 4 3 2", "1 4 3 9"), "line 11: a face needs three or more vertices that exist"),
        ("m.obj", CUBE_OBJ.replace(" 1 | v", " 0 | v"), "encloses no volume"),
        ("m.stl", TET_STL[:-12], "neither a whole binary STL file nor text"),
        ("m.stl", TET_STL.replace("0.0 1.0 0.0", "0.0 1,0 0.0"), "line 5: expected a number"),
    ],
)
def test_faults_are_named(read, monkeypatch, name, text, message):
    monkeypatch.setitem(sys.modules, "pytetwild", None)
    with pytest.raises(jf.MeshError, match=message):
        read(text, name)
