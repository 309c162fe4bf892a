"""Follows partitions as they grow."""

import asyncio
from collections.abc import Mapping
from typing import Self

from stream_app.kafka.log import Log
from stream_app.kafka.records import Address, Fetch

_SHORTEST_WAIT = 0.005


class Tail:
    """Reads on from `positions`, with one fetch under way per broker. A context manager."""

    def __init__(self, log: Log, positions: Mapping[Address, int]) -> None:
        self._log = log
        self.positions = dict(positions)
        self.ends = dict(positions)
        self._pending: dict[asyncio.Task[list[Fetch]], tuple[int | None, list[Address]]] = {}
        self._wait = _SHORTEST_WAIT
        # Kafka ends a fetch's wait when a record arrives. The embedded broker sits it out, so
        # waits start short and grow only while nothing comes.
        self._longest_wait = 0.2 if log.embedded else 2.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for task in self._pending:
            if not task.cancel() and not task.cancelled():
                task.exception()  # nobody is left to care
        self._log.close_lane(self)

    @property
    def behind(self) -> bool:
        return any(self.ends[address] > position for address, position in self.positions.items())

    async def fetch(self) -> list[Fetch]:
        """Wait for one broker's answer and return what was new in it, which may be nothing."""
        if not self.positions:
            await asyncio.Future()
        self._ask_idle_brokers()
        done, _ = await asyncio.wait(self._pending, return_when=asyncio.FIRST_COMPLETED)
        task = done.pop()
        del self._pending[task]
        fresh = []
        for fetch in task.result():
            self.ends[fetch.address] = fetch.end
            if fetch.next > fetch.start:
                # To the back of the queue: a broker fills its answer from the front.
                del self.positions[fetch.address]
                self.positions[fetch.address] = fetch.next
                fresh.append(fetch)
        self._wait = _SHORTEST_WAIT if fresh else min(self._wait * 1.5, self._longest_wait)
        return fresh

    def _ask_idle_brokers(self) -> None:
        busy = {leader for leader, _ in self._pending.values()}
        asked = {address for _, addresses in self._pending.values() for address in addresses}
        free = [address for address in self.positions if address not in asked]
        wait = self._wait if self._log.embedded else self._longest_wait
        for leader, addresses in self._log.by_leader(free).items():
            if leader not in busy:
                positions = {address: self.positions[address] for address in addresses}
                task = asyncio.create_task(self._log.fetch(positions, wait=wait, lane=self))
                self._pending[task] = leader, addresses
