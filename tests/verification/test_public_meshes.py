import jax
import numpy as np
import pytest

import jaxfem as jf
from tests.io.meshes.public import PUBLIC, SURFACE, SURFACE_VOLUME

SOFT = jf.Elastic(2e5, 0.3, density=1, kinematics="small")  # the quickest law to compile
GRAVITY = np.array([0, 0, -9.81])


@pytest.fixture(autouse=True)
def _compile_quickly():
    """Each mesh is compiled for and then takes three steps, so optimising does not pay."""
    before = jax.config.values["jax_disable_most_optimizations"]
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", before)


def assert_falls_freely(mesh):
    """With one node held, over steps too short for its pull to travel far."""
    points, used = np.asarray(mesh.points), np.flatnonzero(mesh.bodies >= 0)
    end = 1e-5 * np.ptp(points, axis=0).max() / np.sqrt(2e5)
    model = jf.Model(mesh.with_sets({"held": used[:1]}), SOFT, [jf.Fixed("held"), jf.Gravity(GRAVITY)])
    state = jf.simulate(model, jf.Explicit(), np.linspace(0, end, 4)).state
    expected = np.zeros_like(points)
    expected[used[1:]] = GRAVITY * end
    np.testing.assert_allclose(state.velocity, expected, atol=1e-2 * end)


@pytest.mark.parametrize("name", PUBLIC)
def test_a_few_steps_under_gravity(public_data, name):
    assert_falls_freely(jf.read_mesh(public_data(f"meshes/{name}")))


def test_a_surface_is_filled_and_falls(public_data):
    pytest.importorskip("pytetwild", reason="the extra 'surface' is not installed")
    mesh = jf.read_mesh(public_data(f"meshes/{SURFACE}"))
    assert mesh.volume == pytest.approx(SURFACE_VOLUME, rel=0.005)
    assert_falls_freely(mesh)


def test_a_node_in_no_cell_changes_no_result(public_data):
    def sag(mesh):
        model = jf.Model(mesh, SOFT, [jf.Fixed("Nfix"), jf.Gravity(GRAVITY)])
        return np.asarray(jf.simulate(model, jf.Explicit(), [0.0, 0.01]).state.displacement)

    mesh = jf.read_mesh(public_data("meshes/minimal.inp"))
    without = sag(jf.Mesh(mesh.points[:8], mesh.cells, {"Nfix": mesh.nodes("Nfix")}))
    assert without[4:, 2].max() < 0
    np.testing.assert_allclose(sag(mesh), [*without, [0, 0, 0]], atol=1e-14)


def test_a_loose_body_is_named(public_data):
    mesh = jf.read_mesh(public_data("meshes/tet4.inp"))
    model = jf.Model(mesh, SOFT, [jf.Fixed("LOWER_BOTTOM"), jf.Gravity(GRAVITY)])
    with pytest.raises(jf.JaxfemError, match=r"a loose part .*'UPPER'.* is not held"):
        jf.simulate(model, jf.QuasiStatic(), [0.0, 1.0])
