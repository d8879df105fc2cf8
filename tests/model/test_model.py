import numpy as np
import pytest

import jaxfem as jf
from tests.scenes import bar


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        (lambda: [jf.Fixed("Xmin")], r"conditions.0 \(Fixed\): unknown node set 'Xmin'; did you mean 'xmin'"),
        (lambda: [jf.Fixed("nothing")], "'nothing' is empty"),
        (lambda: [jf.Fixed("xmin", "xwy")], "axes must be"),
        (lambda: [jf.Prescribed("xmin")], "at least one of"),
        (lambda: [jf.Prescribed("xmin", x=[1, 2])], "values for 2 nodes, but the set 'xmin' has 4"),
        (lambda: [jf.NodalForces(np.ones((3, 3)))], "values for 3 nodes, but the mesh has 20"),
        (lambda: [jf.Gravity(9.81)], r"shape \(3,\)"),
        (lambda: [jf.Fixed("xmin"), jf.Prescribed("ymin", y=jf.Curve([0, 1], [0, 1]))], "node 0 different .* along y"),
        (lambda: ["xmin"], "must be a Condition"),
    ],
)
def test_a_bad_condition_is_named(conditions, message):
    with pytest.raises(jf.InputError, match=message):
        jf.Model(bar().with_sets({"nothing": []}), jf.Elastic(1, 0.3), conditions())


def test_supports_that_agree_may_overlap():
    conditions = [jf.Fixed("xmin"), jf.Fixed("ymin", "y"), jf.Prescribed("zmin", z=0)]
    assert len(jf.Model(bar(), jf.Elastic(1, 0.3), conditions).conditions) == 3
