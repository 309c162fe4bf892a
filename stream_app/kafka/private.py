"""The one place that touches aiokafka's private parts. Its tests fail if they move."""

import asyncio
import functools
import time
from collections.abc import Hashable, Iterable
from typing import Any

import aiokafka.client
from aiokafka import errors
from aiokafka.consumer.group_coordinator import GroupCoordinator
from aiokafka.protocol.commit import OffsetFetchRequest
from aiokafka.protocol.group import HeartbeatRequest, JoinGroupRequest, SyncGroupRequest
from aiokafka.protocol.metadata import MetadataRequest

from stream_app.config import Kafka
from stream_app.kafka.clients import aiokafka_settings
from stream_app.kafka.errors import BrokerError
from stream_app.kafka.records import Address

_REBALANCING = errors.RebalanceInProgressError.errno

# As shipped, asking about a deleted topic makes the broker create an empty one in its place.
aiokafka.client.MetadataRequest = functools.partial(
    MetadataRequest, allow_auto_topic_creation=False
)


class Client(aiokafka.client.AIOKafkaClient):  # type: ignore[misc]
    """Connections and metadata."""

    def __init__(self, kafka: Kafka, **options: Any) -> None:
        super().__init__(**aiokafka_settings(kafka), **options)

    async def connect(self) -> None:
        try:
            await self.bootstrap()
        except errors.KafkaError as error:
            raise BrokerError(f"cannot reach Kafka: {error}. Check kafka.brokers.") from None

    def leader(self, address: Address) -> int | None:
        leader: int | None = self.cluster.leader_for_partition(address)
        return None if leader == -1 else leader

    def track(self, topics: Iterable[str]) -> bool:
        """Keep these topics' metadata from now on. Returns whether any was new."""
        new = set(topics) - self._topics
        self._topics: set[str] = self._topics | new
        return bool(new)

    async def _metadata_update(self, cluster: Any, topics: set[str]) -> bool:
        """As shipped, it asks only the brokers it last heard of, which may all be gone for good."""
        if await super()._metadata_update(cluster, topics):
            return True
        try:
            await self.bootstrap()
        except errors.KafkaError:
            return False
        return bool(await super()._metadata_update(cluster, topics))

    def close_lane(self, lane: Hashable) -> None:
        for name in [name for name in self._conns if name[1] is lane]:
            self._conns.pop(name).close()


class Coordinator(GroupCoordinator):  # type: ignore[misc]
    """Group membership that knows when the broker last confirmed it."""

    def __init__(self, *arguments: Any, embedded: bool, **options: Any) -> None:
        self.confirmed_at = -float("inf")
        self._embedded = embedded
        super().__init__(*arguments, **options)

    async def _send_req(self, request: Any) -> Any:
        sent = time.monotonic()
        response = await super()._send_req(request)
        # aiokafka counts "rebalance in progress" as a good heartbeat. For the lease it is not.
        if isinstance(request, HeartbeatRequest | SyncGroupRequest) and response.error_code == 0:
            self.confirmed_at = sent
        # It takes a refusal to read commits for there being none.
        elif isinstance(request, OffsetFetchRequest) and response.error_code:
            self.coordinator_dead()
            raise errors.for_code(response.error_code)(self.group_id)
        # It gives up on a join that Kafka's own client tries again.
        elif isinstance(request, JoinGroupRequest) and response.error_code == _REBALANCING:
            response.error_code = errors.GroupLoadInProgressError.errno
        return response

    async def _perform_assignment(self, response: Any) -> Any:
        if self._embedded and len(response.members) > 1:
            await asyncio.sleep(0.3)  # it drops followers whose sync comes after the leader's
        return await super()._perform_assignment(response)
