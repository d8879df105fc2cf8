import json

import numpy as np
import pytest
from matplotlib.image import imread
from typer.testing import CliRunner

import jaxfem as jf
from jaxfem.cli.app import app
from jaxfem.plot.sets import MOST_PANELS, draw_sets
from tests.io.meshes.samples import CUBE, write

NAME = r"[red]$\oops$ <&>"
DECK = (
    f"{CUBE} | 9,50,50,50 | *Element,type=C3D8,elset=all | 1,5,6,7,8,1,2,3,4 | *Nset,nset={NAME} | 1,2"
    " | *Elset,elset=none | *Surface,name=top\x1b[2J | 1,S1"
)


def mesh_command(*arguments):
    return CliRunner().invoke(app, ["mesh", *map(str, arguments)])


def test_json_is_alone_on_standard_output(tmp_path):
    done = mesh_command(write(tmp_path / "m.inp", DECK), "--json", "--scale", 2)
    assert json.loads(done.stdout) == {
        "file": str(tmp_path / "m.inp"),
        "scale": 2,
        "nodes": 9,
        "dimension": 3,
        "cells": {"hex8": 1},
        "volume": pytest.approx(8),
        "bounds": {"min": [0, 0, 0], "max": [2, 2, 2]},
        "bodies": 1,
        "node_sets": {NAME: 2},
        "cell_sets": {"all": 1, "none": 0},
        "face_sets": {"top\x1b[2J": 1},
        "quality": {"worst": pytest.approx(1), "worst_at": [1, 1, 1], "median": pytest.approx(1), "poor_cells": 0},
        "repairs": ["mirrored cells reordered: 1", "nodes in no cell, kept at rest: 1"],
    }


def test_names_stay_text_in_the_report_and_the_picture(tmp_path):
    done = mesh_command(write(tmp_path / "m.inp", DECK), "--draw", tmp_path / "new/sets.png")
    assert done.exit_code == 0, done.output
    for text in (NAME, r"top\x1b[2J", "1 hex8", "[0, 1] × [0, 1] × [0, 1]", "mirrored cells reordered: 1", "empty"):
        assert text in done.stdout
    red, _, blue, _ = np.moveaxis(imread(tmp_path / "new/sets.png"), -1, 0)
    assert np.sum(red > blue + 0.3) > 1000 < np.sum(blue > red + 0.3)


@pytest.mark.parametrize(("count", "title"), [(0, ""), (MOST_PANELS + 1, "the first 24 of 25 sets")])
def test_a_picture_has_from_one_panel_to_a_limit(count, title):
    mesh = jf.Mesh(np.eye(4, 3, -1), {"tet4": [[0, 1, 2, 3]]}, {f"n{index}": [0] for index in range(count)})
    figure = draw_sets(mesh)
    assert (len(figure.axes), figure.get_suptitle()) == (np.clip(count, 1, MOST_PANELS), title)


@pytest.mark.parametrize(
    ("options", "message"),
    [([], "names node 9"), (["--scale", "0"], "scale must be"), (["--draw", "sets.doc"], "--draw takes")],
)
def test_bad_input_gives_one_line(tmp_path, options, message):
    done = mesh_command(write(tmp_path / "m.inp", f"{CUBE} | *Element,type=C3D4 | 1,1,2,3,9"), "--json", *options)
    assert (done.exit_code, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert message in done.stderr
