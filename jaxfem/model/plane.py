"""What a model must satisfy in two dimensions, where vectors may be given with two numbers."""

import dataclasses
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxfem.errors import MeshError, ParameterError, first_of, unknown
from jaxfem.materials import Material
from jaxfem.materials.base import as_arrays
from jaxfem.materials.elasticity import Anisotropic
from jaxfem.materials.part import in_each_cell
from jaxfem.mesh import Mesh
from jaxfem.mesh.section import ON_AXIS, SECTIONS
from jaxfem.model.condition import Condition
from jaxfem.model.loads import Force
from jaxfem.model.supports import Prescribed
from jaxfem.parameters import Curve, Declared, PerCell, is_traced, numbers_of
from jaxfem.paths import replace
from jaxfem.tensors import Tensor

Owner = TypeVar("Owner", bound=Declared)

_ROUNDING = 1e-6  # of a vector
_LEAST_SHEAR = 1e-4
_PROBE = np.array([[0.1, 0.03, 0], [0.02, -0.05, 0], [0, 0, 0.04]], np.float32)
_AXIAL = ("angle", "moment")  # the dimensions of vectors that stand for a turn


def check_section(section: str | None, mesh: Mesh) -> None:
    """Raise unless the `section` suits the mesh."""
    elements = " and ".join(mesh.cells)
    if section is None and mesh.dimension == 2:
        choices = ", ".join(map(repr, SECTIONS))
        raise ParameterError(f"a mesh of {elements} is two-dimensional, so the model needs a section: one of {choices}")
    if section is None:
        return
    if section not in SECTIONS:
        raise ParameterError(unknown("section", section, SECTIONS))
    if mesh.dimension == 3:
        raise ParameterError(f"section={section!r} is for triangles and quadrilaterals, and this mesh has {elements}")
    if section != "axisymmetric" or is_traced(mesh.points):
        return
    radii = mesh.exact_points[:, 0]
    if (node := first_of(np.flatnonzero(radii < -ON_AXIS * np.abs(radii).max()))) is not None:
        raise MeshError(f"x is the radius of an axisymmetric model, but node {node} has x = {radii[node]:.7g}")


def check_mirror_symmetry(label: str, material: Material) -> None:
    """Raise if the material is so oriented that a strain in the plane would shear it out of the plane."""
    if is_traced(material) or not _may_be_tilted(material):
        return
    with jax.ensure_compile_time_eval():
        if (np.asarray(_shear_out_of_plane(material)) > _LEAST_SHEAR).any():
            raise ParameterError(
                f"{label} is so oriented that it would shear out of the plane, which two dimensions cannot show; "
                "give it a plane of symmetry in xy, or use a solid mesh"
            )


def _may_be_tilted(material: Material) -> bool:
    """All but the general elasticity are symmetric about the plane of their first two axes."""
    parts = jax.tree.leaves(material, lambda part: isinstance(part, Anisotropic))
    if any(isinstance(part, Anisotropic) for part in parts):
        return True
    if material.orientation is None:
        return False
    rows = np.asarray(numbers_of(material.orientation))
    return bool(rows.reshape(len(rows) if isinstance(material.orientation, PerCell) else 1, -1, 3)[:, :2, 2].any())


@jax.jit
def _shear_out_of_plane(material: Material) -> jax.Array:
    """Over the whole stress, at a strain that is large enough to yield a metal and to tauten fibres."""

    def share(law: Material) -> jax.Array:
        stress, _ = law.update(Tensor.of(_PROBE), as_arrays(law.initial_history()), 1.0)
        return (jnp.abs(stress[0, 2]) + jnp.abs(stress[1, 2])) / stress.deviator.norm

    return in_each_cell(share, material)


def check_axis(condition: Prescribed | Force, mesh: Mesh) -> None:
    """Raise if the `condition` would move a node off the axis of revolution, or spread a force over the axis alone."""
    with jax.ensure_compile_time_eval():
        nodes = mesh.nodes(condition.set)
    if is_traced(mesh.points, nodes):
        return
    radii = mesh.exact_points[:, 0]
    on_axis = radii[nodes] <= ON_AXIS * radii.max()
    if isinstance(condition, Force):
        if on_axis.all():
            raise ParameterError(f"the set {condition.set!r} lies on the axis, which has no area; use NodalForces")
    elif condition.x is not None and condition.frame is None and not is_traced(condition.x):
        motions = np.abs(np.asarray(numbers_of(condition.x)))
        motions = motions.max(axis=0) if isinstance(condition.x, Curve) else motions
        if (moved := on_axis & (motions > _ROUNDING * motions.max())).any():
            raise ParameterError(f"node {nodes[moved.argmax()]} is on the axis, and cannot move along x")


def in_space(owner: Owner, mesh: Mesh) -> Owner:
    """A condition or an observable with three numbers in each vector. Raises if one does not suit the mesh."""
    changes: dict[str, object] = {}
    for field in dataclasses.fields(owner):
        value = getattr(owner, field.name)
        declaration = field.metadata.get("declaration")
        if declaration is None:
            if isinstance(value, Declared) and value.takes_two_numbers:
                changes[field.name] = in_space(value, mesh)
            elif isinstance(value, tuple) and value and all(isinstance(each, Condition) for each in value):
                changes[field.name] = tuple(in_space(each, mesh) for each in value)
        elif declaration.lacks_z(value) and mesh.dimension == 3:
            raise ParameterError(f"{field.name} must have three numbers, since the mesh is solid")
        elif declaration.is_vector(value) and mesh.dimension == 2:
            _check_in_plane(field.name, numbers_of(value), field.name == "axis" or declaration.dimension in _AXIAL)
    changes = {name: value for name, value in changes.items() if value is not getattr(owner, name)}
    return (replace(owner, changes) if changes else owner).with_z()


def _check_in_plane(name: str, vectors: jax.Array, is_axis: bool) -> None:
    """An axis may also be normal to the plane."""
    if is_traced(vectors):
        return
    sizes = np.abs(np.asarray(vectors)).reshape(-1, 3)
    has = sizes > _ROUNDING * sizes.max(axis=1, keepdims=True)
    if is_axis and (has[:, 2] & has[:, :2].any(axis=1)).any():
        raise ParameterError(f"{name} must lie in the plane of a two-dimensional model, or along z")
    if not is_axis and has[:, 2].any():
        raise ParameterError(f"{name} has a part along z, but a two-dimensional model lies and moves in x and y alone")
