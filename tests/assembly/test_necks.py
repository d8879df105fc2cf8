"""Simo's bar, which necks, in each kind of cell. The figures are from `reference/calculix/necking_bar.py`."""

import numpy as np
import pytest

import jaxfem as jf

long = pytest.mark.long
STEEL = jf.J2(206.9, 0.29, 0.45, 0.12924, 0.265, 16.93)
FORCES = {3: 77.25, 4: 71.24, 5: 59.58, 6: 43.30}  # kN, by the grip's travel in mm, for the arguments 8 20 420


def pulled(element, divisions, travels):
    """Half of the round bar."""

    def tapered(points):
        along = points[:, 1] ** 1.5
        return np.column_stack([6.413 * points[:, 0] * (0.982 + 0.018 * along), 26.667 * along])

    mesh = jf.rectangle(divisions=divisions, element=element).mapped(tapered)
    conditions = [jf.Fixed("ymin", "y"), jf.Prescribed("ymax", y=jf.Curve([0, 7], [0, 7]))]
    model = jf.Model(mesh, STEEL, conditions, section="axisymmetric")
    observe = {"waist": jf.Probe((6.297, 0)), "force": jf.Reaction("ymax")}
    return jf.simulate(model, jf.QuasiStatic(), [0, *travels], observe).observed


@long
@pytest.mark.parametrize(
    ("element", "divisions", "waist"),
    [("quad4", (8, 30), -4.01), ("quad8", (4, 60), -4.045), ("tri6", (4, 60), -4.045)],  # on 8 × 20 and 16 × 40 CAX8R
)
def test_the_waist_thins_as_in_calculix(element, divisions, waist):
    assert pulled(element, divisions, [7])["waist"][1, 0] == pytest.approx(waist, rel=0.03)


@pytest.mark.filterwarnings("error::jaxfem.StabilityWarning")
@pytest.mark.parametrize(
    ("element", "divisions", "travels"),
    [
        ("tri6", (1, 6), [3, 4]),
        pytest.param("tri6", (4, 20), list(FORCES), marks=long),
        pytest.param("tri3", (8, 40), list(FORCES), marks=long),
        pytest.param("quad8", (4, 60), list(FORCES), marks=long),
    ],
)
def test_triangles_and_flat_cells_form_no_false_neck(element, divisions, travels):
    forces = pulled(element, divisions, travels)["force"][1:, 1]
    np.testing.assert_allclose(forces, [FORCES[travel] for travel in travels], rtol=0.02)


@long
@pytest.mark.filterwarnings("error::jaxfem.StabilityWarning")
@pytest.mark.parametrize(
    ("element", "divisions"),
    [("tet10", (2, 1, 12)), ("wedge15", (2, 1, 12)), ("tet4", (4, 2, 30)), ("hex20", (2, 1, 40))],
)
def test_nor_do_solid_cells(element, divisions):
    def tapered(points):
        along = points[:, 2:] ** 1.5
        return np.hstack([points[:, :2] * (0.982 + 0.018 * along), 26.667 * along])

    mesh = jf.cylinder(6.413, 1, divisions, element, quarter=True).mapped(tapered)
    conditions = [jf.Fixed(f"{axis}min", axis) for axis in "xyz"] + [jf.Prescribed("zmax", z=jf.Curve([0, 7], [0, 7]))]
    run = jf.simulate(jf.Model(mesh, STEEL, conditions), jf.QuasiStatic(), [0, 3, 4, 5], {"force": jf.Reaction("zmax")})
    np.testing.assert_allclose(4 * run.observed["force"][1:, 2], list(FORCES.values())[:3], rtol=0.03)


@pytest.mark.parametrize(
    ("strains", "share"),
    [((0.3, -0.15, -0.15), 1), ((0.26, -0.26, 0), 1), ((-0.3, 0.15, 0.15), 0), ((-0.03, 0.015, 0.015), 1)],
    ids=["tension", "shear", "compression", "reversed"],
)
def test_only_a_steady_compression_drives_no_neck(strains, share):
    law = jf.J2(200, 0.3, 0.4)
    history = law.initial_history()._replace(plastic_strain=jf.Symmetric(*strains, 0, 0, 0), accumulated=0.3)
    assert law.necking_stress(history) == pytest.approx(0.4 * share, abs=1e-4)


def test_a_law_of_ones_own_may_have_a_parameter_called_strength():
    class Own(jf.Elastic):
        strength: float = jf.material_parameter(dimension="stress", default=1.0)

    pull = jf.Prescribed("zmax", z=jf.Curve([0, 1], [0, 1e-5]))
    conditions = [*(jf.Fixed(f"{axis}min", axis) for axis in "xyz"), pull]
    model = jf.Model(jf.box((1, 1, 1), (1, 1, 1), "tet4"), Own(1000, 0.3), conditions, formulation="mixed")
    run = jf.simulate(model, jf.QuasiStatic(), [0, 1], {"force": jf.Reaction("zmax")})
    assert run.observed["force"][-1, 2] == pytest.approx(0.01, rel=1e-3)
