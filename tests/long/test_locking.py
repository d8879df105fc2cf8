"""The cantilever without the cure for locking, and a neck with it."""

import numpy as np
import pytest

import jaxfem as jf
from tests.verification.cantilever import STIFFNESS_LIMITS, shortfall


@pytest.mark.parametrize("element", STIFFNESS_LIMITS)
def test_a_plain_element_is_stiffer_than_a_mixed_one(element):
    plain, mixed = STIFFNESS_LIMITS[element]
    assert mixed < shortfall(element, "displacement") < plain


@pytest.mark.lengthy
def test_the_necking_bar_thins_as_published():
    """An eighth of Simo's bar, in cells that are shortest at the waist."""
    radius = 6.413
    half_length = 53.334 / 2

    def waisted(points):
        along = np.asarray(points[:, 2]) / half_length
        along = along / 4 + 3 * along**3 / 4
        return np.column_stack([points[:, :2] * (0.982 + 0.018 * along[:, None]), half_length * along])

    mesh = jf.cylinder(radius, half_length, (8, 4, 40), quarter=True).mapped(waisted)
    steel = jf.J2(206900, 0.29, yield_stress=450, hardening=129.24, voce_stress=265, voce_rate=16.93)
    conditions = [jf.Fixed(f"{axis}min", axis) for axis in "xyz"] + [jf.Prescribed("zmax", z=jf.Curve([0, 1], [0, 7]))]
    observe = {"waist": jf.Probe((0.982 * radius, 0, 0))}
    run = jf.simulate(jf.Model(mesh, steel, conditions), jf.QuasiStatic(), [0, 1], observe, substeps=70)
    assert run.observed["waist"][1, 0] == pytest.approx(-3.74, rel=0.03)
