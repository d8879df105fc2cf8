import numpy as np
import pytest

import jaxfem as jf
from jaxfem.mesh.geometry import cell_centres


def test_joined_parts_keep_their_sets():
    slab = jf.box((2, 2, 1), (2, 2, 1), "hex8").with_sets(face_sets={"top": jf.OnPlane((0, 0, 1), (0, 0, 1))})
    parts = {"a": slab, "b": jf.moved(jf.box(element="tet10"), (0, 0, 1)), "c": jf.moved(slab, (0, 0, 2))}
    mesh = jf.join(parts)
    assert mesh.node_count == sum(part.node_count for part in parts.values())
    assert mesh.bodies.max() == 2
    assert mesh.volume == pytest.approx(9)
    heights = cell_centres(mesh.exact_points, mesh.cells)[:, 2]
    for level, name in enumerate(parts):
        assert np.array_equal(mesh.cell_sets[name], np.flatnonzero(np.floor(heights) == level))
        assert np.allclose(mesh.exact_points[mesh.nodes(f"{name}.zmin"), 2], level)
    (top,) = mesh.faces("c.top")
    assert len(top.cells) == 4
    assert np.allclose(mesh.exact_points[top.cells, 2], 3)


def test_a_config_joins_and_moves_parts(tmp_path):
    (tmp_path / "two.toml").write_text("""
        units = { length = "mm", force = "N", time = "s" }
        material = { type = "Elastic", young = 1, poisson = 0, density = 1 }
        integrator = "Newmark"
        times = [0, 1]
        [mesh]
        type = "join"
        parts.block = { type = "box" }
        parts.bar = { type = "box", size = [3, 1, 1], turn = [0, 0, "90 deg"], shift = [0, 0, "1 cm"] }
    """)
    mesh = jf.read_config(tmp_path / "two.toml").model.mesh
    end = mesh.exact_points[mesh.nodes("bar.xmax")]
    assert np.allclose([end.min(axis=0), end.max(axis=0)], [[-1, 3, 10], [0, 3, 11]])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: jf.join([jf.box()]), "must map a name"),
        (lambda: jf.join({"a.b": jf.box()}), "without a dot"),
        (lambda: jf.join({"a": "part.msh"}), "must be a mesh"),
        (lambda: jf.moved(jf.box(), shift=1), "shift must be a vector"),
    ],
)
def test_bad_parts_are_refused(make, message):
    with pytest.raises(jf.MeshError, match=message):
        make()
