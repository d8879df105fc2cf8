import numpy as np
import pytest

import jaxfem as jf

QUARTER_TURN = np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]])


@pytest.mark.parametrize(("kinematics", "strain"), [("logarithmic", np.log(1.1)), ("corotational", 0.1)])
def test_a_bar_stretched_along_x_and_turned_has_its_current_strain_along_y(kinematics, strain):
    model = jf.Model(jf.box(), jf.Elastic(1, 0, kinematics=kinematics))
    points = np.asarray(model.mesh.points)
    state = jf.replace(jf.initial_state(model), {"displacement": (points * [1.1, 1, 1]) @ QUARTER_TURN.T - points})
    found = jf.measure(model, state, {"rest": jf.Strain(), "current": jf.Strain(axes="current")})
    np.testing.assert_allclose(found["rest"][0], np.diag([strain, 0, 0]), atol=1e-12)
    np.testing.assert_allclose(found["current"][0], np.diag([0, strain, 0]), atol=1e-12)
