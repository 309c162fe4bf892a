"""Topics and groups, through blocking calls."""

import asyncio
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from confluent_kafka import KafkaError, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import AdminClient, ClusterMetadata, ConfigResource  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from stream_app.config import Kafka
from stream_app.events.batch import Records
from stream_app.kafka.clients import aiokafka_settings, librdkafka_settings
from stream_app.kafka.errors import BrokerError, Unanswered
from stream_app.kafka.log import Log
from stream_app.kafka.records import Address, Record

_PATIENCE = 10.0  # seconds
# Requests go to one broker, which the metadata names. If that one falls silent without closing its
# connections, librdkafka's defaults keep asking it for minutes.
_MOVE_ON = {"topic.metadata.refresh.interval.ms": 10_000, "socket.timeout.ms": 10_000}
_PASSING = {
    KafkaError._TIMED_OUT,
    KafkaError._TIMED_OUT_QUEUE,
    KafkaError._TRANSPORT,
    KafkaError._DESTROY_BROKER,
    KafkaError.REQUEST_TIMED_OUT,
    KafkaError.NOT_CONTROLLER,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.NOT_LEADER_FOR_PARTITION,
}


class Topic(NamedTuple):
    partitions: int
    id: str | None  # changes when the topic is recreated; None where the broker has no IDs


@contextmanager
def _doing(action: str) -> Iterator[None]:
    try:
        yield
    except KafkaException as error:
        kind = Unanswered if error.args[0].code() in _PASSING else BrokerError
        raise kind(f"cannot {action}: {error.args[0].str()}") from None


class Admin:
    """A connection that has reached the cluster."""

    def __init__(self, kafka: Kafka) -> None:
        self._kafka = kafka
        aiokafka_settings(kafka)  # it gives the clearer message for a bad certificate file
        failures: list[KafkaError] = []
        settings = librdkafka_settings(kafka) | _MOVE_ON
        settings["error_cb"] = failures.append
        with _doing("set up the Kafka client"):
            self._client = AdminClient(settings)
        cluster = self._reach(failures)
        self.brokers = len(cluster.brokers)
        # librdkafka's mock cluster makes topics on first use and has no administration.
        self.embedded = str(cluster.cluster_id).startswith("mockCluster")

    def _reach(self, failures: list[KafkaError]) -> ClusterMetadata:
        deadline = time.monotonic() + _PATIENCE
        while True:
            try:
                return self._client.list_topics(timeout=2)
            except KafkaException:
                self._client.poll(0)
            causes = [f for f in failures if f.code() != KafkaError._ALL_BROKERS_DOWN]
            refused = any(f.code() in (KafkaError._AUTHENTICATION, KafkaError._SSL) for f in causes)
            if refused or time.monotonic() > deadline:
                raise BrokerError(
                    f"cannot reach Kafka at {','.join(self._kafka.servers)} over "
                    f"{self._kafka.protocol}: {causes[-1].str() if causes else 'no answer'}. "
                    "Check kafka.brokers and the security settings."
                )

    def describe(self, names: Collection[str]) -> dict[str, Topic]:
        """Those of the topics that exist. Asking never creates one."""
        if self.embedded:
            with _doing("list topics"):
                known = self._client.list_topics(timeout=_PATIENCE).topics
            return {n: Topic(len(known[n].partitions), None) for n in names if n in known}
        self._client.poll(0)  # discards connection errors, which would otherwise pile up
        found = {}
        asked = TopicCollection(sorted(set(names)))
        for name, answer in self._client.describe_topics(asked, request_timeout=_PATIENCE).items():
            with _doing(f"describe the topic {name}"):
                if _failed_with(answer.exception(), KafkaError.UNKNOWN_TOPIC_OR_PART):
                    continue
                topic = answer.result()
            has_id = topic.topic_id.get_most_significant_bits() != 0
            found[name] = Topic(len(topic.partitions), str(topic.topic_id) if has_id else None)
        return found

    def require(self, name: str) -> Topic:
        """A topic that somebody else must have made."""
        if self.embedded:
            return self.ensure(name, 0, {})
        if topic := self.describe([name]).get(name):
            return topic
        raise BrokerError(
            f"the topic {name!r} does not exist. Create it, or correct the stream's topic setting."
        )

    def ensure(self, name: str, partitions: int, settings: Mapping[str, str]) -> Topic:
        """The topic as it is, made with these partitions and settings if it was missing."""
        if topic := self.describe([name]).get(name):
            return topic
        with _doing(f"create the topic {name} (it can also be made in advance)"):
            if self.embedded:
                self._create_by_use(name)
            else:
                replicas = self._kafka.replication_factor or min(3, self.brokers)
                wanted = NewTopic(name, partitions, replicas, config=dict(settings))
                answer = self._client.create_topics([wanted], request_timeout=_PATIENCE)[name]
                if not _failed_with(answer.exception(), KafkaError.TOPIC_ALREADY_EXISTS):
                    answer.result()
        for _ in range(100):  # brokers learn of a new topic a moment after the controller
            if topic := self.describe([name]).get(name):
                return topic
            time.sleep(0.1)
        raise BrokerError(f"the topic {name} was created but has not appeared. Try again.")

    def _create_by_use(self, name: str) -> None:
        settings = {**librdkafka_settings(self._kafka), "allow.auto.create.topics": True}
        AdminClient(settings).list_topics(name, timeout=_PATIENCE)

    def settings(self, name: str) -> dict[str, str]:
        """The topic's configuration, defaults included."""
        asked = ConfigResource(ConfigResource.Type.TOPIC, name)
        answer = self._client.describe_configs([asked], request_timeout=_PATIENCE)[asked]
        for _ in range(20):  # another broker may not have heard of a new topic yet
            if not _failed_with(answer.exception(), KafkaError.UNKNOWN_TOPIC_OR_PART):
                break
            time.sleep(0.25)
            answer = self._client.describe_configs([asked], request_timeout=_PATIENCE)[asked]
        with _doing(f"read the settings of the topic {name}"):
            return {setting: entry.value for setting, entry in answer.result().items()}

    def delete_records(self, below: Mapping[Address, int]) -> None:
        if self.embedded:
            return
        asked = [TopicPartition(*address, offset) for address, offset in below.items()]
        for answer in self._client.delete_records(asked, request_timeout=_PATIENCE).values():
            with _doing(f"delete records from {asked[0].topic}"):
                answer.result()

    def members(self, group: str) -> int:
        """How many workers are in the group. The embedded broker does not tell."""
        if self.embedded:
            return 0
        answer = self._client.describe_consumer_groups([group], request_timeout=_PATIENCE)[group]
        with _doing(f"describe the group {group}"):
            if _failed_with(answer.exception(), KafkaError.GROUP_ID_NOT_FOUND):
                return 0
            return len(answer.result().members)

    def latest_records(self, topic: str, limit: int) -> Records:
        """Up to `limit` of the topic's newest records, from all of its partitions."""
        described = self.describe([topic]).get(topic) or self.require(topic)
        addresses = [Address(topic, p) for p in range(described.partitions)]

        async def read() -> Records:
            async with Log(self._kafka, embedded=self.embedded) as log:
                starts, ends = await log.starts(addresses), await log.ends(addresses)
                records: list[Record] = []
                filled = sorted(addresses, key=lambda a: ends[a] - starts[a])
                for done, address in enumerate(filled):
                    share = -((len(records) - limit) // (len(filled) - done))
                    start = max(starts[address], ends[address] - share)
                    async for fetch in log.scan(address, start, ends[address]):
                        records += [r for r in fetch.records() if r.offset < ends[address]]
                times = np.array([record.timestamp or -1 for record in records], np.int64)
                return Records([r.value for r in records], [r.key for r in records], times)

        return asyncio.run(read())


def _failed_with(error: BaseException | None, code: int) -> bool:
    return isinstance(error, KafkaException) and error.args[0].code() == code
