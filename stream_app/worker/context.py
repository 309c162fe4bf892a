"""What the parts of a worker share for one stream."""

import time
from dataclasses import dataclass
from typing import Any

from stream_app.config import Config, Stream, Topics
from stream_app.kafka.admin import Admin
from stream_app.kafka.log import Log
from stream_app.kafka.records import Address, Encoded, encode
from stream_app.state.errors import StateError
from stream_app.state.packing import store


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def one_per_batch(values: list[bytes]) -> list[Encoded]:
    """Stored records as the batches topic takes them."""
    return [batch for value in values for batch in encode([None], [value], now_ms())]


@dataclass(frozen=True)
class Context:
    config: Config
    stream: Stream
    admin: Admin
    log: Log

    @property
    def topics(self) -> Topics:
        return self.config.topics(self.stream)

    def batches(self, partition: int) -> Address:
        return Address(self.topics.batches, partition)

    async def announce(self, change: Any, partitions: list[int] | range) -> dict[int, int]:
        """Append one record to each of these batches partitions, and return its offsets."""
        batch = one_per_batch([store(change)])
        taken = await self.log.append({self.batches(number): batch for number in partitions})
        return {address.partition: offsets[0].start for address, offsets in taken.items()}

    def stop(self, cause: str, *, gap: bool = False) -> StateError:
        return StateError.needs_reset(self.stream.name, cause, gap=gap)
