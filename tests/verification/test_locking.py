"""A nearly incompressible cantilever under its own weight."""

import pytest

import jaxfem as jf

CONVERGED = -0.01478  # by CalculiX; docs/verification.md gives the meshes


def error(element, formulation="auto"):
    mesh = jf.box((10, 1, 1), (60, 6, 6) if jf.Basis.named(element).order == 1 else (20, 3, 3), element)
    conditions = [jf.Fixed("xmin"), jf.Gravity((0, -1, 0))]
    model = jf.Model(mesh, jf.Elastic(1e6, 0.499, density=1), conditions, formulation=formulation)
    run = jf.simulate(model, jf.LinearStatic(), [0, 1], {"tip": jf.Probe((10, 0.5, 0.5))})
    return abs(run.observed["tip"][1, 1] / CONVERGED - 1)


@pytest.mark.parametrize("element", ["hex8", "tet10", "hex20", "hex27", "wedge15", "wedge18"])
def test_default_settings_do_not_lock(element):
    assert error(element) < 0.03


@pytest.mark.parametrize("element", ["tet4", "wedge6"])
def test_the_cure_helps_the_simplest_elements(element):
    assert error(element) < min(0.1, error(element, "displacement"))
