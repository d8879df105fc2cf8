"""Problems whose stiffness is known in closed form. Each gives the true error of a mesh, and the estimate of it."""

from typing import NamedTuple

import numpy as np

import jaxfem as jf

YOUNG = 2e5
YIELD = 250.0


class Errors(NamedTuple):
    true: float
    estimated: float


def _ended(model, integrator, observable, times=(0, 1)):
    observe = {"value": observable, "error": jf.ErrorEstimate(summed=True)}
    run = jf.simulate(model, integrator, list(times), observe, substeps=1)
    return np.asarray(run.observed["value"][-1]), float(run.observed["error"][-1])


def _under_load(model, energy):
    """A mesh that is too stiff stores too little."""
    stored, estimated = _ended(model, jf.LinearStatic(), jf.Energy("stored"))
    return Errors(1 - stored / energy, estimated)


def _elastic(poisson, young=YOUNG):
    return jf.Elastic(young, poisson, kinematics="small")


def cantilever(element, divisions, size=(100, 10, 10)):
    """Timoshenko's beam, under a unit force."""
    length, width, depth = size
    compliance = (4 * length**3 / depth**2 + 2.4 * length) / (YOUNG * width * depth)
    conditions = [jf.Fixed("xmin"), jf.Force("xmax", (0, 0, 1))]
    return _under_load(jf.Model(jf.box(size, divisions, element), _elastic(0), conditions), compliance / 2)


def strip(element, divisions):
    return cantilever(element, divisions, (100, 10, 1))


def bilayer(element, divisions, per_cell=False):
    """A cantilever whose upper half is ten times as stiff, by the transformed section."""
    halves = {"lower": jf.InBox(upper=(200, 10, 5)), "upper": jf.InBox(lower=(0, 0, 5))}
    mesh = jf.box((200, 10, 10), divisions, element).with_sets(cell_sets=halves)
    material = {"lower": _elastic(0, YOUNG / 10), "upper": _elastic(0)}
    if per_cell:
        is_upper = np.isin(range(mesh.cell_count), mesh.cell_sets["upper"])
        material = _elastic(0, jf.PerCell(np.where(is_upper, YOUNG, YOUNG / 10)))
    rigidity = YOUNG * 10 * (1.1 * 5**3 / 12 + 5**3 / 11)
    shear_rigidity = YOUNG / 2 * 50  # nearly all of it is the stiff layer's; shear adds under 0.2%
    compliance = 200**3 / (3 * rigidity) + 1.2 * 200 / shear_rigidity
    return _under_load(jf.Model(mesh, material, [jf.Fixed("xmin"), jf.Force("xmax", (0, 0, 1))]), compliance / 2)


def tube(element, divisions, poisson=0.3):
    """Lamé's, in plane strain, with radii 1 and 3 and a unit pressure."""
    conditions = [jf.Fixed("xmin", "x"), jf.Fixed("ymin", "y"), jf.Fixed("zmin", "z"), jf.Fixed("zmax", "z")]
    mesh = jf.cylinder(3, 0.5, divisions, element, inner_radius=1, quarter=True)
    expansion = (1 + poisson) / YOUNG * (1 - 2 * poisson + 9) / 8
    return _under_load(jf.Model(mesh, _elastic(poisson), [*conditions, jf.Pressure("inner", 1)]), expansion * np.pi / 8)


def _twisted(element, divisions, material, angle):
    """A bar of 40 × 10 × 10, whose sections are free to warp."""
    mesh = jf.box((40, 10, 10), divisions, element).with_sets({"corner": [0]})
    twist = jf.PrescribedRotation("xmax", jf.Curve([0, 1], [0, angle]), (1, 0, 0), (0, 5, 5), slide=True)
    return jf.Model(mesh, material, [jf.Fixed("xmin", "yz"), jf.Fixed("corner", "x"), twist])


def shaft(element, divisions):
    """Saint-Venant's square bar."""
    model = _twisted(element, divisions, _elastic(0.3), 1e-3)
    moment, estimated = _ended(model, jf.LinearStatic(), jf.Moment("xmax"))
    return Errors(1 - YOUNG / 2.6 * 0.140577e4 * 1e-3 / 40 / moment[0], estimated)


def plastic_shaft(element, divisions):
    """The same at 20 times its first yield, where the torque is within 0.1% of Nadai's sand heap."""
    model = _twisted(element, divisions, jf.J2(YOUNG, 0.3, YIELD, kinematics="small"), 0.22)
    moment, estimated = _ended(model, jf.QuasiStatic(), jf.Moment("xmax"), np.linspace(0, 1, 6) ** 2)
    return Errors(1 - YIELD / 3**0.5 * 1e3 / 3 / moment[0], estimated)


def plastic_beam(element, divisions):
    """A strip of 20 × 1 × 4 in pure bending at five times its first yield, where M = Mₚ (1 − 1/75)."""
    mesh = jf.box((20, 1, 4), divisions, element).with_sets({"origin": [0], "side": jf.Nearest((0, 1, 0))})
    heights = mesh.exact_points[np.asarray(mesh.nodes("xmax")), 2] - 2
    ends = jf.Prescribed("xmax", x=jf.Curve([0, 1], [0 * heights, 5 * YIELD / YOUNG * 20 * heights / 2]))
    conditions = [jf.Fixed("xmin", "x"), jf.Fixed("origin", "yz"), jf.Fixed("side", "z"), ends]
    model = jf.Model(mesh, jf.J2(YOUNG, 0.3, YIELD, kinematics="small"), conditions)
    moment, estimated = _ended(model, jf.QuasiStatic(), jf.Moment("xmax", (20, 0, 2)), np.linspace(0, 1, 4))
    return Errors(1 - YIELD * 4 * (1 - 1 / 75) / moment[1], estimated)
