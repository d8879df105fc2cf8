"""Jobs in this process, so that they share their compiled programs."""

import io
import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridReader

import jaxfem as jf
from jaxfem.cli import recording
from jaxfem.cli.fit_job import fit_job
from jaxfem.cli.job import Job
from jaxfem.cli.run_job import run_job
from jaxfem.cli.terminal import Terminal
from tests.scenes import ROOT, contents

LONGER = "times=[0, 0.01, 0.02, 0.03]"
FIT = [
    "experiments.pull={type='StressStrain', measure='true', path='pull.csv', strain='strain', stress='stress'}",
    "fit={start={material.young=2e4}, starts=1}",
]
FIT_FILES = {"summary.json", "material.toml", "fitted.toml", "predictions.csv", "report.html", "fit.png"}


@pytest.fixture(autouse=True)
def version(request, tmp_path, monkeypatch):
    """A block in free fall, with the folder `out` as that version of the formats left it."""
    number = getattr(request, "param", 2)
    shutil.copytree(ROOT / f"tests/formats/{number}/run", tmp_path, dirs_exist_ok=True, copy_function=shutil.copyfile)
    monkeypatch.chdir(tmp_path)
    Path("pull.csv").write_text(
        "strain,stress\n" + "".join(f"{k / 1000},{10 * k + (-1) ** k / 100}\n" for k in range(9))
    )
    return number


def start(work, *overrides, out="out", overwrite=False, resume=False, as_json=False):
    work(Job(Path("block.toml"), list(overrides), Terminal(as_json)), Path(out), overwrite, resume, False)


def edit(name, old, new):
    assert old in Path(name).read_text()
    Path(name).write_text(Path(name).read_text().replace(old, new))


def summary(folder):
    return json.loads(Path(folder, "summary.json").read_text())


@pytest.mark.parametrize("version", [1, 2, 3, 4], indirect=True)
def test_a_stored_run_loads_and_goes_on_whatever_the_configs_version_key():
    edit("block.toml", "version = 1\n", "")
    state = jf.load_state("out/state.npz", jf.read_config("block.toml").model)
    np.testing.assert_allclose(state.displacement[:, 2], -5 * 0.02**2)
    start(run_job, LONGER, resume=True)
    table = np.loadtxt("out/observables.csv", delimiter=",", skiprows=1)
    np.testing.assert_allclose(table[:, -1], -5 * np.array([0, 0.01, 0.02, 0.03]) ** 2)
    start(run_job, LONGER, "mesh.devices=1", resume=True)


@pytest.mark.parametrize("version", [1, 2], indirect=True)
@pytest.mark.parametrize(
    ("name", "old", "new", "part"),
    [
        ("block.inp", "top\n4, 5, 6", "top\n1, 2, 3", "node set 'top'"),
        ("block.inp", "1, S3", "1, S4", "face set 'side'"),
        ("block.inp", "ELSET=all", "ELSET=every", "cell set 'all'"),
        ("block.inp", "6, 0, 1, 1", "6, 0, 1, 1.1", "mesh points"),
        ("block.inp", "1, 1, 2, 3, 4, 5, 6", "1, 2, 3, 1, 5, 6, 4", "mesh cells"),
        ("block.toml", '"small"', '"corotational"', "material"),
        ("block.toml", "-10]", "-9]", "conditions"),
        ("block.toml", "0.01,", "0.015,", "earlier times"),
        ("block.toml", ", 0.02]", "]", "earlier times"),
    ],
)
def test_another_problem_is_not_resumed(version, name, old, new, part):
    before = contents("out")
    edit(name, old, new)
    with pytest.raises(jf.InputError, match=part if version == 2 else "another config"):
        start(run_job, resume=True)
    assert contents("out") == before


def test_a_material_file_counts_by_what_it_holds():
    Path("m.toml").write_text('material = {type="Elastic", young=10000, poisson=0, density=1, kinematics="small"}')
    start(run_job, "material={path='m.toml'}", resume=True)
    edit("m.toml", "10000", "10001")
    with pytest.raises(jf.InputError, match="changed: material"):
        start(run_job, "material={path='m.toml'}", resume=True)


def test_a_run_leaves_the_users_files_and_a_fit_that_needs_their_names_is_refused():
    for name in ("material.toml", "report.html"):
        Path(name).write_text("mine")
    start(run_job, out=".", overwrite=True)
    before = contents(".")
    assert before["material.toml"] == before["report.html"] == b"mine"
    with pytest.raises(jf.InputError, match=r"would write over material\.toml, report\.html,"):
        start(fit_job, *FIT, out=".", overwrite=True)
    assert contents(".") == before


@pytest.mark.parametrize("version", [1], indirect=True)
def test_overwriting_loses_nothing_to_input_that_is_found_bad_on_compiling(monkeypatch):
    def refuse(*_, **__):
        raise jf.InputError("late")

    before = contents("out")
    monkeypatch.setattr(recording, "frames", refuse)
    with pytest.raises(jf.InputError, match="late"):
        start(run_job, overwrite=True)
    assert contents("out") == before


def test_a_fit_is_on_the_disk_before_it_is_shown_and_outlasts_an_interrupted_run(monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    shown = []
    monkeypatch.setattr(Terminal, "table", lambda *_: shown.append(set(contents("fit"))))
    monkeypatch.setattr(recording, "frames", interrupt)
    with pytest.raises(KeyboardInterrupt):
        start(fit_job, *FIT, out="fit")
    assert shown[0] >= FIT_FILES
    assert summary("fit")["fit"]["values"]["material.young"] == pytest.approx(1e4, rel=1e-3)
    assert "did not finish" in summary("fit")["error"]


def test_a_picture_that_fails_costs_no_other_result(monkeypatch):
    monkeypatch.setattr(jf.plot, "draw_fit", lambda *_: 1 / 0)
    with pytest.raises(jf.JaxfemError, match=r"fit\.png could not be written"):
        start(fit_job, *FIT, out="fit")
    assert FIT_FILES - set(contents("fit")) == {"fit.png"}
    assert summary("fit")["fit"]["converged"]
    assert summary("fit")["frames"] == 3


def test_the_frames_strain_is_in_the_axes_of_their_stress():
    """A cube is stretched along x and turned about z, so that x comes to lie along y."""
    settings = ["mesh={type='box', element='hex8'}", "observe={}", "material.kinematics=corotational", "times=[0, 1]"]
    moves = []
    for x, y in np.ndindex(2, 2):  # the edge at (x, y) goes to (-y, 1.1 x)
        settings.append(f"mesh.node_sets.e{x}{y}={{type='InBox', lower=[{x}, {y}, 0], upper=[{x}, {y}, 1]}}")
        ramp = "{{times=[0, 1], values=[0, {}]}}".format
        moves.append(f"{{type='Prescribed', set='e{x}{y}', x={ramp(-y - x)}, y={ramp(1.1 * x - y)}, z=0}}")
    start(run_job, *settings, f"conditions=[{', '.join(moves)}]", out="turned")
    reader = vtkXMLUnstructuredGridReader(file_name="turned/frames/00001.vtu")
    reader.Update()
    for data in (reader.GetOutput().GetCellData(), reader.GetOutput().GetPointData()):
        for name, value in {"strain": 0.1, "stress": 1e3}.items():
            found = vtk_to_numpy(data.GetArray(name))[0]
            np.testing.assert_allclose(found / value, np.diag([0, 1, 0]).ravel(), atol=1e-9)


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_any_text_is_printed_in_any_encoding(monkeypatch, encoding):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(printed := io.BytesIO(), encoding))
    Terminal(False).table(["σ", "unit"], [["7.85e-09", "N·s²/mm⁴"]])
    assert b"N*s^2/mm^4" in printed.getvalue()
    start = printed.tell()
    Terminal(True).summary({"σ": "mm⁴"})
    assert json.loads(printed.getvalue()[start:]) == {"σ": "mm⁴"}


@pytest.mark.parametrize("as_json", [False, True])
def test_a_closed_pipe_stops_nothing(monkeypatch, as_json):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as pipe:
        monkeypatch.setattr(sys, "stdout", pipe)
        start(run_job, overwrite=True, as_json=as_json)
    assert summary("out")["ok"]
    assert Path("out/run.png").exists()
