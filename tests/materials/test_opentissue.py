"""The preset against numbers computed by OpenTissue."""

import numpy as np
import pytest

import jaxfem as jf
from jaxfem.assembly import Body
from jaxfem.materials.creep_plasticity import CreepHistory
from jaxfem.tensors import Symmetric, Tensor, gram_schmidt_rotation
from tests.scenes import engineering, internal, opentissue_material, reference

ELEMENTS = reference("opentissue/element_cases.json")["cases"]
ORIENTATIONS = reference("opentissue/orientation_cases.json")["cases"]


@pytest.mark.parametrize("case", ELEMENTS, ids=lambda case: case["name"])
def test_element(case):
    material = opentissue_material(case, rotation=case["rotation_rule"])
    mesh = jf.Mesh(case["rest_positions"], {"tet4": [[0, 1, 2, 3]]})
    displacement = np.subtract(case["current_positions"], case["rest_positions"])
    before = Symmetric(*(-np.array(case["negated_plastic_strain_in"]) / [1, 1, 1, 2, 2, 2])[:, None, None])
    before = CreepHistory(before, np.zeros((1, 1)))
    body = Body(jf.Model(mesh, material))
    forces, changes, *_ = internal(body, displacement, (before,), case["dt"])
    (after,) = changes["history"]
    without_flow = Body(jf.Model(mesh, jf.replace(material, {"max_plastic": 0})))
    elastic = internal(without_flow, displacement, (before,), 0).forces

    (region,) = body.solid.regions
    rotation = material.strain_measure.frame(region.gradient(displacement) @ region.inverse_jacobian)
    np.testing.assert_allclose(rotation.array[0, 0], case["rotation"], rtol=0, atol=1e-9)
    np.testing.assert_allclose(
        -engineering(after.plastic_strain)[0, 0], case["negated_plastic_strain_out"], rtol=0, atol=1e-9
    )
    largest = np.abs(case["plastic_forces"]).max() or 1
    np.testing.assert_allclose(forces - elastic, case["plastic_forces"], rtol=0, atol=1e-9 * largest)


@pytest.mark.parametrize("case", ORIENTATIONS, ids=lambda case: case["name"])
def test_rotation(case):
    rest, current = (np.diff(case[key], axis=0).T for key in ("rest_positions", "current_positions"))
    rotation = gram_schmidt_rotation(Tensor.of(current @ np.linalg.inv(rest)))
    np.testing.assert_allclose(rotation.array, case["rotation"], rtol=0, atol=1e-9)


@pytest.mark.parametrize("rotation", ["gram_schmidt", "polar"])
def test_beam_trajectory(rotation):
    beam = reference("opentissue/beam_trajectory.json")
    mesh = jf.Mesh(beam["rest_positions"], {"tet4": beam["tets"]}, {"clamp": beam["fixed_nodes"]})
    material = opentissue_material(beam["material"], rotation=rotation)
    state, done, frames = None, 0, []
    for phase in beam["load_phases"]:
        conditions = [jf.Fixed("clamp"), jf.Gravity(phase["gravity"]), jf.NodalForces(phase["nodal_forces"])]
        model = jf.Model(mesh, material, conditions, mass_damping=beam["mass_damping"])
        times = beam["dt"] * (done + np.arange(phase["num_steps"] + 1))
        run = jf.simulate(model, jf.SemiImplicit(), times, state=state, callback=frames.append)
        state, done = run.state, done + phase["num_steps"]
    states = {round(float(frame.state.time) / beam["dt"]): frame.state for frame in frames}
    for snapshot in beam["runs"][rotation]["snapshots"]:
        state = states[snapshot["step"]]
        ours = {
            "positions": mesh.points + state.displacement,
            "velocities": state.velocity,
            "negated_plastic_strain": -engineering(state.history[0].plastic_strain)[0],
        }
        for key in snapshot.keys() - {"step"}:
            np.testing.assert_allclose(ours[key], snapshot[key], rtol=0, atol=1e-13 if key == "positions" else 1e-9)
