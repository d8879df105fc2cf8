"""The configs of configs/laboratory, on public measurements and through the command."""

import csv
import json
import tomllib
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import curve_fit

import jaxfem as jf
from tests.scenes import ROOT, command
from tests.steel import START

AS_GIVEN = "fit.discretisation=as_given"
QUICK = ("fit.starts=1", "substeps=1", AS_GIVEN)


def fitted(name, source, folder, *overrides):
    config = ROOT / "configs" / "laboratory" / f"{name}.toml"
    tables = tomllib.loads(config.read_text(encoding="utf-8"))["experiments"]
    paths = [f"experiments.{key}.path={source / Path(table['path']).name}" for key, table in tables.items()]
    done = command(
        "fit", config, *(f"--set={each}" for each in [*paths, *overrides]), "--out", "out", "--json", cwd=folder
    )
    assert done.returncode == 0, done.stderr
    print(done.stderr)
    return json.loads(done.stdout)


def curves(folder, experiment):
    with (folder / "out" / "predictions.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["experiment"] == experiment]
    return [np.array([float(row[key]) for row in rows]) for key in ("abscissa", "measured", "predicted")]


@pytest.mark.long
@pytest.mark.parametrize("config", ["304l_necking", "304l_axisymmetric"])
def test_304l_through_necking(public_data, tmp_path, config):
    summary = fitted(config, public_data("measurements/steel_304l_tension"), tmp_path, *QUICK)
    for name, limit in {"R1S2": 0.011, "R2S2": 0.015}.items():
        displacement, measured, predicted = curves(tmp_path, name)
        assert summary["experiments"][name]["held_out"]
        assert displacement.max() / 0.7573 > 0.745
        assert predicted[-1] < 0.995 * predicted.max()
        assert np.sqrt(np.mean((predicted - measured) ** 2)) < limit * measured.max()


@pytest.mark.long
def test_the_silicone_beam_is_predicted_under_a_load(public_data, tmp_path):
    def ringing(time, sag, frequency, decay, cosine, sine):
        phase = 2 * np.pi * frequency * time
        return sag + np.exp(-decay * time) * (cosine * np.cos(phase) + sine * np.sin(phase))

    summary = fitted("silicone_beam", public_data("measurements/silicone_beam_release"), tmp_path, *QUICK)
    # The measurement decays at 2.6 /s at 7.72 Hz, and stiffness damping β gives βω²/2.
    assert summary["fit"]["values"]["stiffness_damping"] == pytest.approx(5.2 / (2 * np.pi * 7.72) ** 2, rel=0.2)
    time, _, predicted = curves(tmp_path, "with_52g")
    sag, frequency, *_ = curve_fit(ringing, time - time[0], predicted, (-0.016, 4.3, 1.6, -0.01, 0))[0]
    print(f"sag {sag}, frequency {frequency}")
    # The expected values are those of a damped cosine through the measurement.
    assert sag == pytest.approx(-0.0162, rel=0.09)
    assert frequency == pytest.approx(4.33, rel=0.02)


def test_s355_under_cyclic_strain(public_data, tmp_path):
    summary = fitted("s355_cyclic", public_data("measurements/steel_s355_cyclic"), tmp_path)
    for name, limit in {"first": 0.0591, "second": 0.0575}.items():
        strain, measured, predicted = curves(tmp_path, name)
        path = np.cumsum(np.abs(np.diff(strain, prepend=0)))
        phi = np.sqrt(np.trapezoid((predicted - measured) ** 2, path) / np.trapezoid(measured**2, path))
        assert summary["experiments"][name]["misfit"] == pytest.approx(phi)
        assert phi < limit


@pytest.mark.long
def test_the_raw_image_correlation_of_a_plate(public_data, tmp_path):
    summary = fitted("dic_plate", public_data("measurements/dic_plate_hole_s235"), tmp_path, AS_GIVEN)
    assert 205e3 < summary["fit"]["values"]["material.young"] < 230e3
    assert 0.27 < summary["fit"]["values"]["material.poisson"] < 0.33
    assert summary["experiments"]["plate"]["rms"] < 0.87e-3
    assert summary["experiments"]["plate"]["rms_without_outliers"] < 0.43e-3


@pytest.mark.parametrize(
    ("name", "limit"), [("Ecoflex 00-30", 0.0006), ("Dragon Skin 10 MEDIUM", 0.017), ("Dragon Skin 30", 0.012)]
)
def test_silicone_in_tension(name, limit, public_data, tmp_path):
    source = public_data("measurements/silicone_tension")
    summary = fitted("silicone_tension", source, tmp_path, f"experiments.pull.path={source / name}.csv")
    strain, measured, predicted = curves(tmp_path, "pull")
    assert np.sqrt(np.mean((predicted - measured) ** 2)) < limit * measured.max()
    # An incompressible Yeoh rubber's stress is linear in its constants.
    stretch = 1 + strain
    excess = stretch**2 + 2 / stretch - 3
    design = 2 * (stretch - stretch**-2)[:, None] * np.c_[excess**0, 2 * excess, 3 * excess**2]
    assert list(summary["fit"]["values"].values()) == pytest.approx(np.linalg.lstsq(design, measured)[0], rel=0.005)
    if name == "Dragon Skin 10 MEDIUM":
        assert summary["fit"]["values"]["material.c1"] == pytest.approx(0.0488, rel=0.002)


@pytest.mark.long
def test_a_polymers_relaxation(public_data, tmp_path):
    fitted("polymer_relaxation", public_data("measurements/polymer_relaxation"), tmp_path)
    _, measured, predicted = curves(tmp_path, "master_curve")
    assert len(measured) == 481
    assert np.sqrt(np.mean((predicted / measured - 1) ** 2)) < 0.0026


@pytest.mark.parametrize("whole", [False, True], ids=["elastic rows", "whole curves"])
def test_five_steel_specimens_with_lateral_strain(public_data, whole):
    tables = [jf.read_table(path) for path in sorted(public_data("measurements/steel_ts275").glob("*.csv"))]
    columns = [[table[name] for name in ("axial strain", "axial stress", "lateral strain")] for table in tables]
    options = {"measure": "engineering"} if whole else {"window": (0, 0.001)}
    tests = [jf.StressStrain(strain, stress, lateral_strain=lateral, **options) for strain, stress, lateral in columns]
    start = (START if whole else {"young": 1.7e5}) | {"poisson": 0.3}
    result = jf.fit(tests, (jf.J2 if whole else jf.Elastic)(**start), start)
    print(result, result.intervals)
    for path, published in {"young": 202465, "poisson": 0.2764}.items():
        assert result.intervals[path][0] < published < result.intervals[path][1]
    # Each specimen's own slopes, up to a strain of 0.001.
    slopes = [np.linalg.lstsq(e[e < 0.001, None], np.c_[s, -n][e < 0.001])[0][0] for e, s, n in columns]
    of_the_mean = np.std(slopes, axis=0, ddof=1) / np.sqrt(5)
    print(np.mean(slopes, axis=0), of_the_mean)
    widths = [result.errors["young"], result.errors["poisson"]] / of_the_mean
    assert widths.min() > 0.98
    assert widths.max() < 1.1


@pytest.mark.long
def test_starts_agree_in_the_shallow_minima_that_a_yield_leaves_among_the_rows(public_data):
    tables = [jf.read_table(path) for path in sorted(public_data("measurements/steel_ts275").glob("*.csv"))]
    tests = [jf.StressStrain(table["axial strain"], table["axial stress"], measure="engineering") for table in tables]
    start = {"young": 2e5, "yield_stress": 300, "voce_stress": 200, "voce_rate": 10}
    result = jf.fit(tests, jf.J2(poisson=0.3, **start), start)
    assert not result.doubts
    # A start far off ends with no elastic range at all, which is another result.
    assert [each.agrees for each in result.starts] == [each.values["young"] < 250e3 for each in result.starts]
    assert not all(each.agrees for each in result.starts)
