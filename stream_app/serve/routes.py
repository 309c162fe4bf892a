"""The `/v1` routes: each takes its typed request and returns its typed answer."""

import base64
import heapq
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, get_type_hints

import msgspec

from stream_app.config import as_text
from stream_app.events.times import parse_time
from stream_app.serve import schema
from stream_app.serve.cluster import Cluster
from stream_app.serve.holding import Holding
from stream_app.serve.questions import Lookup, Rank, Totals
from stream_app.state import answers, queries
from stream_app.state.queries import QueryError
from stream_app.state.ranking import check_order
from stream_app.state.routing import partition_of
from stream_app.state.totals import summarize


class NoSuchStream(Exception):
    pass


class Route(NamedTuple):
    """`handler` takes the API, then by name: `stream`, `key`, `query` and `body`, as it needs."""

    method: str
    path: str
    handler: Callable[..., Awaitable[Any]]
    types: dict[str, Any]


ROUTES: list[Route] = []
_STREAM = "/v1/streams/{stream}"
_KEY = _STREAM + "/keys/{key}"


def _route[Handler: Callable[..., Awaitable[Any]]](
    method: str, path: str
) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        ROUTES.append(Route(method, path, handler, get_type_hints(handler)))
        return handler

    return register


@dataclass
class Api:
    holdings: Mapping[str, Holding]
    cluster: Cluster

    def holding(self, stream: str) -> Holding:
        if stream not in self.holdings:
            known = ", ".join(self.holdings)
            raise NoSuchStream(f"There is no stream {stream!r}. The streams are: {known}.")
        return self.holdings[stream]

    @_route("GET", "/v1/streams")
    async def streams(self) -> schema.Streams:
        """Every stream's summary."""
        return {"streams": [await self.summary(name) for name in self.holdings]}

    @_route("GET", _STREAM)
    async def summary(self, stream: str) -> answers.StreamSummary:
        """One stream's summary, over all workers."""
        parts = await self.cluster.ask_all(self.holding(stream), Totals())
        rejected = sum((Counter(reasons) for _, reasons in parts), Counter[str]())
        return summarize([totals for totals, _ in parts], rejected)

    @_route("GET", _KEY)
    async def posterior(
        self, stream: str, key: str, query: schema.PosteriorQuery
    ) -> answers.Posterior:
        """One key's posterior. A key with no events has the prior."""
        return (await self._posteriors(stream, [key], query.level, _instant(query.at)))[0]

    @_route("POST", _STREAM + "/lookup")
    async def lookup(
        self, stream: str, query: schema.PosteriorQuery, body: schema.LookupBody
    ) -> schema.Lookups:
        """Many keys' posteriors, in the order asked."""
        keys = list(map(as_text, body.keys))
        at = _instant(query.at if body.at is None else str(body.at))
        return {"posteriors": await self._posteriors(stream, keys, body.level or query.level, at)}

    @_route("GET", _STREAM + "/keys")
    async def page(self, stream: str, query: schema.PageQuery) -> schema.Page:
        """A page of posteriors in the given order, over all workers."""
        holding = self.holding(stream)
        check_order(holding.stream, query.order)
        limit = query.limit or min(100, _most_keys(holding))
        _check_size(holding, limit, "limit")
        if query.prefix and query.order != "key":
            raise QueryError("prefix: works only with order=key.")
        after, at = _read_cursor(query) if query.cursor else (None, _instant(query.at))
        ranked: list[Sequence[Any]] = []
        if query.prefix and after is None:
            after = (0.0, query.prefix)
            if (await self._posteriors(stream, [query.prefix], 0.5, at))[0]["time"] is not None:
                ranked.append(after)
        question = Rank(query.order, limit + 1, after, query.level, at)
        for part in await self.cluster.ask_all(holding, question):
            ranked += [pair for pair in part if pair[1].startswith(query.prefix)]
        ranked = heapq.nsmallest(limit + 1, ranked, key=lambda pair: (-pair[0], pair[1]))
        keys = [key for _, key in ranked[:limit]]
        return {
            "posteriors": await self._posteriors(stream, keys, query.level, at),
            "cursor": _cursor(query, ranked[limit - 1], at) if len(ranked) > limit else None,
        }

    @_route("GET", _KEY + "/samples")
    async def samples(self, stream: str, key: str, query: schema.SamplesQuery) -> answers.Samples:
        """Draws of the key's shares from its posterior."""
        return queries.samples(await self._one(stream, key, query), query.n, query.seed)

    @_route("GET", _KEY + "/covariance")
    async def covariance(self, stream: str, key: str, query: schema.AtQuery) -> answers.Covariance:
        """The posterior covariance of the key's shares."""
        return queries.covariance(await self._one(stream, key, query))

    @_route("GET", _KEY + "/density")
    async def density(self, stream: str, key: str, query: schema.DensityQuery) -> answers.Density:
        """The posterior's log density at a point."""
        point = _numbers(query.point, float, "point")
        return queries.density(await self._one(stream, key, query), point)

    @_route("GET", _KEY + "/predictive")
    async def predictive(
        self, stream: str, key: str, query: schema.PredictiveQuery
    ) -> answers.Predictive:
        """The counts to expect in the key's next trials."""
        counts = None if query.counts is None else _numbers(query.counts, int, "counts")
        trials = sum(counts) if query.trials is None and counts else query.trials
        if query.trials is None and trials == 0:
            raise QueryError("counts: they must add up to at least one trial.")
        if trials is None:
            raise QueryError("trials: missing. Say how many trials to predict.")
        return queries.predictive(await self._one(stream, key, query), trials, counts, query.level)

    @_route("POST", _STREAM + "/compare")
    async def compare(
        self, stream: str, query: schema.AtQuery, body: schema.CompareBody
    ) -> answers.Comparison:
        """Each key's chance of being the best and its expected loss, and one Thompson draw."""
        keys = list(dict.fromkeys(map(as_text, body.keys)))
        posteriors = await self._posteriors(stream, keys, 0.95, _instant(query.at))
        return queries.compare(posteriors, body.rewards, body.seed)

    async def _one(self, stream: str, key: str, query: schema.AtQuery) -> answers.Posterior:
        return (await self._posteriors(stream, [key], 0.95, _instant(query.at)))[0]

    async def _posteriors(
        self, stream: str, keys: list[str], level: float, at: int
    ) -> list[answers.Posterior]:
        holding = self.holding(stream)
        _check_size(holding, len(keys), "keys")
        numbers = [partition_of(key, holding.size) for key in keys]
        asked: dict[int, list[str]] = {}
        for number, key in zip(numbers, keys, strict=True):
            asked.setdefault(number, []).append(key)
        found = await self.cluster.ask(holding, Lookup(asked, level, at), asked)
        queues = {number: iter(posteriors) for number, posteriors in found.items()}
        return [next(queues[number]) for number in numbers]


def _most_keys(holding: Holding) -> int:
    return schema.MAX_CELLS // holding.stream.width


def _check_size(holding: Holding, keys: int, parameter: str) -> None:
    if keys > (most := _most_keys(holding)):
        raise QueryError(f"{parameter}: this stream answers for up to {most:,} keys at a time.")


def _instant(text: str | None) -> int:
    if text is None:
        return int(time.time() * 1000)
    try:
        # A query string turns the + of a time zone into a space.
        return parse_time(text[:-6] + text[-6:].replace(" ", "+") if "T" in text else text)
    except ValueError as error:
        raise QueryError(f"at: {error}") from None


def _numbers[Number: (int, float)](text: str, kind: type[Number], parameter: str) -> list[Number]:
    try:
        return [kind(part) for part in text.split(",")]
    except ValueError:
        noun = "whole numbers" if kind is int else "numbers"
        raise QueryError(f"{parameter}: expected {noun} separated by commas.") from None


def _cursor(query: schema.PageQuery, last: Sequence[Any], at: int) -> str:
    """It carries the time, so that fading does not reorder keys between pages."""
    return (
        base64.urlsafe_b64encode(msgspec.json.encode([query.order, last, at])).decode().strip("=")
    )


def _read_cursor(query: schema.PageQuery) -> tuple[tuple[float, str], int]:
    try:
        order, after, at = msgspec.json.decode(
            base64.urlsafe_b64decode(query.cursor + "==="), type=tuple[str, tuple[float, str], int]
        )
        if order == query.order and abs(at) < 2**60:
            return after, at
    except ValueError:
        pass
    raise QueryError("cursor: not one that a page of this order returned.")
