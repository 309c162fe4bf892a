"""Notices topics that are no longer the ones the counts came from."""

import asyncio
import logging
import time
from collections.abc import Iterable, Mapping

from stream_app.kafka.admin import Topic
from stream_app.kafka.errors import BrokerError, OutOfRange
from stream_app.kafka.records import Address
from stream_app.state.errors import StateError
from stream_app.state.manifest import Manifest
from stream_app.state.partition import Partition
from stream_app.state.records import Expire, Truncated
from stream_app.worker.context import Context

logger = logging.getLogger(__name__)

_NO_CHANGE = Expire(before=-(2**63))


def check_state_topics(context: Context, manifest: Manifest, topics: Mapping[str, Topic]) -> None:
    batches = topics[context.topics.batches]
    if batches.id != manifest.batches_id:
        raise context.stop(f"{context.topics.batches} was deleted and made again.")
    for name in context.topics[:3]:
        if topics[name].partitions != manifest.partitions:
            raise context.stop(
                f"its keys are spread over {manifest.partitions} partitions, but {name} now has "
                f"{topics[name].partitions}."
            )


def check_topics(context: Context, manifest: Manifest, topics: Mapping[str, Topic]) -> None:
    check_state_topics(context, manifest, topics)
    for name in context.stream.topics:
        if name in manifest.inputs and manifest.inputs[name].id != topics[name].id:
            raise context.stop(f"its input {name} was deleted and made again.", gap=True)


class Guard:
    def __init__(self, context: Context, manifest: Manifest) -> None:
        self._context = context
        self._manifest = manifest
        self._checked_at = time.monotonic()
        self._lock = asyncio.Lock()

    async def check(self, *, since: float) -> None:
        """Return once the topics have been seen to be the right ones, at `since` or later."""
        context = self._context
        names = {*context.stream.topics, *context.topics}
        async with self._lock:
            misses = 0
            while self._checked_at < since and not context.admin.embedded:
                asked_at = time.monotonic()
                try:
                    topics = await asyncio.to_thread(context.admin.describe, names)
                except BrokerError as error:
                    logger.debug("%s", error)
                    await asyncio.sleep(1)
                    continue
                if missing := names - topics.keys():
                    misses += 1  # one broker's metadata can be a moment behind
                    if misses == 3:
                        raise StateError(
                            f"stream {context.stream.name}: the topic {min(missing)} was deleted. "
                            "Start the worker again to learn what can be kept."
                        )
                    await asyncio.sleep(1)
                    continue
                check_topics(context, self._manifest, topics)
                self._checked_at = asked_at

    async def patrol(self) -> None:
        while True:
            await asyncio.sleep(5)
            await self.check(since=time.monotonic() - 5)

    def check_manifest(self, stored: Manifest) -> None:
        """A reset needs the workers stopped. One that slept through it must not go on."""
        own = self._manifest
        if stored.base != own.base or any(
            stored.inputs.get(name) != known for name, known in own.inputs.items()
        ):
            raise StateError(
                f"stream {own.stream.name} was reset while this worker ran. Start the worker "
                "again. If the reset was cut short, run it again first."
            )

    async def check_marks(self, partitions: Iterable[Partition]) -> None:
        """Rows counted from past an input's end mean that its next rows would pass for copies."""
        counted = highest_marks(partitions, self._context.stream.topics)
        for address, end in (await self._context.log.ends(counted)).items():
            if counted[address] > end:
                raise await self.explain(OutOfRange(*address, counted[address]))

    async def check_log(self, error: OutOfRange) -> None:
        """A batches partition may lose its beginning to a newer snapshot, but never its end."""
        context, address = self._context, Address(error.topic, error.partition)
        if address != context.batches(error.partition):
            return
        if error.offset < (await context.log.starts([address]))[address]:
            return
        # A deposed leader that has not heard so still serves its shorter log, but takes no write.
        end = (await context.announce(_NO_CHANGE, [error.partition]))[error.partition]
        if end < error.offset:
            # Without this mark, the next worker would take the shorter log for the whole.
            await context.announce(Truncated(), [error.partition])
            raise context.stop(f"partition {error.partition} of {error.topic} was truncated.")

    async def explain(self, error: OutOfRange) -> StateError:
        """Why an input does not hold an offset that it should."""
        await self.check(since=time.monotonic())
        address = Address(error.topic, error.partition)
        start = (await self._context.log.starts([address]))[address]
        where = f"partition {error.partition} of {error.topic}"
        if error.offset < start:
            cause = f"offsets {error.offset} to {start - 1} in {where} expired before being read."
        else:
            cause = f"{where} ends before offset {error.offset}: it was truncated or recreated."
        return self._context.stop(cause, gap=True)


def highest_marks(partitions: Iterable[Partition], topics: Iterable[str]) -> dict[Address, int]:
    highest: dict[Address, int] = {}
    for partition in partitions:
        for (topic, number, _epoch), mark in partition.marks.items():
            address = Address(topic, number)
            highest[address] = max(mark, highest.get(address, 0))
    return {address: mark for address, mark in highest.items() if address.topic in topics}
