import numpy as np
import pytest

import jaxfem as jf
from jaxfem.mesh.rounding import rounded


@pytest.mark.parametrize("element", ["hex8", "tet4", "wedge6"])
@pytest.mark.parametrize(
    ("make", "volume"),
    [
        (lambda element: jf.cylinder(1, 4, (2, 1, 2), element), 4 * np.pi),
        (lambda element: jf.cylinder(1, 4, (2, 1, 1), element, quarter=True), np.pi),
        (lambda element: jf.cylinder(1, 4, (4, 1, 2), element, inner_radius=0.9), 0.76 * np.pi),
        (lambda element: jf.plate_with_hole((4, 4, 1), 1, (2, 2, 1), element), 16 - np.pi),
    ],
    ids=["rod", "quarter", "tube", "hole"],
)
def test_facets_become_the_round_surface_that_they_stand_for(make, volume, element):
    faceted = make(element)
    assert abs(rounded(jf.second_order(faceted)).volume - volume) < 0.03 * abs(faceted.volume - volume)


def test_flat_sides_single_kinks_and_curved_cells_stay():
    box = jf.box((4, 1, 1), (4, 1, 1), "hex8")
    roof = box.mapped(lambda x: x * np.c_[np.ones((len(x), 2)), 2 - 0.2 * np.abs(x[:, 0] - 2)])
    tapered = box.mapped(lambda x: np.c_[x[:, :2], (x[:, 2] - 0.5) * (2 - 0.3 * x[:, 0])])
    for mesh in (box, roof, tapered, jf.cylinder(1, 1, (2, 1, 1), "hex20")):
        assert rounded(jf.second_order(mesh)) is None
