"""The configs of configs/verification, and what is measured on them."""

import numpy as np

import jaxfem as jf
from tests.scenes import ROOT, reference

CONVERGED_TAYLOR_BAR = reference("calculix/taylor_bar.json")["runs"][-1]


def case(name, *overrides):
    return jf.read_config(ROOT / "configs" / "verification" / f"{name}.toml", overrides)


def shown(value):
    print(f"ours: {value}")
    return value


def cooks_limit(*overrides):
    """The rise of the corner as the cells vanish, by Richardson's extrapolation at the order that three meshes show."""
    configs = [case("cook", f"mesh.divisions=[{count}, {count}, 1]", "substeps=1", *overrides) for count in (8, 16, 32)]
    coarse, middle, fine = shown([float(config.simulate().observed["corner"][-1, 1]) for config in configs])
    gain = (middle - coarse) / (fine - middle)
    assert 2 < gain < 4  # the clamp's corners are singular, so the order lies between 1 and 2
    return shown(fine + (fine - middle) / (gain - 1))


def taylor_bar(*overrides):
    """The foot's mean radius and the bar's length in mm, and the greatest share of the energy that is unexplained."""
    config = case("taylor_bar", *overrides)
    mesh, run = config.model.mesh, config.simulate()
    places = 1e3 * np.asarray(mesh.points + run.state.displacement)
    rim = places[np.intersect1d(mesh.nodes("zmin"), mesh.nodes("outer"))]
    energy = run.observed["energy"] + run.observed["dissipated"]
    radius, length = np.hypot(rim[:, 0], rim[:, 1]).mean(), places[mesh.nodes("zmax"), 2].mean()
    return shown((radius, length, float(np.abs(energy / energy[0] - 1).max())))
