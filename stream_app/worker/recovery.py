"""Rebuilds a partition: its newest snapshot, and then the rest of its log."""

import asyncio
from typing import NamedTuple

from stream_app.kafka.errors import OutOfRange
from stream_app.kafka.records import Address
from stream_app.state.errors import Unreadable
from stream_app.state.partition import Partition
from stream_app.state.snapshot import Shelf
from stream_app.worker.context import Context
from stream_app.worker.fold import fold, reading

_ATTEMPTS = 3


class Recovered(NamedTuple):
    partition: Partition | None  # None if nothing was ever written
    checkpoint_keys: set[bytes]  # the live records in its checkpoints partition
    snapshot_bytes: int  # 0 if it has no snapshot
    log_bytes: int  # folded since the snapshot


async def recover(context: Context, number: int) -> Recovered:
    """The partition's state as of the log's end."""
    for _ in range(_ATTEMPTS):
        try:
            return await _recover(context, number)
        except OutOfRange:
            # The owner may just have replaced its snapshot and deleted the log below the new one.
            await asyncio.sleep(0.2)
    topics = context.topics
    raise context.stop(
        f"in partition {number}, no snapshot in {topics.checkpoints} meets the log in "
        f"{topics.batches}. One of them was recreated or truncated."
    )


async def read_shelf(context: Context, number: int) -> Shelf:
    log, address = context.log, Address(context.topics.checkpoints, number)
    start, end = (await log.starts([address]))[address], (await log.ends([address]))[address]
    shelf = Shelf()
    async for fetch in log.scan(address, start, end):
        for record in fetch.records():
            shelf.add(record.key, record.value)
    return shelf


async def _recover(context: Context, number: int) -> Recovered:
    shelf = await read_shelf(context, number)
    try:
        partition, size = await asyncio.to_thread(shelf.newest) or (None, 0)
    except Unreadable as error:
        raise context.stop(
            f"the snapshot in partition {number} of {context.topics.checkpoints} cannot be read: "
            f"{error}."
        ) from None
    keys = set(shelf.records)
    del shelf
    partition = partition or await _begin(context, number)
    log_bytes = await catch_up(context, number, partition) if partition else 0
    return Recovered(partition, keys, size, log_bytes)


async def _begin(context: Context, number: int) -> Partition | None:
    address = context.batches(number)
    async for fetch in context.log.scan(address, 0, (await context.log.ends([address]))[address]):
        for record in fetch.records():
            with reading(context, number, record.offset):
                return Partition.first(record.offset, record.value or b"")
    return None


async def catch_up(context: Context, number: int, partition: Partition) -> int:
    """Fold up to the log's end, and return how many bytes that was."""
    address = context.batches(number)
    end = (await context.log.ends([address]))[address]
    if end < partition.next_offset:
        raise OutOfRange(*address, partition.next_offset)
    size = 0
    async for fetch in context.log.scan(address, partition.next_offset, end):
        size += await fold(context, partition, fetch)
    return size
