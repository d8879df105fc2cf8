import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import ellipk

import jaxfem as jf
from jaxfem.io.refining import refined
from tests.scenes import called

STEEL = jf.Elastic(2e5, 0)
RISE = 3.0
OBSERVE = {"factor": jf.LoadFactor(), "crown": jf.Displacements("crown")}


def arch(conditions, material=STEEL):
    """Half of a shallow arch, clamped at its foot."""
    mesh = jf.rectangle((50, 1), (16, 1)).with_sets({"crown": jf.Nearest((50, 0.5, 0))})
    mesh = mesh.mapped(lambda points: points + RISE * np.outer(np.sin(np.pi * points[:, 0] / 100) ** 2, [0, 1, 0]))
    return jf.Model(mesh, material, [jf.Fixed("xmin"), jf.Fixed("xmax", "x"), *conditions], section="plane_stress")


def pushed(length, force=1.0):
    return jf.ArcLength(jf.NodalForces((0, -force), "crown"), jf.Curve([0, 1], [0, length]))


def force_under_a_given_sag(sags):
    """The half arch is stable when its crown is held, so plain steps find its path."""
    model = arch([jf.Prescribed("crown", y=jf.Curve([0, 10], [0, -10]))])
    run = jf.simulate(model, jf.QuasiStatic(check_stability=False), sags, {"force": jf.Reaction("crown")}, substeps=4)
    return -run.observed["force"][:, 1]


def test_an_arch_snaps_through_under_a_force():
    observed = jf.simulate(arch([pushed(4)]), jf.QuasiStatic(), np.linspace(0, 1, 11), OBSERVE).observed
    factors, sags = observed["factor"], -observed["crown"][:, 0, 1]
    assert sags[-1] > 2 * RISE
    assert factors.min() < 0 < factors[2] < factors[-1]
    np.testing.assert_allclose(factors, force_under_a_given_sag(sags), atol=1e-6 * factors.max())


@pytest.mark.long
def test_a_soft_strut_on_the_arch_snaps_back():
    crown = arch([]).mesh
    strut = jf.moved(jf.rectangle((1, 20), (1, 2)), shift=(60, 0, 0))
    mesh = jf.join({"arch": crown, "strut": strut})
    level = jf.Equation(["strut.ymin", "arch.crown"], "y", [1, -1])
    held = [jf.Fixed("arch.xmin"), jf.Fixed("arch.xmax", "x"), jf.Fixed("strut", "x"), level]
    push = jf.ArcLength(jf.Force("strut.ymax", (0, -1)), jf.Curve([0, 1], [0, 14]))
    laws = {"arch": STEEL, "strut": jf.Elastic(100, 0, kinematics="small")}
    observe = {
        "factor": jf.LoadFactor(),
        "crown": jf.Displacements("arch.crown"),
        "top": jf.Displacements("strut.ymax"),
    }
    model = jf.Model(mesh, laws, [*held, push], section="plane_stress")
    observed = jf.simulate(model, jf.QuasiStatic(), np.linspace(0, 1, 29), observe).observed
    factors, sags, tops = observed["factor"], -observed["crown"][:, 0, 1], -observed["top"][:, 0, 1]
    assert np.diff(tops).min() < -0.1
    assert sags[-1] > 2 * RISE
    np.testing.assert_allclose(tops - sags, factors / 5, atol=1e-6)
    np.testing.assert_allclose(factors, force_under_a_given_sag(sags), atol=1e-6 * factors.max())


@pytest.mark.long
def test_the_end_of_a_path_does_not_depend_on_the_times_or_on_the_size_of_the_load():
    ends = [
        force * jf.simulate(arch([pushed(3, force)]), jf.QuasiStatic(), times, OBSERVE).observed["factor"][-1]
        for force, times in ((1.0, np.linspace(0, 1, 41)), (1.0, [0, 1]), (1e6, [0, 1]), (1e-6, [0, 0.3, 1]))
    ]
    limit = force_under_a_given_sag(np.linspace(0, 3, 7)).max()
    np.testing.assert_allclose(ends, ends[0], atol=0.01 * limit)


def bar(law, length):
    pull = jf.ArcLength(jf.Force("xmax", (1, 0)), length)
    mesh = jf.rectangle((1, 1), (16, 1))
    return jf.Model(mesh, law, [jf.Fixed("xmin", "x"), jf.Fixed("ymin", "y"), pull], section="plane_stress")


@pytest.mark.long
def test_a_bar_yields_waits_and_unloads():
    """With no sideways strain the length is the end's displacement over √3, so this is a path of strain."""
    lengths = jf.Curve([0, 1, 2, 3], np.array([0, 0.01, 0.01, 0.0095]) / 3**0.5)
    model = bar(jf.J2(2e5, 0, 200, 2e4, kinematics="small"), lengths)
    model = jf.replace(model, {"mesh.points": model.mesh.points * np.array([1, 0.01, 1])})
    run = jf.simulate(model, jf.QuasiStatic(), [0, 0.05, 1, 2, 3], {"factor": jf.LoadFactor()})
    top = 200 + 0.009 / (1 / 2e5 + 1 / 2e4)
    np.testing.assert_allclose(run.observed["factor"], np.array([0, 100, top, top, top - 100]) / 100, atol=0.01)


@pytest.mark.long
@pytest.mark.parametrize("derivative", [jax.jacfwd, lambda f: jax.jit(jax.jacrev(f))], ids=["forward", "reverse"])
def test_the_derivatives_of_a_factor_past_the_limit(derivative):
    def factor(scales):
        model = arch([pushed(1.5 * scales[0], scales[1])], jf.Elastic(2e5 * scales[2], 0))
        return jf.simulate(model, jf.QuasiStatic(), [0, 1], OBSERVE, substeps=4).observed["factor"][1]

    ones = jnp.ones(3)
    step = jnp.array([1e-4, 0, 0])
    along_path = (factor(ones + step) - factor(ones - step)) / 2e-4
    assert along_path < 0
    np.testing.assert_allclose(derivative(factor)(ones), [along_path, -factor(ones), factor(ones)], rtol=1e-4)


@pytest.mark.long
def test_a_config_follows_an_imperfect_column_past_its_buckling_load(tmp_path):
    (tmp_path / "column.toml").write_text("""
mesh = { type = "rectangle", size = [100, 1], divisions = [40, 1] }
section = "plane_stress"
material = { type = "Elastic", young = 2e5, poisson = 0 }
integrator = "QuasiStatic"
times = [0, 0.5, 1]
imperfection = { amplitude = 0.01 }
observe = { factor = "LoadFactor", tip = { type = "Displacements", set = "xmax" } }

[[conditions]]
type = "Fixed"
set = "xmin"

[[conditions]]
type = "ArcLength"
loads = { type = "Force", set = "xmax", vector = [-4.1123, 0] }
length = { times = [0, 1], values = [0, 30] }
""")
    done = called("run", "column.toml", "--out", "out", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    rows = np.loadtxt(tmp_path / "out/observables.csv", delimiter=",", skiprows=2)
    # The elastica, by the parameter m of its elliptic integrals.
    parameters = np.linspace(0, 0.6, 601)
    exact = np.interp(rows[:, 6], 200 * np.sqrt(parameters) / ellipk(parameters), (2 * ellipk(parameters) / np.pi) ** 2)
    np.testing.assert_allclose(rows[:, 1], exact, rtol=0.005)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jf.ArcLength(jf.Fixed("xmin"), 1), "loads must be a load"),
        (lambda: jf.ArcLength(jf.Pressure("xmin", jf.Curve([0, 1], [0, 1])), 1), "must be constant"),
        (lambda: arch([pushed(1), pushed(2)]), "one ArcLength"),
        (lambda: jf.simulate(arch([pushed(1)]), jf.LinearStatic(), [0, 1]), "only a QuasiStatic run"),
        (lambda: jf.simulate(arch([]), jf.QuasiStatic(), [0, 1], OBSERVE), "no ArcLength"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(jf.InputError, match=message):
        call()


def test_a_load_that_moves_nothing_is_named():
    with pytest.raises(jf.SimulationError, match="can move nothing"):
        jf.simulate(arch([pushed(1, 0.0)]), jf.QuasiStatic(), np.linspace(0, 1, 11), OBSERVE)


def test_a_finer_mesh_keeps_the_total_of_nodal_forces():
    push = jf.ArcLength(jf.NodalForces((0, -1), "xmax"), 1)
    finer = refined(arch([push]), 1, {})
    np.testing.assert_allclose(finer.conditions[2].loads[0].array.sum(axis=0), [0, -3, 0], atol=1e-12)
