"""The covariance of the fitted coordinates, from the Jacobian and the residuals at the best point."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from jaxfem.fitting.curves import ResidualCurve
from jaxfem.fitting.noise import noise_covariance
from jaxfem.fitting.specimens import Leftover, Scatter, Specimen, blames_the_law, scatter_between, shared_misfit
from jaxfem.tensors import precision

_FEWEST_FREEDOMS = 5  # to judge a curve's noise by itself
_MOST_HIDDEN = 10  # times the power that the residuals show
_NOISIER = 2.0  # a ratio of variances
_FALSE_ALARMS = 0.005


@dataclasses.dataclass(frozen=True)
class Linearised:
    """In the fit's coordinates. `spreads` are standard errors due to the `noise`, and infinite for what is not felt.

    `inverse` takes a change of the residuals to the change of the coordinates that makes up for it.
    `entanglement` is how many times smaller a spread would be if all the others were known. `weakness` is each
    coordinate's part in the direction that the data feel least. `variance` is that of the noise along the
    directions that the fit can move in.
    """

    spreads: np.ndarray
    noise: np.ndarray
    scatter: Scatter | None
    inverse: np.ndarray
    alive: np.ndarray
    entanglement: np.ndarray
    weakness: np.ndarray
    variance: float
    freedom: int

    @property
    def leverage(self) -> np.ndarray:
        """The variance of each coordinate, for independent residuals of unit variance."""
        return np.sum(self.inverse**2, axis=1)


def linearise(
    jacobian: np.ndarray, residuals: np.ndarray, curves: Sequence[ResidualCurve], gains: np.ndarray
) -> Linearised:
    """The sandwich J⁺ Σ J⁺ᵀ, with the covariance Σ of the noise judged from the residuals.

    Times its `gains`, each column is the effect of a large change of its number, even near a bound.
    """
    count, size = jacobian.shape
    tiny = np.sqrt(precision().eps)
    if not np.isfinite(jacobian).all() or not jacobian.any() or count <= jacobian.any(axis=0).sum():
        unknown = np.full((size, size), np.nan)
        ones = np.ones(size)
        alive = np.count_nonzero(jacobian, axis=0) > 0
        return Linearised(np.inf * ones, unknown, None, np.zeros((size, count)), alive, ones, ones, 0.0, 1)
    norms = np.linalg.norm(jacobian, axis=0)
    alive = norms * gains > tiny * norms.max()
    scales = alive / np.where(alive, norms, 1)
    basis, singular, directions = np.linalg.svd(jacobian * scales, full_matrices=False)
    felt = singular > tiny * singular[0]
    basis = basis[:, felt]
    factor = scales[:, None] * directions[felt].T / singular[felt]
    lost = np.linalg.norm(directions[~felt], axis=0) > 1e-3
    weakness = scales * np.linalg.norm(directions / np.maximum(singular, tiny)[:, None], axis=0)

    specimens, leftovers = _specimens(basis, residuals, curves)
    shared = shared_misfit(leftovers, basis.shape[1])
    freedom = max(int(jacobian.any(axis=1).sum() - felt.sum()), 1)
    scatter = scatter_between(specimens, shared, factor) if len(specimens) > 1 else None
    if scatter and blames_the_law(leftovers):
        scatter = scatter._replace(freedom=np.full(size, freedom))
    noise = np.sum([each.noise for each in specimens], axis=0) + shared
    covariance = factor @ noise @ factor.T
    return Linearised(
        spreads=np.where(lost | ~alive, np.inf, np.sqrt(np.diag(covariance))),
        noise=covariance if residuals.any() else factor @ factor.T * 1e-300,
        scatter=scatter,
        inverse=factor @ basis.T,
        alive=alive,
        entanglement=np.where(lost & alive, np.inf, np.linalg.norm(factor, axis=1) * norms),
        weakness=weakness,
        variance=float(np.trace(noise) / len(noise)),
        freedom=freedom,
    )


class _Piece(NamedTuple):
    """A stretch of noise: what is left of the residuals, and these rows of the basis that was fitted to them."""

    residuals: np.ndarray
    basis: np.ndarray

    @property
    def squares(self) -> float:
        return float(np.sum(self.residuals**2))

    @property
    def freedom(self) -> float:
        # A row that no value can change, and that has no error, is a missing value or a held node.
        return float(np.sum((self.residuals != 0) | self.basis.any(axis=2)) - np.sum(self.basis**2))

    def rows(self, mask: np.ndarray) -> "_Piece":
        return _Piece(self.residuals[mask], self.basis[mask])

    def covariance(self, pooled: float) -> np.ndarray:
        variance = pooled if self.freedom < _FEWEST_FREEDOMS else self.squares / self.freedom
        return noise_covariance(self.residuals, self.basis, variance)


def _specimens(
    basis: np.ndarray, residuals: np.ndarray, curves: Sequence[ResidualCurve]
) -> tuple[list[Specimen], list[Leftover]]:
    """With several, each one's noise is what is left once it has had parameters of its own."""
    numbers = sorted({curve.specimen for curve in curves})
    groups = [[curve for curve in curves if curve.specimen == number] for number in numbers]
    alone = [_alone(basis, residuals, group, refit=len(groups) > 1) for group in groups]
    pieces = [piece for own, _ in alone for piece in own]
    pooled = sum(piece.squares for piece in pieces) / max(sum(piece.freedom for piece in pieces), 1)
    found = []
    leftovers = []
    for group, (own, to_common) in zip(groups, alone, strict=True):
        noises = []
        for piece, curve in zip(own, group, strict=True):
            noises.append(to_common.T @ _covariance(piece, curve, pooled) @ to_common)
            if curve.along is not None:
                leftovers.append(Leftover(curve.kind, curve.along, piece.residuals[:, 0], noises[-1], curve.norm))
        rows = [curve.size * basis[curve.places.ravel()] for curve in group]
        left = [curve.size * residuals[curve.places.ravel()] for curve in group]
        information = np.sum([each.T @ each for each in rows], axis=0)
        pull = np.sum([each.T @ errors for each, errors in zip(rows, left, strict=True)], axis=0)
        found.append(Specimen(information, pull, np.sum(noises, axis=0)))
    return found, leftovers


def _alone(
    basis: np.ndarray, residuals: np.ndarray, curves: Sequence[ResidualCurve], refit: bool
) -> tuple[list[_Piece], np.ndarray]:
    """A specimen's curves, and the matrix that takes their basis to the common one."""
    places = np.concatenate([curve.places.ravel() for curve in curves])
    own = basis[places]
    left = np.concatenate([residuals[curve.places.ravel()] + curve.jitter for curve in curves])
    to_common = np.eye(basis.shape[1])
    if refit:
        directions, singular, _ = np.linalg.svd(own, full_matrices=False)
        directions = directions[:, singular > 1e-6] * own.any(axis=1)[:, None]
        if directions.size and np.count_nonzero(left) - directions.shape[1] >= _FEWEST_FREEDOMS:
            to_common = directions.T @ own
            own = directions
            left = left - directions @ (directions.T @ left)
    ends = np.cumsum([curve.places.size for curve in curves])[:-1]
    parts = zip(curves, np.split(left, ends), np.split(own, ends), strict=True)
    pieces = [_Piece(r.reshape(curve.places.shape), b.reshape(*curve.places.shape, -1)) for curve, r, b in parts]
    return pieces, to_common


def _covariance(piece: _Piece, curve: ResidualCurve, pooled: float) -> np.ndarray:
    """As the residuals show it, and in no direction less than the samples of the drive's noise do."""
    covariance = _from_residuals(piece, curve.steep, pooled)
    if curve.samples is None:
        return covariance
    rows, samples = curve.samples
    effects = samples @ piece.basis[rows, 0]
    excess, directions = np.linalg.eigh(effects.T @ effects / len(effects) - covariance)
    return covariance + directions * excess.clip(0) @ directions.T


def _from_residuals(piece: _Piece, steep: np.ndarray | None, pooled: float) -> np.ndarray:
    """Noise in the strain shows only where the curve is steep. If those rows are noisier, they are a curve apart."""
    if steep is not None:
        upright = piece.rows(steep)
        flat = piece.rows(~steep)
        if min(upright.freedom, flat.freedom) >= _FEWEST_FREEDOMS:
            critical = max(special.fdtri(upright.freedom, flat.freedom, 1 - _FALSE_ALARMS), _NOISIER)
            if upright.squares * flat.freedom > critical * flat.squares * upright.freedom:
                student = special.stdtrit(upright.freedom, 0.975) / special.ndtri(0.975)
                # The drive's noise is in the basis as well, which can pass for a long wave of any size.
                powers, directions = np.linalg.eigh(upright.covariance(pooled))
                capped = directions * np.minimum(powers, _MOST_HIDDEN * upright.squares) @ directions.T
                return student**2 * capped + flat.covariance(pooled)
    return piece.covariance(pooled)
