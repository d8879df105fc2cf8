"""What plane meshes and their models accept, and what they refuse."""

import numpy as np
import pytest

import jaxfem as jf
from jaxfem.basis import PLANE_ELEMENTS
from jaxfem.mesh.rounding import rounded

LAW = jf.Elastic(1000, 0.3)
SQUARE = jf.rectangle(element="quad4")
CUBE = jf.box(element="hex8")


def plane(*conditions, section="plane_strain", law=LAW, **options):
    return jf.Model(SQUARE, law, conditions, section=section, **options)


def test_vectors_gain_their_z():
    model = plane(
        jf.Force("xmax", jf.Curve([0, 1], [(0, 0), (1, 2)])),
        jf.Fixed("xmin", "x", frame=jf.InclinedAxes((1, 1))),
        jf.RigidPlane((0, -1), (0, 1)),
        law=jf.Elastic(1000, 0.3, orientation=(1, 1)),
    )
    force, roller, floor = model.conditions
    assert force.vector.values.tolist() == [[0, 0, 0], [1, 2, 0]]
    assert roller.frame.x.tolist() == model.material.orientation.tolist() == [1, 1, 0]
    assert floor.point.tolist() == [0, -1, 0]
    assert jf.replace(model, {"conditions.2.normal": (3, 4)}).conditions[2].normal.tolist() == [3, 4, 0]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: jf.Model(SQUARE, LAW), "two-dimensional, so the model needs a section"),
        (lambda: jf.Model(CUBE, LAW, section="plane_strain"), "this mesh has hex8"),
        (lambda: plane(section="plane stress"), "plane_stress"),
        (lambda: plane(section="axisymmetric", thickness=2), "has no thickness"),
        (lambda: jf.Model(jf.moved(SQUARE, (-0.5, 0)), LAW, section="axisymmetric"), "node 0 has x = -0.5"),
        (lambda: plane(jf.Prescribed("ymax", x=0.1), section="axisymmetric"), "node 1 is on the axis"),
        (lambda: plane(jf.Force("xmin", (0, 1)), section="axisymmetric"), "which has no area"),
        (lambda: plane(jf.Gravity((0, 0, -9.81))), "vector has a part along z"),
        (lambda: plane(jf.Prescribed("xmax", z=1)), "cannot move along z"),
        (lambda: plane(jf.BodyForce(lambda at: at[::-1])), "gives a force along z"),
        (lambda: plane(jf.PrescribedRotation("xmax", 0.1, (1, 0, 0))), "only about z"),
        (lambda: jf.Model(CUBE, LAW, [jf.Force("xmax", (1, 0))]), "must have three numbers"),
        (lambda: jf.Probe((0.5, 0.5)).on(jf.Model(CUBE, LAW)), "must have three numbers"),
        (lambda: jf.Mesh([[0, 0, 0], [1, 0, 0], [0, 1, 1]], {"tri3": [[0, 1, 2]]}), "node 2 has z = 1"),
        (lambda: jf.Mesh([[0, 0], [1, 0], [0, 1]], {"tri3": [[0, 2, 1]]}), "inside out"),
        (lambda: jf.join({"a": SQUARE, "b": CUBE}), "solid or plane throughout"),
        (lambda: jf.box(element="quad8"), "can fill a rectangle"),
        (lambda: jf.dogbone(50, 12, 20, 20, 12, 2, element="quad8"), "belongs to the model"),
    ],
)
def test_faults_are_named(make, message):
    with pytest.raises(jf.InputError, match=message):
        make()


@pytest.mark.long
def test_a_material_must_be_symmetric_about_the_plane():
    def sheet(orientation):
        law = jf.LinearElastic(jf.Orthotropic([9, 2, 1], [0.3] * 3, [1, 1, 1]), orientation=orientation)
        return plane(law=law)

    assert sheet([(0, 0, 1), (1, 1, 0)]).section == "plane_strain"
    with pytest.raises(jf.InputError, match="would shear out of the plane"):
        sheet((1, 0, 1))


@pytest.mark.parametrize("element", PLANE_ELEMENTS)
def test_faces_run_anticlockwise_and_survive_refinement(element):
    mesh = jf.refine(jf.rectangle((3, 2), (2, 3), element, grading=(2, 0.5)))
    assert (mesh.cell_count, mesh.volume) == (48 if "tri" in element else 24, pytest.approx(6))
    for name, run in {"ymin": (3, 0), "xmax": (0, 2), "ymax": (-3, 0), "xmin": (0, -2)}.items():
        (block,) = mesh.faces(name)
        starts, ends = mesh.exact_points[np.asarray(block.cells)[:, :2].T, :2]
        np.testing.assert_allclose((ends - starts).sum(axis=0), run, atol=1e-12)


@pytest.mark.parametrize("element", ["tri6", "quad8"])
@pytest.mark.parametrize("count", [10, pytest.param(100, marks=pytest.mark.long)])
def test_points_are_found_in_curved_cells(element, count):
    mesh = jf.plate_with_hole((8, 6), 1, (4, 2), element, quarter=True)
    points = np.random.default_rng(0).uniform(0.75, 3, (count, 2))
    location = jf.locate(mesh, [*points, (0.5, 0.5)])
    np.testing.assert_allclose(location.interpolate(mesh.points)[:-1, :2], points, atol=1e-9)
    assert not location.inside[-1]


@pytest.mark.parametrize("complete", [False, True])
def test_a_polygon_is_rounded_to_its_circle(complete):
    mesh = rounded(jf.second_order(jf.plate_with_hole((8, 6), 1, (4, 2), "quad4", quarter=True), complete))
    np.testing.assert_allclose(np.linalg.norm(mesh.exact_points[mesh.nodes("hole")], axis=1), 1, rtol=1e-9)


def test_shapes_have_the_area_of_their_solids_sections():
    sizes = (50, 12, 20, 20, 12)
    assert jf.dogbone(*sizes, element="quad8").volume == pytest.approx(jf.dogbone(*sizes, 1, element="hex20").volume)
    assert jf.panel([[0, 0], [48, 44], [48, 60], [0, 44]], element="tri3").volume == pytest.approx(48 * 30)
    bar = jf.round_bar(30, 3, 10, 5, 6, element="quad8")
    radii, heights, _ = bar.exact_points[bar.nodes("outer")].T
    np.testing.assert_allclose(radii[heights <= 15], 3)
    assert heights.max() == pytest.approx(15 + 20**0.5 + 10)
