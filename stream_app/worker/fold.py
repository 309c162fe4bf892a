"""Fold: from the batches topic into the table."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager

from stream_app.kafka.records import Fetch
from stream_app.state.errors import Unreadable
from stream_app.state.partition import Partition
from stream_app.worker.context import Context

_TURN = 0.005  # seconds of folding before queries get the loop
_LEAST_RECORD_BYTES = 512  # a small record takes about as long to fold as this many bytes


async def fold(context: Context, partition: Partition, fetch: Fetch) -> int:
    """Apply the records that the partition has not seen, and return their size in bytes."""
    size = 0
    turn_ends = time.monotonic() + _TURN
    for record in fetch.records():
        if record.offset < partition.next_offset:
            continue
        with reading(context, fetch.address.partition, record.offset):
            if record.offset > partition.next_offset:
                raise Unreadable("the records before it are missing")
            partition.apply(record.offset, record.value or b"")
        size += max(len(record.value or b""), _LEAST_RECORD_BYTES)
        if time.monotonic() > turn_ends:
            await asyncio.sleep(0)
            turn_ends = time.monotonic() + _TURN
    return size


@contextmanager
def reading(context: Context, number: int, offset: int) -> Iterator[None]:
    try:
        yield
    except Unreadable as error:
        raise context.stop(
            f"offset {offset} in partition {number} of {context.topics.batches} cannot be "
            f"folded: {error}."
        ) from None
