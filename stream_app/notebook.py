"""The service's models as a Python object, with no Kafka.

>>> dice = Estimator(key="die", outcome="face", categories=[1, 2, 3, 4, 5, 6])
>>> dice.update([{"die": "red", "face": 6}, {"die": "red", "face": 6}])
[]
>>> dice.posterior("red")["mean"]["6"]
0.375
"""

import json
import time
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

import numpy as np
import orjson

from stream_app.config import as_text, read_stream
from stream_app.config.reading import Scalar
from stream_app.events.batch import Records, Reject
from stream_app.events.decoder import Decoder, slice_size
from stream_app.events.times import parse_time
from stream_app.state import answers, queries
from stream_app.state.posteriors import Posteriors

_JSON = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS


class Estimator:
    """One stream. The settings are those of a `[streams.NAME]` table, and the answers are those
    of the HTTP API. With a half-life, answers are as of the newest event unless `at` says when.
    """

    def __init__(self, name: str = "notebook", **settings: Any) -> None:
        self.stream = read_stream(name, orjson.loads(_encode(settings)))
        self._decoder = Decoder(self.stream)
        self._state = Posteriors(self.stream)
        self._received = self._version = self._settled = 0
        self._rejected: Counter[str] = Counter()

    def update(self, events: Iterable[Mapping[str, Any]]) -> list[Reject]:
        """Count events. Those that cannot be counted are returned, by position, with a warning."""
        now, first = time.time_ns() // 1_000_000, self._received
        rejects: list[Reject] = []
        remaining = iter(events)
        while values := [_encode(event) for event in islice(remaining, slice_size(self.stream))]:
            decoded = self._decoder.decode(Records(values, None, np.full(len(values), now)), now)
            decoded.batch.record = decoded.batch.record + self._received
            self._version += 1
            self._state.fold(decoded.batch, self._version)
            before = self._received - first
            rejects += [each._replace(record=before + each.record) for each in decoded.rejects]
            self._received += len(values)
            self._rejected.update(reject.reason for reject in decoded.rejects)
        if self.stream.ttl and self._state.newest is not None:
            self._state.expire(self._state.newest - round(self.stream.ttl * 1000))
        if rejects:
            warnings.warn(
                f"{len(rejects):,} of {self._received - first:,} events were not counted. "
                f"The first, at position {rejects[0].record}: {rejects[0].detail}",
                stacklevel=2,
            )
        return rejects

    def _current(self) -> Posteriors:
        """Fits wait for a question, so that many small updates stay cheap."""
        if self._settled != self._version:
            self._state.refit()
            self._settled = self._version
        return self._state

    def _at(self, at: object) -> int | None:
        try:
            return self._state.newest if at is None else parse_time(str(at))
        except ValueError as error:
            raise ValueError(f"at: {error}") from None

    def posterior(
        self, key: Scalar = "all", level: float = 0.95, at: object = None
    ) -> answers.Posterior:
        """A key with no events has the prior. `at` is a datetime, or any spelling of `time`."""
        return self.posteriors([key], level, at)[0]

    def posteriors(
        self, keys: Iterable[Scalar] | None = None, level: float = 0.95, at: object = None
    ) -> list[answers.Posterior]:
        """Of these keys, or of every key in order."""
        state, keys = self._current(), [keys] if isinstance(keys, str) else keys
        names = state.sorted_keys() if keys is None else list(map(as_text, keys))
        return state.posteriors(names, level, self._at(at))

    def top(
        self, order: str, limit: int = 10, level: float = 0.95, at: object = None
    ) -> list[answers.Posterior]:
        """Highest first by `n`, `mean:CATEGORY`, `lower:CATEGORY` or `evidence`."""
        ranked = self._current().rank(order, max(limit, 0), None, level, self._at(at))
        return self.posteriors([key for _, key in ranked], level, at)

    def summary(self) -> answers.StreamSummary:
        return self._current().summary(self._rejected)

    def samples(
        self, key: Scalar, n: int, seed: int | None = None, at: object = None
    ) -> answers.Samples:
        return queries.samples(self.posterior(key, at=at), n, seed)

    def covariance(self, key: Scalar, at: object = None) -> answers.Covariance:
        return queries.covariance(self.posterior(key, at=at))

    def density(self, key: Scalar, point: Iterable[float], at: object = None) -> answers.Density:
        return queries.density(self.posterior(key, at=at), list(point))

    def predictive(
        self,
        key: Scalar,
        trials: int,
        counts: Iterable[int] | None = None,
        level: float = 0.95,
        at: object = None,
    ) -> answers.Predictive:
        asked = None if counts is None else list(counts)
        return queries.predictive(self.posterior(key, at=at), trials, asked, level)

    def compare(
        self,
        keys: Iterable[Scalar],
        rewards: Mapping[Any, float],
        seed: int | None = None,
        at: object = None,
    ) -> answers.Comparison:
        named = {as_text(category): reward for category, reward in rewards.items()}
        return queries.compare(self.posteriors(keys, at=at), named, seed)


def _encode(value: Mapping[str, Any]) -> bytes:
    """Values that JSON lacks, such as decimals and pandas timestamps, go as their text."""
    try:
        return orjson.dumps(value, default=_plain, option=_JSON)
    except orjson.JSONEncodeError:  # such as an integer past 64 bits: the decoder is to judge it
        return json.dumps(value, default=_plain, skipkeys=True).encode()


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, np.ndarray):
        return value.tolist()
    return list(value) if isinstance(value, range) else str(value)
