import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import pytest

import jaxfem as jf
from jaxfem.io.files import write_text
from jaxfem.io.manifest import MANIFEST
from jaxfem.io.results import results_folder
from tests.scenes import ROOT, contents

OLD = ROOT / "tests/formats/1"
USERS = {
    "material.toml": 'version = 1\n\n[material]\ntype = "CreepPlasticity"\nyoung = 1.0\n',
    "report.html": "<!DOCTYPE html><title>mine</title></html>",
    "summary.json": '{"version": 1, "ok": true}',
    "mesh.vtu": '<?xml version="1.0"?><VTKFile type="UnstructuredGrid"/>',
}


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def job(names, out="out", overwrite=False, resume=None, text="ours"):
    with results_folder(Path(out), "a", overwrite, resume) as folder:
        folder.reserve(names)
        for name in names:
            write_text(folder / name, text)
        folder.commit()


def visible(folder):
    return {name for name in contents(folder) if name != MANIFEST}


def test_commands_at_once_get_a_folder_each():
    together = Barrier(4, timeout=30)

    def claim(_):
        together.wait()
        with results_folder(None, "a", False) as folder:
            together.wait()
            return folder.path.name

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(claim, range(4))) == ["a", "a-2", "a-3", "a-4"]


@pytest.mark.parametrize("flags", [(False, None), (True, None), (False, "state.npz")])
def test_a_folder_in_use_is_refused(flags):
    with results_folder(Path("out"), "a", False) as folder:
        write_text(folder / "state.npz", "first")
        for _ in range(2):  # the first refusal must leave the lock in place
            with pytest.raises(jf.InputError, match="in use"):
                job(["state.npz"], "out", *flags)
    assert Path("out/state.npz").read_text() == "first"


def test_a_killed_job_leaves_no_lock_and_its_files_are_known():
    program = """
import os, pathlib, sys
from jaxfem.io.files import write_text
from jaxfem.io.results import results_folder
with results_folder(pathlib.Path(sys.argv[1]), "a", False) as folder:
    write_text(folder / "report.html", "killed")
    os._exit(9)
"""
    assert subprocess.run([sys.executable, "-c", program, Path("out").resolve()], cwd=ROOT).returncode == 9
    with Path("out", MANIFEST).open("a") as manifest:
        manifest.write('\n{"name": "cut sh')
    job(["run.png"], overwrite=True)
    assert visible("out") == {"run.png"}


def test_overwrite_removes_only_what_is_still_as_jaxfem_wrote_it():
    job(["material.toml", "fitted.toml", "fit.png"])
    Path("out/material.toml").write_text("mine")
    Path("out/report.html").write_text("mine")
    with pytest.raises(jf.InputError, match=r"would write over material\.toml, report\.html,"):
        job(["fit.png", "material.toml", "report.html"], overwrite=True)
    job(["run.png"], overwrite=True)
    assert visible("out") == {"material.toml", "report.html", "run.png"}


def test_a_file_that_the_user_adds_during_a_job_is_not_written_over():
    with pytest.raises(jf.InputError, match="would write over"), results_folder(Path("out"), "a", False) as folder:
        Path("out/report.html").write_text("mine")
        write_text(folder / "report.html", "ours")
    assert contents("out") == {"report.html": b"mine"}


def test_bad_input_that_is_found_late_loses_nothing_and_leaves_nothing():
    job(["journal.npz", "report.html"])
    for out in (Path("out"), Path("new/deep"), None):
        with pytest.raises(jf.InputError, match="late"), results_folder(out, "a", bool(out)) as folder:
            write_text(folder / "journal.npz", "other")
            raise jf.InputError("late")
    assert [each.name for each in Path().iterdir()] == ["out"]
    assert {Path("out", name).read_text() for name in ("journal.npz", "report.html")} == {"ours"}
    job([], overwrite=True)


def test_a_manifest_of_a_later_version_is_refused():
    job(["run.png"])
    Path("out", MANIFEST).write_text(json.dumps({"version": 2}))
    with pytest.raises(jf.InputError, match="its version is 2"):
        job(["run.png"], overwrite=True)


@pytest.mark.parametrize("old", [OLD, OLD / "run/out"])
@pytest.mark.parametrize("users", [None, *USERS])
def test_in_a_folder_with_no_manifest_our_files_are_told_from_the_users(old, users):
    shutil.copytree(old, "out", ignore=shutil.ignore_patterns("run", "fit"), copy_function=shutil.copyfile)
    if users:
        Path("out", users).write_text(USERS[users])
    with pytest.raises(jf.InputError, match="already holds results"):
        job(["run.png"])
    job(["run.png"], overwrite=True)
    assert visible("out") == {"run.png", users} - {None}


def test_with_no_manifest_a_config_that_was_edited_later_is_the_users():
    shutil.copytree(OLD, "out", ignore=shutil.ignore_patterns("run", "fit"), copy_function=shutil.copyfile)
    fitted = Path("out/fitted.toml")
    fitted.write_text(fitted.read_text().replace("stop = 0.2", "stop = 0.4"))
    os.utime(fitted, (time.time() + 600,) * 2)
    job(["run.png"], overwrite=True)
    assert visible("out") == {"run.png", "fitted.toml"}


def test_copies_of_our_files_alone_are_the_users():
    for file in (OLD / "material.toml", OLD / "run/out/mesh.vtu"):
        shutil.copy(file, ".")
    job(["run.png"], ".", overwrite=True)
    assert visible(".") == {"run.png", "material.toml", "mesh.vtu"}
