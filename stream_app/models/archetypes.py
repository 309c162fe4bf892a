"""Kinds of allocation: a Dirichlet-process Gaussian mixture on a sample of events.

The mixture finds more components than there are kinds, since a skewed cluster takes several
Gaussians. Components are therefore joined unless the events thin out between them.
"""

import warnings
from collections.abc import Iterator
from itertools import combinations

import numpy as np
from scipy.special import xlogy

from stream_app.config import Stream
from stream_app.models.columns import Floats, Indices, Plain
from stream_app.models.sums import Observations

SAMPLE = 2000
FEWEST_EVENTS = 30
_SAMPLE_CELLS = 100_000
_COMPONENTS = 16
_DIMENSIONS = 10
_PENALTY = 6.0  # the log-likelihood that a dip must be worth, at sensitivity 1


def scramble(numbers: np.typing.NDArray[np.int64]) -> Floats:
    """Hash to (0, 1), with SplitMix64."""
    mixed = numbers.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    uniform: Floats = (((mixed ^ (mixed >> np.uint64(31))) >> np.uint64(12)) + 0.5) / 2.0**52
    return uniform


def empty(stream: Stream) -> Plain:
    """A sample: events' `values` as sent, by ascending `priority`."""
    return {"priority": np.zeros(0), "values": np.zeros((0, len(stream.categories)))}


def merge(stream: Stream, samples: list[Plain]) -> Plain:
    width = len(stream.categories)
    priority = np.concatenate([sample["priority"] for sample in samples])
    values = np.concatenate(
        [np.pad(s["values"], ((0, 0), (0, width - s["values"].shape[1]))) for s in samples]
    )
    kept = np.argsort(priority, kind="stable")[: _capacity(stream)]
    return {"priority": priority[kept], "values": values[kept]}


def _capacity(stream: Stream) -> int:
    return max(FEWEST_EVENTS, min(SAMPLE, _SAMPLE_CELLS // max(len(stream.categories), 1)))


def add(stream: Stream, sample: Plain, seen: Observations) -> Plain:
    """Keep the events of least priority, which is a hash of the record made smaller by weight.

    That is a weighted sample (Efraimidis and Spirakis, 2006), the same in any order of arrival.
    With a half-life, later events weigh more.
    """
    assert seen.values is not None
    weight = seen.weights()
    events = (weight > 0).nonzero()[0]
    priority = np.log(-np.log(scramble(seen.record[events]))) - np.log(weight[events])
    if stream.half_life:
        priority -= seen.time[events] * (np.log(2) / (stream.half_life * 1000))
    if len(sample["priority"]) >= _capacity(stream):
        chosen = priority < sample["priority"][-1]
        events, priority = events[chosen], priority[chosen]
    if not len(events):
        return sample
    return merge(stream, [sample, {"priority": priority, "values": seen.values[events]}])


def fit(values: Floats, sensitivity: float) -> Plain:
    """The `share`, `mean` and `sd` of each archetype, largest first."""
    budgets = values.sum(axis=1, keepdims=True)
    shares = values / budgets
    # Whole-number budgets fall on a lattice, whose gaps are not gaps between kinds.
    whole = (values == np.round(values)).all(axis=1, keepdims=True) & (budgets > 1)
    points = _principal(shares + np.where(whole, _jitter(values.shape) / budgets, 0))
    kind = np.zeros(len(points), np.intp)
    if points.shape[1] and np.ptp(shares, axis=0).max() > 1e-9:
        kind = _join(points, _components(points), _PENALTY / sensitivity)
    groups = sorted((shares[kind == label] for label in np.unique(kind)), key=len, reverse=True)
    return {
        "share": np.array([len(group) / len(shares) for group in groups]),
        "mean": np.array([group.mean(axis=0) for group in groups], np.float64),
        "sd": np.array([group.std(axis=0) for group in groups], np.float64),
    }


def _jitter(shape: tuple[int, ...]) -> Floats:
    """Rounding errors of rows that keep their sum. They fill a lattice's gaps evenly."""
    spread = np.random.default_rng(0).uniform(0, 100, shape)
    remainder = (spread - spread.mean(axis=1, keepdims=True)) % 1
    rank = np.argsort(np.argsort(-remainder, axis=1), axis=1)
    errors: Floats = remainder - (rank < remainder.sum(axis=1, keepdims=True).round())
    return errors


def _principal(shares: Floats) -> Floats:
    """Coordinates in the directions that vary, scaled to an overall sd of 1."""
    left, lengths, _ = np.linalg.svd(shares - shares.mean(axis=0), full_matrices=False)
    varying = min(_DIMENSIONS, int((lengths > 1e-6 * lengths[0] + 1e-12).sum()))
    points: Floats = (left * lengths)[:, :varying]
    return points / float(points.std()) if varying else points


def _components(points: Floats) -> Indices:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import BayesianGaussianMixture
    from threadpoolctl import threadpool_limits

    mixture = BayesianGaussianMixture(
        n_components=min(_COMPONENTS, len(points) // 10),
        covariance_prior=0.05 * np.eye(points.shape[1]),
        mean_precision_prior=0.01,
        reg_covar=0.12**2,
        max_iter=30,
        random_state=0,
    )
    # On matrices this small, more threads only spin on the cores that events need.
    with warnings.catch_warnings(), threadpool_limits(1):
        warnings.simplefilter("ignore", ConvergenceWarning)  # joining does the rest
        labels: Indices = mixture.fit_predict(points)
    return labels


def _join(points: Floats, component: Indices, penalty: float) -> Indices:
    """Cut the tree at every dip worth `penalty`, so a higher sensitivity never finds fewer."""
    kind, divided = component.copy(), set[int]()
    for into, gone, dip in _tree(points, component):
        if dip >= penalty or {into, gone} & divided:
            divided.add(into)
        else:
            kind[kind == gone] = into
    return kind


def _tree(points: Floats, component: Indices) -> Iterator[tuple[int, int, float]]:
    """Join all the components in turn: the nearest first, among those with no clear dip."""
    groups = {label: points[component == label] for label in np.unique(component).tolist()}
    dips = {pair: _dip(groups[pair[0]], groups[pair[1]]) for pair in combinations(groups, 2)}
    while dips:
        into, gone = min(dips, key=lambda pair: (max(dips[pair][0], _PENALTY), dips[pair][1]))
        yield into, gone, dips[into, gone][0]
        groups[into] = np.concatenate([groups[into], groups.pop(gone)])
        dips = {
            pair: _dip(groups[pair[0]], groups[pair[1]]) if into in pair else dip
            for pair, dip in dips.items()
            if gone not in pair
        }


def _dip(one: Floats, other: Floats) -> tuple[float, float]:
    """The log-likelihood ratio for a valley between two groups, and how far apart they are."""
    both = np.concatenate([one - one.mean(axis=0), other - other.mean(axis=0)])
    spread = both.T @ both / len(both) + 0.12**2 * np.eye(both.shape[1])
    direction = np.linalg.solve(spread, other.mean(axis=0) - one.mean(axis=0))
    low, high = np.median(one @ direction), np.median(other @ direction)
    distance = float(high - low)
    if distance <= 0:
        return 0.0, 0.0
    line = np.sort((np.concatenate([one, other]) @ direction - low) / distance)
    centres = np.linspace(0, 1, 13)
    counts = np.searchsorted(line, centres + 1 / 6) - np.searchsorted(line, centres - 1 / 6)
    peak = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
    level = np.maximum((peak + counts) / 2, 0.5)
    ratio = xlogy(peak, peak / level) + xlogy(counts, counts / level)
    return float(ratio.max()), distance
