"""Rubbers, foams and tissues on a mesh, with each integrator."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxfem as jf

pytestmark = pytest.mark.long

TIMES = np.array([0, 100, 200, 300])
STRETCHES = np.array([1, 1.6, 1.3, 0.8])
FORCE = {"force": jf.Reaction("xmax")}


def pulled_cube(law, element="hex8"):
    rollers = [jf.Fixed(f"{axis}min", axis) for axis in "xyz"]
    grip = jf.Prescribed("xmax", x=jf.Curve(TIMES, STRETCHES - 1))
    return jf.Model(jf.box((1, 1, 1), (1, 1, 1), element), law, [*rollers, grip], mass_damping=1)


def force_at_a_point(law):
    times = np.linspace(0, 300, 151)
    path = jf.load_path(law, {"xx": np.log(np.interp(times, TIMES, STRETCHES))}, times=times)
    return (path.stress["xx"] * jnp.exp(path.strain["yy"] + path.strain["zz"]))[::50]


def ogden():
    return jf.Ogden([0.4, 0.02], [1.5, -3], density=0.1)


LAWS = {
    "foam": lambda: jf.Hyperfoam([0.3, 0.02], [6, -2], [0.1, 0.2], density=0.1),
    "tissue": lambda: jf.HolzapfelGasserOgden(0.5, 1, 0.5, 0.1, 0.3, density=0.1),
    "Prony": lambda: jf.ViscoRubber(jf.Mullins(ogden(), 2, 0.1), [1, 0.5], [20, 200]),
    "creep": lambda: jf.BergstromBoyce(jf.Gent(0.4, 10), 2, 15, 2, density=0.1),
    "neural": lambda: jf.NeuralRubber(0.4, density=0.1),
}


@pytest.mark.parametrize(
    ("name", "integrator", "x64"),
    [
        ("foam", jf.Explicit, False),
        ("tissue", jf.Explicit, True),
        ("Prony", jf.Explicit, False),
        ("creep", jf.Explicit, True),
        ("Prony", jf.QuasiStatic, False),
        ("tissue", jf.QuasiStatic, False),
        ("creep", jf.Newmark, False),
        ("foam", jf.Newmark, True),
        ("creep", jf.QuasiStatic, True),
        ("neural", jf.Newmark, True),
    ],
)
def test_a_slowly_pulled_cube_is_a_point(name, integrator, x64):
    exact = np.asarray(force_at_a_point(LAWS[name]()))
    with jax.enable_x64(x64):
        run = jf.simulate(pulled_cube(LAWS[name]()), integrator(), TIMES, FORCE)
        np.testing.assert_allclose(run.observed["force"][:, 0], exact, atol=0.01 * np.abs(exact).max())


def test_both_modes_of_derivative_through_a_mesh_of_ogdens_rubber():
    def force(alpha):
        model = pulled_cube(jf.Ogden([0.4], alpha[None]), "tet4")
        return jf.simulate(model, jf.QuasiStatic(), TIMES[:2], FORCE, substeps=4).observed["force"][1, 0]

    exact = jax.grad(lambda alpha: 0.8 / alpha * (1.6 ** (alpha - 1) - 1.6 ** (-alpha / 2 - 1)))(3.0)
    for derivative in (jax.jacfwd, jax.grad):
        assert derivative(force)(jnp.array(3.0)) == pytest.approx(float(exact), rel=0.005)


def test_each_cell_has_its_own_fibres():
    """Two cells in a row are stretched alike, at constant volume. Only the first has its fibres along the stretch."""
    law = jf.ViscoRubber(jf.HolzapfelOgden(1, a_f=3, b_f=2, orientation=jf.PerCell(np.eye(3)[:2])), [1], [1e9])
    mesh = jf.box((2, 1, 1), (2, 1, 1), "hex8")
    field = mesh.points * (np.array([1.2, 1.2**-0.5, 1.2**-0.5]) - 1)
    model = jf.Model(mesh, law, [])
    state = jf.replace(jf.initial_state(model), {"displacement": field})
    stress = jf.measure(model, state, {"stress": jf.Stress()})["stress"]
    matrix = 1.2**2 - 1 / 1.2
    fibres = 2 * 3 * 0.44 * np.exp(2 * 0.44**2) * 1.2**2
    np.testing.assert_allclose(stress[:, 0, 0] - stress[:, 1, 1], [2 * (matrix + fibres), 2 * matrix], rtol=1e-6)


@pytest.mark.filterwarnings("ignore::jaxfem.StabilityWarning")
def test_a_clamped_strip_with_a_history_is_not_taken_for_a_metal():
    """In its first loading, Mullins's law is its rubber's."""

    def force(law):
        pull = jf.Prescribed("xmax", jf.Curve([0, 1], [0, 240]), 0, 0)
        model = jf.Model(jf.box((80, 5, 2), (16, 2, 1), "hex8"), law, [jf.Fixed("xmin"), pull])
        return float(jf.simulate(model, jf.QuasiStatic(), [0, 1], FORCE).observed["force"][1, 0])

    assert force(jf.Mullins(jf.NeoHookean(3.0), 2, 1, 0.3)) == pytest.approx(force(jf.NeoHookean(3.0)), rel=0.002)
