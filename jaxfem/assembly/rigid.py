"""Rigid parts in a run: the nodes of each have six freedoms, less those that supports and its reference point hold.

The motions that a part allows turn with it. So these constraints are linear only about a pose: `at` takes them to that
of a displacement, and `placed` puts the nodes exactly where a rigid body could have them.
"""

import dataclasses
from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from jaxfem.assembly.term import Tangent
from jaxfem.kernels import Struct
from jaxfem.mesh.arranged import ArrangedMesh
from jaxfem.mesh.interpolation import einsum
from jaxfem.model.rigid import Rigid
from jaxfem.parameters import at_time
from jaxfem.shapes import Nodal, Number, Time
from jaxfem.solvers.indexing import take
from jaxfem.tensors import Vector, precision
from jaxfem.tensors.quaternions import Pose, composed, quaternion_of, rotation_of, swing

Six = Float[Array, "6"]
"""A shift, and a rotation times the part's size; or the force and moment that work on those."""
Square = Float[Array, "6 6"]
OfNodes = Float[Array, "members 3"]

_CORRECTIONS = 4  # of a pose. Newton's method on the whole body does the rest
_LEAST_GRIP = {32: 1e-5, 64: 1e-12}  # on a motion that is held, over that on the best held


class _Frame(NamedTuple):
    """The linear constraints about a `pose`."""

    pose: Pose
    motions: Float[Array, "members 3 6"]
    inertia: Square
    restraints: Square
    """How each freedom of the reference point changes, if it is held."""
    compliance: Square
    """Under springs of unit stiffness in place of all restraints and supports."""
    mobility: Square
    """The inverse of the inertia, within the motions that those leave free."""


class RigidPart(Struct):
    condition: Rigid
    nodes: Int[Array, " members"]
    mass: Number
    weights: Float[Array, "members 1"]
    """Each node's share of the mass. In a static run all have a mass of 1."""
    arms: OfNodes
    lever: Float[Array, "3"]
    """At rest, from the centre of mass: to each node, and to the reference point."""
    size: Number
    held: Float[Array, "members 3 3"]
    """The projector onto what the supports hold."""
    locked: tuple[int, ...] = eqx.field(static=True)
    """The freedoms of the reference point that are held."""
    in_plane: bool = eqx.field(static=True)
    frame: _Frame

    @staticmethod
    def of(
        condition: Rigid, mesh: ArrangedMesh, free: Float[Array, "nodes 3 3"], mass: Float[Array, "nodes 1"] | None
    ) -> "RigidPart":
        """At rest. `free` is the projector onto what the supports leave free."""
        nodes = mesh.nodes(condition.set)
        masses = jnp.ones((len(nodes), 1)) if mass is None else take(mass, nodes)
        weights = masses / masses.sum()
        points = take(mesh.points, nodes)
        centre = jnp.sum(weights * points, axis=0)
        point = (points.min(axis=0) + points.max(axis=0)) / 2
        point = point if condition.point is None else condition.point_from(mesh.origin)
        size = lax.stop_gradient(jnp.sqrt(jnp.sum(weights * (points - centre) ** 2)))
        held = jnp.eye(3) - take(free, nodes)
        impossible = () if mesh.dimension == 3 else (2, 3, 4) if mesh.slides.all() else (0, 2, 3, 4, 5)
        locked = tuple(sorted({*condition.prescribed, *impossible}))
        fields = (nodes, masses.sum(), weights, points - centre, point - centre, size, held, locked)
        return RigidPart(condition, *fields, mesh.dimension == 2, None)._about(Pose.at_rest())  # type: ignore[arg-type]

    def at(self, displacement: Nodal) -> "RigidPart":
        """About the pose that fits a `displacement` best."""
        return self._about(Pose.fitting(self.arms, self.weights, take(displacement, self.nodes), self.in_plane))

    def _about(self, pose: Pose) -> "RigidPart":
        motions = self._motions(self.arms + swing(pose.turn, self.arms))
        restraints = self._restraints(pose)
        inertia = self._inertia(motions)
        grips = einsum("nia,nij,njb->ab", motions, self.held, motions) + _times(restraints.T, restraints)
        compliance = jnp.linalg.pinv(grips, rtol=_LEAST_GRIP[precision().bits], hermitian=True)
        held = _times(compliance, grips)
        free = jnp.eye(6) - held
        mobility = _times(free, jnp.linalg.solve(_times(free, _times(inertia, free)) + held, free))
        return dataclasses.replace(self, frame=_Frame(pose, motions, inertia, restraints, compliance, mobility))

    def _motions(self, arms: OfNodes) -> Float[Array, "members 3 6"]:
        turning = Vector.of(-arms / self.size).skew.array
        return jnp.concatenate([jnp.broadcast_to(jnp.eye(3), turning.shape), turning], axis=2)

    def _inertia(self, motions: Float[Array, "members 3 6"]) -> Square:
        """Nodes in a plane may be in line, and are given an inertia about x and y that never counts."""
        return einsum("nia,nib->ab", motions * self.weights[..., None], motions) + self.in_plane * np.diag(
            [0, 0, 0, 1, 1, 0]
        )

    @property
    def _locked_axes(self) -> np.ndarray:
        return np.isin(range(3, 6), self.locked)

    def _restraints(self, pose: Pose) -> Square:
        of_point = self._motions((self.lever + swing(pose.turn, self.lever))[None])[0]
        of_angles = jnp.eye(3)
        if self._locked_axes.sum() == 1:  # it is the twist about an axis that may tilt
            axis = 1.0 * self._locked_axes
            halfway = 2 * axis + swing(pose.turn, axis)
            of_angles = jnp.outer(axis, halfway / jnp.maximum(jnp.sum(axis * halfway), 1e-3))
        return jnp.vstack([of_point, jnp.pad(of_angles, ((0, 0), (3, 0)))]) * np.isin(range(6), self.locked)[:, None]

    def _misses(self, pose: Pose, targets: Six) -> Six:
        """By how much a `pose` fails the `targets` of the reference point."""
        beyond = composed(pose.turn, quaternion_of(-self._locked_axes.astype(float) * targets[3:] / self.size))
        match self._locked_axes.sum():
            case 1:
                angles = rotation_of(_unit(beyond * np.append(1, self._locked_axes)))
            case 2:
                hinge = 1.0 * ~self._locked_axes
                angles = jnp.cross(hinge, swing(beyond, hinge))
            case _:
                angles = rotation_of(beyond)
        misses = jnp.concatenate([pose.displacements(self.lever) - targets[:3], self.size * angles])
        return misses * np.isin(range(6), self.locked)

    def _resultant(self, forces: OfNodes) -> Six:
        return jnp.sum(self.frame.motions * forces[..., None], axis=(0, 1))

    def _field(self, motion: Six) -> OfNodes:
        return jnp.sum(self.frame.motions * motion, axis=2)

    def _closing(self, lacking: OfNodes, misses: Six) -> Six:
        """The least motion that gives the supports what is `lacking`, and undoes the reference point's `misses`."""
        frame = self.frame
        pull = self._resultant(jnp.sum(self.held * lacking[:, None], axis=2)) - _times(misses, frame.restraints)
        motion = _times(frame.compliance, pull)
        return motion - _times(frame.mobility, _times(frame.inertia, motion))

    def allowed(self, motion: OfNodes) -> OfNodes:
        """The free part of the `motion` of its own nodes."""
        return self._field(_times(self.frame.mobility, self._resultant(self.weights * motion)))

    def project(self, motion: Nodal) -> Nodal:
        return motion.at[self.nodes].set(self.allowed(take(motion, self.nodes)))

    def accelerations(self, forces: Nodal) -> OfNodes:
        return self._field(_times(self.frame.mobility, self._resultant(take(forces, self.nodes)))) / self.mass

    def reduce(self, forces: Nodal) -> Nodal:
        """The transpose of `project`."""
        return forces.at[self.nodes].set(self.mass * self.weights * self.accelerations(forces))

    def rigid_motion_in(self, motion: Nodal) -> Six:
        """The one that fits best, whether it is free or held."""
        return jnp.linalg.solve(self.frame.inertia, self._resultant(self.weights * take(motion, self.nodes)))

    def held_velocity(self, mean_velocity: Nodal, earlier: Nodal, dt: Time) -> OfNodes:
        """The one that keeps up with what is held, after a step of `dt` from an `earlier` displacement to this pose."""
        now = self.frame.pose
        before = Pose.fitting(self.arms, self.weights, take(earlier, self.nodes), self.in_plane)
        travel = np.isin(range(3), self.locked) * (now.displacements(self.lever) - before.displacements(self.lever))
        turn = self.size * rotation_of(composed(now.turn, before.turn * np.array([1, -1, -1, -1])))
        rates = jnp.concatenate([travel, _times(self.frame.restraints[3:, 3:], turn)]) / dt
        return self._field(self._closing(take(mean_velocity, self.nodes), -rates))

    def centripetal(self, velocity: Nodal) -> OfNodes:
        """The acceleration of its nodes, if it keeps its spin."""
        spin = self.rigid_motion_in(velocity)[3:] / self.size
        return jnp.cross(spin, jnp.cross(spin, self.arms + swing(self.frame.pose.turn, self.arms)))

    def fields(self, node_count: int, only_free: bool) -> Float[Array, "6 nodes 3"]:
        """Its six motions, or six that span those which are free."""
        motions = einsum("nia,ab->bni", self.frame.motions, self.frame.mobility if only_free else jnp.eye(6))
        return jnp.zeros((6, node_count, 3)).at[:, self.nodes].set(motions)

    def targets(self, time: Time) -> Six:
        prescribed = self.condition.prescribed
        values = jnp.array([at_time(prescribed[index], time) if index in prescribed else 0.0 for index in range(6)])
        return values.at[3:].multiply(self.size)

    def least_motion(self, supported: Nodal, time: Time) -> OfNodes:
        """About rest, that which meets the targets at a `time`, and the displacement at which nodes are `supported`."""
        return self._field(self._closing(take(supported, self.nodes), -self.targets(time)))

    def prescribed(self, supported: Nodal, time: Time) -> Nodal:
        """The supports' displacement, with the `least_motion` along what they leave free."""
        motion = self.least_motion(supported, time)
        return supported.at[self.nodes].add(motion - jnp.sum(self.held * motion[:, None], axis=2))

    def conflicts(self, supported: Nodal, time: Time) -> Float[Array, " members"]:
        """By how much no small rigid motion meets all that is asked of it."""
        motion = self.least_motion(supported, time)
        at_nodes = jnp.sum(self.held * (motion - take(supported, self.nodes))[:, None], axis=2)
        whole = jnp.linalg.solve(self.frame.inertia, self._resultant(self.weights * motion))
        return jnp.maximum(
            jnp.abs(at_nodes).max(axis=1), jnp.abs(_times(self.frame.restraints, whole) - self.targets(time)).max()
        )

    def placed(self, displacement: Nodal, held: Nodal) -> OfNodes:
        """The rigid displacement that differs from the given one by no free motion, and meets what is `held`.

        That field is as `prescribed` gives it, so the targets are the small rigid motion that it holds.
        """
        wanted = take(displacement, self.nodes)
        supported = take(held, self.nodes)
        at_rest = self._motions(self.arms)
        small = jnp.linalg.solve(
            self._inertia(at_rest), jnp.sum(at_rest * (self.weights * supported)[..., None], (0, 1))
        )
        targets = _times(self._restraints(Pose.at_rest()), small)

        def corrected(pose: Pose, _: None) -> tuple[Pose, None]:
            reached = pose.displacements(self.arms)
            change = _times(self.frame.mobility, self._resultant(self.weights * (wanted - reached)))
            change += self._closing(supported - reached, self._misses(pose, targets))
            return pose.moved(change[:3], change[3:] / self.size), None

        return lax.scan(corrected, self.frame.pose, length=_CORRECTIONS)[0].displacements(self.arms)

    def reaction(self, net: Nodal) -> OfNodes:
        """The forces that hold it against the `net` ones. Those on the reference point are spread over all nodes."""
        frame = self.frame
        resultant = self._resultant(take(net, self.nodes))
        give = _times(frame.compliance, _times(frame.inertia, _times(frame.mobility, resultant)) - resultant)
        on_point = _times(_times(frame.restraints, give), frame.restraints)
        spread = self.weights * self._field(jnp.linalg.solve(frame.inertia, on_point))
        return spread + jnp.sum(self.held * self._field(give)[:, None], axis=2)

    def point_in(self, positions: Nodal) -> Float[Array, "3"]:
        """Where the reference point is, among nodes at these `positions`."""
        pose = Pose.fitting(self.arms, self.weights, take(positions, self.nodes) - self.arms, self.in_plane)
        return self.lever + pose.displacements(self.lever)

    def motion_of_point(self, displacement: Nodal, is_finite: bool) -> Float[Array, "2 3"]:
        """The displacement of the reference point, and the rotation."""
        if is_finite:
            pose = Pose.fitting(self.arms, self.weights, take(displacement, self.nodes), self.in_plane)
            return jnp.stack([pose.displacements(self.lever), rotation_of(pose.turn)])
        shift, turn = jnp.split(self.rigid_motion_in(displacement), 2)
        return jnp.stack([shift + jnp.cross(turn / self.size, self.lever), turn / self.size])


class Turning(Tangent):
    """The stiffness that the forces on rigid `parts` have because their arms turn."""

    parts: tuple[RigidPart, ...]
    forces: Float[Array, "motions nodes 3"]
    """For each of the parts' motions."""

    def __matmul__(self, nodal: Nodal) -> Nodal:
        amounts = jnp.concatenate([part.rigid_motion_in(nodal) for part in self.parts])
        return jnp.sum(amounts[:, None, None] * self.forces, axis=0)


def _times(left: Array, right: Array) -> Array:
    return jnp.matmul(left, right, precision="highest")


def _unit(vector: Array) -> Array:
    return vector / jnp.sqrt(jnp.sum(vector**2) + precision().tiny)
