"""The intervals, against the scatter of repeated fits to data from a closed form."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter, gaussian_filter1d
from scipy.signal import lfilter
from scipy.spatial import KDTree
from scipy.stats import sem, t

import jaxfem as jf
from jaxfem.fitting.noise import noise_covariance

ROWS = 120
TRUTH = {"young": 2e5, "yield_stress": 400.0, "voce_stress": 200.0, "voce_rate": 100.0}
START = {"young": 1.7e5, "yield_stress": 300, "voce_stress": 100, "voce_rate": 50}
LAW = jf.J2(poisson=0.3, **START, kinematics="small")
PLASTIC = np.append(np.zeros(20), np.linspace(0, 0.02, ROWS - 20))
STRESS = np.append(np.arange(20) * 20.0, 400 - 200 * np.expm1(-100 * PLASTIC[20:]))


def noise(kind, random):
    """Of unit variance. Correlation falls to 1/e over a tenth of the curve."""
    white, decay = random.normal(size=5 * ROWS), np.exp(-10 / ROWS)
    kinds = {
        "independent": white,
        "exponential": lfilter([np.sqrt(1 - decay**2)], [1, -decay], white),
        "smooth": gaussian_filter1d(white, ROWS / 20) * np.sqrt(2 * np.sqrt(np.pi) * ROWS / 20),
    }
    return kinds[kind][2 * ROWS : 3 * ROWS]


@pytest.mark.parametrize(
    ("kind", "least", "most", "narrowest", "widest"),
    [
        pytest.param("independent", 0.945, 0.98, 0.93, 1.08, marks=pytest.mark.long),
        ("exponential", 0.93, 0.98, 1, 1.2),
        pytest.param("smooth", 0.975, 0.995, 1.35, 1.95, marks=pytest.mark.long),
    ],
)
@pytest.mark.slow
def test_the_intervals_cover_the_truth(kind, least, most, narrowest, widest):
    covered, estimates, errors = [], [], []
    for seed in range(200):
        test = jf.StressStrain(STRESS / 2e5 + PLASTIC, STRESS + 2 * noise(kind, np.random.default_rng(seed)))
        result = jf.fit(test, LAW, START, starts=1)
        covered.append([low <= TRUTH[path] <= high for path, (low, high) in result.intervals.items()])
        estimates.append(list(result.values.values()))
        errors.append(list(result.errors.values()))
    coverage, width = np.mean(covered, axis=0), np.median(errors, axis=0) / np.std(estimates, axis=0)
    print(f"{kind}: coverage {coverage}, errors over the scatter {width.round(2)}")
    assert ((least <= coverage) & (coverage <= most)).all()
    assert ((narrowest < width) & (width < widest)).all()


@pytest.mark.parametrize("size", [0, 1])
@pytest.mark.parametrize("seed", range(8))
def test_data_that_never_yield_do_not_determine_the_yield(seed, size):
    strain = np.linspace(0, 0.0016, ROWS)
    stress = 2e5 * strain + size * noise(["independent", "exponential"][seed % 2], np.random.default_rng(seed))
    result = jf.fit(jf.StressStrain(strain, stress), LAW, START, seed=seed)
    assert result.errors["yield_stress"] == np.inf
    assert any("not determine" in doubt and "yield_stress" in doubt for doubt in result.doubts)
    assert "yield_stress = not determined" in repr(result)
    assert result.errors["young"] < 0.02 * 2e5
    assert result.values["young"] == pytest.approx(2e5, abs=1 + 3 * result.errors["young"])


def coverage(design, draw, trials=150):
    basis, _ = np.linalg.qr(design)
    hits = []
    for seed in range(trials):
        errors = draw(np.random.default_rng(seed))
        left = errors - basis @ (basis.T @ errors)
        covariance = noise_covariance(left[:, None], basis[:, None], left @ left / (len(left) - basis.shape[1]))
        hits.append((basis.T @ errors) ** 2 < 1.96**2 * np.diag(covariance))
    return np.mean(hits, axis=0).min()


@pytest.mark.parametrize(("drift", "most"), [(0, 0.99), (1, 1)])
def test_noise_of_short_range_is_told_from_a_drift(drift, most):
    def draw(random):
        quick, slow = (lfilter([np.sqrt(1 - r**2)], [1, -r], random.normal(size=1000))[-200:] for r in (0.5, 0.95))
        return quick + drift * slow

    assert 0.9 < coverage(np.vander(np.linspace(0, 1, 200), 2), draw, 1000) <= most


def test_noise_that_is_correlated_over_a_field():
    grid = np.indices((40, 40)).reshape(2, -1).T
    x, y = (points := grid[KDTree(grid, leafsize=1).indices]).T

    def draw(random):
        return gaussian_filter(random.normal(size=(80, 80)), 2)[*(points + 20).T]

    assert coverage(np.c_[x**0, x, y], draw) > 0.85


def test_noise_that_is_larger_where_a_parameter_acts():
    acts = np.arange(400) % 10 == 0
    assert coverage(np.c_[acts, ~acts], lambda random: random.normal(size=400) * np.where(acts, 5, 1)) > 0.85


@pytest.mark.parametrize("count", [2, 5])
def test_the_interval_of_repeats_is_students_on_their_own_moduli(count):
    moduli = np.array([195e3, 199e3, 183e3, 234e3, 198e3][:count])
    strain = np.linspace(0, 0.001, 30)
    stresses = moduli[:, None] * strain + np.random.default_rng(0).normal(0, 0.1, (count, 30))
    law = jf.Elastic(1e5, 0.3, kinematics="small")
    result = jf.fit([jf.StressStrain(strain, stress) for stress in stresses], law, {"young": 1e5})
    parts = result.error_parts["young"]
    assert result.errors["young"] == pytest.approx(sem(moduli), rel=0.03)
    assert result.intervals["young"] == pytest.approx(t.interval(0.95, count - 1, moduli.mean(), sem(moduli)), rel=0.02)
    assert parts["noise"] == pytest.approx(0.1 / np.linalg.norm(strain) / np.sqrt(count), rel=0.3)
    assert np.linalg.norm(list(parts.values())) == pytest.approx(result.errors["young"])

    one = jf.fit([jf.StressStrain(strain, stress, specimen_name="A") for stress in stresses], law, {"young": 1e5})
    assert (one.specimens, one.error_parts["young"]["specimens"]) == (1, 0)
