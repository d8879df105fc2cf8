"""Standard errors and correlations, from the Jacobian at the minimum."""

import numpy as np

from jaxfem.tensors import precision


def errors_and_correlation(jacobian: np.ndarray, cost: float) -> tuple[np.ndarray, np.ndarray]:
    """For independent residuals of equal variance. What the data cannot determine has an infinite error."""
    count, size = jacobian.shape
    if count <= size or not np.isfinite(jacobian).all():
        return np.full(size, np.inf), np.full((size, size), np.nan)
    _, singular, directions = np.linalg.svd(jacobian, full_matrices=False)
    felt = singular > np.sqrt(precision().eps) * singular[0]
    undetermined = np.linalg.norm(directions[~felt], axis=0) > 1e-3
    factor = directions[felt] / singular[felt, None]
    covariance = factor.T @ factor
    spreads = np.where(undetermined, np.nan, np.sqrt(np.diag(covariance)))
    errors = np.where(undetermined, np.inf, spreads * np.sqrt(2 * cost / (count - size)))
    return errors, covariance / np.outer(spreads, spreads)
