import json

import numpy as np
import pytest
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridReader

import jaxfem as jf
from tests.scenes import called

YOUNG, DENSITY = 2e5, 8e-9
BEAM = np.sqrt(YOUNG / DENSITY / 12) / (2 * np.pi * 100**2)  # a frequency over (kL)², for 100 × 1
FREE = np.array([4.730041, 7.853205, 10.995608])
COLUMN = """
units = { length = "mm", force = "N", time = "s" }
mesh = { type = "rectangle", size = [100, 1], divisions = [50, 1] }
section = "plane_stress"
material = { type = "Elastic", young = "200 GPa", poisson = 0, density = "8000 kg/m^3" }
conditions = [{ type = "Fixed", set = "xmin" }, { type = "Force", set = "xmax", vector = [-2, 0] }]
"""
CRITICAL = np.pi**2 * YOUNG / 48 / 100**2


def strip(cells, conditions=()):
    steel = jf.Elastic(1.5e5, 0, density=DENSITY)
    mesh = jf.rectangle((100, 1), (cells, 1)).with_sets({"left": jf.Nearest((0, 0.5, 0))})
    return jf.Model(mesh, steel, conditions, section="plane_stress")


def run(folder, text):
    (folder / "column.toml").write_text(COLUMN + text)
    return called("run", "column.toml", "--out", "out", "--json", cwd=folder)


def test_the_command_writes_factors_frequencies_and_shapes(tmp_path):
    done = run(tmp_path, "buckling = { count = 2 }\nmodes = 2")
    assert done.returncode == 0, done.stderr
    summary = json.loads(done.stdout)
    np.testing.assert_allclose(summary["buckling_factors"], CRITICAL / 2 * np.array([1, 9]), rtol=0.002)
    np.testing.assert_allclose(summary["frequencies"], BEAM * np.array([1.875104, 4.694091]) ** 2, rtol=0.002)
    reader = vtkXMLUnstructuredGridReader(file_name=str(tmp_path / "out/buckling.vtu"))
    reader.Update()
    x = vtk_to_numpy(reader.GetOutput().GetPoints().GetData())[:, 0]
    shape = vtk_to_numpy(reader.GetOutput().GetPointData().GetArray("mode 1"))
    np.testing.assert_allclose(shape[:, 1], 1 - np.cos(np.pi * x / 200), atol=1e-3)
    assert all((tmp_path / "out" / name).stat().st_size > 5000 for name in ("modes.vtu", "modes.png", "buckling.png"))


@pytest.mark.long
def test_a_config_runs_an_imperfect_column_and_finds_its_modes_under_load(tmp_path):
    text = 'imperfection = { amplitude = "10 um" }\nmodes = 1\nintegrator = "QuasiStatic"\ntimes = [0, 1]'
    summary = json.loads(run(tmp_path, text).stdout)
    share = 2 / CRITICAL
    assert summary["final_displacement"] == pytest.approx(0.01 * share / (1 - share), rel=0.02)
    assert summary["frequencies"][0] == pytest.approx(BEAM * 1.875104**2 * np.sqrt(1 - share), rel=0.03)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("modes = { cuont = 2 }", "modes: .*cuont"),
        ("buckling = 0", "buckling: count must be"),
        ('modes = 2\nintegrator = "QuasiStatic"', "'times' is missing"),
        ('modes = 2\nimperfection = { amplitude = "1 kg" }', "imperfection.amplitude"),
        ('modes = 2\nimperfection = { amplitude = 1, shapes = "bent" }', "imperfection: .*bent"),
    ],
)
def test_a_faulty_config_is_named(text, message, tmp_path):
    (tmp_path / "column.toml").write_text(COLUMN + text)
    with pytest.raises(jf.ConfigError, match=message):
        jf.read_config(tmp_path / "column.toml")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"frequency": [0, 500]}, "must be above 0"),
        ({"frequency": [500, 300]}, "must rise"),
        ({"frequency": [300, 500], "mode": [1, 2.5]}, "whole number from 1"),
        ({"frequency": [300, 500], "mode": [1]}, "mode has 1 rows"),
    ],
)
def test_faulty_resonances_are_named(arguments, message):
    with pytest.raises(jf.InputError, match=message):
        jf.predict(jf.Resonances(**arguments), strip(4))


@pytest.mark.long
def test_a_free_bars_modulus_is_found_on_a_coarse_mesh_with_an_honest_interval():
    measured = BEAM * FREE**2 * (1 + 0.002 * np.array([1, -1.2, 0.4]))
    result = jf.fit(jf.Resonances(measured), strip(8), {"material.young": 1.5e5})
    assert result.refinements[0].values["material.young"] < 0.95 * YOUNG
    low, high = result.intervals["material.young"]
    assert 0.97 * YOUNG < low < YOUNG < high < 1.03 * YOUNG


@pytest.mark.long
def test_a_tension_is_found_from_the_resonances_of_a_taut_strip():
    orders = np.array([1, 2, 4])
    measured = np.sqrt((BEAM * (orders * np.pi) ** 2) ** 2 + (orders / 200) ** 2 * 150 / DENSITY)
    held = [jf.Fixed("xmin", "y"), jf.Fixed("xmax", "y"), jf.Fixed("left", "x")]
    model = strip(100, [*held, jf.Force("xmax", (50, 0))])
    start = {"material.young": 1.5e5, "conditions.3.vector.0": 50.0}
    result = jf.fit(jf.Resonances(measured, orders), model, start, discretisation="as_given", starts=1)
    np.testing.assert_allclose(list(result.values.values()), [YOUNG, 150], rtol=0.015)
