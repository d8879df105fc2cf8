"""Draws, profile intervals, bands and planned errors, against hundreds of seeded fits to closed forms."""

import numpy as np
import pytest
from scipy.signal import lfilter

import jaxfem as jf
from tests.steel import LAW, START, TRUTH, machine_record, nominal

ROWS = 100


def strains(farthest, rows=ROWS):
    return np.append(np.linspace(0, 0.002, rows // 8, endpoint=False), np.linspace(0.002, farthest, rows - rows // 8))


def noise(seed, correlation=0.0, rows=ROWS):
    white = np.random.default_rng(seed).normal(size=3 * rows)
    return lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], white)[-rows:]


def pull(strain, stress, **options):
    return jf.StressStrain(strain, stress, measure="engineering", trim=False, **options)


def within(coverage):
    return bool(((np.asarray(coverage) >= 0.9) & (np.asarray(coverage) <= 0.99)).all())


def spread_over_errors(result, **options):
    posterior = jf.sample(result, **options)
    ratios = np.array([posterior.values[path].std() / error for path, error in result.errors.items()])
    print(posterior, f"\nspread over the errors: {ratios.round(2)}")
    assert min(posterior.effective_size.values()) > 1000
    return ratios


@pytest.mark.parametrize(("correlation", "robust"), [(0, False), (0.8, False), (0.95, False), (0.5, True)])
def test_the_draws_spread_as_the_standard_errors_do(correlation, robust):
    strain = strains(0.12, 400)
    stress = nominal(strain, **TRUTH) + 2 * noise(1, correlation, 400)
    stress[50::40] += 60 * robust
    assert spread_over_errors(jf.fit(pull(strain, stress, robust=robust), LAW, START)) == pytest.approx(1, abs=0.2)


def test_the_draws_of_a_raw_record_allow_for_its_slack():
    _, travel, load = machine_record(1500)
    test = jf.StressStrain(force=load, extension=travel, area=25, gauge_length=50, compliance=1 / 50e3)
    assert spread_over_errors(jf.fit(test, LAW, START)) == pytest.approx(1, abs=0.2)


def test_the_draws_of_three_specimens_have_the_fits_intervals():
    strain = strains(0.12)
    laws = [TRUTH | {"yield_stress": stress} for stress in (338, 350, 364)]
    result = jf.fit([pull(strain, nominal(strain, **law) + noise(n)) for n, law in enumerate(laws)], LAW, START)
    posterior = jf.sample(result)
    print(result, posterior, sep="\n")
    assert min(posterior.effective_size.values()) > 1000
    ratios = {path: np.ptp(posterior.intervals[path]) / np.ptp(ends) for path, ends in result.intervals.items()}
    assert ratios["yield_stress"] == pytest.approx(1, abs=0.1)
    # In each direction the likelihood has the greater of noise and scatter, which may widen what does not scatter.
    assert all(0.9 < ratio < 1.5 for ratio in ratios.values())


def test_the_draws_of_a_meshed_fit():
    mesh = jf.box((20, 2, 2), (4, 1, 1), "hex8")
    model = jf.Model(mesh, jf.Elastic(1e5, 0.3, kinematics="small"), [jf.Fixed("xmin")])
    travel = np.linspace(0, 0.1, ROWS)
    test = jf.ForceDisplacement(travel, 100 * travel + 0.1 * noise(0), "xmax", "z", increments=2, trim=False)
    result = jf.fit(test, model, {"material.young": 1e5})
    assert result.error_parts["material.young"]["discretisation"] > 0
    assert spread_over_errors(result) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize(
    ("farthest", "size", "correlation"), [(0.012, 2, 0), (0.02, 2, 0), (0.04, 3, 0), (0.03, 2, 0.6)]
)
def test_a_saturation_stress_that_is_barely_determined(farthest, size, correlation):
    strain = strains(farthest)
    beyond = strains(0.1)
    held = []
    curve_held = []
    for seed in range(200):
        test = pull(strain, nominal(strain, **TRUTH) + size * noise([seed, 2], correlation))
        result = jf.fit(test, LAW, START, starts=1)
        held.append([low <= TRUTH[path] <= high for path, (low, high) in result.intervals.items()])
        exact = nominal(beyond, **TRUTH)
        lower, upper = jf.predict(pull(beyond, exact), result)["0"].confidence_band
        curve_held.append(lower[-1, 0] <= exact[-1] <= upper[-1, 0])
    print(f"coverage {np.mean(held, axis=0)}; of the stress at 10%: {np.mean(curve_held)}")
    assert within(np.mean(held, axis=0))
    assert within(np.mean(curve_held))


WIDE = pytest.param(
    5,
    0.5,
    marks=pytest.mark.xfail(strict=True, reason="the wider of the noise's band and the specimens' holds 99.3%"),
)


def mooney(stretch, mode, c10, c01):
    if mode == "uniaxial":
        return 2 * (stretch - stretch**-2) * (c10 + c01 / stretch)
    return 2 * (stretch - stretch**-5) * (c10 + c01 * stretch**2)


@pytest.mark.parametrize(("specimens", "correlation"), [(1, 0), (1, 0.8), (3, 0), (5, 0), WIDE])
def test_the_bands_hold_a_test_that_was_held_out(specimens, correlation):
    stretch = np.linspace(1.02, 2.5, ROWS)
    truth = np.array([0.3, 0.05])
    curve_held = []
    rows_held = []
    for seed in range(200):
        laws = truth * np.random.default_rng([seed, 3]).normal(1, 0.03 * (specimens > 1), (specimens + 1, 2))
        tests = [
            jf.StressStrain(
                stretch=stretch,
                stress=mooney(stretch, mode, *law) + 0.01 * noise([seed, 4, number], correlation),
                mode=mode,
                measure="engineering",
                held_out=not number,
                trim=False,
            )
            for number, (law, mode) in enumerate(zip(laws, ["equibiaxial"] + ["uniaxial"] * specimens, strict=True))
        ]
        found = jf.fit(tests, jf.MooneyRivlin(0.2, 0.1), {"c10": 0.2, "c01": 0.1}, starts=1).experiments["0"]
        exact = mooney(stretch, "equibiaxial", *truth)[:, None]
        curve_held.append((found.confidence_band[0] <= exact) & (exact <= found.confidence_band[1]))
        rows_held.append((found.prediction_band[0] <= found.measured) & (found.measured <= found.prediction_band[1]))
    print(f"the true curve {np.mean(curve_held):.3f}, the measured rows {np.mean(rows_held):.3f}")
    assert within([np.mean(curve_held), np.mean(rows_held)])


def test_expected_errors_are_the_scatter_of_fits():
    plans = {"short": (strains(0.02), 1.0), "long": (strains(0.12), 3.0)}
    planned = {name: pull(strain, 0 * strain) for name, (strain, _) in plans.items()}
    sizes = {name: size for name, (_, size) in plans.items()}
    expected = jf.expected_errors(planned, jf.J2(poisson=0.3, **TRUTH), list(TRUTH), noise=sizes)
    found = []
    for seed in range(200):
        tests = [
            pull(strain, nominal(strain, **TRUTH) + size * noise([seed, number]))
            for number, (strain, size) in enumerate(plans.values())
        ]
        found.append(list(jf.fit(tests, LAW, START, starts=1).values.values()))
    ratios = np.array(list(expected.values())) / np.std(found, axis=0, ddof=1)
    print(expected, f"\nover the scatter: {ratios.round(2)}")
    assert ratios == pytest.approx(1, abs=0.25)
