"""The spectrum of the noise, estimated from the residuals that a fit has left.

Stationary noise has nearly independent cosine coefficients, however strongly its values are correlated.
So each curve is transformed, and each coefficient is given a variance of its own.
"""

import numpy as np
from jaxtyping import Float
from scipy import special
from scipy.fft import dct

_SHORTEST_CURVE = 12
_SIGNIFICANCE = 0.008  # for each octave that is tested
_FIRST_BAND = 4.0  # degrees of freedom
_LOW_FREQUENCIES = 16

_SLOW_CORNER = 6  # half waves along the curve: a spectrum that falls sooner is a drift's
_CLEAR_EVIDENCE = 3.0  # the logarithm of a ratio of likelihoods: odds of twenty to one
_DRIFT_CORNER = 3
_DRIFTS = (0, 3, 10, 30)  # the powers of those that are tried, over that of the rest at its lowest frequency
_HINT_OF_DRIFT = 0.05  # a significance, which is lax because a drift that is missed makes the errors too small
_HIDDEN_DRIFT = 1.25  # a factor on the variance, for a weak drift that shows no hint
_MOST_BANDS = 60


def noise_covariance(
    residuals: Float[np.ndarray, "steps columns"], basis: Float[np.ndarray, "steps columns directions"], variance: float
) -> Float[np.ndarray, "directions directions"]:
    """The covariance of the noise's components along `basis`, never less than if it were white with `variance`.

    `basis` is this curve's rows of an orthonormal basis of the Jacobian's range.
    """
    steps, columns, size = basis.shape
    flat = basis.reshape(steps * columns, size)
    covariance = variance * flat.T @ flat + _heteroscedastic_part(residuals.ravel(), flat, variance)
    if steps < _SHORTEST_CURVE:
        return covariance
    # Columns err together, so their principal components are the curves that are taken apart.
    left, strengths, mixes = np.linalg.svd(residuals, full_matrices=False)
    chance = 1.3 * variance * (np.sqrt(steps) + np.sqrt(columns)) ** 2
    for shape, strength, mix in zip(left.T, strengths, mixes, strict=True):
        if strength**2 <= 0.01 * variance * steps:
            break
        coefficients = dct(strength * shape, norm="ortho")
        directions = dct(mix @ basis, axis=0, norm="ortho")
        dof = np.clip(1 - np.sum(directions**2, axis=1), 1e-9, 1)
        if strength**2 > chance or not _is_white(coefficients, dof):
            spectrum = _short_range_spectrum(coefficients, dof)
            if spectrum is None:
                hidden = _low_frequency_spectrum(coefficients, directions)
                spectrum = np.maximum(_octave_spectrum(coefficients, dof), hidden)
            covariance += directions.T * np.maximum(spectrum - variance, 0) @ directions
    return covariance


def _heteroscedastic_part(residuals: np.ndarray, basis: np.ndarray, variance: float) -> np.ndarray:
    """The excess variance, by White's estimator, of directions that rest on rows which are clearly noisier."""
    squares = residuals**2 / np.maximum(1 - np.sum(basis**2, axis=1), 0.1)
    excess, directions = np.linalg.eigh(basis.T * (squares - variance) @ basis)
    clear = excess > 4 * variance * np.sqrt(2 * np.sum((basis @ directions) ** 4, axis=0))
    return directions * np.where(clear, excess, 0) @ directions.T


def _is_white(coefficients: np.ndarray, dof: np.ndarray, significance: float = _SIGNIFICANCE) -> bool:
    """By F-tests of the power below each octave against the power above it."""
    cuts = len(coefficients) // 2 ** np.arange(1, int(np.log2(len(coefficients))))
    power = np.cumsum(coefficients**2)
    count = np.cumsum(dof)
    p_values = special.betaincc(count[cuts] / 2, (count[-1] - count[cuts]) / 2, power[cuts] / power[-1])
    return bool((p_values > significance).all())


def _short_range_spectrum(coefficients: np.ndarray, dof: np.ndarray) -> np.ndarray | None:
    """That of noise which is correlated over a few rows, as by a filter; or None if there may be slower noise too.

    Such a spectrum is level at low frequencies, so those that the residuals show stand for those that the fit removed.
    It is the most likely of a family, with and without drifts, by Whittle's likelihood of the power in narrow bands.
    """
    count = len(coefficients)
    frequencies = 2 * count / np.pi * np.sin(np.pi / 2 * np.arange(count) / count)  # as sampling bends them
    starts = np.unique(np.geomspace(1, count, _MOST_BANDS, endpoint=False).astype(int)) - 1
    powers, sizes, moments = np.add.reduceat([coefficients**2, dof, dof * frequencies], starts, axis=1)

    corners = _SLOW_CORNER * 1.3 ** np.arange(-4, np.log(2 * count / _SLOW_CORNER) / np.log(1.3))
    family = _family(corners, slopes=[1, 2, 4, 16], floors=[0, 1e-3, 0.03, 0.2])
    middles = moments / sizes
    drifts = np.multiply.outer(_DRIFTS, _shapes(middles, _DRIFT_CORNER, 1, 0))
    shapes = _shapes(middles, *family) + drifts[:, None]
    scales = np.sum(powers / shapes, axis=-1) / sizes.sum()
    evidence = -np.log(scales[..., None] * shapes) @ sizes / 2
    drift, best = np.unravel_index(evidence.argmax(), evidence.shape)
    is_slow = family[0, :, 0] <= _SLOW_CORNER
    if drift or evidence[0, best] < evidence[0, is_slow].max() + _CLEAR_EVIDENCE:
        return None
    spectrum = scales[0, best] * _shapes(frequencies, *family[:, best])
    return _HIDDEN_DRIFT * spectrum if _is_white(coefficients / np.sqrt(spectrum), dof, _HINT_OF_DRIFT) else None


def _family(corners: np.ndarray, slopes: list[float], floors: list[float]) -> Float[np.ndarray, "3 members 1"]:
    """Every combination of them."""
    return np.reshape(np.meshgrid(corners, slopes, floors), (3, -1, 1))


def _shapes(
    frequencies: np.ndarray, corner: np.ndarray | int, slope: np.ndarray | int, floor: np.ndarray | int
) -> np.ndarray:
    """Matérn's spectra, which are level up to a `corner` and then fall, above a `floor` of white noise."""
    return (1 + (frequencies / corner) ** 2 / slope) ** -slope + floor


def _octave_spectrum(coefficients: np.ndarray, dof: np.ndarray) -> np.ndarray:
    """The mean power in bands that double in width, raised by Student's t where a band has few coefficients."""
    left = np.cumsum(dof)
    last = max(int(np.log2(max(left[-1], 1) / _FIRST_BAND) + 0.5), 0)
    bands = np.unique(np.clip(np.ceil(np.log2(left / _FIRST_BAND)), 0, last), return_inverse=True)[1]
    counts = np.maximum(np.bincount(bands, dof), 1)
    t_factor = special.stdtrit(counts, 0.975) / special.ndtri(0.975)
    return (np.bincount(bands, coefficients**2) / counts * t_factor**2)[bands]


def _low_frequency_spectrum(coefficients: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """The noise's power at the lowest frequencies, extrapolated from those above them.

    Changing a parameter bends the curve slowly, so the fit removes slow noise and the residuals do not show it.
    The estimate is the posterior mean over a family of spectra, by the restricted likelihood (REML) of the rest.
    """
    count = min(_LOW_FREQUENCIES + directions.shape[1], len(coefficients))
    left, absorbed, _ = np.linalg.svd(directions[:count])
    contrasts = left[:, np.sum(absorbed > 0.2) :]
    seen = coefficients[:count] @ contrasts
    spectrum = np.zeros(len(coefficients))
    if len(seen) < _FIRST_BAND or not seen.any():
        return spectrum
    family = _family(np.geomspace(1.5, count, 10), slopes=[1, 2, 4], floors=[2e-5, 1e-3, 0.03, 0.2])
    shapes = _shapes(np.arange(count), *family)
    factors = np.linalg.cholesky(contrasts.T * shapes[:, None] @ contrasts)
    squares = np.sum(np.linalg.solve(factors, seen[:, None]) ** 2, axis=(1, 2))
    evidence = -np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1) - len(seen) / 2 * np.log(squares)
    spectrum[:count] = special.softmax(evidence) * squares / (len(seen) - 2) @ shapes
    return spectrum
