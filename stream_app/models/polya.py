"""Empirical Bayes: the prior that maximises the Dirichlet-multinomial likelihood of all keys.

The prior is a strength times a direction. For a given strength the direction is the fixed point
in Minka, "Estimating a Dirichlet distribution" (2000); the strength is found by bisection.
"""

import numpy as np
from scipy.special import digamma

from stream_app.models.columns import Floats, Plain
from stream_app.models.histogram import histogram, merge

FEWEST_KEYS = 20
WEAKEST, STRONGEST = 0.01, 10_000.0  # the sum of the prior; identical keys would give infinity
_RAREST = 1e-4  # of an even share: what a category never seen is left with


def evidence(counts: Floats) -> Plain:
    """Histograms of each category's counts and of the totals, from (keys, categories)."""
    flat = counts.ravel()
    cells = (flat > 0).nonzero()[0]
    return {
        "counts": histogram(flat[cells], cells % counts.shape[1]),
        "totals": histogram(np.einsum("ij->i", counts)),
    }


def fit(parts: list[Plain], categories: int) -> Floats | None:
    category, count, times = merge([part["counts"] for part in parts])
    _, total, keys = merge([part["totals"] for part in parts])
    if keys.sum() < FEWEST_KEYS or not len(count):
        return None

    def normalised(amounts: Floats) -> Floats:
        floored: Floats = np.maximum(amounts / amounts.sum(), _RAREST / categories)
        return floored / float(floored.sum())

    def pull(prior: Floats) -> Floats:
        gain = digamma(prior[category] + count) - digamma(prior)[category]
        return prior * np.bincount(category, times * gain, categories)

    direction = normalised(np.bincount(category, times, categories).astype(np.float64))
    low, high = np.log(WEAKEST), np.log(STRONGEST)
    while high - low > 1e-5:
        middle = (low + high) / 2
        strength = float(np.exp(middle))
        for _ in range(200):
            pulls = pull(strength * direction)
            previous, direction = direction, normalised(pulls)
            if np.abs(direction / previous - 1).max() < 1e-6:
                break
        push = strength * (keys * (digamma(total + strength) - digamma(strength))).sum()
        # Keys of one event each say nothing of the strength. A faint pull decides that case.
        slope = pulls.sum() - push - 1e-4 * (middle - np.log(categories))
        low, high = (middle, high) if slope > 0 else (low, middle)
    return strength * direction
