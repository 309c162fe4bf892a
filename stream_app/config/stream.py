"""One `[streams.NAME]` table: what users may write, and the one spelling the code sees."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta, Struct

from stream_app.config.reading import (
    ConfigError,
    Scalar,
    as_text,
    read_section,
    seconds,
    suggestion,
    topic_name,
)

MAX_CATEGORIES = 10_000
_PRIOR_RANGE = (1e-9, 1e12)
_ROUNDING = 0.005  # how far from 1 the sum of shares typed to three places may be

Field = Annotated[str, Meta(min_length=1)]
Numbers = list[float] | dict[str, float]
Format = Literal["json", "avro", "protobuf"]
Start = Literal["earliest", "latest"]

LISTED_OUTCOMES = 100  # in an answer about a key of an open stream


class Traits(NamedTuple):
    """What a model accepts from the configuration and from events."""

    settings: frozenset[str]
    reads_shares: bool = False  # an event's values are scaled to sum to 1


TRAITS = {
    "categorical": Traits(
        frozenset({"categories", "outcome", "values", "expected", "drift", "themes"})
    ),
    "allocation": Traits(frozenset({"categories", "values", "archetypes"}), reads_shares=True),
    "open": Traits(frozenset({"outcome", "themes", "max_outcomes"})),
}


class OpenPrior(Struct, frozen=True):
    """The Pitman-Yor parameters that the user fixed. The others are learned."""

    concentration: Annotated[float, Meta(ge=_PRIOR_RANGE[0], le=_PRIOR_RANGE[1])] | None = None
    discount: Annotated[float, Meta(ge=0, lt=1)] | None = None


class Stream(Struct, frozen=True, kw_only=True):
    """A validated stream. Build one with `read_stream`. Durations are in seconds.

    The stream's manifest stores this, so a field is part of the stored format.
    """

    name: str
    model: str
    topics: tuple[str, ...] = ()
    start: Start = "earliest"
    format: Format = "json"
    envelope: Literal["debezium"] | None = None
    where: dict[str, tuple[str, ...]] = {}  # field: the texts that it may have
    key: tuple[str, ...] | None = None  # None: the record's key. Empty: the one key `all`.
    outcome: str | None = None
    count: str | None = None
    values: str | None = None
    time: str | None = None
    categories: tuple[str, ...] = ()  # empty where outcomes are not known in advance
    prior: tuple[float, ...] = ()  # per category; with `learn_prior`, used until there is a fit
    learn_prior: bool = False
    open_prior: OpenPrior = OpenPrior()
    max_outcomes: int = 10_000
    half_life: float | None = None
    ttl: float | None = None
    expected: tuple[float, ...] | None = None
    drift: bool = False
    archetypes: float | None = None  # the sensitivity
    themes: int | None = None
    watch: tuple[str, ...] = ()
    estimates_topic: str | None = None
    dead_letters_topic: str | None = None

    @property
    def reads_shares(self) -> bool:
        return TRAITS[self.model].reads_shares

    @property
    def width(self) -> int:
        """The most shares that an answer lists."""
        return len(self.categories) or LISTED_OUTCOMES

    @property
    def whole_counts(self) -> bool:
        """Whether an analysis is on that has no meaning for a fraction of an observation."""
        return self.expected is not None or self.drift


class _Written(Struct, kw_only=True):
    topic: str | list[str] = []
    model: str = "categorical"
    start: Start = "earliest"
    format: Format = "json"
    envelope: Literal["debezium"] | None = None
    where: dict[str, Scalar | Annotated[list[Scalar], Meta(min_length=1)]] = {}
    key: Field | list[Field] | None = None
    outcome: Field | None = None
    count: Field | None = None
    values: Field | None = None
    time: Field | None = None
    categories: list[Scalar] | None = None
    prior: float | Numbers | Literal["learn"] | None = None
    max_outcomes: Annotated[int, Meta(ge=100, le=1_000_000)] | None = None
    half_life: str | None = None
    ttl: str | None = None
    expected: Numbers | Literal["uniform"] | None = None
    drift: bool = False
    archetypes: bool | Annotated[float, Meta(ge=0.01, le=100)] = False
    themes: Annotated[int, Meta(ge=2, le=50)] | None = None
    watch: Annotated[list[Scalar], Meta(max_length=1000)] = []
    estimates_topic: str | None = None
    dead_letters_topic: str | None = None


def read_stream(name: str, table: Mapping[str, Any]) -> Stream:
    """Validate a stream's settings, given as they are in the file."""
    if not re.fullmatch(r"[A-Za-z0-9_-]+", name):
        raise ConfigError(f"streams.{name}: a stream's name holds only letters, digits, _ and -.")
    at = f"streams.{name}."
    if isinstance(table, Mapping) and isinstance(table.get("where"), Mapping):
        table = {**table, "where": _dotted(table["where"])}
    written = read_section(_Written, table, at)
    model = written.model.lower()
    _check_combination(written, model, at)
    categories = _categories(written.categories, at) if written.categories is not None else ()
    topics = dict.fromkeys(_listed(written.topic))
    return Stream(
        name=name,
        model=model,
        topics=tuple(topic_name(topic, at + "topic") for topic in topics),
        start=written.start,
        format=written.format,
        envelope=written.envelope,
        where={
            field: tuple(sorted(set(map(as_text, _listed(wanted)))))
            for field, wanted in written.where.items()
        },
        key=None if written.key is None else tuple(_listed(written.key)),
        outcome=written.outcome,
        count=written.count,
        values=written.values,
        time=written.time,
        categories=categories,
        prior=_prior(written, TRAITS[model], categories, at + "prior") if categories else (),
        learn_prior=written.prior == "learn",
        open_prior=OpenPrior() if categories else _open_prior(written, at + "prior"),
        max_outcomes=written.max_outcomes or 10_000,
        half_life=_duration(written.half_life, at + "half_life"),
        ttl=_duration(written.ttl, at + "ttl"),
        expected=_expected(written, categories, at + "expected"),
        drift=written.drift,
        archetypes=float(written.archetypes) or None,
        themes=written.themes,
        watch=tuple(map(as_text, written.watch)),
        estimates_topic=written.estimates_topic,
        dead_letters_topic=written.dead_letters_topic,
    )


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _dotted(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """TOML reads `meta.type = "roll"` as nested tables; users mean the path."""
    flat: dict[str, Any] = {}
    for name, value in table.items():
        if isinstance(value, Mapping):
            flat |= _dotted(value, f"{prefix}{name}.")
        else:
            flat[prefix + name] = value
    return flat


def _duration(text: str | None, setting: str) -> float | None:
    return None if text is None else seconds(text, setting)


def _check_combination(written: _Written, model: str, at: str) -> None:
    if model not in TRAITS:
        raise ConfigError(f"{at}model: {model!r} is not known. {suggestion(model, TRAITS)}")
    allowed = TRAITS[model].settings
    for setting in sorted(frozenset().union(*(m.settings for m in TRAITS.values())) - allowed):
        if getattr(written, setting) not in (None, False):
            users = " and ".join(name for name, m in TRAITS.items() if setting in m.settings)
            raise ConfigError(
                f"{at}{setting}: has no meaning for the {model} model; it is for {users} streams."
            )
    if "categories" in allowed and written.categories is None:
        raise ConfigError(
            f'{at}categories: missing. List two or more, or set model = "open" if the outcomes '
            "are not known in advance."
        )
    if "values" not in allowed and written.outcome is None:
        raise ConfigError(f"{at}outcome: missing. Name the field that holds the outcome.")
    if written.outcome and written.values:
        raise ConfigError(
            f"{at}values: an event holds one outcome or a number per category. Remove either "
            "outcome or values."
        )
    if written.envelope and written.half_life and not written.time:
        raise ConfigError(
            f"{at}time: missing. With half_life, taking a changed row back needs the time it was "
            "counted at, so name the row's time column."
        )


def _categories(written: list[Scalar], at: str) -> tuple[str, ...]:
    categories = tuple(map(as_text, written))
    if not 2 <= len(categories) <= MAX_CATEGORIES:
        raise ConfigError(
            f"{at}categories: list from 2 to {MAX_CATEGORIES:,}, not {len(categories):,}."
        )
    commonest, times = Counter(categories).most_common(1)[0]
    if times > 1:
        raise ConfigError(f"{at}categories: {commonest!r} is listed more than once.")
    if not all(0 < len(category.strip().encode()) <= 256 for category in categories):
        raise ConfigError(f"{at}categories: a category's name is from 1 to 256 bytes long.")
    return categories


def _per_category(numbers: Numbers, categories: tuple[str, ...], setting: str) -> list[float]:
    if isinstance(numbers, dict):
        if unknown := numbers.keys() - categories:
            raise ConfigError(f"{setting}: {min(unknown)!r} is not one of the categories.")
        if missing := set(categories) - numbers.keys():
            raise ConfigError(f"{setting}: has no number for the category {min(missing)!r}.")
        numbers = [numbers[category] for category in categories]
    if len(numbers) != len(categories):
        raise ConfigError(
            f"{setting}: has {len(numbers)} numbers for {len(categories)} categories."
        )
    low, high = _PRIOR_RANGE
    for number in numbers:
        if not low <= number <= high:
            raise ConfigError(
                f"{setting}: every number must be positive, from {low:g} to {high:g}, "
                f"and {number:g} is not."
            )
    return numbers


def _prior(
    written: _Written, traits: Traits, categories: tuple[str, ...], setting: str
) -> tuple[float, ...]:
    prior = written.prior
    if prior is None or prior == "learn":
        prior = 1 / len(categories) if traits.reads_shares else 1.0
    if isinstance(prior, int | float):
        prior = [prior] * len(categories)
    return tuple(_per_category(prior, categories, setting))


def _open_prior(written: _Written, setting: str) -> OpenPrior:
    if written.prior is None or written.prior == "learn":
        return OpenPrior()
    if not isinstance(written.prior, dict):
        raise ConfigError(
            f"{setting}: an open stream has no categories to give a prior to. "
            "Write prior = {concentration = 5, discount = 0}, or leave it out to learn both."
        )
    return read_section(OpenPrior, written.prior, setting + ".")


def _expected(
    written: _Written, categories: tuple[str, ...], setting: str
) -> tuple[float, ...] | None:
    if written.expected is None:
        return None
    if written.expected == "uniform":
        return (1 / len(categories),) * len(categories)
    shares = _per_category(written.expected, categories, setting)
    total = math.fsum(shares)
    if abs(total - 1) > _ROUNDING:
        raise ConfigError(f"{setting}: shares must sum to 1, and these sum to {total:g}.")
    return tuple(share / total for share in shares)
