"""Fits on plane meshes, to data from closed forms."""

import numpy as np
import pytest

import jaxfem as jf

pytestmark = pytest.mark.long


def test_image_correlation_round_a_hole_gives_kirschs_constants():
    radii, angles = np.random.default_rng(0).uniform((1.1, 0), (4, np.pi / 2), (300, 2)).T
    shear = 7e4 / 2.66
    kappa = (3 - 0.33) / 1.33
    along, across = np.cos([angles, 3 * angles]), np.sin([angles, 3 * angles])
    u = radii * (kappa + 1) * along[0] + 2 / radii * ((1 + kappa) * along[0] + along[1]) - 2 / radii**3 * along[1]
    v = radii * (kappa - 3) * across[0] + 2 / radii * ((1 - kappa) * across[0] + across[1]) - 2 / radii**3 * across[1]
    seen = np.column_stack([radii * along[0], radii * across[0], np.full(300, 0.25)])
    field = jf.FullField(seen, 50 / 8 / shear * np.column_stack([u, v]), integrator=jf.LinearStatic())

    mesh = jf.plate_with_hole((100, 100), 1, (8, 16), "quad4", quarter=True)
    conditions = [jf.Fixed("xmin", "x"), jf.Fixed("ymin", "y"), jf.Force("xmax", (50 * 50 * 0.5, 0))]
    model = jf.Model(mesh, jf.Elastic(1e5, 0.2), conditions, section="plane_stress", thickness=0.5)
    result = jf.fit(field, model, {"material.young": 1e5, "material.poisson": 0.2})
    assert result.values["material.young"] == pytest.approx(7e4, rel=0.003)
    assert result.values["material.poisson"] == pytest.approx(0.33, abs=0.003)
    assert [each.change for each in result.refinements][:3] == ["as given", "order raised", "facets rounded"]


def test_a_strip_has_its_own_thickness_and_its_axes_in_the_plane():
    law = jf.LinearElastic(jf.Orthotropic([900, 200, 100], [0.3] * 3, [100] * 3), kinematics="small")
    stretch = np.linspace(0, 0.01, 6)
    test = jf.ForceDisplacement(
        stretch,
        0.5 * 200 * stretch,
        "ymax",
        "y",
        mesh=jf.rectangle(element="quad4"),
        section="plane_stress",
        thickness=0.5,
        conditions=[jf.Fixed("xmin", "x"), jf.Fixed("ymin", "y")],
        extensometer=[(0.5, 0), (0.5, 1)],
        orientation=(0, 1, 0),
        increments=2,
    )
    assert jf.predict({"test": test}, law)["test"].misfit < 1e-6
