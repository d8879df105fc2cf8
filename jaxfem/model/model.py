"""The model: everything about a body that does not change as it moves."""

from collections.abc import Iterable
from typing import Any, TypeVar

import equinox as eqx
import jax

from jaxfem.errors import InputError, ParameterError
from jaxfem.materials import Material
from jaxfem.mesh import Mesh
from jaxfem.model.condition import Condition
from jaxfem.model.supports import Support, check_agreement
from jaxfem.parameters import Declared, PerCell, Value, parameter

Kind = TypeVar("Kind")


def _as_tuple(conditions: Any) -> tuple[Any, ...]:
    return tuple(conditions) if isinstance(conditions, Iterable) else (conditions,)


class Model(Declared):
    """A mesh, its material and the conditions on it.

    The damping force is −(mass_damping·M + stiffness_damping·K)v, with K the corotated stiffness.
    """

    mesh: Mesh
    material: Material
    conditions: Iterable[Condition] = eqx.field(default=(), converter=_as_tuple)
    mass_damping: Value = parameter(at_least=0, default=0.0)
    stiffness_damping: Value = parameter(at_least=0, default=None)

    def check(self) -> None:
        _check_type("mesh", self.mesh, Mesh)
        _check_type("material", self.material, Material)
        fields = jax.tree.leaves_with_path(self.material, is_leaf=lambda node: isinstance(node, PerCell))
        for path, field in fields:
            if isinstance(field, PerCell) and len(field.values) != self.mesh.cell_count:
                raise ParameterError(
                    f"material{jax.tree_util.keystr(path)} has {len(field.values)} values, "
                    f"but the mesh has {self.mesh.cell_count} cells"
                )
        for index, condition in enumerate(self.conditions):
            _check_type(f"conditions.{index}", condition, Condition)
            try:
                condition.check_on(self.mesh)
            except InputError as error:
                raise type(error)(f"conditions.{index} ({type(condition).__name__}): {error}") from None
        check_agreement({i: each for i, each in enumerate(self.conditions) if isinstance(each, Support)}, self.mesh)

    def conditions_of(self, kind: type[Kind]) -> list[Kind]:
        return [condition for condition in self.conditions if isinstance(condition, kind)]


def _check_type(name: str, value: Any, kind: type) -> None:
    if not isinstance(value, kind):
        raise InputError(f"{name} must be a {kind.__name__}, not {type(value).__name__}")
