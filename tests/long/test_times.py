"""The end of each verification case does not depend on how often it is reported."""

import jax
import numpy as np
import pytest

import jaxfem as jf
from tests.scenes import ROOT


@pytest.mark.parametrize("path", sorted((ROOT / "configs" / "verification").glob("*.toml")), ids=lambda path: path.stem)
def test_the_end_state_is_the_same_for_any_times(path):
    config = jf.read_config(path)
    ends = []
    for count in (2, 11, 101):
        run = config.simulate(times=np.linspace(config.times[0], config.times[-1], count), substeps=None)
        ends.append({"displacement": run.state.displacement, **jax.tree.map(lambda rows: rows[-1], run.observed)})
    for name, finest in ends[-1].items():
        errors = [np.abs(each[name] - finest).max() / np.abs(finest).max() for each in ends[:-1]]
        print(name, errors)
        assert max(errors) < 0.005, name
