"""The problem that every implementation of the explicit step is given."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import jaxfem as jf
from jaxfem.stepping import Integrator

MATERIAL = {"young": 5e5, "poisson": 0.33, "density": 1e3, "yield_strain": 0.02, "creep": 20.0, "max_plastic": 0.03}
GRAVITY = (0.0, -9.81, 0.0)


class Scene(NamedTuple):
    """A clamped cube, twisted by a radian and let go, so that cells turn, yield and reach the maximum."""

    model: jf.Model
    displacement: np.ndarray
    dt: float

    def run(self, steps: int, integrator: Integrator | None = None) -> Callable[[], np.ndarray]:
        """A whole call of `simulate`, its set-up included."""
        state, times = jf.initial_state(self.model, displacement=self.displacement), [0, steps * self.dt]
        arguments = (self.model, integrator or jf.Explicit(), times)
        return lambda: np.asarray(jf.simulate(*arguments, substeps=steps, state=state).state.displacement)


class Arrays(NamedTuple):
    """The scene as the baselines need it, worked out here with NumPy alone."""

    tets: np.ndarray
    inverse_edges: np.ndarray
    volumes: np.ndarray
    inverse_mass: np.ndarray
    lame: float
    shear: float


def twisted_cube(divisions: int, shuffled: bool = False) -> Scene:
    mesh = jf.box(divisions=(divisions,) * 3)
    if shuffled:
        random = np.random.default_rng(0)
        order, cells = random.permutation(mesh.node_count), random.permutation(np.asarray(mesh.cells["tet4"]))
        places = np.argsort(order)
        mesh = jf.Mesh(np.asarray(mesh.points)[order], {"tet4": places[cells]}, {"xmin": places[mesh.nodes("xmin")]})
    x, y, z = (np.asarray(mesh.points) - (0, 0.5, 0.5)).T
    displacement = np.stack([0 * x, y * np.cos(x) - z * np.sin(x) - y, y * np.sin(x) + z * np.cos(x) - z], axis=1)
    model = jf.Model(mesh, jf.CreepPlasticity(**MATERIAL), [jf.Fixed("xmin"), jf.Gravity(GRAVITY)])
    return Scene(model, displacement.astype(np.float32), dt=0.01 / divisions)


def plain_arrays(scene: Scene) -> Arrays:
    mesh, young, poisson = scene.model.mesh, MATERIAL["young"], MATERIAL["poisson"]
    points, tets = np.asarray(mesh.points, float), np.asarray(mesh.cells["tet4"])
    edges = (points[tets[:, 1:]] - points[tets[:, :1]]).transpose(0, 2, 1)
    volumes = np.linalg.det(edges) / 6
    inverse_mass = 1 / np.bincount(tets.ravel(), np.repeat(MATERIAL["density"] * volumes / 4, 4))
    inverse_mass[np.asarray(mesh.node_sets["xmin"])] = 0
    floats = (array.astype(np.float32) for array in (np.linalg.inv(edges), volumes, inverse_mass))
    return Arrays(tets, *floats, young * poisson / (1 + poisson) / (1 - 2 * poisson), young / 2 / (1 + poisson))
