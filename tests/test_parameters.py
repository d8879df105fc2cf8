import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxfem as jf
from tests.scenes import CLAY, cantilever


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"young": -1}, "young must be above 0 and finite, not -1"),
        ({"young": np.nan}, "young must be above 0"),
        ({"young": "5e5"}, "young must be a number or a PerCell, not '5e5'"),
        ({"young": None}, "young must be a number"),
        ({"young": [1.0, 2.0]}, "young must be a number or a PerCell, not an array"),
        ({"poisson": 0.5}, "poisson must be above -1 and below 0.5, not 0.5"),
        ({"creep": jf.PerCell([1, -2])}, "creep must be at least 0 and finite, not -2 at index 1"),
        ({"rotation": "polr"}, "did you mean 'polar'"),
    ],
)
def test_a_bad_parameter_is_named(change, message):
    with pytest.raises(jf.ParameterError, match=message):
        jf.CreepPlasticity(**(CLAY | change))


def test_a_constant_is_checked_even_inside_jit():
    with pytest.raises(jf.ParameterError, match="poisson"):
        jax.jit(lambda young: jf.Elastic(young, 0.7))(1.0)


def test_a_curve_is_linear_between_its_times_and_constant_outside():
    times, values = [1.0, 2.0, 4.0], [3.0, -1.0, 5.0]
    at = np.linspace(0, 5, 21)
    np.testing.assert_allclose(jax.vmap(jf.Curve(times, values))(at), np.interp(at, times, values))


@pytest.mark.parametrize(("times", "message"), [([0, 2, 1], "1 follows 2"), ([0, 1], "2 times and 3 values")])
def test_a_bad_curve_is_refused(times, message):
    with pytest.raises(jf.ParameterError, match=message):
        jf.Curve(times, [1, 2, 3])


def test_replace_reaches_fields_conditions_and_entries_and_leaves_the_original():
    model = cantilever()
    changed = jf.replace(model, {"material.young": 2, "conditions.1.vector.2": 7, "material.switch": "hard"})
    assert (changed.material.young, changed.material.switch) == (2, "hard")
    np.testing.assert_array_equal(changed.conditions[1].vector, [0, -9.81, 7])
    assert (model.material.young, model.material.switch, model.conditions[1].vector[2]) == (5e5, "continuous", 0)


def test_replace_makes_an_array_a_field():
    assert isinstance(jf.replace(cantilever(), {"material.young": jnp.ones(24)}).material.young, jf.PerCell)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"material.yuong": 1}, "did you mean 'young'"),
        ({"conditions.5.vector": 1}, "unknown name '5'"),
        ({"material.young": -1}, "material: young must be above 0"),
        ({"material.young": np.ones(3)}, "3 values, but the mesh has 24 cells"),
        ({"conditions.0.set": "xmn"}, "did you mean 'xmin'"),
        ({"mesh.points": np.zeros((20, 3))}, "flat"),
        ({"mesh.points": np.ones((3, 3))}, "20 nodes"),
    ],
)
def test_replace_checks_like_a_constructor(changes, message):
    with pytest.raises(jf.InputError, match=message):
        jf.replace(cantilever(), changes)
