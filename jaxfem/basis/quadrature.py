"""Quadrature on reference cells."""

from typing import NamedTuple

import numpy as np

from jaxfem.basis.basis import Basis


class Quadrature(NamedTuple):
    points: np.ndarray
    weights: np.ndarray


def quadrature(basis: Basis) -> Quadrature:
    """The rule that integrates the stiffness of an undistorted cell exactly."""
    return Quadrature(basis.nodes.mean(axis=0, keepdims=True), np.array([1 / 6]))
