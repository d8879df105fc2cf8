"""Simo's necking bar, pulled by 7 mm at each end. An eighth is meshed."""

import json

import numpy as np
import pytest

import jaxfem as jf
from tests.scenes import ROOT

RADIUS = 6.413
HALF_LENGTH = 53.334 / 2


def waist_movement(divisions, grading):
    """`grading` moves a node from one share of the length to another."""

    def waisted(points):
        along = grading(np.asarray(points[:, 2]) / HALF_LENGTH)
        return np.column_stack([points[:, :2] * (0.982 + 0.018 * along[:, None]), HALF_LENGTH * along])

    mesh = jf.cylinder(RADIUS, HALF_LENGTH, divisions, quarter=True).mapped(waisted)
    steel = jf.J2(206900, 0.29, yield_stress=450, hardening=129.24, voce_stress=265, voce_rate=16.93)
    conditions = [jf.Fixed(f"{axis}min", axis) for axis in "xyz"] + [jf.Prescribed("zmax", z=jf.Curve([0, 1], [0, 7]))]
    observe = {"waist": jf.Probe((0.982 * RADIUS, 0, 0))}
    movement = jf.simulate(jf.Model(mesh, steel, conditions), jf.QuasiStatic(), [0, 1], observe).observed["waist"][1, 0]
    print(divisions, movement)
    return movement


def test_on_a_moderate_mesh_the_waist_thins_as_published():
    """960 bricks, half of them in the third nearest the waist."""
    found = waist_movement((8, 4, 20), lambda along: np.interp(along, [0, 0.5, 1], [0, 1 / 3, 1]))
    assert found == pytest.approx(-3.74, rel=0.03)


def test_with_short_cells_in_the_neck_it_thins_as_in_calculix():
    finest = json.loads((ROOT / "tests/reference/calculix/necking_bar.json").read_text())["runs"][-1]["waist"]
    assert waist_movement((4, 2, 20), lambda along: along / 4 + 3 * along**3 / 4) == pytest.approx(finest, rel=0.03)
