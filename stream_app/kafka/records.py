"""Kafka's record batches, read and built whole rather than through a client's per-record queue."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, dropwhile, repeat
from typing import Any, NamedTuple, Protocol

import numpy as np
from aiokafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder
from aiokafka.record.memory_records import MemoryRecords

from stream_app.events.batch import Records
from stream_app.kafka.errors import BrokerError

BATCH_BYTES = 1_000_000  # under the broker's default limit, with room for the framing
_TRANSACTION_BITS = 0x30  # of a batch's attributes: transactional, control

Headers = list[tuple[str, bytes]]


class Address(NamedTuple):
    topic: str
    partition: int


class Record(Protocol):
    offset: int
    timestamp: int | None
    key: bytes | None
    value: bytes | None


@dataclass(slots=True)
class Fetch:
    """What one partition gave: its committed records from `start` up to `next`."""

    address: Address
    start: int
    next: int
    end: int  # the partition's last stable offset
    size: int  # bytes, as sent
    _batches: deque[Any]

    @classmethod
    def parse(
        cls, address: Address, start: int, end: int, data: bytes, aborted: list[tuple[int, int]]
    ) -> "Fetch":
        """`aborted` holds the producer and first offset of each aborted transaction in `data`."""
        batches = list(iter(MemoryRecords(data).next_batch, None)) if data else []
        if set(map(type, batches)) - {DefaultRecordBatch}:
            raise BrokerError(f"{address.topic} holds records in a format older than Kafka 0.11.")
        if not all(map(DefaultRecordBatch.validate_crc, batches)):
            raise BrokerError(
                f"partition {address.partition} of {address.topic} is corrupt at or after offset "
                f"{start}: a checksum does not match. Repair the broker's copy."
            )
        following = max(start, batches[-1].next_offset) if batches else start
        if any(batch.attributes & _TRANSACTION_BITS for batch in batches):
            batches = list(_committed(batches, aborted))
        return cls(address, start, following, end, len(data), deque(batches))

    def records(self) -> Iterator[Record]:
        """Can be read once: each batch is decompressed when reached and freed when passed."""
        batches = self._batches
        if not batches:
            return iter(())
        head = batches.popleft()
        if head.base_offset < self.start:
            head = dropwhile(lambda record: record.offset < self.start, head)
        return chain(head, chain.from_iterable(map(deque.popleft, repeat(batches, len(batches)))))


def _committed(batches: list[Any], aborted: list[tuple[int, int]]) -> Iterator[Any]:
    coming = sorted(aborted, key=lambda transaction: -transaction[1])
    aborting = set()
    for batch in batches:
        while coming and coming[-1][1] < batch.next_offset:
            aborting.add(coming.pop()[0])
        if batch.is_control_batch:  # ends the producer's transaction, either way
            aborting.discard(batch.producer_id)
        elif not (batch.is_transactional and batch.producer_id in aborting):
            yield batch


def columns(records: Sequence[Record], *, with_keys: bool) -> Records:
    return Records(
        [record.value for record in records],
        [record.key for record in records] if with_keys else None,
        np.fromiter([record.timestamp or -1 for record in records], np.int64, len(records)),
    )


class Encoded(NamedTuple):
    """One record batch, ready to append."""

    data: bytes
    records: int


def encode(
    keys: Iterable[bytes | None],
    values: Iterable[bytes | None],
    now: int,
    *,
    headers: Iterable[Headers] = repeat([]),
    compress: bool = False,
) -> list[Encoded]:
    """Pack records, in order, into as few batches as the broker's size limit allows."""
    codec = DefaultRecordBatch.CODEC_SNAPPY if compress else DefaultRecordBatch.CODEC_NONE
    # Snappy can grow what it cannot shrink.
    room = BATCH_BYTES * 4 // 5 if compress else BATCH_BYTES
    encoded = []
    builder, held = None, 0
    for key, value, extra in zip(keys, values, headers, strict=False):
        if builder is None or builder.append(held, now, key, value, extra) is None:
            if builder is not None:
                encoded.append(Encoded(bytes(builder.build()), held))
            builder, held = DefaultRecordBatchBuilder(2, codec, 0, -1, -1, -1, room), 0
            builder.append(0, now, key, value, extra)
        held += 1
    if builder is not None:
        encoded.append(Encoded(bytes(builder.build()), held))
    return encoded
