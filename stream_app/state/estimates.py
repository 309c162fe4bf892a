"""Estimates as JSON, built from columns."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import repeat, starmap
from typing import Any

import msgspec
import numpy as np

from stream_app.config import Stream
from stream_app.models.categorical import named
from stream_app.models.columns import Floats
from stream_app.models.model import Means

MAX_BYTES = 900_000
_ROOM = MAX_BYTES - 10_000  # the rest is for the key and the other fields
_NUMBER_BYTES = 26  # the longest float, a colon and a comma
_encode_lines = msgspec.json.Encoder().encode_lines


class _Estimate(msgspec.Struct, gc=False, omit_defaults=True):
    stream: str
    key: str
    n: float
    concentration: float
    version: int
    time: int
    mean: Any
    unseen: float | None = None
    other: float | None = None


def whole(numbers: Floats) -> list[int | float]:
    """The numbers, with those that are whole as integers, as far as JSON's writers go."""
    listed: list[float] = numbers.tolist()
    if len(listed) > 8 and numbers.max() < 2**63:
        integers = numbers.astype(np.int64)
        if (integers == numbers).all():
            return list(integers.tolist())
    return [int(number) if number.is_integer() and number < 2**63 else number for number in listed]


class Estimates:
    """Encodes one stream's estimates."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._shares, self._listed = _shape(stream.categories)

    def encode(
        self, keys: list[str], n: Floats, versions: list[int], times: list[int], means: Means
    ) -> list[bytes]:
        concentration, mean, unseen, other = means
        shares: Iterable[Any] = mean
        if isinstance(mean, np.ndarray) and self._listed < mean.shape[1]:
            shares, other = self._largest(mean)
        elif isinstance(mean, np.ndarray):
            shares = self._all(mean)
        estimates = map(
            _Estimate,
            repeat(self._stream.name),
            keys,
            whole(n),
            concentration.tolist(),
            versions,
            times,
            shares,
            *(repeat(None) if rest is None else rest.tolist() for rest in (unseen, other)),
        )
        return _encode_lines(estimates).splitlines()

    def _all(self, mean: Floats) -> Iterable[Any]:
        if self._shares is None:
            return named(self._stream.categories, mean)
        if len(mean) < mean.shape[1]:
            return starmap(self._shares, mean.tolist())
        return map(self._shares, *mean.T.tolist(), strict=True)

    def _largest(self, mean: Floats) -> tuple[list[dict[str, float]], Floats]:
        """Where the names alone would make too large a record, the smallest shares are summed."""
        order = np.argsort(-mean, axis=1, kind="stable")
        names = self._stream.categories
        shares = [
            {names[index]: row[index] for index in sorted(largest)}
            for row, largest in zip(mean.tolist(), order[:, : self._listed].tolist(), strict=True)
        ]
        return shares, np.take_along_axis(mean, order[:, self._listed :], axis=1).sum(axis=1)


@lru_cache(maxsize=64)
def _shape(categories: tuple[str, ...]) -> tuple[type | None, int]:
    """A struct with a field per category, if their names allow one, and how many always fit."""
    sizes = sorted(len(msgspec.json.encode(name)) + _NUMBER_BYTES for name in categories)
    listed = int(np.searchsorted(np.cumsum(sizes[::-1]), _ROOM))
    if len(categories) > 2000 or any(c in '"\\' or c < " " for name in categories for c in name):
        return None, listed
    fields = {f"share{index}": name for index, name in enumerate(categories)}
    return msgspec.defstruct("Shares", list(fields), rename=fields, gc=False), listed
