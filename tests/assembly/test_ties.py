"""Ties between meshes that do not match, against closed forms and against one mesh."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxfem as jf
from jaxfem.assembly import Body
from jaxfem.basis import LAYOUTS
from jaxfem.basis.elements import linear_layout
from tests.scenes import TURN

HOOKE = jf.Elastic(100, 0.25, density=1, kinematics="small")
BAR = jf.Elastic(100, 0, density=1, kinematics="small")
TIE = jf.Tie("a.zmax", "b.zmin")
STRAIN = np.array([[1, 2, -3], [2, -1, 4], [-3, 4, 2]]) / 100
long = pytest.mark.long


def cube(element, divisions, skew=0.0):
    """With its inner lines moved, so that no face is a parallelogram."""

    def skewed(points):
        return points + skew * np.prod(points[:, :2] * (1 - points[:, :2]), axis=1)[:, None] * [1, -0.7, 0]

    mesh = jf.box(divisions=divisions, element=linear_layout(element)).mapped(skewed)
    return mesh if LAYOUTS[element][1] == 1 else jf.second_order(mesh, complete=element == "hex27")


def stack(lower="hex8", upper="hex8", gap=0.0):
    return jf.join({"a": cube(lower, (3, 3, 1), 1.5), "b": jf.moved(cube(upper, (4, 2, 1), -1), (0, 0, 1 + gap))})


def stretched(mesh, material=BAR):
    return jf.Model(mesh, material, [jf.Fixed("a.zmin"), TIE, jf.Force("b.zmax", (0, 0, 1))])


def on_outside(points, highest):
    return (np.isclose(points, 0) | np.isclose(points, highest))[:, : len(highest)].any(axis=1)


def strained_from_outside(mesh, ties, highest):
    """Every node on the outside of a box follows a uniform strain."""
    mesh = mesh.with_sets({"outside": on_outside(mesh.exact_points, highest)})
    exact = mesh.exact_points @ STRAIN
    return jf.Model(mesh, HOOKE, [jf.Prescribed("outside", *exact[mesh.nodes("outside")].T), *ties]), exact


def imbalance(model, displacement):
    """The patch test without a solve: how far a `displacement` is from the ties, and its forces from balance."""

    @jax.jit
    def measure(model):
        body = Body(model, dynamic=False)
        forces = body.applied_forces(1.0, displacement) - body.solid.stiffness() @ displacement
        miss = body.constraints.enforce(displacement, 1.0) - displacement
        return abs(miss).max() / abs(displacement).max(), abs(body.constraints.reduce(forces)).max() / abs(forces).max()

    return max(measure(model))


@pytest.mark.parametrize(
    ("lower", "upper"),
    [
        ("hex8", "hex8"),
        ("hex20", "tet10"),
        *(
            pytest.param(*pair, marks=long)
            for pair in [
                ("hex20", "hex20"),
                ("tet10", "tet10"),
                ("tet10", "hex20"),
                ("hex8", "hex20"),
                ("tet10", "hex8"),
                ("tet4", "hex27"),
                ("wedge15", "tet4"),
            ]
        ),
    ],
)
def test_any_uniform_stress_crosses_a_tie_whose_edges_are_held(lower, upper):
    model, _ = strained_from_outside(stack(lower, upper), [TIE], (1, 1, 2))
    stress = jf.simulate(model, jf.LinearStatic(), [0, 1], {"stress": jf.Stress()}).observed["stress"][-1]
    np.testing.assert_allclose(stress, np.broadcast_to(80 * STRAIN + 0.8 * np.eye(3), stress.shape), atol=1e-5)


@pytest.mark.parametrize(
    ("section", "upper"),
    [
        ("axisymmetric", "quad8"),
        pytest.param("plane_strain", "quad8", marks=long),
        pytest.param("plane_stress", "tri3", marks=long),
    ],
)
def test_a_uniform_stress_crosses_a_tie_in_two_dimensions(section, upper):
    mesh = jf.join({"a": jf.rectangle((1, 1), (3, 1)), "b": jf.moved(jf.rectangle((1, 1), (7, 2), upper), (0, 1))})
    conditions = [jf.Fixed("a.ymin", "y"), jf.Fixed("a.xmin", "x"), jf.Tie("a.ymax", "b.ymin")]
    model = jf.Model(mesh, HOOKE, [*conditions, jf.Traction("b.ymax", (0, 2))], section=section)
    stress = jf.simulate(model, jf.LinearStatic(), [0, 1], {"stress": jf.Stress()}).observed["stress"][-1]
    np.testing.assert_allclose(stress[:, :2, :2], np.broadcast_to([[0, 0], [0, 2]], (len(stress), 2, 2)), atol=1e-6)


def test_eight_blocks_meet_at_a_point():
    counts = itertools.cycle([(2, 3, 2), (3, 2, 2), (2, 2, 3), (3, 3, 3), (2, 2, 2)])
    corners = list(itertools.product((0, 1), repeat=3))
    parts = {"".join(map(str, at)): jf.moved(jf.box(divisions=next(counts), element="hex8"), at) for at in corners}
    ties = [
        jf.Tie(f"{name}.{letter}max", f"{name[:axis]}1{name[axis + 1 :]}.{letter}min")
        for name in parts
        for axis, letter in enumerate("xyz")
        if name[axis] == "0"
    ]
    assert imbalance(*strained_from_outside(jf.join(parts), ties, (2, 2, 2))) < 1e-5


@long
def test_a_uniform_stress_crosses_the_round_ends_of_two_bars():
    bars = {"a": jf.cylinder(1, 1, (2, 1, 1), "hex20"), "b": jf.cylinder(1, 1, (4, 2, 1), "tet10")}
    mesh = jf.join(bars | {"b": jf.moved(bars["b"], (0, 0, 1), turn=0.3)})
    stress = jf.simulate(stretched(mesh), jf.LinearStatic(), [0, 1], {"stress": jf.Stress()}).observed["stress"][-1]
    np.testing.assert_allclose(stress[:, 2, 2], 1 / np.pi, rtol=5e-3)


def tubes(element):
    inner = jf.cylinder(1.5, 1, (4, 1, 2), element, inner_radius=1)
    return jf.join({"a": inner, "b": jf.moved(jf.cylinder(2, 1, (6, 1, 3), element, inner_radius=1.5), turn=0.1)})


@pytest.mark.parametrize("element", ["hex8", pytest.param("tet10", marks=long)])
def test_a_rigid_rotation_keeps_a_curved_tie(element):
    mesh = tubes(element)
    model = jf.Model(mesh, HOOKE, [jf.Tie("a.outer", "b.inner")])
    turned = mesh.exact_points @ TURN.T - mesh.exact_points + 5
    assert len(model.tie_plan.dependents) == len(mesh.nodes("b.inner"))
    kept = jax.jit(lambda model: Body(model, dynamic=False).constraints.project(turned))(model)
    np.testing.assert_allclose(kept, turned, atol=1e-13)


@long
def test_tied_tubes_under_pressure_are_lames_tube():
    ends = [jf.Fixed(f"{part}.{end}", "z") for part in "ab" for end in ("zmin", "zmax")]
    around = jf.Fixed("a.inner", "y", frame=jf.CylindricalAxes())
    mesh = tubes("hex20")
    model = jf.Model(mesh, HOOKE, [*ends, around, jf.Tie("a.outer", "b.inner"), jf.Pressure("a.inner", 1.0)])
    moved = jf.simulate(model, jf.LinearStatic(), [0, 1]).state.displacement
    radii = np.hypot(*mesh.exact_points.T[:2])
    np.testing.assert_allclose(np.hypot(*moved.T[:2]), 1.25 / 300 * (0.5 * radii + 4 / radii), rtol=3e-3)


@long
@pytest.mark.parametrize("coarse", [True, False])
def test_a_small_block_on_a_large_one_hands_on_its_force_and_moment(coarse):
    """Whichever is finer. The large one's cells are covered in part."""
    base = jf.box((4, 4, 1), (3, 3, 1) if coarse else (13, 13, 1), "hex8")
    mesh = jf.join({"a": base, "b": jf.moved(jf.box(divisions=(2, 2, 2), element="hex8"), (1.3, 0.95, 1), 0.2)})
    model = jf.Model(mesh, HOOKE, [jf.Fixed("a.zmin"), TIE, jf.Force("b.zmax", (1, 0, 2))])
    run = jf.simulate(model, jf.LinearStatic(), [0, 1], {"force": jf.Reaction("a.zmin"), "moment": jf.Moment("a.zmin")})
    centre = mesh.exact_points[mesh.nodes("b.zmax")].mean(axis=0)
    np.testing.assert_allclose(run.observed["force"][-1], [-1, 0, -2], atol=1e-9)
    np.testing.assert_allclose(run.observed["moment"][-1], -np.cross(centre, [1, 0, 2]), atol=1e-9)


@pytest.mark.parametrize(
    "integrator",
    [
        jf.QuasiStatic(),
        pytest.param(jf.QuasiStatic(solver=jf.Multigrid()), marks=long),
        pytest.param(jf.QuasiStatic(solver=jf.BlockJacobi()), marks=long),
    ],
    ids=repr,
)
def test_a_tied_bar_stretches_and_its_supports_bear_the_force(integrator):
    run = jf.simulate(stretched(stack()), integrator, [0, 1], {"force": jf.Reaction("a.zmin")})
    np.testing.assert_allclose(run.state.displacement, stack().points * np.array([0, 0, 0.01]), atol=1e-8)
    np.testing.assert_allclose(run.observed["force"][-1], [0, 0, -1], atol=1e-10)


@long
def test_derivatives_under_jit_and_vmap():
    """The bar stretches by F L / (E A), and L / A is 2 / size."""
    model = stretched(stack())

    def tip(young, size):
        changed = jf.replace(model, {"material.young": young, "mesh.points": size * model.mesh.points})
        return jf.simulate(changed, jf.QuasiStatic(), [0, 1]).state.displacement[-1, 2]

    for transform in (jax.jacfwd, jax.grad):
        slopes = jax.jit(jax.vmap(transform(tip, (0, 1))))(jnp.array([100.0, 50]), jnp.array([1.0, 2]))
        np.testing.assert_allclose(slopes, [[-2e-4, -4e-4], [-0.02, -0.01]], rtol=1e-5)


def matching(count, element="hex8"):
    """Two parts with nodes in the same places, and the one mesh that they make."""
    part = jf.box(divisions=(count, count, 1), element=element)
    whole = jf.box((1, 1, 2), (count, count, 2), element)
    whole = whole.with_sets({"a.zmin": whole.nodes("zmin"), "b.zmax": whole.nodes("zmax")})
    return jf.join({"a": part, "b": jf.moved(part, (0, 0, 1))}), whole


@pytest.mark.parametrize(
    "integrator",
    [jf.Explicit(), pytest.param(jf.SemiImplicit(), marks=long), pytest.param(jf.Newmark(), marks=long)],
    ids=repr,
)
def test_matching_parts_move_as_one_mesh(integrator):
    observe = {"tip": jf.Displacements("b.zmax"), "force": jf.Reaction("a.zmin")}
    conditions = [jf.Fixed("a.zmin"), jf.Gravity((1, 0, -2))]
    tied, expected = (
        jf.simulate(jf.Model(mesh, HOOKE, conditions + ties), integrator, [0, 0.2], observe, 60).observed
        for mesh, ties in zip(matching(2), ([TIE], []), strict=True)
    )
    for name, values in expected.items():
        np.testing.assert_allclose(tied[name], values, atol=1e-8)


@long
@pytest.mark.parametrize("divisions", [3, 32])
def test_a_free_tied_body_keeps_its_momentum_and_has_derivatives(divisions):
    """Its momentum is the impulse of the force, so its mean velocity is 0.01 / (2 density)."""
    mesh = jf.join({"a": cube("hex8", (divisions, divisions, 1)), "b": jf.moved(cube("hex8", (4, 2, 1)), (0, 0, 1))})

    def speed(density):
        model = jf.Model(mesh, jf.Elastic(100, 0.25, density=density), [TIE, jf.Force("b.zmax", (1, 0, 0))])
        run = jf.simulate(model, jf.Explicit(), [0, 0.01], {"momentum": jf.Momentum()}, 8)
        return run.observed["momentum"][-1, 0] / (2 * density)

    np.testing.assert_allclose(jax.jvp(speed, (1.0,), (1.0,)), [0.005, -0.005], rtol=1e-9)
    np.testing.assert_allclose(jax.value_and_grad(speed)(1.0), [0.005, -0.005], rtol=1e-9)


@long
def test_the_frequencies_of_a_tied_cantilever_are_those_of_one_mesh():
    root = jf.box((1, 0.6, 5), (2, 1, 5), "hex20")
    mesh = jf.join({"a": root, "b": jf.moved(jf.box((1, 0.6, 5), (3, 2, 5), "hex20"), (0, 0, 5))})
    tied = jf.modes(jf.Model(mesh, BAR, [jf.Fixed("a.zmin"), TIE]), 3)
    whole = jf.modes(jf.Model(jf.box((1, 0.6, 10), (2, 1, 10), "hex20"), BAR, [jf.Fixed("zmin")]), 3)
    np.testing.assert_allclose(tied.frequencies, whole.frequencies, rtol=1e-3)


@long
def test_ties_go_with_equations_and_inclined_supports():
    """Every node is held across a turned bar, so none can be eliminated, and the tie becomes equations."""
    mesh = stack().with_sets({"all": jf.InBox(), "corner": jf.Nearest((0, 0, 2))})
    guide = jf.Fixed("all", "yz", frame=jf.InclinedAxes(TURN[:, 2]))
    turned = mesh.mapped(lambda points: points @ TURN.T)
    guided = jf.Model(turned, BAR, [jf.Fixed("a.zmin"), guide, TIE, jf.Force("b.zmax", TURN[:, 2])])
    level = [jf.Equation(["b.zmax", "corner"], "z", [1, -1]), jf.NodalForces((0, 0, 1), "corner")]
    for model, axis in ((guided, TURN[:, 2]), (jf.Model(mesh, BAR, [jf.Fixed("a.zmin"), TIE, *level]), [0, 0, 1])):
        moved = jf.simulate(model, jf.QuasiStatic(), [0, 1]).state.displacement
        np.testing.assert_allclose(moved, mesh.points[:, 2:] * np.array(axis) / 100, atol=1e-7)


@long
def test_a_modulus_is_fitted_on_a_tied_specimen_whose_rollers_come_with_the_experiment():
    rollers = [jf.Fixed(f"{part}.{axis}min", axis) for part in "ab" for axis in "xy"]
    travel = np.linspace(0, 0.02, 6)
    test = jf.ForceDisplacement(travel, 50 * travel + 1e-4 * np.sin(1e3 * travel), "b.zmax", "z", conditions=rollers)
    result = jf.fit({"pull": test}, jf.Model(stack(), HOOKE, [jf.Fixed("a.zmin", "z"), TIE]), {"material.young": 70.0})
    assert result.values["material.young"] == pytest.approx(100, rel=1e-3)


@pytest.mark.parametrize(
    ("mesh", "tie", "message"),
    [
        (lambda: stack(gap=0.02), TIE, "conditions.0 .* 'a.zmax' and 'b.zmin' do not meet: they are 0.02 apart"),
        (lambda: stack(gap=-0.02), TIE, "0.02 apart"),
        (lambda: stack(gap=3), TIE, "no face of one lies opposite"),
        (stack, jf.Tie("a.zmax", "b.zmax"), "no face of one lies opposite"),
        (stack, jf.Tie("a.zmax", "a.zmax"), "no face of one lies opposite"),
        (stack, jf.Tie("a.zmax", "b.zmim"), "did you mean"),
    ],
)
def test_faces_that_do_not_meet_are_refused(mesh, tie, message):
    with pytest.raises(jf.MeshError, match=message):
        jf.Model(mesh(), HOOKE, [tie])


def test_a_tolerance_bridges_a_gap():
    mesh = stack(gap=0.02)
    model = jf.Model(mesh, HOOKE, [jf.Tie("a.zmax", "b.zmin", tolerance=0.03)])
    assert len(model.tie_plan.dependents) == 16


def test_what_tracing_hides_from_a_tie_is_not_ignored():
    model = stretched(stack())
    with pytest.raises(jf.InputError, match="Make the Model outside"):
        jax.jit(lambda mesh: jf.simulate(stretched(mesh), jf.LinearStatic(), [0, 1]))(model.mesh)

    def is_outdated(points):
        body = Body(jf.replace(model, {"mesh.points": points}), dynamic=False)
        return body.constraints.ties.is_outdated(points, body.constraints.supports.free, None)

    slid = model.mesh.points.at[model.mesh.nodes("b"), 0].add(0.05)
    assert jax.jit(jax.vmap(is_outdated))(jnp.stack([slid, 2 * model.mesh.points])).tolist() == [True, False]
