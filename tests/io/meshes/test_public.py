import numpy as np
import pytest

import jaxfem as jf
from jaxfem.cli.mesh_job import describe
from tests.io.meshes.public import PUBLIC

STEEL = jf.Elastic(2e5, 0.3, density=1)


@pytest.mark.parametrize("name", PUBLIC)
def test_counts_sets_and_volume(public_data, name):
    found, facts = describe(jf.read_mesh(public_data(f"meshes/{name}"))), PUBLIC[name]
    assert (found["nodes"], found["cells"], found["bodies"]) == (facts.nodes, facts.cells, facts.bodies)
    assert found["volume"] == pytest.approx(facts.volume, rel=1e-5)
    for kind in ("node_sets", "cell_sets", "face_sets"):
        assert found[kind] == dict(getattr(facts, kind))
    mirrored = [repair for repair in found["repairs"] if "mirrored" in repair]
    assert mirrored == [f"mirrored cells reordered: {facts.mirrored}"] * bool(facts.mirrored)


def test_an_instance_is_where_it_was_moved(public_data):
    bounds = describe(jf.read_mesh(public_data("meshes/wedge_element.inp")))["bounds"]
    np.testing.assert_allclose([bounds["min"], bounds["max"]], [[8.275, 0, 0], [9.525, 1.6, 1]])


def test_a_condition_on_a_group_without_elements_is_an_error(public_data):
    with pytest.raises(jf.MeshError, match="'top' is empty"):
        jf.Model(jf.read_mesh(public_data("meshes/shock.msh")), STEEL, [jf.Fixed("top")])
