"""Route: from the input topics to the batches topic, under one assignment."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Collection
from typing import NamedTuple

from stream_app.events.decoder import Decoder
from stream_app.events.registry import RegistryUnavailable
from stream_app.kafka.errors import OutOfRange
from stream_app.kafka.records import Address, Fetch
from stream_app.kafka.tail import Tail
from stream_app.serve.holding import Activity
from stream_app.state.manifest import Manifest, Start
from stream_app.worker.context import Context, one_per_batch
from stream_app.worker.guard import Guard
from stream_app.worker.lane import Lane
from stream_app.worker.parcels import PARCEL_RECORDS, Parcel, parcels
from stream_app.worker.progress import Progress

logger = logging.getLogger(__name__)

_ROUND_BYTES = 12 << 20
_LINGER = 0.005  # under light load, lets a few events share a round's fixed cost
_REPORT_SECONDS = 60


class Round(NamedTuple):
    """The route agent's event: whole fetches, not single records."""

    route: Route
    fetches: list[Fetch]


class Route:
    """Three stages that overlap: `feed` fetches, the agent calls `pack`, and `send` writes."""

    def __init__(
        self,
        context: Context,
        manifest: Manifest,
        inputs: Collection[Address],
        progress: Progress,
        guard: Guard,
        activity: Activity,
    ) -> None:
        self._context = context
        self._manifest = manifest
        self._progress = progress
        self._guard = guard
        self._activity = activity
        self.positions = {address: progress.resume(manifest, address) for address in inputs}
        self._tail = Tail(context.log, self.positions)
        self._outbox: asyncio.Queue[Parcel] = asyncio.Queue(1)
        self._closed = False
        self._reported_at = -float("inf")
        self.waiting_for_registry = False
        self.sending = asyncio.Lock()

    async def feed(self, put: Callable[[Round], Awaitable[None]]) -> None:
        with self._tail as tail:
            while True:
                try:
                    fetches = await self._gather(tail)
                except OutOfRange as error:
                    raise await self._guard.explain(error) from None
                self._measure_lag()
                if fetches:
                    # A recreated input would otherwise be dropped as duplicates, or counted twice.
                    await self._guard.check(since=time.monotonic() - 1)
                    await put(Round(self, fetches))
                    await asyncio.sleep(0 if tail.behind else _LINGER)

    async def _gather(self, tail: Tail) -> list[Fetch]:
        """Under a backlog, large rounds let more events share each key's cost."""
        fetches: list[Fetch] = []
        records = size = 0
        while records < PARCEL_RECORDS // 2 and size < _ROUND_BYTES:
            fresh = await tail.fetch()
            fetches += fresh
            records += sum(fetch.next - fetch.start for fetch in fresh)
            size += sum(fetch.size for fetch in fresh)
            if all(fetch.next >= fetch.end for fetch in fresh):
                break
        return fetches

    async def pack(self, fetches: list[Fetch], decoder: Decoder, lane: Lane) -> None:
        """Decode in a thread, so that queries and heartbeats never wait behind a backlog."""
        packing = parcels(fetches, decoder, self._manifest)
        while not self._closed:
            parcel = await lane.in_thread(lambda: next(packing, None))
            if parcel is None or self._closed:
                return
            if isinstance(parcel, RegistryUnavailable):
                if not self.waiting_for_registry:
                    logger.warning("%s is paused: %s", self._context.stream.name, parcel)
                self.waiting_for_registry = True
                await asyncio.sleep(1)
                continue
            if self.waiting_for_registry:
                logger.info("%s goes on: the Schema Registry answers", self._context.stream.name)
            self.waiting_for_registry = False
            await self._outbox.put(parcel)

    async def send(self, folded: Callable[[dict[int, int]], Awaitable[None]]) -> None:
        """`folded` returns when this worker's own partitions have reached the given offsets."""
        written: dict[int, int] = {}
        while True:
            parcel = await self._outbox.get()
            await folded(written)  # route must not run away from fold
            async with self.sending:
                if self._closed:  # the parcel before this one may have been dropped
                    return
                written = await self._deliver(parcel)

    async def _deliver(self, parcel: Parcel) -> dict[int, int]:
        context = self._context
        # 1. Dead letters. Sent later, a record rejected now and accepted on a retry would be below
        #    the marks and in neither place.
        if parcel.dead_letters:
            await context.log.append({Address(context.topics.dead_letters, 0): parcel.dead_letters})
            self._report(parcel)
        # 2. Batches. The next parcel waits for these, so no origin's rows ever skip ahead.
        taken = await context.log.append(
            {context.batches(n): one_per_batch(values) for n, values in parcel.batches.items()}
        )
        # 3. Only now may the input's offsets be committed.
        for address, offset in parcel.reached.items():
            reached = Start(self._manifest.start(*address).epoch, offset)
            self._progress.advance(context.stream.name, address, reached)
        self.positions |= parcel.reached
        self._activity.events += parcel.events
        self._activity.skipped += parcel.skipped
        self._activity.dead_letters += parcel.rejected
        self._measure_lag()
        return {address.partition: offsets[-1].stop for address, offsets in taken.items()}

    def close(self) -> None:
        """Drop what is not yet sent. The partitions' next owner reads it again."""
        self._closed = True
        self._activity.input_lag = 0
        while not self._outbox.empty():
            self._outbox.get_nowait()

    def _measure_lag(self) -> None:
        ends = self._tail.ends
        self._activity.input_lag = sum(max(0, ends[a] - at) for a, at in self.positions.items())

    def _report(self, parcel: Parcel) -> None:
        if time.monotonic() - self._reported_at > _REPORT_SECONDS:
            self._reported_at = time.monotonic()
            logger.warning(
                "%s is sending records to %s, the latest for: %s (said at most once a minute)",
                self._context.stream.name,
                self._context.topics.dead_letters,
                ", ".join(parcel.rejected),
            )
