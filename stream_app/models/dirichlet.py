"""Closed forms of the Dirichlet and its Beta marginals. Categories are the last axis."""

import numpy as np
from scipy import special

from stream_app.models.columns import Floats, Indices

_SMALLEST = 1e-9  # the least prior that a category can have
_LARGE = 1e7  # past this, a Beta parameter is in its limit to about seven digits


def rest(alpha: Floats, total: Floats | float) -> Floats:
    """`total - alpha`, which rounding must not bring to zero."""
    return np.maximum(total - alpha, _SMALLEST)


def beta_sd(a: Floats, b: Floats) -> Floats:
    total = a + b
    return np.sqrt(a * b / (total + 1)) / total


def beta_quantile(a: Floats, b: Floats, tail: float | Floats) -> Floats:
    """Quantiles of Beta(a, b). SciPy's search is slow or fails where a parameter is huge."""
    if np.maximum(a, b).max(initial=0) < _LARGE:
        exact: Floats = special.betaincinv(a, b, tail)
        return exact
    a, b, tails = np.broadcast_arrays(a, b, tail)
    small, large = np.minimum(a, b), np.maximum(a, b)
    normal = small >= _LARGE / 100
    gamma = ~normal & (large >= _LARGE * np.maximum(small, 1))
    usual = ~(normal | gamma)
    quantile = np.empty(a.shape)
    quantile[usual] = special.betaincinv(a[usual], b[usual], tails[usual])
    quantile[normal] = _cornish_fisher(a[normal], b[normal], tails[normal])
    low = (a < b)[gamma]
    draw = special.gammaincinv(small[gamma], np.where(low, tails[gamma], 1 - tails[gamma]))
    quantile[gamma] = np.where(low, draw, large[gamma]) / (draw + large[gamma])
    return quantile


def _cornish_fisher(a: Floats, b: Floats, tail: Floats) -> Floats:
    z, total = special.ndtri(tail), a + b
    quantile: Floats = a / total + z * beta_sd(a, b) + (z * z - 1) * (b - a) / (3 * total * total)
    return quantile


def lower_tail(level: float) -> float:
    """The probability below an equal-tailed interval, kept where quantiles are finite and apart."""
    return min(max((1 - level) / 2, 1e-12), 0.499999)


def beta_interval(a: Floats, b: Floats, level: float) -> Floats:
    """Equal-tailed intervals, as a last axis of two."""
    tails = np.array([lower_tail(level), 1 - lower_tail(level)])
    if a.size < 200:
        return beta_quantile(a[..., None], b[..., None], tails)
    first, same = repeats(a.ravel(), b.ravel())
    ends = beta_quantile(a.ravel()[first, None], b.ravel()[first, None], tails)
    return ends[same].reshape(*a.shape, 2)


def repeats(a: Floats, b: Floats) -> tuple[Indices, Indices]:
    """Positions `first` and `same` such that `a[first][same]` is `a`, and likewise `b`.

    Keys with few events have the same few posteriors, and a quantile is dear. This finds nearly
    all repeats with one table of hashes, in linear time.
    """
    mixed = a.view(np.uint64) + (b.view(np.uint64) >> np.uint64(23))
    mixed *= np.uint64(0x9E3779B97F4A7C15)
    mixed ^= b.view(np.uint64)
    mixed *= np.uint64(0xBF58476D1CE4E5B9)
    bucket = (mixed >> np.uint64(48)).view(np.intp)
    own = np.arange(len(a))
    table = np.empty(1 << 16, np.intp)
    table[bucket] = own
    twin = table[bucket]
    collided = ((a[twin] != a) | (b[twin] != b)).nonzero()[0]
    twin[collided] = collided
    first = (twin == own).nonzero()[0]
    own[first] = np.arange(len(first))
    return first, own[twin]


def mode(alpha: Floats) -> Floats:
    """Unnormalised modes: all zero for a row that has none."""
    excess = alpha - 1
    excess[np.abs(excess) < 1e-12] = 0
    excess[excess.min(axis=-1) < 0] = 0
    return excess


def covariance(alpha: Floats) -> Floats:
    total = alpha.sum()
    mean = alpha / total
    matrix: Floats = -np.outer(mean, mean)
    np.fill_diagonal(matrix, mean * (1 - mean))
    return matrix / float(total + 1)


def log_density(alpha: Floats, point: Floats) -> float:
    normaliser = special.gammaln(alpha.sum()) - special.gammaln(alpha).sum()
    return float(normaliser + special.xlogy(alpha - 1, point).sum())


def log_rising(start: Floats | float, steps: Floats) -> Floats:
    """ln Γ(start + steps) − ln Γ(start), for positive steps. Accurate for a huge start too."""
    rising: Floats = special.gammaln(steps) - special.betaln(start, steps)
    return rising


def rounding(total: Floats) -> Floats:
    """What to take off a log Bayes factor on so many observations, lest rounding pass for evidence.

    It is 0 up to about 10¹³.
    """
    worst: Floats = np.floor(2e-15 * total * np.log1p(total))
    return worst


def log_predictive(alpha: Floats, counts: Floats) -> float:
    """The Dirichlet-multinomial log probability of the counts."""
    seen, trials = counts > 0, counts.sum()
    if not trials:
        return 0.0
    each = np.log(counts[seen]) + special.betaln(alpha[seen], counts[seen])
    return min(0.0, float(np.log(trials) + special.betaln(alpha.sum(), trials) - each.sum()))


def predictive_interval(a: Floats, b: Floats, trials: int, level: float) -> Indices:
    """Equal-tailed intervals of beta-binomial counts, as (categories, 2)."""
    count = np.arange(trials)
    ratio = (trials - count) / (count + 1) * (a[:, None] + count) / (b[:, None] + count[::-1])
    log_mass = np.zeros((len(a), trials + 1))
    np.cumsum(np.log(np.maximum(ratio, 1e-300)), axis=1, out=log_mass[:, 1:])
    below = np.exp(log_mass - log_mass.max(axis=1, keepdims=True)).cumsum(axis=1)
    tails = (lower_tail(level), 1 - lower_tail(level))
    return np.stack([(below < (tail - 1e-13) * below[:, -1:]).sum(axis=1) for tail in tails], 1)
