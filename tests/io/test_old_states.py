"""A state from before plasticity was multiplicative, hex8 was enhanced, and a rubber's bulk modulus grew."""

import numpy as np
import pytest

import jaxfem as jf
from jaxfem.cli.resuming import check_same_problem, problem_checksums
from jaxfem.io.old_states import with_rubbers_as_stored
from jaxfem.stepping.simulate import measure
from tests.scenes import ROOT

FOLDER = ROOT / "tests/formats/3/plastic"


@pytest.mark.parametrize("file", ["3/plastic/state.npz", "4/plastic.npz"])
def test_a_plastic_state_opens_with_the_stress_that_it_was_stored_with(file):
    model = jf.read_config(FOLDER / "sheared.toml").model
    state = jf.load_state(ROOT / "tests/formats" / file, model)
    stored = np.loadtxt(FOLDER / "observables.csv", delimiter=",", skiprows=1)[-1, 1:].reshape(5, -1)
    found = np.reshape(measure(model, state, {"stress": jf.Stress()})["stress"], (5, -1))
    np.testing.assert_allclose(found[:4], stored[:4], atol=1e-7)


def test_a_run_of_a_rubber_that_was_given_no_poisson_is_still_recognised():
    config = jf.read_config(FOLDER / "sheared.toml")
    with np.load(FOLDER / "state.npz") as saved:
        check_same_problem(saved, problem_checksums(config, with_rubbers_as_stored(config.model)), config.times)


def test_friction_on_nodes_goes_on_holding():
    """The state was stored after a cube had been pressed on a rough floor by 0.001, and sheared by 0.0001."""
    floor = jf.RigidPlane((0, 0, 0), (0, 0, 1), friction=0.5)
    model = jf.Model(jf.box(), jf.Elastic(1000, 0), [floor, jf.Prescribed("zmax", 1e-4, 0, -1e-3)])
    state = jf.load_state(ROOT / "tests/formats/5/rubbed.npz", model)
    found = jf.simulate(model, jf.QuasiStatic(), [1, 2], {"force": jf.ContactForce()}, 1, state=state).observed["force"]
    assert found[0, 0] < -0.01
    np.testing.assert_allclose(found[1], found[0], atol=0.002)
