"""What `jaxfem run` says of its mesh, and the key that improves it."""

import json
import xml.etree.ElementTree as ElementTree

import numpy as np
import pytest

import jaxfem as jf
from tests.scenes import called

CANTILEVER = """
mesh = { type = "box", size = [100, 10, 10], divisions = [10, 1, 1], element = "tet4" }
material = { type = "Elastic", young = 2e5, poisson = 0 }
integrator = "LinearStatic"
times = [0, 1, 2]
conditions = [
    { type = "Fixed", set = "xmin" },
    { type = "NodalForces", set = "xmax", array = { times = [0, 1, 2], values = [[0, 0, 0], [0, 0, 25], [0, 0, 0]] } },
]
"""
DEFLECTION = 100 * (4e6 / 1e2 + 2.4 * 100) / (2e5 * 100)  # Timoshenko's


@pytest.fixture
def config(tmp_path):
    (tmp_path / "beam.toml").write_text(CANTILEVER)
    return tmp_path / "beam.toml"


def test_linear_tets_in_bending_are_called_too_coarse_and_one_key_mends_them(config):
    def run(name, *flags):
        done = called("run", config, "--out", name, *flags, cwd=config.parent)
        assert done.returncode == 0, done.stderr
        return json.loads((config.parent / name / "summary.json").read_text()), done.stdout + done.stderr

    summary, said = run("coarse")
    estimate = summary["error_estimate"]
    assert estimate["energy"] == pytest.approx(1 - summary["peak_displacement"] / DEFLECTION, rel=0.2)
    assert (estimate["verdict"], estimate["time"]) == ("too coarse", 1)
    assert estimate["worst_at"][0] < 10  # at the clamp
    assert "the mesh is too coarse" in said
    assert "--set refine=1 raises the order" in said
    frame = ElementTree.parse(config.parent / "coarse" / "frames" / "00001.vtu")
    assert frame.find(".//CellData/DataArray[@Name='error_estimate']") is not None

    summary, said = run("fine", "--set", "refine=1")
    assert summary["mesh"]["cells"] == {"tet10": 60}
    assert summary["peak_displacement"] == pytest.approx(DEFLECTION, rel=0.01)
    assert summary["error_estimate"]["energy"] < 0.005
    assert "the mesh is fine" in said


BEAM_UNDER_A_ROLLER = """
material = { type = "Elastic", young = 2e5, poisson = 0.3 }
integrator = "QuasiStatic"
times = [0, 1]
substeps = 1
mesh = { type = "box", size = [120, 10, 5], divisions = [11, 1, 1], element = "hex8" }
conditions = [
  { type = "Fixed", set = "xmin" },
  { type = "Fixed", set = "xmax" },
  { type = "RigidCylinder", point = { times = [0, 1], values = [[60, 0, 10], [60, 0, 9]] }, axis = [0, 1, 0], radius = 5 },
]
"""  # noqa: E501


def test_a_roller_in_the_middle_of_a_long_face_shows_a_rough_mesh(tmp_path):
    (tmp_path / "beam.toml").write_text(BEAM_UNDER_A_ROLLER)
    done = called("run", "beam.toml", "--out", "out", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    estimate = json.loads((tmp_path / "out" / "summary.json").read_text())["error_estimate"]
    assert (estimate["verdict"], estimate["worst_cell"]) == ("rough", 5)


def test_the_summary_has_the_stress_on_the_surface_of_a_bent_beam(config):
    done = called("run", config, "--out", "out", "--set=mesh.element=hex8", "--set=times=[0, 1]", cwd=config.parent)
    assert done.returncode == 0, done.stderr
    summary = json.loads((config.parent / "out" / "summary.json").read_text())
    assert summary["largest_von_mises"] == pytest.approx(100 * 100 * 6 / 10**3, rel=0.06)


def test_bricks_are_raised_to_cells_that_do_not_lock_in_a_thin_plate(config):
    assert list(jf.read_config(config, ["refine=1", "mesh.element=hex8"]).model.mesh.cells) == ["hex27"]


def test_further_levels_halve_the_cells_and_keep_the_load(config):
    model = jf.read_config(config, ["refine=2", "integrator=Explicit", "material.density=1"]).model
    assert len(model.mesh.cells["tet10"]) == 8 * 60
    np.testing.assert_allclose(model.conditions[1].array.values[1].sum(axis=0), [0, 0, 100])


@pytest.mark.parametrize(
    ("levels", "message"), [("-1", "whole number"), ("true", "whole number"), ("15", "GB of memory")]
)
def test_a_bad_refine_is_named(config, levels, message):
    with pytest.raises(jf.ConfigError, match=f"refine.*{message}"):
        jf.read_config(config, [f"refine={levels}"])
