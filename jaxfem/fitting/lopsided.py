"""Intervals that follow the likelihood's profile, for numbers whose linear interval would mislead."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jaxfem.fitting.covariance import CovarianceEstimator
from jaxfem.fitting.identifiability import Identifiability
from jaxfem.fitting.likelihood import Likelihood, t_factor
from jaxfem.fitting.linear_errors import LinearErrors
from jaxfem.fitting.profile import Profile, Walk

_LOOSE = 0.25  # the reach of an interval, in a logarithm
_LOPSIDED = 0.1  # of the linear reach
_DRAGGED = 0.5  # of the linear reach
_MOST_PROFILED = 12
_RUNS_AT_A_POINT = 60  # for each end of an interval
_RUNS_ON_A_MESH = 30
_RUN_OFF = 3.5  # a change of a logarithm


class ProfiledEnds(NamedTuple):
    """For each number, the `lower` and `upper` end of its profile, or NaN where the linear interval stands.

    `visited` are points that the data allow, and `walks` are those that gave an end. If the given values that were
    kept are not among such points, `instead` is one that is. The `corners` are ends of one undetermined
    number with those that had no effect at their own ends.
    """

    lower: np.ndarray
    upper: np.ndarray
    visited: list[np.ndarray]
    walks: list[Walk]
    instead: np.ndarray | None = None
    corners: tuple[np.ndarray, ...] = ()

    @staticmethod
    def none(size: int) -> "ProfiledEnds":
        return ProfiledEnds(np.full(size, np.nan), np.full(size, np.nan), [], [])


def profiled_ends(
    estimator: CovarianceEstimator, identified: Identifiability, likelihood: Likelihood, errors: LinearErrors
) -> ProfiledEnds:
    """Parameters that the noise leaves loose or undetermined are profiled first, and then any that these drag along.

    Scatter between specimens makes none loose. It moves the values themselves, so Student's t holds however far it
    reaches, while a profile would follow the model's curvature to where no specimen has been.
    """
    problem = estimator.problem
    coordinates = problem.coordinates
    point = identified.point
    undetermined = identified.undetermined
    asked = ~coordinates.each(each.confined for each in coordinates.unknowns)
    student = float(t_factor(identified.free.dof))
    reaches = errors.reach * errors.per_coordinate
    loose = student * errors.noise * errors.per_coordinate > _LOOSE
    # Near a bound every logarithm is loose, though the value itself has a plain upper limit.
    inside = np.isnan(coordinates.bounds_reached(point))
    first = np.flatnonzero(asked & (undetermined | (inside & loose)))
    if not len(first) or np.sum(asked & undetermined) > _MOST_PROFILED:
        return ProfiledEnds.none(len(point))
    first = first[np.argsort(-reaches[first], kind="stable")][:_MOST_PROFILED]

    on_mesh = any(not each.experiment.at_one_point for each in estimator.comparisons.values())
    runs = _RUNS_ON_A_MESH if on_mesh else _RUNS_AT_A_POINT
    profile = Profile(problem, likelihood, point, undetermined, student**2, runs)
    numbers = coordinates.numbers(point)
    spans = np.where(undetermined, 0, reaches) * coordinates.slopes(point)

    def lopsided(walks: list[Walk]) -> list[Walk]:
        """Both walks of each number for which either ends far from the linear interval's end."""
        off = set()
        for walk in walks:
            index = walk.coordinate
            travel = walk.side * (coordinates.numbers(walk.points[-1]) - numbers)[index]
            if undetermined[index] or walk.open or abs(travel - spans[index]) > _LOPSIDED * spans[index]:
                off.add(index)
        return [walk for walk in walks if walk.coordinate in off]

    walks = lopsided(profile.walks(first, reaches))
    reached = np.array([numbers, *(coordinates.numbers(each) for walk in walks for each in walk.points)])
    dragged = asked & inside & (np.abs(reached - numbers).max(axis=0) > _DRAGGED * spans)
    dragged[first] = False
    walks += lopsided(profile.walks(np.flatnonzero(dragged)[: _MOST_PROFILED - len(first)], reaches))

    # The walks do not cross a ridge, and points beyond one may fit as well.
    known = [point, *identified.equivalents]
    allowed = [excess <= 1 for excess in profile.excess(known)]
    visited = [each for each, fits in zip(known, allowed, strict=True) if fits]
    visited += [each for walk in walks for each in walk.points]
    ends = np.full((2, len(point)), np.nan)
    for walk in walks:
        if walk.finished:
            end = coordinates.limits[walk.side > 0] if walk.open else coordinates.numbers(walk.points[-1])
            ends[int(walk.side > 0), walk.coordinate] = end[walk.coordinate]
    instead = None if allowed[0] or not undetermined.any() else _moderate(profile.centre.point, walks)
    return ProfiledEnds(ends[0], ends[1], visited, walks, instead, tuple(_corners(walks, undetermined, profile.idle)))


def _corners(walks: list[Walk], undetermined: np.ndarray, idle: np.ndarray) -> Iterator[np.ndarray]:
    """A hardening that no test reached counts most where the yield stress is as low as it may be."""
    for limited in (walk for walk in walks if undetermined[walk.coordinate] and not walk.open):
        for side in (-1, 1):
            corner = limited.points[-1].copy()
            for walk in walks:
                if walk.side == side and idle[walk.coordinate] and walk.coordinate != limited.coordinate:
                    corner[walk.coordinate] = walk.points[-1][walk.coordinate]
            if not np.array_equal(corner, limited.points[-1]):
                yield corner


def _moderate(centre: np.ndarray, walks: list[Walk]) -> np.ndarray:
    """The `centre` or, if that has run far off along a valley, the point within the walks nearest to the start."""
    if np.abs(centre).max() < _RUN_OFF:
        return centre
    return min([centre, *(each for walk in walks for each in walk.points[:-1])], key=lambda each: float(each @ each))
