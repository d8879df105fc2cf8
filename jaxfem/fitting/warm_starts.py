"""What a fit keeps of a meshed test's runs, so that a run at a nearby point needs fewer of Newton's iterations."""

import collections
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxfem.fitting.experiments.specimen import Rig
from jaxfem.fitting.linearising import Linearised, member, stacked
from jaxfem.fitting.objective import Trial
from jaxfem.stepping.guided import Guide

_LARGEST_CHANGE = 0.1  # of a step's motion. At three times that, a guide costs more iterations than it saves
_REACH = 1.1  # in each coordinate. The slopes of an elastic run do not foresee that it will yield
_MOST_KEPT = 16


class _Solved(NamedTuple):
    """A run at a `point`, and the `slopes` of its displacements."""

    point: np.ndarray
    guide: Guide
    slopes: Float[np.ndarray, "times nodes 3 coordinates"]

    def distance(self, point: np.ndarray) -> float:
        return float(np.abs(point - self.point).max())

    def moved_to(self, point: np.ndarray) -> Guide | None:
        """Along the slopes, or None if the `point` is too far for that."""
        times, displacements = self.guide
        change = self.slopes @ (point - self.point)
        if np.abs(np.diff(change, axis=0)).max() > _LARGEST_CHANGE * np.abs(np.diff(displacements, axis=0)).max():
            return None
        return Guide(times, displacements + change)


class WarmStarts:
    """For the runs of one test, which has these step `times`. `points` are one point, or the rows of a batch."""

    def __init__(self, times: np.ndarray, node_count: int, most_kept: int) -> None:
        self._blank = Guide(times, np.zeros((len(times), node_count, 3)))
        self._solved: collections.deque[_Solved] = collections.deque(maxlen=most_kept)
        self._reach = _REACH
        self.has_guided = False

    @staticmethod
    def of(rig: Rig | None, trial: Trial, memory: float, keeps: bool) -> "WarmStarts | None":
        """None if the `rig` cannot be guided, or if the `memory`, in bytes, would not hold one run and its slopes.

        Unless it `keeps` runs, all its guides are blank.
        """
        if rig is None or not rig.from_host or rig.step_times is None:
            return None
        model = rig.outline(trial.target)
        if model.touching:  # its iterations go into the forces of contact, which a guide does not hold
            return None
        times = np.asarray(rig.step_times, float)
        node_count = model.mesh.node_count
        room = int(memory / (times.nbytes * node_count * 3 * (1 + trial.size)))
        return WarmStarts(times, node_count, min(room, _MOST_KEPT) if keeps else 0) if room else None

    def inherit(self, earlier: "WarmStarts") -> None:
        """Take over the runs that had other steps. They guide those steps that have stayed the same."""
        if len(earlier._blank.times) == len(self._blank.times):
            self._solved.extend(earlier._solved)

    def guide(self, points: np.ndarray) -> Guide:
        """The nearest run, moved along its slopes, if one is within reach."""
        if points.ndim > 1:
            return stacked(list(map(self.guide, points)))
        moved = self._moved_to(points)
        self.has_guided |= moved is not None
        return moved or self._blank

    def learn(self, points: np.ndarray, found: Linearised) -> bool:
        """Keep what was `found` with the `guide` at these `points`, and say whether it stands.

        It does not if a guided run has failed or cut a step, as it might not have alone. All is then forgotten, and
        later guides come only from much nearer, so that a fit does not make each of its runs twice.
        """
        runs = [found] if points.ndim == 1 else [member(found, row) for row in range(len(points))]
        sound = []
        for point, (slopes, values) in zip(np.atleast_2d(points), runs, strict=True):
            if np.isfinite(values.displacements).all() and np.isfinite(slopes.displacements).all():
                sound.append(_Solved(point, Guide(self._blank.times, values.displacements), slopes.displacements))
            elif self._moved_to(point):
                self._reach = min(each.distance(point) for each in self._solved) / 4
                self._solved.clear()
                return False
        self._solved.extend({each.point.tobytes(): each for each in sound}.values())  # a batch is padded with repeats
        return True

    def _moved_to(self, point: np.ndarray) -> Guide | None:
        within_reach = (each for each in self._solved if each.distance(point) <= self._reach)
        nearest_first = sorted(within_reach, key=lambda each: each.distance(point))
        return next(filter(None, (each.moved_to(point) for each in nearest_first)), None)
