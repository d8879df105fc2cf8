"""From thousands of noisy rows to the few increments that a run needs."""

import numpy as np

_TOLERANCE = 0.003  # of the range of each column


def corners(curve: np.ndarray) -> np.ndarray:
    """The rows of `curve` (rows, columns) whose polyline follows it to within its noise, by Douglas and Peucker.

    They include every reversal and the bend at yield.
    """
    points = _scaled(curve)
    noise = np.median(np.abs(np.diff(points, 2, axis=0)), axis=0).max() / (0.6745 * 6**0.5) if len(points) > 9 else 0
    kept, pending = {0, len(points) - 1}, [(0, len(points) - 1)]
    while pending:
        first, last = pending.pop()
        offsets, chord = points[first : last + 1] - points[first], points[last] - points[first]
        along = np.clip(offsets @ chord / max(chord @ chord, 1e-300), 0, 1)
        distances = np.linalg.norm(offsets - along[:, None] * chord, axis=1)
        if distances.max() > max(_TOLERANCE, 6 * noise):
            kept.add(farthest := first + int(distances.argmax()))
            pending += [(first, farthest), (farthest, last)]
    return np.array(sorted(kept))


def parts_between(drive: np.ndarray, increments: int, total: int = 0) -> np.ndarray:
    """How many steps go between the rows of `drive`: `increments` for a column's whole range, and `total` at least."""
    lengths = np.abs(np.diff(_scaled(drive), axis=0)).max(axis=1)
    parts = np.maximum(np.ceil(lengths * increments - 1e-9), 1).astype(int)
    for _ in range(total - parts.sum()):
        parts[np.argmax(lengths / parts)] += 1
    return parts


def _scaled(curve: np.ndarray) -> np.ndarray:
    ranges = np.ptp(curve, axis=0)
    return curve / np.where(ranges > 0, ranges, 1)
