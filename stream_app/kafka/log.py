"""Reads and appends record batches. An outage is waited out; a refusal is a `BrokerError`."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection, Hashable, Iterable, Mapping
from typing import Any, Self

from aiokafka import errors
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.offset import OffsetRequest
from aiokafka.protocol.produce import ProduceRequest

from stream_app.config import Kafka
from stream_app.kafka.errors import BrokerError, OutOfRange
from stream_app.kafka.outages import Outages
from stream_app.kafka.private import Client
from stream_app.kafka.records import Address, Encoded, Fetch

_ALL_REPLICAS = -1
_READ_COMMITTED = 1
_LATEST, _EARLIEST = -1, -2
_TIMEOUT_MS = 20_000
_BACKOFF = 0.2
_PARTITION_BYTES = 1 << 20
_FETCH_BYTES = 4 << 20

# Takes, per topic, a tuple for each partition: its number, then the request's arguments.
Request = Callable[[list[tuple[str, list[tuple[Any, ...]]]]], Any]
Arguments = Mapping[Address, tuple[Any, ...]]


class Log:
    """The cluster's partitions. Use it as an async context manager."""

    def __init__(self, kafka: Kafka, *, embedded: bool) -> None:
        self.embedded = embedded
        self._client = Client(kafka, request_timeout_ms=_TIMEOUT_MS + 5000)
        self._outages = Outages()

    async def __aenter__(self) -> Self:
        await self._client.connect()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._client.close()

    async def append(self, batches: Mapping[Address, list[Encoded]]) -> dict[Address, list[range]]:
        """Write to every replica, and return the offsets that each batch took.

        A partition's batch is sent only when the one before it was acknowledged. A retry may
        leave a second copy, which is not among the offsets returned.
        """
        taken: dict[Address, list[range]] = {address: [] for address in batches}
        for turn in range(max(map(len, batches.values()), default=0)):
            wave = {a: queue[turn] for a, queue in batches.items() if turn < len(queue)}
            answers = await self._insist(
                lambda topics: ProduceRequest(None, _ALL_REPLICAS, _TIMEOUT_MS, topics),
                {address: (batch.data,) for address, batch in wave.items()},
            )
            for address, (offset, *_) in answers.items():
                taken[address].append(range(offset, offset + wave[address].records))
        return taken

    async def starts(self, addresses: Iterable[Address]) -> dict[Address, int]:
        return await self._offsets(addresses, _EARLIEST)

    async def ends(self, addresses: Iterable[Address]) -> dict[Address, int]:
        """The last stable offsets: what a reader of committed records can reach."""
        return await self._offsets(addresses, _LATEST)

    async def _offsets(self, addresses: Iterable[Address], which: int) -> dict[Address, int]:
        answers = await self._insist(
            lambda topics: OffsetRequest(-1, _READ_COMMITTED, topics),
            dict.fromkeys(addresses, (which,)),
        )
        return {address: offset for address, (_time, offset) in answers.items()}

    async def scan(self, address: Address, start: int, end: int) -> AsyncIterator[Fetch]:
        """Read from `start` until `end` is reached or passed."""
        while start < end:
            for fetch in await self.fetch({address: start}, wait=0.01, lane="scan"):
                start = fetch.next
                yield fetch

    async def fetch(
        self, positions: Mapping[Address, int], *, wait: float, lane: Hashable
    ) -> list[Fetch]:
        """One attempt, on partitions that share a leader. Those that failed are left out.

        A broker answers a connection's requests in order, so each waiting reader has a `lane`.
        """
        answers = await self._attempt(
            lambda topics: FetchRequest(int(wait * 1000), 1, _FETCH_BYTES, _READ_COMMITTED, topics),
            {address: (offset, _PARTITION_BYTES) for address, offset in positions.items()},
            lane,
        )
        return [
            Fetch.parse(address, positions[address], stable, data or b"", aborted or [])
            for address, (_high, stable, _start, aborted, *_, data) in answers.items()
        ]

    def by_leader(self, addresses: Collection[Address]) -> dict[int | None, list[Address]]:
        groups: dict[int | None, list[Address]] = {}
        for address in addresses:
            groups.setdefault(self._client.leader(address), []).append(address)
        return groups

    def close_lane(self, lane: Hashable) -> None:
        self._client.close_lane(lane)

    async def _insist(self, request: Request, arguments: Arguments) -> dict[Address, list[Any]]:
        answers: dict[Address, list[Any]] = {}
        while missing := [address for address in arguments if address not in answers]:
            attempts = (
                self._attempt(request, {address: arguments[address] for address in group}, "write")
                for group in self.by_leader(missing).values()
            )
            for answered in await asyncio.gather(*attempts):
                answers |= answered
        return answers

    async def _attempt(
        self, request: Request, arguments: Arguments, lane: Hashable
    ) -> dict[Address, list[Any]]:
        topics: dict[str, list[tuple[Any, ...]]] = {}
        for (topic, partition), rest in arguments.items():
            topics.setdefault(topic, []).append((partition, *rest))
        leader = self._client.leader(next(iter(arguments)))
        answers: dict[Address, list[Any]] = {}
        failures: dict[Address, str] = {}
        message = request(list(topics.items()))
        try:
            if leader is None:
                raise errors.LeaderNotAvailableError(next(iter(topics)))
            response = await self._client.send(leader, message, group=lane)
        except errors.KafkaError as error:
            if not error.retriable:
                raise BrokerError(f"Kafka refused a request: {error}") from None
            failures = dict.fromkeys(arguments, str(error))
        else:
            for topic, partitions in response.topics:
                for partition, code, *answer in partitions:
                    address = Address(topic, partition)
                    if code:
                        failures[address] = _retriable(code, address, arguments[address])
                    else:
                        answers[address] = answer
        self._outages.note(type(message), answers, failures)
        if failures:
            # The first miss on a topic is only that its leaders have not been looked up yet.
            pause = asyncio.sleep(0 if self._client.track(topics) else _BACKOFF)
            await asyncio.gather(self._client.force_metadata_update(), pause)
        return answers


def _retriable(code: int, address: Address, arguments: tuple[Any, ...]) -> str:
    kind = errors.for_code(code)
    if kind is errors.OffsetOutOfRangeError:
        raise OutOfRange(*address, arguments[0])
    name = f"error {code}" if kind is errors.UnknownError else str(kind.__name__)
    if not (kind.retriable or code in _PASSING):
        raise BrokerError(
            f"Kafka refused partition {address.partition} of {address.topic}: {name}. "
            "Check the topic's ACLs and settings."
        )
    return name


# The error codes that pass, beside those that aiokafka marks so: those that Kafka's own client
# retries, and -1, a broker's unexplained failure.
_PASSING = {-1, 9, 19, 20, 56, 74, 75, 78, 89, 100, 103}
