import jax
import numpy as np
import pytest

import jaxfem as jf
from jaxfem.materials.creep_plasticity import CreepHistory
from jaxfem.tensors import Symmetric, Tensor
from tests.scenes import CLAY, TURN

GRADIENT = TURN @ (np.eye(3) + 0.2 * np.random.default_rng(0).normal(size=(3, 3))) - np.eye(3)
DENT = Tensor.of(0.005 * np.random.default_rng(1).normal(size=(3, 3))).symmetric


def update(law, gradient, plastic, dt=0.0):
    stress, history = law.update(Tensor.of(gradient), CreepHistory(plastic, 0.0), dt)
    return stress.array, history.plastic_strain


@pytest.mark.parametrize("rotation", ["polar", "gram_schmidt"])
@pytest.mark.parametrize("mirror", [(1, 1, 1), (1, 1, -0.5)])
def test_the_conservative_stress_is_the_slope_of_the_stored_energy(rotation, mirror):
    law, gradient = jf.CreepPlasticity(**CLAY, rotation=rotation), (GRADIENT + np.eye(3)) * mirror - np.eye(3)
    steps = 1e-6 * np.eye(9).reshape(9, 3, 3)
    energy = jax.vmap(lambda at: law.stored_energy(Tensor.of(at), CreepHistory(DENT, 0.0)))
    slope = (energy(gradient + steps) - energy(gradient - steps)).reshape(3, 3) / 2e-6
    np.testing.assert_allclose(update(law, gradient, DENT)[0], slope, atol=1e-8 * CLAY["young"])


def test_only_the_warped_stress_has_a_net_torque():
    def torque(force):
        kirchhoff = update(jf.CreepPlasticity(**CLAY, force=force), GRADIENT, DENT)[0] @ (GRADIENT + np.eye(3)).T
        return np.abs(kirchhoff - kirchhoff.T).max()

    assert torque("conservative") < 1e-9 < 1 < torque("warped")


@pytest.mark.parametrize(
    ("strain", "dt", "switch", "plastic"),
    [
        (0.019, 0.01, "continuous", 0),
        (0.1, 0.01, "continuous", 0.05 * 0.1),
        (0.0205, 0.01, "continuous", 0.0005),
        (0.0205, 0.01, "hard", 0.05 * 0.0205),
        (0.03, 10.0, "continuous", 0.01),
        (-0.3, 10.0, "continuous", -0.02),
    ],
)
def test_flow_in_uniaxial_strain(strain, dt, switch, plastic):
    law = jf.CreepPlasticity(**CLAY, switch=switch)
    _, history = update(law, np.diag([strain, 0, 0]), Symmetric.zero(), dt)
    np.testing.assert_allclose(history.array, np.diag([plastic, 0, 0]), atol=1e-15)


@pytest.mark.parametrize("kinematics", ["corotational", "small"])
def test_elastic_gives_hookes_uniaxial_stress(kinematics):
    stress, _ = update(jf.Elastic(200.0, 0.25, kinematics=kinematics), np.diag([0.1, -0.025, -0.025]), ())
    np.testing.assert_allclose(stress, np.diag([20, 0, 0]), atol=1e-13)


def test_a_small_strain_keeps_its_digits_in_float32():
    gradient = 1e-6 * np.random.default_rng(2).normal(size=(3, 3))
    with jax.enable_x64(False):
        stress, _ = update(jf.Elastic(1.0, 0.0), gradient, ())
    np.testing.assert_allclose(stress, (gradient + gradient.T) / 2, atol=2e-11)


@pytest.mark.parametrize("x64", [True, False])
@pytest.mark.parametrize("make", [jf.CreepPlasticity, jf.CreepPlasticity.opentissue])
def test_stress_and_tangent_are_finite_and_bounded_however_crushed(x64, make):
    stretches = [(1, 1, 1), (1, 1, 0), (1, 0, 0), (0, 0, 0), (1, 1, -1), (2, 1, -1), (2, 1, -0.999), (-1, -1, -1)]
    gradients = np.array([turn @ np.diag(s) @ turn.T - np.eye(3) for s in stretches for turn in (np.eye(3), TURN)])
    with jax.enable_x64(x64):
        law, dent = make(**CLAY), Symmetric(*map(float, DENT.entries))

        def stress(gradient):
            return (update(law, gradient, dent, 0.01)[0],) * 2

        tangents, stresses = jax.jit(jax.vmap(jax.jacrev(stress, has_aux=True)))(gradients)
    assert np.abs(stresses).max() < 30 * CLAY["young"]
    assert np.isfinite(tangents).all()
