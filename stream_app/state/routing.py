"""Splits a batch by the partition that owns each key."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, repeat
from typing import Any

import numpy as np
from murmurhash2 import murmurhash2
from numpy.typing import NDArray

from stream_app.events.batch import Batch
from stream_app.state.packing import store
from stream_app.state.records import Origin, Rows

RECORD_BYTES = 900_000
_KAFKA_SEED = 0x9747B28C
_POSITIVE = 0x7FFFFFFF


def partition_of(key: str, partitions: int) -> int:
    """The partition that Kafka's Java client picks for this key."""
    hashed: int = murmurhash2(key.encode(), _KAFKA_SEED)
    return (hashed & _POSITIVE) % partitions


def _partitions_of(keys: list[str], partitions: int) -> NDArray[np.uint16]:
    hashes = map(murmurhash2, map(str.encode, keys), repeat(_KAFKA_SEED))
    return ((np.fromiter(hashes, np.uint32, len(keys)) & _POSITIVE) % partitions).astype(np.uint16)


def narrow(column: NDArray[Any]) -> NDArray[Any]:
    """Whole numbers from zero up, in the smallest type that holds them."""
    return column.astype(np.min_scalar_type(column.max(initial=0)), copy=False)


def split(
    batch: Batch,
    origins: list[Origin],
    origin: NDArray[Any],
    offset: NDArray[Any],
    arrived: int,
    partitions: int,
) -> dict[int, list[bytes]]:
    """The stored records for each partition, in the order they must be appended.

    `origin` and `offset` are indexed by `batch.record`. Each key is hashed once, rows keep their
    order, and each record names only its own keys.
    """
    if not len(batch):
        return {}
    owner = _partitions_of(batch.keys, partitions)
    key_order, key_edges = _group(owner, partitions)
    keys = np.array(batch.keys, object)[key_order]
    place = np.empty(len(keys), np.intp)  # of each key among its partition's keys
    place[key_order] = np.arange(len(keys)) - np.repeat(key_edges[:-1], np.diff(key_edges))

    row_order, row_edges = _group(owner[batch.key], partitions)
    record = batch.record[row_order]
    time_base = int(batch.time.min())
    rows = Rows(
        origins,
        narrow(origin)[record],
        narrow(offset)[record],
        arrived,
        [],
        narrow(place)[batch.key[row_order]],
        batch.labels,
        time_base,
        narrow(batch.time - time_base)[row_order],
        None if batch.outcome is None else narrow(batch.outcome)[row_order],
        None if batch.values is None else _narrow_amounts(batch.values)[row_order],
        None if batch.weight is None else _narrow_amounts(batch.weight)[row_order],
    )
    return {
        partition: list(
            _stored_in_pieces(_part(rows, slice(start, end), keys[first:last].tolist()))
        )
        for partition, ((start, end), (first, last)) in enumerate(
            zip(pairwise(row_edges), pairwise(key_edges), strict=True)
        )
        if end > start
    }


def _group(owner: NDArray[np.uint16], partitions: int) -> tuple[NDArray[np.intp], list[int]]:
    edges = np.bincount(owner, minlength=partitions).cumsum().tolist()
    return np.argsort(owner, kind="stable"), [0, *edges]


def _narrow_amounts(column: NDArray[np.float64]) -> NDArray[Any]:
    """Points and counts are mostly small whole numbers, at an eighth of the size."""
    if column.min() < 0 or column.max() > 65_535:
        return column
    whole = column.astype(np.uint16)
    return narrow(whole) if (whole == column).all() else column


def _part(rows: Rows, part: slice, keys: list[str]) -> Rows:
    outcome, values, weight = (
        None if column is None else column[part]
        for column in (rows.outcome, rows.values, rows.weight)
    )
    return Rows(
        rows.origins,
        rows.origin[part],
        rows.offset[part],
        rows.arrived,
        keys,
        rows.key[part],
        rows.labels,
        rows.time_base,
        rows.time[part],
        outcome,
        values,
        weight,
    )


def _used(names: Sequence[str], index: NDArray[Any]) -> tuple[list[str], NDArray[Any]]:
    used, position = np.unique(index, return_inverse=True)
    return [names[i] for i in used.tolist()], narrow(position)


def _stored_in_pieces(rows: Rows) -> Iterator[bytes]:
    """Store the rows, halving them until each record is small enough for the broker."""
    if isinstance(rows.labels, list):  # an open stream's outcomes; categories are a tuple
        rows.labels, rows.outcome = _used(rows.labels, rows.outcome)
    stored = store(rows)
    if len(stored) <= RECORD_BYTES or len(rows.key) <= 2:
        yield stored
        return
    middle = len(rows.key) // 2
    # The two rows of an update share an offset. Parted, the second would pass for a duplicate.
    middle += all(column[middle] == column[middle - 1] for column in (rows.origin, rows.offset))
    for half in (slice(middle), slice(middle, None)):
        part = _part(rows, half, rows.keys)
        part.keys, part.key = _used(part.keys, part.key)
        yield from _stored_in_pieces(part)
