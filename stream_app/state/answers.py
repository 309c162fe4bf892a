"""The shapes of answers. They hold only built-in types, and never NaN or infinity.

The OpenAPI document, the JSON Schema and the client's types all come from here.
"""

from typing import Literal, NotRequired, TypedDict

PerCategory = dict[str, float]


class Estimate(TypedDict):
    """A key's posterior mean as of its newest event.

    `n` counts observations and never fades. `concentration` is the weight of the prior and the
    evidence. `time` is in epoch milliseconds, and null for a key with no events. `version` is
    higher for a later state of the same key. `unseen` is the chance of an outcome new to the key,
    and `other` the share of known outcomes that `mean` does not list; where present, they and
    `mean` sum to 1.
    """

    stream: str
    key: str
    n: int | float
    concentration: float
    version: int
    time: int | None
    mean: PerCategory
    unseen: NotRequired[float]
    other: NotRequired[float]


class Population(TypedDict):
    """The Dirichlet that single allocations follow, and how it was fitted."""

    alpha: PerCategory
    method: Literal["mle", "moments"]


class Fairness(TypedDict):
    """The evidence against the expected shares. A key is flagged at an e-value of 20."""

    log10_e: float
    flagged: bool


class Drift(TypedDict):
    """How many changes were detected, and the key's `n` and event time at the last one."""

    alarms: int
    last_n: int | float | None
    last_time: int | None


class Posterior(Estimate):
    """An estimate with its uncertainty.

    `counts` is the evidence and `alpha` adds the prior to it, or in an open stream takes the
    discount off. `interval` is equal-tailed and has probability `level`. `mle` and `map` are null
    where they do not exist. Where there is an `effective_concentration`, joint answers use the
    Dirichlet with that concentration and `mean`.
    """

    counts: PerCategory
    alpha: PerCategory
    sd: PerCategory
    interval: dict[str, list[float]]
    level: float
    mle: PerCategory | None
    map: PerCategory | None
    effective_concentration: NotRequired[float]
    population: NotRequired[Population | None]
    fairness: NotRequired[Fairness]
    drift: NotRequired[Drift]
    themes: NotRequired[list[float]]


class Archetype(TypedDict):
    """A kind of allocation, and the share of events that are of that kind."""

    share: float
    mean: PerCategory
    sd: PerCategory


class Theme(TypedDict):
    """Outcomes that go together, and their share of the average key."""

    share: float
    mean: PerCategory


class StreamSummary(TypedDict):
    """A stream's totals and its stream-wide fits.

    `prior` is per category, or `concentration` and `discount` where outcomes are not known in
    advance. `flagged` lists the keys that differ from the expected shares, strongest evidence
    first, with false discoveries held to 5%. It names at most 10,000 of the `flagged_count`.
    """

    stream: str
    model: str
    categories: list[str]
    keys: int
    n: int | float
    dead_letters: int
    dead_letters_by_reason: dict[str, int]
    prior: PerCategory
    flagged: NotRequired[list[str]]
    flagged_count: NotRequired[int]
    archetypes: NotRequired[list[Archetype]]
    themes: NotRequired[list[Theme]]


class Samples(TypedDict):
    """Draws of the shares from the posterior, one row each."""

    categories: list[str]
    samples: list[list[float]]


class Covariance(TypedDict):
    """The posterior covariance of the shares."""

    categories: list[str]
    covariance: list[list[float]]


class Density(TypedDict):
    """The natural logarithm of the posterior density at a point."""

    log_density: float


class Predictive(TypedDict):
    """The counts to expect in the next trials, and the probability of the counts asked about."""

    trials: int
    level: float
    mean: PerCategory
    sd: PerCategory
    interval: dict[str, list[int]]
    probability: NotRequired[float]
    log_probability: NotRequired[float]


class Comparison(TypedDict):
    """Each key's chance of the highest reward, its mean shortfall, and one Thompson draw."""

    p_best: dict[str, float]
    expected_loss: dict[str, float]
    choice: str
