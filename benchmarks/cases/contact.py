"""A ball in a plastic block beside CalculiX (`ccx`), and how a step's time grows with the faces in contact."""

import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np

import jaxfem as jf
from benchmarks.report import Report
from benchmarks.timing import in_turn
from tests.reference.calculix import indentation

_FINE = 20  # the coarsest of CalculiX's meshes whose curve is smooth to 1%


def calculix() -> np.ndarray:
    arguments = [sys.executable, indentation.__file__, str(_FINE), "CAX4", "1"]
    printed = subprocess.run(arguments, capture_output=True, text=True, check=True)
    return np.loadtxt(printed.stdout.splitlines(), delimiter=",", skiprows=1)[:, 1]


def ball() -> Callable[[], jax.Array]:
    """On CalculiX's mesh."""
    edges = indentation.lines(_FINE)
    count = len(edges) - 1

    def placed(points: np.ndarray) -> np.ndarray:
        across, down = np.interp([points[:, 0], count - points[:, 1]], range(count + 1), edges)
        return np.column_stack([across, -down, points[:, 2]])

    mesh = jf.rectangle((count, count), (count, count), "quad4").mapped(placed)
    tool = jf.RigidSphere(jf.Curve([0, 1], [(0, 1, 0), (0, 1 - indentation.DEPTH, 0)]), 1, set="ymax")
    model = jf.Model(mesh, jf.J2(2e5, 0.3, 300, 1000), [tool, jf.Fixed("ymin")], section="axisymmetric")
    times = np.linspace(0, 1, indentation.ROWS + 1)

    @jax.jit
    def forces(model: jf.Model) -> jax.Array:
        return -jf.simulate(model, jf.QuasiStatic(), times, {"force": jf.ContactForce()}, 1).observed["force"][:, 1]

    return lambda: forces(model)


def sheets(length: int) -> Callable[[], jax.Array]:
    """One step in which two strips, of 100 and 64 faces to a unit of `length`, are pressed and rubbed together."""
    lower, upper = (jf.box((length, 1, 0.1), (count * length, count, 1), "hex8") for count in (8, 10))
    mesh = jf.join({"a": lower, "b": jf.moved(upper, (0, 0, 0.1))})
    grip = jf.Prescribed("b.zmax", x=jf.Curve([0, 1], [0, 1e-3]), y=0, z=jf.Curve([0, 1], [0, -1e-3]))
    conditions = [jf.Contact("b.zmin", "a.zmax", 0.2), jf.Fixed("a.zmin"), grip]
    model = jf.Model(mesh, jf.Elastic(1000, 0.3), conditions)
    observe = {"force": jf.ContactForce()}
    return lambda: jf.simulate(model, jf.QuasiStatic(), [0, 1], observe, 1).observed["force"][1] / length


def main() -> None:
    jax.config.update("jax_enable_x64", True)
    report = Report("Contact, float64")
    runs = {"ball": ball(), "492 faces": sheets(3), "4,920 faces": sheets(30)}
    if shutil.which("ccx"):
        runs["CalculiX"] = calculix
    else:
        report.note("ccx is absent, and is left out")
    timings = in_turn(runs)
    report.table(timings)
    converged = np.loadtxt(Path(indentation.__file__).with_suffix(".csv"), delimiter=",", skiprows=1)[:, 1]
    report.agreement("CalculiX on a mesh twice as fine", timings["ball"].answer, converged, 0.02)
    if peer := timings.get("CalculiX"):
        report.target("CalculiX's time over ours", peer.median / timings["ball"].median, least=2)
    growth = timings["4,920 faces"].median / timings["492 faces"].median
    report.target("the time of ten times the faces", growth, most=15)
    report.finish()


if __name__ == "__main__":
    main()
