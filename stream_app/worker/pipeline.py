"""One stream's agents and table, and what they do under an assignment.

input ─▶ route agent ─▶ batches ─▶ fold agent ─▶ table ─▶ estimates, checkpoints, HTTP
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterable, Collection
from typing import cast

from msgspec.structs import replace

from stream_app.events.decoder import Decoder
from stream_app.kafka.errors import OutOfRange
from stream_app.kafka.records import Address, Fetch
from stream_app.kafka.tail import Tail
from stream_app.serve.cluster import Cluster
from stream_app.serve.holding import Holding
from stream_app.state import fits
from stream_app.state.manifest import Manifest
from stream_app.state.partition import Partition
from stream_app.worker.app import App
from stream_app.worker.checkpoints import Checkpoints
from stream_app.worker.context import Context
from stream_app.worker.estimates import Publisher
from stream_app.worker.expiry import keep_expiring
from stream_app.worker.fitting import keep_fitting
from stream_app.worker.fold import fold
from stream_app.worker.guard import Guard
from stream_app.worker.lane import Lane
from stream_app.worker.progress import Progress
from stream_app.worker.recovery import catch_up, recover
from stream_app.worker.route import Round, Route

logger = logging.getLogger(__name__)


class Pipeline:
    def __init__(
        self, app: App, context: Context, manifest: Manifest, holding: Holding, lane: Lane
    ) -> None:
        self.context = context
        self.holding = holding
        self.route: Route | None = None
        self._manifest = manifest
        self._lane = lane
        self._decoder = Decoder(context.stream, context.config.kafka, manifest.widths)
        self._guard = Guard(context, manifest)
        self._publisher = Publisher(context, holding, lane)
        self._checkpoints = Checkpoints(context, holding, self._publisher.lock)
        self._folded = asyncio.Event()
        self._batch_ends: dict[Address, int] = {}
        name = context.stream.name
        self.table = app.add_table(name, holding, changelog=context.topics.checkpoints)
        self._to_route = app.add_agent(f"{name}.route", self._route_agent)
        self._to_fold = app.add_agent(f"{name}.fold", self._fold_agent)

    async def _route_agent(self, rounds: AsyncIterable[Round]) -> None:
        async for route, fetches in rounds:
            await route.pack(fetches, self._decoder, self._lane)

    async def _fold_agent(self, rounds: AsyncIterable[list[Fetch]]) -> None:
        async for fetches in rounds:
            async with self._lane.turn:
                for fetch in fetches:
                    await self._fold(fetch)
            self._measure_lag()
            self._folded.set()
            self._publisher.wake.set()

    async def _fold(self, fetch: Fetch) -> None:
        number = fetch.address.partition
        partition = self.holding.partitions.get(number)
        # A fetch from an earlier assignment may be for a partition that has left.
        if partition and fetch.start <= partition.next_offset:
            self._checkpoints.grew(number, await fold(self.context, partition, fetch))
            self.holding.activity.drift_alarms += partition.posteriors.take_alarms()
            self._follow(partition.manifest)
            await asyncio.sleep(0)

    def _follow(self, stored: Manifest) -> None:
        """Accept the categories that a worker with a newer configuration has added."""
        if stored.revision > self._manifest.revision:
            self._guard.check_manifest(stored)
            self._manifest = replace(self._manifest, revision=stored.revision)
            if stored.stream != self.holding.stream:
                logger.info("%s: following another worker's newer settings", stored.stream.name)
                self.holding.stream = stored.stream
                self._decoder = Decoder(stored.stream, self.context.config.kafka, stored.widths)

    def keep_only(self, numbers: Collection[int]) -> None:
        for number in set(self.holding.partitions) - set(numbers):
            del self.holding.partitions[number]
            self._checkpoints.forget(number)

    async def work(self, assigned: set[Address], progress: Progress, cluster: Cluster) -> None:
        """Serve one assignment until cancelled."""
        context = self.context
        numbers = sorted(a.partition for a in assigned if a.topic == context.topics.batches)
        inputs = sorted(a for a in assigned if a.topic in context.stream.topics)
        while True:
            try:
                await self._acquire(numbers)
                route = Route(
                    context, self._manifest, inputs, progress, self._guard, self.holding.activity
                )
                await self._run(route, cluster)
            except* OutOfRange as errors:
                self.holding.caught_up = False
                await self._guard.check_log(cast(OutOfRange, errors.exceptions[0]))
                self.keep_only([])  # the log that this state needs may have been deleted
            finally:
                self.holding.caught_up = False

    async def _acquire(self, numbers: list[int]) -> None:
        """Reach the log's end in every partition, kept ones too, before answering for any."""
        began, holding = time.monotonic(), self.holding
        await self._guard.check(since=began)
        self.keep_only(numbers)
        new = [number for number in numbers if number not in holding.partitions]
        for number in numbers:
            if number in new:
                holding.partitions[number] = await self._recover(number)
            else:
                size = await catch_up(self.context, number, holding.partitions[number])
                self._checkpoints.grew(number, size)
            self._follow(holding.partitions[number].manifest)
        await self._guard.check_marks(holding.partitions.values())
        holding.caught_up = True
        holding.activity.recovery_seconds = time.monotonic() - began
        logger.info(
            "%s: serving %d of %d partitions (%d recovered) with %d keys, after %.2f s",
            *(holding.stream.name, len(numbers), holding.size, len(new), len(holding)),
            holding.activity.recovery_seconds,
        )

    async def _recover(self, number: int) -> Partition:
        recovered = await recover(self.context, number)
        if recovered.partition is None:
            raise self.context.stop(f"partition {number} of its state is gone.")
        recovered.partition.waiting_since = None
        recovered.partition.posteriors.take_alarms()  # the former owner has counted them
        self._checkpoints.adopt(number, recovered)
        return recovered.partition

    async def _run(self, route: Route, cluster: Cluster) -> None:
        context, holding = self.context, self.holding
        self.route = route
        with contextlib.closing(route):
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._feed_fold())
                tasks.create_task(route.feed(self._to_route))
                tasks.create_task(route.send(self._until_folded))
                tasks.create_task(self._publisher.keep_verifying())
                tasks.create_task(self._publisher.run())
                tasks.create_task(self._checkpoints.run())
                tasks.create_task(self._guard.patrol())
                if context.stream.ttl:
                    tasks.create_task(keep_expiring(context, holding, context.stream.ttl))
                for name in fits.wanted(context.stream) if 0 in holding.partitions else ():
                    tasks.create_task(keep_fitting(context, holding, cluster, name))

    async def _feed_fold(self) -> None:
        with Tail(self.context.log, self.fold_positions()) as tail:
            self._batch_ends = tail.ends
            while True:
                if fetches := await tail.fetch():
                    self._measure_lag()
                    await self._to_fold(fetches)

    def fold_positions(self) -> dict[Address, int]:
        return {self.context.batches(n): p.next_offset for n, p in self.holding.partitions.items()}

    def _measure_lag(self) -> None:
        partitions = self.holding.partitions
        self.holding.activity.batches_lag = sum(
            max(0, end - partitions[number].next_offset)
            for (_, number), end in self._batch_ends.items()
            if number in partitions
        )

    async def _until_folded(self, offsets: dict[int, int]) -> None:
        partitions = self.holding.partitions
        while any(n in partitions and partitions[n].next_offset < at for n, at in offsets.items()):
            self._folded.clear()
            await self._folded.wait()

    async def stop_routing(self) -> None:
        """Let the parcel on its way land, so that its dead letters are not sent again."""
        if self.route:
            self.route.close()
            await self.route.sending.acquire()

    async def leave_in_order(self) -> None:
        """Publish and save everything, so that the next owner has nothing to repeat."""
        if self.holding.serving:
            ends = await self.context.log.ends(self.fold_positions())
            await self._until_folded({address.partition: end for address, end in ends.items()})
            await self._publisher.publish()
            await self._publisher.verify()
            await self._checkpoints.save_all()
