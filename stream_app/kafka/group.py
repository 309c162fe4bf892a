"""Membership of the consumer group: assignments, the lease, and committed offsets."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Collection, Mapping
from typing import Any

from aiokafka import ConsumerRebalanceListener, OffsetAndMetadata, TopicPartition, errors
from aiokafka.consumer.subscription_state import SubscriptionState

from stream_app.config import Kafka
from stream_app.kafka.errors import BrokerError, Unanswered
from stream_app.kafka.private import Client, Coordinator
from stream_app.kafka.records import Address

_PATIENCE = 30  # seconds


class Group(ConsumerRebalanceListener):  # type: ignore[misc]
    """One member. Every rebalance first revokes all its partitions, and then assigns anew."""

    def __init__(
        self,
        kafka: Kafka,
        name: str,
        *,
        assigned: Callable[[set[Address], int], None],
        revoked: Callable[[], Awaitable[None]],
    ) -> None:
        """`assigned` gets the partitions and the group's generation, and must not block."""
        self._name = name
        self._assigned, self._revoked = assigned, revoked
        self._session = kafka.session_seconds
        self._rebalance_ms = int(max(self._session, 15) * 1000)
        self._client = Client(
            kafka, request_timeout_ms=self._rebalance_ms + 5000, metadata_max_age_ms=5000
        )
        self._subscription = SubscriptionState()
        self._subscription.register_fetch_waiters(set())  # reporting an error wakes these
        self._coordinator: Any = None
        self._has_assignment = False

    async def join(self, topics: set[str], assignor: Any, *, embedded: bool) -> None:
        await self._client.connect()
        await self._client.set_topics(topics)
        self._subscription.subscribe(topics, self)
        self._coordinator = Coordinator(
            self._client,
            self._subscription,
            embedded=embedded,
            group_id=self._name,
            assignors=[assignor],
            enable_auto_commit=False,
            session_timeout_ms=int(self._session * 1000),
            heartbeat_interval_ms=int(min(self._session / 6, 1) * 1000),
            rebalance_timeout_ms=self._rebalance_ms,
            max_poll_interval_ms=2**53,  # nothing polls; the worker has its own watchdog
        )

    async def leave(self) -> None:
        """Tell the broker, so that the others take over without waiting for the session to end."""
        self._has_assignment = False
        if self._coordinator is not None:
            with contextlib.suppress(TimeoutError, errors.KafkaError):
                await asyncio.wait_for(self._coordinator.close(), 3)
        await self._client.close()

    @property
    def leased(self) -> bool:
        """Whether it is certain that no other worker has been given this one's partitions."""
        return self._has_assignment and self.silence < self._session

    @property
    def silence(self) -> float:
        """Seconds since the broker last confirmed the membership."""
        confirmed: float = self._coordinator.confirmed_at
        return time.monotonic() - confirmed

    def check(self) -> None:
        """Raise what went wrong in the background. Until this is called, the member waits."""
        try:
            self._coordinator.check_errors()
        except errors.InvalidSessionTimeoutError:
            raise BrokerError(
                "Kafka refused kafka.session_timeout. Its default range is 6s to 30m."
            ) from None
        except errors.KafkaError as error:
            if not error.retriable:
                raise _refusal(self._name, error) from None

    async def committed(self, addresses: Collection[Address]) -> dict[Address, str]:
        """The metadata of each partition's commit."""
        return await _committed(self._coordinator, addresses)

    async def commit(self, commits: Mapping[Address, tuple[int, str]]) -> bool:
        """Commit offsets with their metadata. False means that the group has moved on."""
        try:
            await self._coordinator.commit_offsets(
                self._subscription.subscription.assignment,
                {TopicPartition(*at): OffsetAndMetadata(*commit) for at, commit in commits.items()},
            )
        except errors.CommitFailedError:
            return False
        except errors.KafkaError as error:
            raise _refusal(self._name, error) from None
        return True

    async def on_partitions_revoked(self, revoked: object) -> None:
        self._has_assignment = False
        await self._revoked()

    def on_partitions_assigned(self, assigned: set[Any]) -> None:
        self._has_assignment = True
        self._assigned({Address(*address) for address in assigned}, self._coordinator.generation)


async def read_commits(
    kafka: Kafka, name: str, addresses: Collection[Address]
) -> dict[Address, str]:
    """The metadata of a group's commits, without joining it.

    confluent-kafka will not do: it reads past the end of metadata that does not end in a NUL.
    """
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback((client := Client(kafka)).close)
        await client.connect()
        outsider = Coordinator(
            client, SubscriptionState(), embedded=False, group_id=name, enable_auto_commit=False
        )
        stack.push_async_callback(outsider.close)
        try:
            return await asyncio.wait_for(_committed(outsider, addresses), _PATIENCE)
        except TimeoutError:
            raise Unanswered(f"Kafka does not answer for the group {name!r}. Try again.") from None


async def _committed(
    coordinator: Coordinator, addresses: Collection[Address]
) -> dict[Address, str]:
    try:
        found = await coordinator.fetch_committed_offsets(addresses)
    except errors.KafkaError as error:
        raise _refusal(coordinator.group_id, error) from None
    return {Address(*address): commit.metadata or "" for address, commit in found.items()}


def _refusal(name: str, error: Exception) -> BrokerError:
    return BrokerError(
        f"Kafka refused the group {name!r}: {error}. Check its ACLs, and that no other "
        "program uses this id."
    )
