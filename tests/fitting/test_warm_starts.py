"""Warm starts and batches change how long a fit takes, and nothing else."""

import numpy as np
import pytest

import jaxfem as jf
from jaxfem.fitting import linearising, warm_starts
from jaxfem.fitting.problem import Problem
from jaxfem.stepping.driver import Job
from jaxfem.stepping.guided import Guide, guided_run

TIMES = np.linspace(0, 1, 7)
TRUTH = {"material.young": 1e3, "material.yield_stress": 5.0, "material.hardening": 50.0}
START = {"material.young": 800.0, "material.yield_stress": 4.0, "material.hardening": 80.0}


def cantilever(*grips, width=0.2):
    mesh = jf.box(size=(1, 0.2, width), divisions=(4, 2, 1))
    metal = jf.J2(1e3, 0.3, yield_stress=5, hardening=50, kinematics="small")
    return jf.Model(mesh, metal, [jf.Fixed("xmin"), *grips], formulation="displacement")


def bent(width=0.2):
    return cantilever(jf.Prescribed("xmax", y=jf.Curve([0, 1], [0, 0.05])), width=width)


def guided(model, displacements, times=TIMES, **settings):
    job = Job.of(jf.QuasiStatic(**settings), {"force": jf.Reaction("xmin")}, 1)
    return guided_run(job, model, times, Guide(times, displacements))


def test_a_guide_saves_iterations_and_a_cut_is_reported():
    cold = jf.simulate(bent(), jf.QuasiStatic(), TIMES, {"force": jf.Reaction("xmin"), "all": jf.Displacements()}, 1)
    path = np.asarray(cold.observed["all"])
    run, again = guided(bent(), path, max_iterations=4)
    np.testing.assert_allclose(again, path, atol=1e-12)
    np.testing.assert_allclose(run.observed["force"], cold.observed["force"], atol=1e-11)
    assert np.isnan(guided(bent(), 0 * path, max_iterations=4)[1]).all()

    drift = 1e-3 * TIMES[:, None, None] * np.random.default_rng(0).uniform(-1, 1, path.shape[1:])
    np.testing.assert_allclose(guided(bent(), path + drift, max_iterations=4)[1], path, atol=1e-12)


def test_after_a_guided_run_fails_guides_come_only_from_nearer():
    def found(displacement):
        values = linearising.Outcome(None, displacement * TIMES[:, None, None] * np.ones((1, 3)))
        return linearising.Linearised(linearising.Outcome(None, np.zeros((len(TIMES), 1, 3, 1))), values)

    starts = warm_starts.WarmStarts(TIMES, node_count=1, most_kept=4)
    assert starts.learn(np.array([0.0]), found(1.0))
    assert starts.guide(np.array([0.4])).displacements.any()
    assert not starts.learn(np.array([0.4]), found(np.nan))
    assert starts.learn(np.array([0.4]), found(1.0))
    assert not starts.guide(np.array([0.6])).displacements.any()
    assert starts.guide(np.array([0.45])).displacements.any()


@pytest.mark.long
def test_a_guide_that_buckles_the_other_way_is_not_followed():
    def column(side):
        mesh = jf.box(size=(1, 0.05, 0.1), divisions=(8, 1, 1), element="hex20")
        bowed = mesh.mapped(lambda x: x + np.outer(np.sin(np.pi * x[:, 0]) ** 2, [0, side * 2e-3, 0]))
        ends = [jf.Fixed("xmin"), jf.Fixed("xmax", axes="yz"), jf.Prescribed("xmax", x=jf.Curve([0, 1], [0, -0.02]))]
        return jf.Model(bowed, jf.Elastic(1e3, 0.3), ends)

    times = np.linspace(0, 1, 21)
    left, right = (
        np.asarray(jf.simulate(column(side), jf.QuasiStatic(), times, {"all": jf.Displacements()}, 1).observed["all"])
        for side in (-1, 1)
    )
    assert left[-1, :, 1].min() < -0.05 < 0.05 < right[-1, :, 1].max()
    np.testing.assert_allclose(guided(column(1), left, times)[0].state.displacement, right[-1], atol=1e-9)


def fitted(widths=(0.2,), substeps=1):
    times = np.linspace(0, 1, 31)
    tests = []
    for seed, width in enumerate(widths):
        exact = jf.simulate(bent(width), jf.QuasiStatic(), times, {"force": jf.Reaction("xmax")}, 1).observed["force"]
        force = exact[:, 1] * (1 + 1e-3 * np.random.default_rng(seed).normal(size=len(times)))
        own = {"mesh": bent(width).mesh, "conditions": [jf.Fixed("xmin")], "trim": False}
        tests.append(jf.ForceDisplacement(0.05 * times, force, "xmax", "y", increments=15, substeps=substeps, **own))
    return jf.fit(tests, cantilever(), START, discretisation="as_given")


def assert_same_fit(found, expected):
    assert expected.values == pytest.approx(TRUTH, rel=0.1)
    assert found.values == pytest.approx(expected.values, rel=1e-7)
    assert found.errors == pytest.approx(expected.errors, rel=1e-5)


def recorded(monkeypatch, owner, name):
    """What the function of this `name` returns from now on."""
    results = []
    function = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: results.append(function(*arguments)) or results[-1])
    return results


@pytest.mark.long
@pytest.mark.parametrize("substeps", [1, None])
def test_warm_starts_change_neither_values_nor_errors(substeps, monkeypatch):
    guides = recorded(monkeypatch, warm_starts.WarmStarts, "guide")
    checks = recorded(monkeypatch, Problem, "is_same_from_cold")
    warm = fitted(substeps=substeps)
    assert sum(each.displacements.any() for each in guides) >= 3
    assert checks == [True]
    monkeypatch.setattr(warm_starts, "_REACH", -1)
    assert_same_fit(warm, fitted(substeps=substeps))


@pytest.mark.long
def test_a_fit_that_warm_starts_have_misled_is_made_again_without_them(monkeypatch):
    expected = fitted()
    linearised = Problem._linearised

    def on_another_branch(problem, points):
        is_guided = any(each.guide(points).displacements.any() for each in problem._warm_starts.values())
        (found,) = linearised(problem, points)
        return [found._replace(values=found.values._replace(simulated=found.values.simulated * (1 + 0.01 * is_guided)))]

    monkeypatch.setattr(Problem, "_linearised", on_another_branch)
    checks = recorded(monkeypatch, Problem, "is_same_from_cold")
    assert_same_fit(fitted(), expected)
    assert checks == [False, True]


@pytest.mark.long
def test_an_accelerator_batches_specimens_and_starts_with_the_same_result(monkeypatch):
    expected = fitted(widths=(0.2, 0.3))
    monkeypatch.setattr(linearising, "on_accelerator", lambda: True)
    batches = recorded(monkeypatch, linearising, "_split")
    assert_same_fit(fitted(widths=(0.2, 0.3)), expected)
    specimens, starts = batches[0][1].guide.times.shape[:2]
    assert (specimens, starts) == (2, 2)
