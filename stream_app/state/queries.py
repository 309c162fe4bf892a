"""Questions put to a posterior. They need only its answer, so any worker can work them out."""

import math

import numpy as np

from stream_app.models import dirichlet
from stream_app.models.columns import Floats
from stream_app.state.answers import (
    Comparison,
    Covariance,
    Density,
    Posterior,
    Predictive,
    Samples,
)

MAX_SAMPLES = 100_000
MAX_SAMPLED_SHARES = 500_000  # n × categories
MAX_COVARIANCE_CATEGORIES = 1000
MAX_TRIALS = 1_000_000
MAX_PREDICTED_COUNTS = 3_000_000  # trials × categories
MAX_COMPARED_KEYS = 1000
MAX_COMPARED_SHARES = 2000  # keys × distinct rewards, counting the reward of 0
MAX_REWARD = 1e12
_DRAWS, _DRAWN_SHARES = 20_000, 1_200_000


class QueryError(ValueError):
    """A parameter of a query is out of range. The message names it."""


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise QueryError("level: must be above 0 and below 1, such as 0.95.")


def _joint(posterior: Posterior) -> tuple[list[str], Floats]:
    """The categories and parameters of the Dirichlet that the shares follow together.

    Outcomes that are not listed come last, as `(other)` if there are any and `(unseen)`.
    """
    shares = dict(posterior["mean"])
    for name, share in (("other", posterior.get("other")), ("unseen", posterior.get("unseen"))):
        if share:
            name = f"({name})"
            while name in shares:
                name = f"({name})"
            shares[name] = share
    alpha = np.array(list(shares.values()))
    alpha *= posterior.get("effective_concentration", posterior["concentration"])
    alpha[np.abs(alpha - 1) < 1e-12] = 1  # the density at an edge turns on being exactly 1
    return list(shares), np.maximum(alpha, 1e-100)


def _generator(seed: int | None) -> np.random.Generator:
    if seed is not None and not 0 <= seed < 2**64:
        raise QueryError("seed: must be a whole number from 0 to 2^64 - 1.")
    return np.random.default_rng(seed)


def _one_each(name: str, given: int, categories: list[str]) -> None:
    if given != len(categories):
        shown = ", ".join(categories[:10]) + (", ..." if len(categories) > 10 else "")
        raise QueryError(f"{name}: has {given} numbers for {len(categories)} categories: {shown}.")


def samples(posterior: Posterior, n: int, seed: int | None = None) -> Samples:
    categories, alpha = _joint(posterior)
    most = min(MAX_SAMPLES, MAX_SAMPLED_SHARES // len(alpha))
    if not 1 <= n <= most:
        raise QueryError(f"n: must be from 1 to {most:,} for {len(alpha):,} categories.")
    return {"categories": categories, "samples": _generator(seed).dirichlet(alpha, n).tolist()}


def covariance(posterior: Posterior) -> Covariance:
    categories, alpha = _joint(posterior)
    if len(alpha) > MAX_COVARIANCE_CATEGORIES:
        raise QueryError(
            f"covariance: is given for up to {MAX_COVARIANCE_CATEGORIES:,} categories, and this "
            f"stream has {len(alpha):,}. Work it out from `alpha`."
        )
    return {"categories": categories, "covariance": dirichlet.covariance(alpha).tolist()}


def density(posterior: Posterior, point: list[float]) -> Density:
    categories, alpha = _joint(posterior)
    _one_each("point", len(point), categories)
    if not all(0 <= share <= 1 for share in point) or abs(math.fsum(point) - 1) > 0.005:
        raise QueryError("point: must be shares from 0 to 1 that sum to 1.")
    shares = np.array(point, np.float64) / math.fsum(point)
    if ((shares == 0) & (alpha != 1)).any():
        raise QueryError("point: the density at this edge is zero or infinite. Use shares above 0.")
    return {"log_density": dirichlet.log_density(alpha, shares)}


def predictive(
    posterior: Posterior, trials: int, counts: list[int] | None = None, level: float = 0.95
) -> Predictive:
    categories, alpha = _joint(posterior)
    check_level(level)
    most = min(MAX_TRIALS, MAX_PREDICTED_COUNTS // len(alpha))
    if not 1 <= trials <= most:
        raise QueryError(f"trials: must be from 1 to {most:,} for {len(alpha):,} categories.")
    if counts is not None:
        _one_each("counts", len(counts), categories)
        if not all(count >= 0 and count % 1 == 0 for count in counts) or sum(counts) != trials:
            raise QueryError(f"counts: must be whole numbers from 0 that sum to {trials} trials.")
    total = alpha.sum()
    mean = alpha / total
    sd = np.sqrt(trials * mean * (1 - mean) * (trials + total) / (1 + total))
    interval = dirichlet.predictive_interval(alpha, dirichlet.rest(alpha, total), trials, level)
    answer: Predictive = {
        "trials": trials,
        "level": level,
        "mean": dict(zip(categories, (trials * mean).tolist(), strict=True)),
        "sd": dict(zip(categories, sd.tolist(), strict=True)),
        "interval": dict(zip(categories, interval.tolist(), strict=True)),
    }
    if counts is not None:
        answer["log_probability"] = dirichlet.log_predictive(alpha, np.array(counts, np.float64))
        answer["probability"] = math.exp(answer["log_probability"])
    return answer


def compare(
    posteriors: list[Posterior], rewards: dict[str, float], seed: int | None = None
) -> Comparison:
    """A category left out of `rewards` is worth 0."""
    by_key = {posterior["key"]: posterior for posterior in posteriors}
    if not 1 <= len(by_key) <= MAX_COMPARED_KEYS:
        raise QueryError(f"keys: list from 1 to {MAX_COMPARED_KEYS:,}.")
    if not rewards or not all(abs(reward) <= MAX_REWARD for reward in rewards.values()):
        raise QueryError(f"rewards: give one or more categories a number within ±{MAX_REWARD:g}.")
    if "unseen" not in posteriors[0] and (unknown := rewards.keys() - posteriors[0]["mean"].keys()):
        raise QueryError(f"rewards: {min(unknown)[:256]!r} is not one of the categories.")
    # Categories of equal reward pool into one share of a smaller Dirichlet.
    worth = np.unique([0.0, *rewards.values()])
    size = len(by_key) * len(worth)
    if size > MAX_COMPARED_SHARES:
        raise QueryError(
            f"keys: {len(by_key):,} keys times {len(worth):,} distinct rewards is over "
            f"{MAX_COMPARED_SHARES:,}. Compare fewer keys."
        )
    generator, draws = _generator(seed), min(_DRAWS, _DRAWN_SHARES // size)
    group = dict(zip(rewards, np.searchsorted(worth, list(rewards.values())).tolist(), strict=True))
    scores = np.array(
        [
            generator.dirichlet(_pooled(posterior, group, worth), draws) @ worth
            for posterior in by_key.values()
        ]
    )
    shortfall = scores.max(axis=0) - scores
    best = shortfall <= 1e-14 * np.abs(worth).max()  # a tie is shared
    return {
        "p_best": dict(zip(by_key, (best / best.sum(axis=0)).mean(axis=1).tolist(), strict=True)),
        "expected_loss": dict(zip(by_key, shortfall.mean(axis=1).tolist(), strict=True)),
        "choice": list(by_key)[generator.choice(best[:, 0].nonzero()[0])],
    }


def _pooled(posterior: Posterior, group: dict[str, int], worth: Floats) -> Floats:
    mean, shares = posterior["mean"], np.zeros(len(worth))
    for category in mean.keys() & group.keys() if len(group) > len(mean) else group:
        shares[group[category]] += mean.get(category, 0.0)
    left = 1 - shares.sum()
    shares[np.searchsorted(worth, 0)] += left if left > 1e-15 else 0
    concentration = posterior.get("effective_concentration", posterior["concentration"])
    return shares * concentration
