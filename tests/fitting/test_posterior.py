"""The likelihood, its profile and its draws, against the closed forms of regression."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import optimize, stats

import jaxfem as jf

STRAIN = np.linspace(0, 0.001, 31)[1:]
LAW = jf.Elastic(1e5, 0.3, kinematics="small")
STRESS = 2e5 * STRAIN + np.random.default_rng(0).normal(size=30)
PLASTIC = np.linspace(0, 0.02, 60)


@pytest.fixture(scope="module")
def line():
    return jf.fit(jf.StressStrain(STRAIN, STRESS, trim=False), LAW, {"young": 1e5})


def squares(young):
    return np.sum((young * STRAIN - STRESS) ** 2)


def test_under_white_noise_the_likelihood_is_the_textbook_one(line):
    moduli = np.array([1.98e5, 2e5, 2.01e5])
    expected = [-15 * np.log(squares(each) / squares(STRAIN @ STRESS / (STRAIN @ STRAIN))) for each in moduli]
    assert jax.vmap(line.log_density)({"young": moduli}) == pytest.approx(expected, abs=0.01)
    slope = -30 * STRAIN @ (1.99e5 * STRAIN - STRESS) / squares(1.99e5)
    assert jax.jit(jax.grad(line.log_density))({"young": 1.99e5})["young"] == pytest.approx(slope, rel=0.01)
    assert line.log_density({"young": -1}) == -np.inf


def test_a_prior_adds_its_log(line):
    class Wide:
        def log_prob(self, value):
            return -value / 1e5

    plain = line.log_density({"young": 2e5})
    assert line.log_density({"young": 2e5}, {"young": Wide()}) == pytest.approx(plain - 2)
    assert line.log_density({"young": 2e5}, {"young": jnp.log}) == pytest.approx(plain + np.log(2e5))


def test_a_distribution_is_zero_beyond_its_support_though_its_formula_is_not(line):
    class Uniform:
        def support(self, value):
            return value < 2e5

        def log_prob(self, value):
            return 0.0

    assert np.isfinite(line.log_density({"young": 1.99e5}, {"young": Uniform()}))
    assert line.log_density({"young": 2.01e5}, {"young": Uniform()}) == -np.inf


@pytest.mark.parametrize(
    ("values", "priors", "message"),
    [
        ({"yuong": 1}, None, "unknown fitted path 'yuong'"),
        ([2e5], None, "values must be a dict by path"),
        ({"young": [1, 2]}, None, "use jax.vmap"),
        ({}, {"poisson": jnp.log}, "priors: unknown fitted path"),
        ({}, {"young": (2e5, 1e3)}, "must be a function"),
    ],
)
def test_bad_values_and_priors_are_named(line, values, priors, message):
    with pytest.raises(jf.InputError, match=message):
        line.log_density(values, priors)


def test_the_draws_of_repeats_have_students_interval_on_their_own_moduli():
    moduli = np.array([195e3, 199e3, 183e3, 214e3, 198e3])
    stresses = moduli[:, None] * STRAIN + np.random.default_rng(0).normal(0, 0.1, (5, 30))
    result = jf.fit([jf.StressStrain(STRAIN, each, trim=False) for each in stresses], LAW, {"young": 1e5})
    posterior = jf.sample(result, draws=4001)
    reach = stats.t.ppf(0.975, 4) * stats.sem(moduli)
    assert posterior.intervals["young"] == pytest.approx([moduli.mean() - reach, moduli.mean() + reach], abs=reach / 8)
    assert posterior.values["young"].shape == (4001,)
    assert posterior.r_hat["young"] < 1.01
    assert posterior.effective_size["young"] > 2000
    assert posterior.to_arviz().posterior["young"].shape == (4, 1001)


@pytest.mark.slow
def test_a_strong_prior_gives_the_posterior_that_quadrature_does(line):
    grid = np.linspace(1.97e5, 2.04e5, 2001)
    weights = stats.norm.pdf(grid, 2.012e5, 100) * np.array([squares(each) ** -15.0 for each in grid])
    mean = np.average(grid, weights=weights)
    deviation = np.sqrt(np.average((grid - mean) ** 2, weights=weights))
    posterior = jf.sample(line, priors={"young": lambda young: jax.scipy.stats.norm.logpdf(young, 2.012e5, 100)})
    assert posterior.method == "NUTS"
    assert posterior.values["young"].mean() == pytest.approx(mean, abs=deviation / 6)
    assert posterior.values["young"].std() == pytest.approx(deviation, rel=0.12)


@pytest.mark.parametrize(("seed", "noise", "limited"), [(0, 1, True), (3, 4, False)])
def test_a_lopsided_interval_ends_where_the_profile_does(seed, noise, limited):
    measured = -250 * np.expm1(-12 * PLASTIC) + noise * np.random.default_rng(seed).normal(size=60)
    law = jf.J2(2e5, 0.3, yield_stress=300, voce_stress=200, voce_rate=8)
    start = {"voce_stress": 200, "voce_rate": 8}
    result = jf.fit(lambda law: -law.voce_stress * jnp.expm1(-law.voce_rate * PLASTIC) - measured, law, start, starts=1)

    def profile(stress):
        found = optimize.least_squares(lambda rate: -stress * np.expm1(-rate * PLASTIC) - measured, [3000 / stress])
        return 2 * found.cost

    lowest = min(map(profile, np.geomspace(50, 1e5, 200)))
    highest = lowest * (1 + stats.t.ppf(0.975, 58) ** 2 / 58)
    lower, upper = result.intervals["voce_stress"]
    assert profile(0.98 * lower) > highest > profile(1.02 * lower)
    if limited:
        assert profile(0.95 * upper) < highest < profile(1.05 * upper)
    else:
        assert upper == np.inf and profile(1e6) < highest
        assert "at least" in repr(result)


def test_two_specimens_that_differ_get_students_interval_however_wide():
    strain = np.append(np.linspace(0, 0.003, 30), PLASTIC[30:])
    specimens = np.array([[1.92e5, 340], [2.08e5, 352]])
    noise = 0.1 * np.random.default_rng(0).normal(size=(2, 60))
    curves = np.minimum(specimens[:, :1] * strain, specimens[:, 1:]) + noise
    start = {"young": 1e5, "yield_stress": 300}
    law = jf.J2(poisson=0.3, kinematics="small", **start)
    result = jf.fit([jf.StressStrain(strain, each, trim=False) for each in curves], law, start, starts=1)
    expected = stats.t.interval(0.95, 1, specimens.mean(axis=0), stats.sem(specimens))
    assert np.transpose(list(result.intervals.values())) == pytest.approx(np.array(expected), rel=0.02)


def test_a_yield_that_is_never_reached_is_at_least_the_greatest_stress():
    law = jf.J2(2e5, 0.3, yield_stress=500, kinematics="small")
    result = jf.fit(jf.StressStrain(STRAIN, STRESS, trim=False), law, {"young": 1e5, "yield_stress": 500}, starts=1)
    assert result.kept == ["yield_stress"]
    assert result.intervals["yield_stress"] == (pytest.approx(STRESS.max(), rel=0.015), np.inf)
    assert "yield_stress = not determined (95%: at least" in repr(result)

    # Beyond that stress, the data allow anything from yielding at once to never.
    band = jf.propagate(lambda law: jnp.minimum(law.young * jnp.array([0.0005, 0.004]), law.yield_stress), result)
    assert band.upper[0] - band.lower[0] < 1
    assert band.lower[1] < 205 and band.upper[1] > 795


def test_a_band_allows_for_a_yield_and_a_hardening_that_are_both_unknown():
    start = {"young": 1e5, "yield_stress": 500, "hardening": 1000}
    law = jf.J2(poisson=0.3, kinematics="small", **start)
    result = jf.fit(jf.StressStrain(STRAIN, STRESS, trim=False), law, start, starts=1)
    assert result.intervals["yield_stress"] == (pytest.approx(STRESS.max(), rel=0.015), np.inf)
    band = jf.propagate(lambda law: jnp.minimum(0.01 * law.young, law.yield_stress + 0.009 * law.hardening), result)
    assert band.lower < 201 and band.upper > 1990
    assert band.error == np.inf


def test_a_band_reaches_over_a_threshold_that_the_fitted_value_does_not(line):
    lower, upper = line.intervals["young"]
    threshold = lower + 0.75 * (upper - lower)
    band = jf.propagate(lambda law: jnp.maximum(law.young - threshold, 0), line)
    assert (band.lower, band.value, band.upper) == pytest.approx((0, 0, upper - threshold), rel=0.01)
