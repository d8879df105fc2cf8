"""The multiplicative split, in large shear and along paths that turn."""

import jax
import numpy as np
import pytest
from scipy.linalg import expm

import jaxfem as jf
from jaxfem.tensors import Tensor, deviator_expm1
from tests.scenes import TURN

STEEL = jf.J2(2e5, 0.3, 300)
KINEMATIC = jf.J2(2e5, 0.3, 300, backstress_modulus=[100], backstress_rate=[0])
SHEET = jf.Plastic(
    jf.Orthotropic([2e5, 1e5, 1.5e5], [0.3] * 3, [8e4, 5e4, 4e4]), jf.LinearHardening(3e3), orientation=[1, 2, 0]
)


def shear(law, amounts, stretch=0):
    """The shear stress of a point that is first drawn out by a true strain of `stretch`, at constant volume."""
    rows = np.ones(len(amounts))
    held = {"xx": stretch * rows, "yy": -stretch / 2 * rows, "zz": -stretch / 2 * rows, "xz": 0 * rows, "yz": 0 * rows}
    return jf.load_path(law, held | {"xy": amounts}).stress["xy"]


def test_a_metal_does_not_soften_in_shear():
    np.testing.assert_allclose(shear(STEEL, [0, 1, 2, 4])[1:], 300 / np.sqrt(3), rtol=1e-4)


def test_a_stretched_metal_has_its_modulus_and_its_yield_stress_in_shear():
    np.testing.assert_allclose(
        shear(STEEL, [0, 1e-6, 0.1, 0.2], stretch=1)[np.array([1, 3])], [1e-6 * 2e5 / 2.6, 300 / np.sqrt(3)], rtol=2e-3
    )


def test_a_hardening_metal_has_the_shear_stresses_of_calculix():
    """Those of CalculiX 2.20 on one C3D8 with every node prescribed, in increments of at most 0.005."""
    law = jf.J2(2e5, 0.3, 300, 200)
    np.testing.assert_allclose(shear(law, [0, 1, 2, 4])[1:], [239.66, 306.26, 439.47], rtol=1e-3)
    np.testing.assert_allclose(shear(law, [0, 0.002, 0.005, 0.1], stretch=1)[1:], [140.64, 250.36, 295.16], rtol=5e-3)


def test_a_backstress_follows_dienes_solution_and_does_not_oscillate():
    amounts = np.linspace(0, 10, 11)
    angle = np.arctan(amounts / 2)
    turning = np.cos(2 * angle) * (2 * angle - np.tan(angle)) - 2 * np.sin(2 * angle) * np.log(np.cos(angle))
    found = shear(KINEMATIC, amounts)
    np.testing.assert_allclose(found[1:] - 300 / np.sqrt(3), 2 * 100 / 3 * turning[1:], rtol=0.01)
    assert (np.diff(found) > 0).all()


@pytest.mark.parametrize("law", [STEEL, KINEMATIC, SHEET], ids=["isotropic", "kinematic", "orthotropic"])
def test_a_turning_path_is_objective_repeatable_and_has_the_slope_of_its_energy(law):
    first, second = expm(0.4 * np.random.default_rng(0).normal(size=(2, 3, 3)) * (1 - np.eye(3)))

    @jax.jit
    def update(deformation, history):
        piola, history = law.update(Tensor.of(deformation - np.eye(3)), history, 1.0)
        slope = jax.grad(lambda at: law.stored_energy(Tensor.of(at), history))(deformation - np.eye(3))
        return piola.array, history, slope

    flowed = update(first, law.initial_history())[1]
    piola, history, slope = update(second, flowed)
    size = np.abs(piola).max()
    np.testing.assert_allclose(piola, slope, atol=1e-9 * size)
    np.testing.assert_allclose(update(TURN @ second, flowed)[0], TURN @ piola, atol=1e-9 * size)
    again, repeated, _ = update(second, history)
    np.testing.assert_allclose(again, piola, atol=1e-9 * size)
    assert repeated.accumulated == history.accumulated > flowed.accumulated > 0


def test_an_orthotropic_metal_that_does_not_yield_is_henckys_solid():
    gradient = Tensor.of(0.2 * np.random.default_rng(1).normal(size=(3, 3)))
    strong = jf.replace(SHEET, {"hardening.yield_stress": 1e9})
    elastic = jf.LinearElastic(SHEET.elasticity, kinematics="logarithmic", orientation=[1, 2, 0])
    stress = jax.jit(lambda law: law.update(gradient, law.initial_history(), 0.0)[0].array)
    np.testing.assert_allclose(stress(strong), stress(elastic), atol=1e-6)


@pytest.mark.parametrize("law", [STEEL, KINEMATIC], ids=["isotropic", "kinematic"])
def test_float32_keeps_a_small_strain_and_the_volume_through_many_steps(law):
    amounts = np.append(1e-7, np.linspace(1e-3, 2, 20000))
    held = dict.fromkeys(["xx", "yy", "zz", "xz", "yz"], 0 * amounts)
    with jax.enable_x64(False):
        law = jax.tree.map(lambda leaf: np.asarray(leaf, np.float32), law)
        stress = jax.device_get(jf.load_path(law, held | {"xy": amounts}, substeps=1).stress)
    assert stress["xy"][0] == pytest.approx(1e-7 * 2e5 / 2.6, rel=1e-5)
    assert np.abs(stress["xx"] + stress["yy"] + stress["zz"]).max() / 3 < 0.002 * 300


@pytest.mark.parametrize(("size", "tolerance"), [(1e-9, 1e-24), (0.6, 2e-15)])
def test_the_exponential(size, tolerance):
    eigenvalues = size * np.array([1, -0.3, -0.7])
    found = deviator_expm1(Tensor.of(TURN @ np.diag(eigenvalues + size) @ TURN.T).symmetric)
    np.testing.assert_allclose(found.array, TURN @ np.diag(np.expm1(eigenvalues)) @ TURN.T, rtol=0, atol=tolerance)
