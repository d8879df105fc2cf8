"""At one point, the rows say only when to report."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.integrate import quad, solve_ivp

import jaxfem as jf
from tests.scenes import LAWS

SOLID = jf.Viscoelastic(100, 0.3, [900], [10], kinematics="small")


def creep_compliance(time, young=100):
    return 1 / young + (1 / (young + 900) - 1 / young) * jnp.exp(-time * young / (10 * (young + 900)))


def test_creep_after_a_jump_and_recovery_after_another():
    path = jf.load_path(SOLID, stress={"xx": [1, 1, 0, 0]}, times=[0, 100, 100, 300])
    exact = creep_compliance(np.array([0, 100, 100, 300])) - np.append([0, 0], creep_compliance(np.array([0, 200])))
    np.testing.assert_allclose(path.strain["xx"], exact, rtol=2e-4)


def test_given_substeps_are_just_those_steps():
    def strain(times, substeps):
        path = jf.load_path(SOLID, stress={"xx": np.ones(len(times))}, times=times, substeps=substeps)
        return float(path.strain["xx"][-1])

    assert strain([0, 100], 2) == pytest.approx(strain([0, 50, 100], 1), rel=1e-12)
    assert strain([0, 100], 2) < 0.98 * creep_compliance(100)
    with pytest.raises(jf.InputError, match="substeps"):
        strain([0, 100], 0)


def test_both_modes_of_derivative_and_vmap_go_through_the_steps():
    def strain(young):
        law = jf.replace(SOLID, {"young": young})
        return jf.load_path(law, stress={"xx": [1, 1]}, times=[0, 100]).strain["xx"][-1]

    moduli = np.array([100.0, 400])
    exact = jax.vmap(jax.grad(creep_compliance, 1), (None, 0))(100, moduli)
    np.testing.assert_allclose(jax.jit(jax.vmap(jax.jacfwd(strain)))(moduli), exact, rtol=1e-3)
    np.testing.assert_allclose(jax.jit(jax.grad(strain))(moduli[0]), exact[0], rtol=1e-3)


def test_a_backstress_turns_a_corner_in_one_row():
    law = jf.J2(2e5, 0.3, 250, backstress_modulus=[2e4], backstress_rate=[150], kinematics="small")
    shear = 2e5 / 2.6
    rates = 0.01 * np.array([[1, -0.5, -0.5], [0, 1, -1]])

    def slope(_, state, rate):
        stress, centre = state.reshape(2, 3)
        normal = 1.5 * (stress - centre) / 250
        hardening = 2 / 3 * 2e4 * normal - 150 * centre
        flow = max(2 * shear * normal @ rate, 0) / (3 * shear + normal @ hardening) * (normal @ normal > 1.5 - 1e-9)
        return np.append(2 * shear * (rate - flow * normal), flow * hardening)

    state = np.zeros(6)
    for rate in rates:
        state = solve_ivp(slope, (0, 1), state, args=(rate,), rtol=1e-9, atol=1e-9).y[:, -1]
    found = jf.strain_path(law, [np.diag(strain) for strain in rates.cumsum(axis=0)])[-1]
    np.testing.assert_allclose(np.diag(found), state[:3], atol=0.1)


def test_clay_that_is_pulled_after_a_long_rest_has_its_overstress():
    clay = jf.CreepPlasticity(5e5, 0, yield_strain=0.002, creep=5, max_plastic=1)
    found = jf.strain_path(clay, np.outer([0, 0, 1e-2], np.diag([1, 0, 0])).reshape(3, 3, 3), [0, 100, 100.5])
    rate = np.expm1(1e-2) / 0.5
    elastic = rate / 5 + (0.002 - rate / 5) * np.exp(-5 * (0.5 - 0.002 / rate))
    assert found[-1, 0, 0] == pytest.approx(5e5 * elastic, rel=0.005)


def test_a_grip_of_steady_speed_in_three_rows():
    law = jf.Viscoelastic(100, 0, [900], [1])
    stress = 100 * np.log(2) + quad(lambda time: 900 * np.exp(time - 2) / (2 + time), 0, 2)[0]
    test = jf.StressStrain([0, 0.01, 1], [0, 9, stress / 2], [0, 0.02, 2], measure="engineering", trim=False)
    (found,) = jf.predict(test, law).values()
    assert found.predicted[-1, 0] == pytest.approx(stress / 2, rel=1e-4)


class Viscous(jf.FlowRule):
    viscosity: float

    def resistance(self, flow_stress, rate):
        return flow_stress + self.viscosity * rate


VISCOPLASTIC = jf.Plastic(jf.Isotropic(2e5, 0.3), jf.LinearHardening(250), flow=Viscous(400), kinematics="small")


@pytest.mark.parametrize(
    "law", [LAWS["CreepPlasticity"], LAWS["Viscoelastic"], VISCOPLASTIC], ids=["clay", "polymer", "metal"]
)
def test_a_step_of_no_time_has_finite_derivatives(law):
    def work(law, strain, dt):
        return law.stress(strain * jf.Symmetric(1, -0.5, 0, 0.2, 0, 0), law.initial_history(), dt)[0].norm

    slopes = jax.jit(jax.grad(work, (0, 1, 2)))(law, 0.05, 0.0)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(slopes))
    assert slopes[1] == pytest.approx(jf.Symmetric(*law.moduli_at_rest() @ np.array([1, -0.5, 0, 0.2, 0, 0])).norm)
