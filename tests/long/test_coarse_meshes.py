"""How often the 95% intervals hold the truth, when the mesh is coarse and the data come from closed forms."""

import numpy as np

import jaxfem as jf

YOUNG = "material.young"
ROWS = 31
SHEAR_FACTOR = 5 / 6


def noisy(exact, random):
    return exact + 0.003 * np.abs(exact).max() * random.normal(size=exact.shape)


def bending(element, divisions, young, random):
    """Timoshenko's cantilever. With no Poisson's effect, its clamp adds nothing."""
    length, width, height = random.uniform(60, 150), random.uniform(6, 14), random.uniform(5, 10)
    compliance = 4 * length**3 / (width * height**3) + 2 * length / (SHEAR_FACTOR * width * height)
    deflection = np.linspace(0, 0.3, ROWS)
    force = noisy(young / compliance * deflection, random)
    test = jf.ForceDisplacement(deflection, force, "xmax", "z", integrator=jf.LinearStatic(), increments=2)
    return test, jf.Model(jf.box((length, width, height), divisions, element), jf.Elastic(1, 0), [jf.Fixed("xmin")])


def twisted(mesh, rigidity, random):
    """By 0.01 about z, with both ends free to warp. `rigidity` is the torque for a unit of that angle."""
    centre = np.asarray(mesh.points).mean(axis=0)
    twist = jf.PrescribedRotation("zmax", jf.Curve([0, 1], [0, 0.01]), (0, 0, 1), centre, slide=True)
    conditions = [jf.Fixed("zmin", "xy"), jf.Fixed("pin", "z"), twist]
    time = np.linspace(0, 1, ROWS)
    torque = {"torque.z": noisy(0.01 * rigidity * time, random)}
    test = jf.Tracks(time, torque, {"torque": jf.Moment("zmax")}, integrator=jf.LinearStatic(), times=[0, 1])
    return test, jf.Model(mesh.with_sets({"pin": [0]}), jf.Elastic(1, 0.3), conditions)


def rectangular_torsion(element, divisions, young, random):
    """Saint-Venant's series."""
    length, long_side, short_side = random.uniform(60, 150), random.uniform(10, 20), 10
    odd = np.arange(1, 40, 2)
    ratio = long_side / short_side
    constant = (
        long_side * short_side**3 / 3 * (1 - 192 / np.pi**5 / ratio * np.sum(np.tanh(odd * np.pi * ratio / 2) / odd**5))
    )
    mesh = jf.box((long_side, short_side, length), divisions, element)
    return twisted(mesh, young / 2.6 * constant / length, random)


def round_torsion(element, divisions, young, random):
    length, radius = random.uniform(60, 150), random.uniform(4, 8)
    return twisted(
        jf.cylinder(radius, length, divisions, element), young / 2.6 * np.pi * radius**4 / 2 / length, random
    )


def ringing(mesh, shape, axis, omega, random):
    """Three periods of the mode that has this `shape` along x, and is 1 at the free end."""
    points = np.asarray(mesh.points)
    end = [points[:, 0].max(), *points[:, 1:].mean(axis=0)]
    time = np.linspace(0, 6 * np.pi / omega, ROWS)
    motion = {f"end.{axis}": noisy(0.01 * np.sin(omega * time), random)}
    conditions = [jf.Fixed("xmin"), jf.InitialVelocity(0.01 * omega * shape)]
    test = jf.Tracks(time, motion, {"end": jf.Probe(end)}, integrator=jf.Newmark())
    return test, jf.Model(mesh, jf.Elastic(1, 0, density=8e-9, kinematics="small"), conditions)


def axial_vibration(element, divisions, young, random):
    length = random.uniform(60, 150)
    mesh = jf.box((length, 10, 10), divisions, element)
    shape = np.outer(np.sin(np.pi / 2 * mesh.points[:, 0] / length), [1, 0, 0])
    return ringing(mesh, shape, "x", np.pi / 2 / length * np.sqrt(young / 8e-9), random)


def bending_vibration(element, divisions, young, random):
    """A cantilever's first mode, with Rayleigh's quotient for shear and rotary inertia."""
    length, height = random.uniform(100, 150), 10
    mesh = jf.box((length, 10, height), divisions, element)
    root = 1.875104
    x = root * np.asarray(mesh.points[:, 0]) / length
    deflection = (np.cosh(x) - np.cos(x) - 0.734096 * (np.sinh(x) - np.sin(x))) / 2
    slope = (np.sinh(x) + np.sin(x) - 0.734096 * (np.cosh(x) - np.cos(x))) / 2 * root / length
    shape = np.column_stack([(height / 2 - mesh.points[:, 2]) * slope, 0 * x, deflection])
    gyration = height**2 / 12 / length**2
    square = root**4 * gyration * young / 8e-9 / length**2 / (1 + 4.648 * gyration * (1 + 2 / SHEAR_FACTOR))
    return ringing(mesh, shape, "z", np.sqrt(square), random)


CASES = [
    (kind, element, divisions)
    for kind, divisions in [
        (bending, (6, 1, 1)),
        (bending, (10, 2, 2)),
        (bending, (3, 1, 2)),
        (rectangular_torsion, (1, 1, 6)),
        (rectangular_torsion, (2, 2, 4)),
        (round_torsion, (2, 1, 3)),
        (round_torsion, (4, 1, 2)),
        (axial_vibration, (4, 1, 1)),
        (bending_vibration, (6, 1, 1)),
        (bending_vibration, (8, 1, 2)),
    ]
    for element in ("tet4", "hex8")
]


def trial(seed):
    """The interval and the value as given, each over the truth."""
    kind, element, divisions = CASES[seed]
    random = np.random.default_rng(seed)
    young = random.uniform(6e4, 2.1e5)
    result = jf.fit(*kind(element, divisions, young, random), {YOUNG: young * random.uniform(0.8, 1.25)})
    ratios = np.array([*result.intervals[YOUNG], result.refinements[0].values[YOUNG]]) / young
    print(seed, kind.__name__, element, divisions, ratios.round(4), *result.doubts, flush=True)
    return ratios


def test_bending_torsion_and_vibration_on_coarse_meshes():
    lower, upper, as_given = np.array([trial(seed) for seed in range(len(CASES))]).T
    held = np.sum((lower < 1) & (upper > 1))
    half_width = np.median(upper - lower) / 2
    print(f"{held} hold, within {half_width:.2%}; as given, the median error is {np.median(np.abs(as_given - 1)):.1%}")
    assert held >= 18
    assert half_width < 0.05
