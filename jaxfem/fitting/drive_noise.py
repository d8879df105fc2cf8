"""Slow noise in a measured strain or displacement, which the few elastic rows of a curve are too short to show.

It tilts those rows, and the modulus absorbs that. But the same noise runs on through the plastic rows, as wiggles in
a drive that should advance smoothly. So stretches of those rows serve as samples of it.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

_FEWEST_ROWS = 12
_TREND = 10  # times the elastic rows: the length over which the true drive is taken for a parabola
_UNFOLLOWED = 0.5


def noise_samples(drive: np.ndarray, errors: np.ndarray, steep: np.ndarray) -> tuple[slice, np.ndarray] | None:
    """The first `steep` rows, and samples (count, rows) of the noise in the `drive` there.

    `errors` are the residuals in the drive's units. None unless they show that its wiggles are noise, not motion.
    """
    first = int(np.argmax(steep))
    count = int(np.argmin(steep[first:]))
    if count < _FEWEST_ROWS:
        return None
    rows = slice(first, first + count)
    inner = slice(first, first + count - count // 8)  # clear of the knee
    wiggles = _detrended(drive[inner], 1)
    unfollowed = _detrended(errors[inner], 1)
    if wiggles @ unfollowed <= _UNFOLLOWED * max(wiggles @ wiggles, 0.1 * unfollowed @ unfollowed):
        return None

    later = drive[first + 2 * count :]
    stretches = np.array_split(later, max(len(later) // (_TREND * count), 1))
    if len(stretches[0]) < 4 * count:
        return None
    windows = [sliding_window_view(_detrended(each, 2), count)[:: count // 4] for each in stretches]
    samples = np.concatenate(windows)
    sizes = np.std(_detrended(samples[:, : len(wiggles)].T, 1), axis=0)
    if np.std(wiggles) < 0.4 * np.percentile(sizes, 5):  # the later rows really move unevenly, as in serrated flow
        return None
    whole = np.sqrt(np.mean(samples**2, axis=1))
    student = special.stdtrit(len(later) / count, 0.975) / special.ndtri(0.975)  # the samples are few
    return rows, student * samples[whole < 4 * np.median(whole)]  # the rest hold a change of speed


def _detrended(values: np.ndarray, degree: int) -> np.ndarray:
    powers = np.vander(np.linspace(-1, 1, len(values)), degree + 1)
    return values - powers @ np.linalg.lstsq(powers, values)[0]
