"""What the default law must leave unchanged."""

import numpy as np
import pytest

import jaxfem as jf
from tests.scenes import CLAY, DOWN, TURN, cantilever


@pytest.mark.parametrize("integrator", [jf.Explicit(), jf.SemiImplicit()])
def test_turning_the_scene_turns_the_motion(integrator):
    model = cantilever(mass_damping=2, stiffness_damping=1e-3)
    turned = jf.replace(model, {"mesh.points": model.mesh.points @ TURN.T, "conditions.1.vector": TURN @ DOWN})
    observe = {"u": jf.Displacements(), "plastic": jf.PlasticStrain()}
    first, second = (jf.simulate(m, integrator, np.linspace(0, 1, 101), observe).observed for m in (model, turned))
    assert first["plastic"].max() == pytest.approx(CLAY["max_plastic"])
    assert np.abs(first["u"] @ TURN.T - second["u"]).max() < 1e-9


@pytest.mark.parametrize(
    ("integrator", "kinds"), [(jf.Explicit(), ["linear", "angular"]), (jf.SemiImplicit(), ["linear"])]
)
@pytest.mark.parametrize("dented", [False, True])
def test_a_free_body_keeps_its_momentum(integrator, kinds, dented):
    held = cantilever()
    state = jf.simulate(held, jf.Explicit(), [0, 0.3 if dented else 1e-6]).state
    assert (np.abs(state.history[0].plastic_strain.array).max() > 0.01) == dented
    spin = np.cross([1, 2, 3], held.mesh.points) + np.array([0.3, 0.1, -0.2])
    free, state = jf.replace(held, {"conditions": []}), jf.replace(state, {"velocity": state.velocity + spin})
    observe = {kind: jf.Momentum(kind) for kind in kinds}
    for momentum in jf.simulate(free, integrator, np.linspace(0, 3, 301), observe, state=state).observed.values():
        assert np.abs(momentum - momentum[0]).max() < 1e-10 * np.linalg.norm(momentum[0])


@pytest.fixture(scope="module")
def bent_beam():
    mesh, material = jf.box((1, 0.1, 0.1), (20, 2, 2)), jf.Elastic(1e7, 0.3, density=1000)
    bend = jf.Prescribed("xmax", y=jf.Curve([0, 1], [0, 0.1]))
    holding = jf.Model(mesh, material, [jf.Fixed("xmin"), bend], mass_damping=20)
    state = jf.simulate(holding, jf.Explicit(), [0, 2]).state
    return jf.Model(mesh, material, [jf.Fixed("xmin")]), state


def test_a_bent_beam_keeps_its_energy_over_ten_thousand_steps(bent_beam):
    model, state = bent_beam
    with pytest.raises(jf.SimulationError) as refusal:
        jf.simulate(model, jf.Explicit(), [0, 1], substeps=1, state=state)
    dt = 1 / float(refusal.value.run.status.detail)  # the step that Explicit would choose
    observe = {"total": jf.Energy(), "kinetic": jf.Energy("kinetic")}
    energy = jf.simulate(model, jf.Explicit(), 20 * dt * np.arange(501), observe, 20, state).observed
    assert energy["kinetic"].max() > 0.9 * energy["total"][0]
    assert np.abs(energy["total"] / energy["total"][0] - 1).max() < 0.01


def test_uneven_times_pump_no_energy_into_the_body(bent_beam):
    model, state = bent_beam
    times = np.cumsum(np.random.default_rng(0).uniform(5e-5, 6e-4, 5000))
    energy = jf.simulate(model, jf.Explicit(), times, {"total": jf.Energy()}, state=state).observed["total"]
    assert np.abs(energy / energy[0] - 1).max() < 0.01
