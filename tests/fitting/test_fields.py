import numpy as np
import pytest

import jaxfem as jf
from jaxfem.fitting.penalties import as_fields
from jaxfem.mesh.geometry import cell_centres

MODEL = jf.Model(jf.box((2, 2, 2), (40, 2, 2), "hex8"), jf.Elastic(1, 0.3))
X = cell_centres(np.asarray(MODEL.mesh.points), MODEL.mesh.cells)[:, 0]


@pytest.mark.parametrize(
    ("penalty", "field", "expected"),
    [(jf.TotalVariation(3), 5.0 * (X > 1), 3 * 5), (jf.Smoothness(3), X, 3 * 2 * 39 / 40)],
)
def test_a_penalty_is_its_integral(penalty, field, expected):
    _, (roughness,) = as_fields(MODEL, {"material.young": 1}, {"material.young": penalty})
    assert np.sum(roughness.residuals(field) ** 2) / 2 == pytest.approx(expected, rel=3e-3)


@pytest.mark.parametrize(("penalty", "truth"), [(jf.TotalVariation(), 1.0 + (X > 1)), (jf.Smoothness(), 1 + X)])
def test_cross_validation_finds_a_weight_that_removes_most_of_the_noise(penalty, truth):
    noisy = truth + 0.1 * np.random.default_rng(0).normal(size=len(X))
    result = jf.fit(
        lambda m: m.material.young.values - noisy, MODEL, {"material.young": 1}, fields={"material.young": penalty}
    )
    assert np.std(result.values["material.young"] - truth) < 0.05
    assert result.penalty_weights["material.young"] == min(result.cross_validation, key=lambda pair: pair[1])[0]
