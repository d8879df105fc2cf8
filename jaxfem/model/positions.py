"""Positions in a model's conditions, as a run sees them: from the mesh's local origin."""

from typing import ClassVar, TypeVar

import equinox as eqx
import jax

from jaxfem.parameters import Curve, Precise, Value
from jaxfem.shapes import AnyArray

Tree = TypeVar("Tree")


class Positioned(Precise):
    """Anything whose field `point` is a position, or a `Curve` of one."""

    precise_field: ClassVar[str] = "point"

    def point_from(self, origin: AnyArray) -> Value:
        """The `point`, measured from an `origin`."""
        point = getattr(self, self.precise_field)
        if isinstance(point, Curve):
            return eqx.tree_at(lambda curve: curve.values, point, point.measured_from(origin))
        return self.measured_from(origin)


def positions_in(conditions: object) -> list[Precise]:
    """Whatever holds the numbers of a position in the `conditions`."""
    found = jax.tree.leaves(conditions, lambda node: isinstance(node, Positioned))
    owners = [node for node in found if isinstance(node, Positioned)]
    return [point if isinstance(point := getattr(each, each.precise_field), Curve) else each for each in owners]


def seen_from(origin: AnyArray, conditions: Tree) -> Tree:
    """The `conditions`, with every position in them measured from an `origin`."""

    def moved(node: object) -> object:
        return eqx.tree_at(lambda at: at.point, node, node.point_from(origin)) if isinstance(node, Positioned) else node

    return jax.tree.map(moved, conditions, is_leaf=lambda node: isinstance(node, Positioned))
