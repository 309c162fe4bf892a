"""Publishes changed keys, and repairs the topic after anybody else's writes."""

import asyncio
import bisect
import time
from collections.abc import Iterator

from stream_app.kafka.errors import OutOfRange
from stream_app.kafka.records import Address, Encoded, encode
from stream_app.serve.holding import DELAY_BOUNDS, Holding
from stream_app.state.partition import Partition
from stream_app.worker.context import Context, now_ms
from stream_app.worker.lane import Lane

_LONGEST_PAUSE = 0.8  # with the time to publish, an estimate is about a second late
_WAVE_CELLS = 1 << 20  # keys times categories built between acknowledgements
_PIECE_CELLS = 1 << 15  # and between two chances for a query


class Publisher:
    def __init__(self, context: Context, holding: Holding, lane: Lane) -> None:
        self._context = context
        self._holding = holding
        self._lane = lane
        self._own: dict[int, list[range]] = {}  # offsets written since the last verification
        self._cost = 0.0  # seconds that the latest estimates took to build
        self.wake = asyncio.Event()
        # Held while changes are on their way. A snapshot taken then would leave them out.
        self.lock = asyncio.Lock()

    async def run(self) -> None:
        """Publish at once when that is cheap. Otherwise wait, so that changes coalesce."""
        self.wake.set()
        while True:
            await self.wake.wait()
            self.wake.clear()
            began, self._cost = time.monotonic(), 0.0
            await self.publish()
            rested = time.monotonic() + self._cost
            while (now := time.monotonic()) < began + _LONGEST_PAUSE and (
                self._holding.backlog or now < rested
            ):
                await asyncio.sleep(min(0.02, self._cost + 0.001))

    async def publish(self) -> None:
        """Send the keys that have changed so far, in waves."""
        holding = self._holding
        limit = self._keys_in(_WAVE_CELLS // max(1, len(holding.partitions)))
        # Each key about once: under a backlog, keys change again as fast as they are sent.
        owed = {n: p.posteriors.changed for n, p in holding.partitions.items()}
        arrivals = [p.waiting_since for p in holding.partitions.values() if p.waiting_since]
        for partition in holding.partitions.values():
            partition.waiting_since = None
        while owed := {number: count for number, count in owed.items() if count > 0}:
            async with self.lock:
                if not holding.serving:
                    return
                await self._wave({n: min(count, limit) for n, count in owed.items()})
            owed = {number: count - limit for number, count in owed.items()}
        for arrived in arrivals:
            delay = max(0, now_ms() - arrived) / 1000
            holding.activity.delays[bisect.bisect_left(DELAY_BOUNDS, delay)] += 1
            holding.activity.delay_sum += delay

    async def _wave(self, limits: dict[int, int]) -> None:
        unacknowledged: list[tuple[Partition, list[str]]] = []
        batches: dict[Address, list[Encoded]] = {}
        piece = self._keys_in(_PIECE_CELLS)
        try:
            async with self._lane.turn:
                began = time.monotonic()
                for number, limit in limits.items():
                    partition = self._holding.partitions[number]
                    queue = batches[self._address(number)] = []
                    for left in range(limit, 0, -piece):
                        keys, values = partition.posteriors.take_changes(min(left, piece))
                        unacknowledged.append((partition, keys))
                        names = map(str.encode, keys)
                        queue += encode(names, values, now_ms(), compress=len(keys) > 8)
                        if len(keys) > piece // 10:
                            await asyncio.sleep(0)
                self._cost += time.monotonic() - began
            for address, offsets in (await self._context.log.append(batches)).items():
                self._own.setdefault(address.partition, []).extend(offsets)
                self._holding.activity.estimates += sum(map(len, offsets))
            unacknowledged.clear()
        finally:
            for partition, keys in unacknowledged:
                partition.posteriors.touch(keys)

    async def keep_verifying(self) -> None:
        while True:
            if self._holding.serving:
                await self.verify()
            await asyncio.sleep(1)

    async def verify(self) -> None:
        """Mark for publishing every key found at an offset that this worker did not write."""
        async with self.lock:
            partitions = self._holding.partitions
            ends = await self._context.log.ends(map(self._address, partitions))
            own, self._own = self._own, {}
        for address, end in ends.items():
            partition, written = partitions[address.partition], own.get(address.partition, [])
            if min([end, *(offsets.start for offsets in written)]) < partition.verified:
                partition.posteriors.touch(list(partition.posteriors.keys))  # a recreated topic
                partition.verified = 0
            try:
                for gap in _gaps(range(partition.verified, end), written):
                    await self._touch_keys_in(address, gap, partition)
            except OutOfRange:  # expired under the scan; the next one starts further on
                continue
            partition.verified = end
        if any(partition.posteriors.changed for partition in partitions.values()):
            self.wake.set()

    async def _touch_keys_in(self, address: Address, gap: range, partition: Partition) -> None:
        log = self._context.log
        start = max(gap.start, (await log.starts([address]))[address])
        async for fetch in log.scan(address, start, gap.stop):
            keys = {record.key for record in fetch.records() if record.offset < gap.stop}
            partition.posteriors.touch([key.decode(errors="replace") for key in keys if key])

    def _keys_in(self, cells: int) -> int:
        return max(1, cells // self._holding.stream.width)

    def _address(self, number: int) -> Address:
        return Address(self._context.topics.estimates, number)


def _gaps(whole: range, written: list[range]) -> Iterator[range]:
    """The parts of `whole` that the ascending `written` leave out."""
    start = whole.start
    for offsets in [*written, range(whole.stop, whole.stop)]:
        if min(offsets.start, whole.stop) > start:
            yield range(start, min(offsets.start, whole.stop))
        start = max(start, offsets.stop)
