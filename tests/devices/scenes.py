"""What is run on one device and on several."""

import jax
import jax.numpy as jnp
import numpy as np

import jaxfem as jf


def bar(length=12):
    return jf.box(size=(length / 10, 0.2, 0.2), divisions=(length, 2, 2))


def tip(young, mesh, integrator):
    model = jf.Model(
        mesh, jf.Elastic(young, 0.3, density=1e3, kinematics="small"), [jf.Fixed("xmin"), jf.Gravity((0, -9.81, 1))]
    )
    run = jf.simulate(model, integrator, jnp.array([0, 0.02, 0.04]), {"tip": jf.Displacements("xmax")})
    return jnp.sum(run.observed["tip"] ** 2)


def tip_and_gradient(mesh, integrator):
    return np.array(jax.jit(jax.value_and_grad(tip))(5e6, mesh, integrator))


def fitted(devices=None, **options):
    """Young's modulus from two curves of different lengths, whose least-squares value has a closed form."""
    curves = {
        name: jf.StressStrain(strain, slope * strain)
        for name, slope, strain in (("a", 100, np.linspace(0, 0.01, 9)), ("b", 110, np.linspace(0, 0.02, 14)))
    }
    return jf.fit(curves, jf.Elastic(50, 0.3, kinematics="small"), {"young": 50}, devices=devices, **options)


def assert_same(found, expected):
    assert jax.tree.structure(found) == jax.tree.structure(expected)
    for (path, a), b in zip(jax.tree.leaves_with_path(found), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(a, b, rtol=0, atol=1e-10 * np.abs(b).max(), err_msg=jax.tree_util.keystr(path))
