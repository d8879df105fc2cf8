import re

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxfem as jf
from tests.scenes import CLAY, DOWN, bar, cantilever

INTEGRATORS = [jf.Explicit(), jf.SemiImplicit()]
TIMES = np.linspace(0, 0.4, 21)
TIP = {"tip": jf.Displacements("xmax")}


def sag(model, integrator, times=TIMES, **options):
    return jnp.sum(jf.simulate(model, integrator, times, TIP, **options).observed["tip"] * jnp.array([0.3, 1, 0.5]))


@pytest.mark.parametrize(
    ("integrator", "substeps"), [(jf.Explicit(), None), (jf.SemiImplicit(), None), (jf.SemiImplicit(), 2)]
)
def test_forward_reverse_and_differences_agree_for_every_input(integrator, substeps):
    mesh, random = bar(), np.random.default_rng(0)
    field, shake, kick = random.uniform(-0.3, 0.3, 24), *random.normal(size=(2, 20, 3))

    def outcome(factors):
        scaled, rest = dict(zip(CLAY, factors[:6] * np.array(list(CLAY.values())), strict=True)), factors[6:]
        material = jf.CreepPlasticity(**scaled | {"young": jf.PerCell(scaled["young"] * (1 + rest[0] * field))})
        conditions = [
            jf.Fixed("xmin", "xz"),
            jf.Prescribed("xmin", y=jf.Curve([0, 0.3137 * rest[1]], [0, 0.05 * rest[2]])),
            jf.Gravity(rest[3] * DOWN),
            jf.NodalForces(rest[4] * np.array([0, 0, 9.0]), set="xmax"),
        ]
        moved = jf.Mesh(np.asarray(mesh.points) + 0.01 * rest[5] * shake, cells, node_sets)
        model = jf.Model(moved, material, conditions, mass_damping=rest[6], stiffness_damping=1e-3 * rest[7])
        state = jf.initial_state(model, displacement=0.002 * rest[8] * kick, velocity=0.3 * rest[9] * shake)
        return sag(model, integrator, substeps=substeps, state=state)

    cells, node_sets = jax.device_get((mesh.cells, mesh.node_sets))
    ones, compiled = jnp.ones(16), jax.jit(outcome)
    differences = np.array([compiled(ones + step) - compiled(ones - step) for step in 1e-8 * np.eye(16)]) / 2e-8
    forward, reverse = jax.jit(jax.jacfwd(outcome))(ones), jax.jit(jax.grad(outcome))(ones)
    assert np.abs(differences).min() > 1e-4
    np.testing.assert_allclose(reverse, forward, rtol=1e-8)
    np.testing.assert_allclose(reverse, differences, rtol=1e-5, atol=2e-7)  # rounding in the differences is 1e-7


@pytest.mark.parametrize("integrator", INTEGRATORS)
def test_gradients_are_finite_at_rest_in_float32(integrator):
    with jax.enable_x64(False):
        model = jf.replace(cantilever(), {"conditions.1.vector": (0, 0, 0)})
        gradient = jax.jit(jax.grad(lambda model: sag(model, integrator, TIMES[:3]), allow_int=True))(model)
    floats = [leaf for leaf in jax.tree.leaves(gradient) if leaf.dtype != jax.dtypes.float0]
    assert all(leaf.dtype == np.float32 and np.isfinite(leaf).all() for leaf in floats)
    assert gradient.conditions[1].vector[1] > 0


@pytest.mark.parametrize("integrator", INTEGRATORS)
def test_vmap_and_jit_give_the_plain_result_and_new_values_compile_nothing(integrator):
    model, moduli, compilations = cantilever(), jnp.array([5e5, 2e5, 8e6]), []

    def outcome(young):
        return sag(jf.replace(model, {"material.young": young}), integrator, jnp.linspace(0, 0.4, 21))

    def note(event, *_, **__):
        compilations.append(event)

    plain = [outcome(moduli[0])]
    others = list(moduli[1:])
    jax.monitoring.register_event_duration_secs_listener(note)
    plain += map(outcome, others)
    jax.monitoring.unregister_event_duration_listener(note)
    assert not [event for event in compilations if "backend_compile" in event]
    np.testing.assert_allclose(jax.vmap(outcome)(moduli), plain, rtol=1e-10)

    chex.clear_trace_counter()
    compiled = jax.jit(chex.assert_max_traces(lambda model: sag(model, integrator, jnp.linspace(0, 0.4, 21)), n=1))
    np.testing.assert_allclose([compiled(jf.replace(model, {"material.young": e})) for e in moduli], plain, rtol=1e-10)


@pytest.mark.parametrize(
    ("integrator", "shapes"),
    [
        (jf.Explicit(), [(1000, 1), (10000, 1), (10, 100), (10, 1000)]),
        (jf.SemiImplicit(), [(1000, None), (10000, None)]),
    ],
)
def test_a_gradient_over_ten_times_the_steps_needs_at_most_four_times_the_memory(integrator, shapes):
    model = jf.replace(cantilever(), {"mesh": jf.box(divisions=(8, 4, 4))})

    def memory(intervals, substeps):
        def outcome(young, model):
            changed, times = jf.replace(model, {"material.young": young}), np.linspace(0, 1, intervals + 1)
            return jf.simulate(changed, integrator, times, substeps=substeps).state.displacement.sum()

        return jax.jit(jax.grad(outcome)).lower(5e5, model).compile().memory_analysis().temp_size_in_bytes

    for short, long in zip(shapes[::2], shapes[1::2], strict=True):
        assert memory(*long) <= 4 * memory(*short)


@pytest.mark.parametrize("integrator", [*INTEGRATORS, jf.Newmark()])
def test_the_step_and_its_gradient_lower_cleanly_for_cuda(integrator):
    with jax.enable_x64(False):
        function = jax.value_and_grad(lambda model: sag(model, integrator), allow_int=True)
        text = jax.jit(function).trace(cantilever()).lower(lowering_platforms=("cuda",)).as_text()
    assert "stablehlo.scatter" in text
    assert "callback" not in text
    assert not [name for name in re.findall(r"custom_call @(\w+)", text) if not name.startswith("cu")]
    products = [line for line in text.splitlines() if re.search(r"stablehlo\.(dot|convolution)", line)]
    assert all("precision = [HIGHEST, HIGHEST]" in line for line in products)
