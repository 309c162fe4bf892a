"""The Dirichlet that single allocations follow, fitted for many keys at once.

Maximum likelihood is Newton's method from Minka, "Estimating a Dirichlet distribution" (2000).
"""

import numpy as np
from numpy.typing import NDArray
from scipy import special

from stream_app.models.columns import Floats

LEAST, MOST = 1e-3, 1e6  # the sum of alpha: one-hot rows would give zero, identical rows infinity


def fit(sums: Floats, squares: Floats, logs: Floats, no_zeros: NDArray[np.bool_]) -> Floats:
    """Alpha from Σx, Σx² and −Σ ln x, each (keys, categories), of a weight above one."""
    weight = sums.sum(axis=1, keepdims=True)
    mean = sums / weight
    most = (mean * (1 - mean)).sum(axis=1, keepdims=True)
    variance = (squares / weight - mean * mean).sum(axis=1, keepdims=True) * weight / (weight - 1)
    variance = np.maximum(variance, 1e-15)
    inverse_rho = most / variance + 1 / weight
    total = np.where(most > 1e-12, np.minimum(np.maximum(inverse_rho - 1, LEAST), MOST), MOST)
    alpha: Floats = total * mean
    likely = (no_zeros & (mean.min(axis=1) > 0)).nonzero()[0]
    if len(likely):
        alpha[likely] = _maximum_likelihood(mean[likely], -logs[likely] / weight[likely])
    return alpha


def _maximum_likelihood(mean: Floats, mean_log: Floats) -> Floats:
    # Stirling's approximation to the sum, then one fixed-point step, start Newton close by.
    gap = (mean * (np.log(mean) - mean_log)).sum(axis=1, keepdims=True)
    total = np.maximum((mean.shape[1] - 1) / (2 * np.maximum(gap, 1e-300)), LEAST)
    result = mean * MOST
    moving = (total[:, 0] < MOST).nonzero()[0]
    mean_log = mean_log[moving]
    target = special.digamma(total[moving]) + mean_log
    alpha = np.where(target >= -2.22, np.exp(target) + 0.5, -1 / np.minimum(target + 0.5772, -1))
    for _ in range(100):
        total = alpha.sum(axis=1, keepdims=True)
        gradient = special.digamma(total) - special.digamma(alpha) + mean_log
        inverse = 1 / special.zeta(2, alpha)
        slack = 1 / special.zeta(2, total) - inverse.sum(axis=1, keepdims=True)
        shared = (gradient * inverse).sum(axis=1, keepdims=True) / np.maximum(slack, 1e-300)
        step = (gradient + shared) * inverse / alpha
        alpha = alpha * (1 + np.minimum(np.maximum(step, -0.75), 3))
        result[moving] = alpha
        # Convergence is quadratic, so the step after one this small is lost in rounding.
        going = (np.abs(step).max(axis=1) > 1e-5) & (total[:, 0] < 10 * MOST)
        if not going.any():
            break
        moving, alpha, mean_log = moving[going], alpha[going], mean_log[going]
    total = result.sum(axis=1, keepdims=True)
    bounded: Floats = result * (np.minimum(np.maximum(total, LEAST), MOST) / total)
    return bounded
