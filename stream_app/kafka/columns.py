"""Reads record batches straight into columns.

A client library makes several Python objects for each record, which costs more than parsing the
JSON inside it. Here one short loop finds where the records start, and NumPy does the rest.
"""

import struct
from collections.abc import Sequence
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from aiokafka import codec
from numpy.typing import NDArray

from stream_app.events.spans import Spans
from stream_app.kafka.errors import BrokerError
from stream_app.kafka.records import HEADER_BYTES, RecordBatch

Integers = NDArray[np.int64]

_CODEC_BITS, _BROKER_TIME_BIT = 0x07, 0x08
_DECOMPRESS = (None, codec.gzip_decode, codec.snappy_decode, codec.lz4_decode, codec.zstd_decode)
# A record starts with its size as a zigzag varint. From its first byte, the distance to the next
# record, or 0 where the varint goes on.
_STEP = [1 + (byte >> 1) if byte < 0x80 else 0 for byte in range(256)]
# The same from its first two bytes, which covers records of up to 8 KiB.
_LOW, _HIGH = np.ogrid[:256, :256]
_STEP_OF_TWO = np.where(_HIGH < 0x80, 2 + ((_LOW & 0x7F) >> 1) + (_HIGH << 6), 0).tolist()


class Columns(NamedTuple):
    batch: NDArray[np.intp]  # which of the batches the record is in
    offsets: Integers
    times: Integers
    keys: Spans
    values: Spans

    def take(self, rows: slice | NDArray[Any]) -> Columns:
        return Columns._make(column[rows] for column in self)


def read_columns(batches: Sequence[RecordBatch]) -> Columns:
    """Every record of the batches, in order. Headers are passed over."""
    raws, *headers = zip(*batches, strict=True)
    offset, _, attributes, time, max_time, count, _ = map(np.array, headers)
    bodies = [raw[HEADER_BYTES:] for raw in raws]
    for index in np.flatnonzero(attributes & _CODEC_BITS).tolist():
        bodies[index] = _DECOMPRESS[attributes[index] & _CODEC_BITS](bodies[index])  # type: ignore[misc]
    data = b"".join(bodies)
    text = np.frombuffer(data, np.uint8)
    batch = np.arange(len(batches)).repeat(count)

    _size, at = _varints(text, _record_starts(data, len(batch)))
    time_delta, at = _varints(text, at + 1)  # after a byte of unused attributes
    offset_delta, at = _varints(text, at)
    key_size, key_at = _varints(text, at)
    value_size, value_at = _varints(text, key_at + np.maximum(key_size, 0))

    times = time[batch] + time_delta
    if (by_broker := (attributes & _BROKER_TIME_BIT) > 0).any():
        times = np.where(by_broker[batch], max_time[batch], times)
    keys, values = Spans(data, key_at, key_size), Spans(data, value_at, value_size)
    return Columns(batch, offset[batch] + offset_delta, times, keys, values)


def _record_starts(data: bytes, count: int) -> Integers:
    at, one, two = 0, _STEP, _STEP_OF_TWO
    try:
        ends = [
            at := at + (one[data[at]] or two[data[at]][data[at + 1]] or _long_step(data, at))
            for _ in repeat(None, count)
        ]
    except IndexError:
        at = -1
    if at != len(data):
        raise BrokerError("a record batch does not hold the records that its header promises.")
    return np.frombuffer(struct.pack(f"{count + 1}q", 0, *ends), np.int64)[:-1]


def _long_step(data: bytes, at: int) -> int:
    size = length = 0
    while True:
        byte = data[at + length]
        size |= (byte & 0x7F) << 7 * length
        length += 1
        if byte < 0x80:
            return length + (size >> 1)


def _varints(text: NDArray[np.uint8], at: Integers) -> tuple[Integers, Integers]:
    """The zigzag varint at each place, and the place after it."""
    byte = text.take(at)
    value, at, shift = (byte & 0x7F).astype(np.int64), at + 1, 7
    while (more := byte > 0x7F).any():
        byte = text.take(at, mode="clip") * more
        value |= (byte & 0x7F).astype(np.int64) << shift
        at += more
        shift += 7
    return (value >> 1) ^ -(value & 1), at
