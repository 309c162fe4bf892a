"""The types of requests and of their answers. They validate input and generate `/openapi.json`."""

from typing import Annotated, TypedDict

from msgspec import Meta, Struct

from stream_app.state.answers import Posterior, StreamSummary

MAX_BODY = 2 << 20
MAX_LOOKUP = 10_000
MAX_PAGE = 1_000
MAX_CELLS = 100_000  # keys times categories, in one answer

Level = Annotated[float, Meta(gt=0, lt=1, description="The intervals' probability.")]
Seed = Annotated[int, Meta(ge=0, le=2**63 - 1, description="Makes the draws repeatable.")]
Time = Annotated[
    str,
    Meta(
        description="With a half-life, the time to fade to: RFC 3339, a date, or an epoch number. "
        "Default: now.",
        examples=["2030-01-01T00:00:00Z"],
    ),
]
Keys = Annotated[list[str | int | float | bool], Meta(max_length=MAX_LOOKUP)]


class AtQuery(Struct, kw_only=True):
    at: Time | None = None


class PosteriorQuery(AtQuery, kw_only=True):
    level: Level = 0.95


class PageQuery(PosteriorQuery, kw_only=True):
    order: Annotated[
        str,
        Meta(
            description="`key`, or highest first: `n`, `mean:CATEGORY`, `lower:CATEGORY` or "
            "`evidence`."
        ),
    ] = "key"
    limit: Annotated[int, Meta(ge=1, le=MAX_PAGE, description="Default: 100.")] | None = None
    cursor: Annotated[str, Meta(description="From the page before.")] = ""
    prefix: Annotated[str, Meta(description="With `order=key`: only keys that start so.")] = ""


class SamplesQuery(AtQuery, kw_only=True):
    n: Annotated[int, Meta(ge=1, description="How many draws.")] = 1
    seed: Seed | None = None


class DensityQuery(AtQuery, kw_only=True):
    point: Annotated[str, Meta(description="A share per category.", examples=["0.3,0.2,0.5"])]


class PredictiveQuery(PosteriorQuery, kw_only=True):
    trials: Annotated[int, Meta(ge=1, description="Default: the sum of `counts`.")] | None = None
    counts: Annotated[str, Meta(description="One per category.", examples=["3,2,5"])] | None = None


class LookupBody(Struct, forbid_unknown_fields=True):
    keys: Keys
    level: Level | None = None
    at: Time | int | None = None


class CompareBody(Struct, forbid_unknown_fields=True):
    keys: Keys
    rewards: Annotated[dict[str, float], Meta(description="By category; the others are worth 0.")]
    seed: Seed | None = None


class Streams(TypedDict):
    streams: list[StreamSummary]


class Lookups(TypedDict):
    posteriors: list[Posterior]


class Page(Lookups):
    cursor: str | None


class Problem(TypedDict):
    """An error, as RFC 9457 describes it."""

    type: str
    title: str
    status: int
    detail: str
