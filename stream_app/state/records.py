"""The records of the batches topic. A partition's state is a pure function of them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec import Struct

from stream_app.state.manifest import Manifest

Array = Any  # a NumPy array; MessagePack's decoder checks no more than that


class Origin(NamedTuple):
    """An input partition, and the offset that a record's `offset` column counts from."""

    topic: str
    partition: int
    epoch: int
    base: int


class Rows(Struct, tag="rows"):
    """Observations for one partition's keys: a `Batch`, and where each row came from."""

    origins: list[Origin]
    origin: Array  # (rows,) index into origins
    offset: Array  # (rows,)
    arrived: int  # the earliest record timestamp, to measure delay from
    keys: list[str]
    key: Array
    labels: Sequence[str]
    time_base: int
    time: Array  # (rows,) milliseconds after time_base
    outcome: Array
    values: Array
    weight: Array


class Rejected(Struct, tag="rejected"):
    """Records that went to the dead letters, so that their total is exact too."""

    origins: list[Origin]
    origin: Array
    offset: Array
    reasons: list[str]
    reason: Array  # (rows,) index into reasons


class Expire(Struct, tag="expire"):
    """Drop the keys whose newest event is older than this."""

    before: int


class Fit(Struct, tag="fit"):
    """A result that all keys share, such as a learned prior."""

    name: str
    serial: int  # partitions that hold the same serial hold the same fit
    data: Any


class Truncated(Struct, tag="truncated"):
    """Records that had been acknowledged before this one are gone. No fold gets past it."""


Change = Manifest | Rows | Rejected | Expire | Fit | Truncated
