"""The same kernels, driven by the host, compiled whole, or stepped by a user's own loop."""

import contextlib

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxfem as jf
from tests.scenes import ROLLERS, TIP, bar, cantilever

STEEL = jf.J2(2e5, 0.3, 250, 500, kinematics="small")
TIMES = np.linspace(0, 2, 5)


def bent(divisions=(4, 1, 1)):
    push = jf.Prescribed("xmax", z=jf.Curve([0, 1, 2], [0, 0.2, 0.1]))
    return jf.Model(jf.box((8, 1, 1), divisions, "hex8"), STEEL, [jf.Fixed("xmin"), push], formulation="mixed")


@contextlib.contextmanager
def compilations():
    names = []

    def note(event, seconds, fun_name="", **_):
        if "jaxpr_to_mlir" in event:
            names.append(fun_name)

    jax.monitoring.register_event_duration_secs_listener(note)
    yield names
    jax.monitoring.unregister_event_duration_listener(note)


def test_the_host_and_a_compiled_run_agree_through_yield_unloading_and_cut_steps():
    model = bent()

    def work(values):
        changed = jf.replace(model, {"material.young": values[0], "material.yield_stress": values[1]})
        run = jf.simulate(changed, jf.QuasiStatic(max_iterations=4), TIMES, {"force": jf.Reaction("xmax")}, 1)
        return jnp.sum(run.observed["force"][:, 2] * TIMES)

    values = jnp.array([2e5, 250])
    with compilations() as names:
        on_host = work(values), jax.jacfwd(work)(values)
    assert not [name for name in names if "compiled_run" in name]
    for hosted, compiled in zip(on_host, jax.jit(jax.value_and_grad(work))(values), strict=True):
        np.testing.assert_allclose(hosted, compiled, rtol=1e-10)


def test_a_law_is_compiled_once_for_all_meshes_and_elements():
    jf.simulate(bent(), jf.QuasiStatic(), [0, 0.1])
    other = jf.replace(bent(), {"mesh": jf.box((8, 1, 1), (7, 2, 2), "hex20")})
    with compilations() as names:
        jf.simulate(other, jf.QuasiStatic(), [0, 0.1])
    assert [name for name in names if "_scattered" in name]
    assert not [name for name in names if "_update_with_moduli" in name]


@pytest.mark.parametrize(
    "integrator", [jf.Explicit(), jf.SemiImplicit(), jf.Newmark(spectral_radius=0.5), jf.QuasiStatic()], ids=repr
)
def test_a_scan_of_steps_is_a_run(integrator):
    model = cantilever()

    def advance(state, _):
        state = jf.step(model, integrator, state, 0.02)
        return state, state.displacement[model.mesh.nodes("xmax")]

    _, tips = jax.lax.scan(advance, jf.initial_state(model), length=5)
    expected = jf.simulate(model, integrator, 0.02 * np.arange(6), TIP).observed["tip"][1:]
    np.testing.assert_allclose(tips, expected, atol=1e-10 * np.abs(expected).max())


@pytest.mark.slow
def test_a_controller_in_the_loop_is_differentiated():
    """The force follows f ← f + gain·(goal − u), with u = f/5, so the error falls by 1 − gain/5 in each step."""
    model = jf.Model(bar(), jf.Elastic(100, 0, kinematics="small"), [*ROLLERS, jf.Force("xmax", (0, 0, 0))])

    def error(gain):
        def advance(carry, _):
            state, force = carry
            force += gain * (0.01 - state.displacement[-1, 0])
            return (
                jf.step(jf.replace(model, {"conditions.3.vector.0": force}), jf.QuasiStatic(), state, 1.0, substeps=1),
                force,
            ), None

        (state, _), _ = jax.lax.scan(advance, (jf.initial_state(model), 0.0), length=3)
        return 0.01 - state.displacement[-1, 0]

    np.testing.assert_allclose(jax.value_and_grad(error)(2.0), [0.01 * 0.6**3, -0.006 * 0.6**2], rtol=1e-9)


@pytest.mark.parametrize("dt", [0, -1, np.nan, [1, 2], "1"])
def test_a_bad_step_is_named(dt):
    with pytest.raises(jf.InputError, match="dt must be a number above 0"):
        jf.step(cantilever(), jf.Explicit(), jf.initial_state(cantilever()), dt)


class Springs(jf.Load):
    """A load of a user's own: each node of a set is tied to its place at rest."""

    set: str = eqx.field(static=True)
    stiffness: float = jf.parameter(above=0, dimension="force/length")

    def forces(self, mesh, time, displacement):
        nodes = mesh.nodes(self.set)
        return jnp.zeros_like(displacement).at[nodes].set(-self.stiffness * displacement[nodes])


@pytest.mark.slow
def test_a_load_of_ones_own_has_its_tangent_and_can_be_fitted():
    """The bar's stiffness is 5, beside four springs."""
    mesh = jf.box((0.8, 0.2, 0.2), (4, 1, 1), "hex8")
    conditions = [*ROLLERS, jf.Force("xmax", (0.09, 0, 0)), Springs("xmax", 10.0)]
    model = jf.Model(mesh, jf.Elastic(100, 0, kinematics="small"), conditions)
    run = jf.simulate(model, jf.QuasiStatic(max_iterations=3), [0, 1])
    np.testing.assert_allclose(run.state.displacement[-1], [0.002, 0, 0], atol=1e-12)

    tracks = jf.Tracks([0, 1], {"tip.0.x": [0, 0.01]}, {"tip": jf.Probe([(0.8, 0, 0)])}, integrator=jf.QuasiStatic())
    result = jf.fit(tracks, model, {"conditions.4.stiffness": 3}, discretisation="as_given")
    assert result.values["conditions.4.stiffness"] == pytest.approx(1)


class Fibres(jf.StrainLaw):
    def stress(self, strain, history, dt):
        return self.hooke(strain) + jf.Symmetric(99 * strain[0, 0], 0, 0, 0, 0, 0), history


def test_frequencies_and_the_explicit_step_follow_a_laws_own_stiffness():
    """Along x the modulus is 100, so the bar has ω = (2c/h) sin(π/4n), which is 2.5 cycles as n grows."""
    mesh = jf.box((1, 0.01, 0.01), (10, 1, 1), "hex8").with_sets({"all": jf.InBox()})
    conditions = [jf.Fixed("xmin"), jf.Fixed("all", "yz"), jf.InitialVelocity(mesh.points * np.array([1, 0, 0]))]
    model = jf.Model(mesh, Fibres(1, 0, density=1, kinematics="small"), conditions)
    assert jf.natural_frequencies(model, 1)[0] == pytest.approx(200 * np.sin(np.pi / 40) / (2 * np.pi), rel=1e-8)
    energy = jf.simulate(model, jf.Explicit(), [0, 1, 2], {"e": jf.Energy("kinetic")}).observed["e"]
    assert energy.max() < 1.05 * energy[0]


def test_a_loads_stiffness_is_never_left_out():
    """Half of the cube's mass rides on its stiffness of 100 and on four springs."""
    mesh = jf.box(element="hex8").with_sets({"all": jf.InBox()})
    conditions = [jf.Fixed("xmin"), jf.Fixed("all", "yz"), jf.Force("xmax", (1, 0, 0)), Springs("xmax", 225.0)]
    model = jf.Model(mesh, jf.Elastic(100, 0, density=1, kinematics="small"), conditions)
    assert np.isclose(jf.natural_frequencies(model, 4), 2000**0.5 / (2 * np.pi), rtol=1e-8).any()
    with pytest.raises(jf.SimulationError, match="LinearStatic would ignore"):
        jf.simulate(model, jf.LinearStatic(), [0, 1])
    with pytest.raises(jf.InputError, match="unknown node set 'xmaxx'"):
        jf.simulate(jf.replace(model, {"conditions.3": Springs("xmaxx", 1.0)}), jf.QuasiStatic(), [0, 1])


@pytest.mark.parametrize("transform", [jax.grad, jax.jacfwd])
def test_a_users_functions_may_close_over_what_is_differentiated(transform):
    def tip(factor):
        conditions = [jf.Fixed("xmin"), jf.BodyForce(lambda _: factor * jnp.array([1.0, 0, 0]))]
        model = jf.Model(jf.box(element="hex8"), jf.Elastic(100, 0, kinematics="small"), conditions)
        observe = {"tip": lambda state: factor * state.displacement[-1, 0]}
        return jf.simulate(model, jf.LinearStatic(), [0, 1], observe, state=jf.initial_state(model)).observed["tip"][-1]

    np.testing.assert_allclose(transform(tip)(3.0), 2 * 3 / 200, rtol=1e-9)
