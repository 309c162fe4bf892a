"""Kafka's record batches, read and built whole rather than through a client's per-record queue."""

import struct
from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import NamedTuple, Protocol

import google_crc32c
from aiokafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder

from stream_app.kafka.errors import BrokerError

BATCH_BYTES = 1_000_000  # under the broker's default limit, with room for the framing
_HEADER = struct.Struct(">qi4xbIhiqqq6xi")  # of a batch in message format 2
HEADER_BYTES = _HEADER.size
_CHECKED_FROM = 21  # the checksum covers a batch from its attributes on
_TRANSACTIONAL_BIT, _CONTROL_BIT = 0x10, 0x20

Headers = list[tuple[str, bytes]]


class Address(NamedTuple):
    topic: str
    partition: int


class Record(Protocol):
    offset: int
    timestamp: int | None
    key: bytes | None
    value: bytes | None


class RecordBatch(NamedTuple):
    raw: bytes
    offset: int
    next_offset: int
    attributes: int
    time: int
    max_time: int
    records: int
    producer: int


class Fetch(NamedTuple):
    """What one partition gave: its committed records from `start` up to `next`."""

    address: Address
    start: int
    next: int
    end: int  # the partition's last stable offset
    size: int  # bytes, as sent
    batches: list[RecordBatch]  # the first may begin before `start`

    @classmethod
    def parse(
        cls, address: Address, start: int, end: int, data: bytes, aborted: list[tuple[int, int]]
    ) -> Fetch:
        """`aborted` holds the producer and first offset of each aborted transaction in `data`."""
        batches = _split(address, data)
        following = max(start, batches[-1].next_offset) if batches else start
        return cls(address, start, following, end, len(data), _committed(batches, aborted))

    def records(self) -> Iterator[Record]:
        """One by one. `kafka.columns` is the way to read many."""
        for batch in self.batches:
            yield from (r for r in DefaultRecordBatch(batch.raw) if r.offset >= self.start)


def _split(address: Address, data: bytes) -> list[RecordBatch]:
    """The whole batches. A broker may cut the last one short."""
    batches, at = [], 0
    while at + HEADER_BYTES <= len(data):
        offset, size, magic, crc, attributes, span, time, max_time, producer, records = (
            _HEADER.unpack_from(data, at)
        )
        raw = data[at : (at := at + 12 + size)]
        if at > len(data):
            break
        if magic != 2 or google_crc32c.value(raw[_CHECKED_FROM:]) != crc:
            raise BrokerError(
                f"offset {offset} in partition {address.partition} of {address.topic} fails its "
                "checksum. It is corrupt, or in a format older than Kafka 0.11."
            )
        batches.append(
            RecordBatch(
                raw, offset, offset + span + 1, attributes, time, max_time, records, producer
            )
        )
    return batches


def _committed(batches: list[RecordBatch], aborted: list[tuple[int, int]]) -> list[RecordBatch]:
    coming = sorted(aborted, key=lambda transaction: -transaction[1])
    aborting, kept = set(), []
    for batch in batches:
        while coming and coming[-1][1] < batch.next_offset:
            aborting.add(coming.pop()[0])
        if batch.attributes & _CONTROL_BIT:  # ends the producer's transaction, either way
            aborting.discard(batch.producer)
        elif not (batch.attributes & _TRANSACTIONAL_BIT and batch.producer in aborting):
            kept.append(batch)
    return kept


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
