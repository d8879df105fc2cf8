"""Values that are extrapolated to the nodes stay within what the law allows."""

import numpy as np
import pytest

import jaxfem as jf

YOUNG = 2e5
AT_NODES = {"mises": jf.VonMises("nodes"), "plastic": jf.PlasticStrain("nodes")}


@pytest.mark.parametrize("element", ["hex8", "tet10"])
@pytest.mark.parametrize("hardening", [0.0, 2000.0])
def test_a_coarse_plastic_beam_reaches_its_flow_stress_and_no_more(element, hardening):
    law = jf.J2(YOUNG, 0.3, 250, hardening, kinematics="small")
    conditions = [jf.Fixed("xmin"), jf.Prescribed("xmax", z=jf.Curve([0, 1], [0, 1]))]
    model = jf.Model(jf.box((20, 2, 2), (4, 1, 1), element), law, conditions)
    observed = jf.simulate(model, jf.QuasiStatic(), [0, 1], AT_NODES, substeps=4).observed
    share = observed["mises"][1] / (250 + hardening * observed["plastic"][1])
    assert 0.99 < share.max() <= 1
    assert observed["plastic"].min() == 0


@pytest.mark.parametrize(("strain", "peak"), [(1e-3, 200), (1.5e-3, 250)])
def test_an_elastic_peak_is_exact_until_it_would_pass_the_yield_stress(strain, peak):
    """In pure bending of one quadratic cell, whose points have not yielded at either strain."""
    mesh = jf.box((4, 1, 2), element="hex20")
    x, y, z = (mesh.exact_points - [0, 0, 1]).T
    model = jf.Model(mesh, jf.J2(YOUNG, 0, 250, kinematics="small"))
    state = jf.initial_state(model, displacement=strain * np.column_stack([x * z, 0 * y, -(x**2) / 2]))
    np.testing.assert_allclose(jf.measure(model, state, AT_NODES)["mises"], peak * np.abs(z), atol=1e-9)


def test_a_plastic_strain_stays_below_its_cap():
    clay = jf.CreepPlasticity(1e3, 0.3, yield_strain=0.01, creep=1e3, max_plastic=0.02, density=1)
    model = jf.Model(jf.box((4, 1, 1), element="hex8"), clay, [jf.Fixed("xmin"), jf.Prescribed("xmax", z=0.25, x=0.05)])
    plastic = jf.simulate(model, jf.QuasiStatic(), [0, 1], AT_NODES, substeps=1).observed["plastic"][1]
    assert plastic.max() == pytest.approx(0.02)
