"""Reading a group's commits from outside it."""

import asyncio

import pytest
from aiokafka import AIOKafkaConsumer, TopicPartition

from stream_app.config import Kafka
from stream_app.demo.broker import EmbeddedBroker
from stream_app.kafka.errors import BrokerError, Unanswered
from stream_app.kafka.group import read_commits
from stream_app.kafka.records import Address
from tests.harness.broker import Broker, unique

OFFSET_FETCH = 9  # Kafka's number for the request


def commit(broker, notes):
    """Commits a note on each partition of a new topic, in a group of the same name."""
    broker.create_topic(name := unique("notes"), len(notes) + 1)
    offsets = {TopicPartition(name, number): (0, note) for number, note in enumerate(notes)}

    async def write():  # as a worker does; confluent-kafka would add a NUL to each note
        settings = {"bootstrap_servers": broker.address, "enable_auto_commit": False}
        async with AIOKafkaConsumer(group_id=name, **settings) as consumer:
            consumer.assign(list(offsets))
            await consumer.commit(offsets)

    asyncio.run(write())
    return name


def read(broker, name, partitions):
    addresses = [Address(name, number) for number in range(partitions)]
    found = asyncio.run(read_commits(Kafka(brokers=broker.address), name, addresses))
    return {address.partition: note for address, note in found.items()}


def test_metadata_of_every_length_comes_back_as_it_was(broker):
    notes = ["x" * size for size in range(1, 100)]
    assert read(broker, commit(broker, notes), 100) == dict(enumerate(notes))


def test_a_loading_coordinator_is_waited_for_and_a_refusal_is_an_error():
    with EmbeddedBroker() as embedded:
        name = commit(broker := Broker(embedded.address, embedded), ["kept"])
        embedded.call("push_request_errors", OFFSET_FETCH, 1, 14)
        assert read(broker, name, 1) == {0: "kept"}
        embedded.call("push_request_errors", OFFSET_FETCH, 1, 30)
        with pytest.raises(BrokerError, match="refused the group"):
            read(broker, name, 1)


def test_a_coordinator_that_never_answers_is_given_up_on(broker, monkeypatch):
    async def silence(*_):
        await asyncio.Future()

    monkeypatch.setattr("stream_app.kafka.group._PATIENCE", 0.1)
    monkeypatch.setattr("stream_app.kafka.group.Coordinator._send_req", silence)
    with pytest.raises(Unanswered, match="does not answer for the group"):
        read(broker, unique("silent"), 1)
