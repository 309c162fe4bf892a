"""A broker to test against, written to and read by librdkafka rather than by the product."""

import os
import subprocess
import time
import uuid
from contextlib import contextmanager

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from stream_app.demo.broker import EmbeddedBroker

REAL = os.environ.get("KAFKA_BOOTSTRAP")


def unique(name):
    return f"{name}-{uuid.uuid4().hex[:10]}"


def eventually(probe, timeout=90, pause=0.1):
    """Retry until the probe's assertions hold. The timeout only bounds a failure."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            return probe()
        except AssertionError:
            if time.monotonic() > deadline:
                raise
            time.sleep(pause)


class Broker:
    def __init__(self, address, embedded=None):
        self.address = address
        self.embedded = embedded
        self.settings = {"bootstrap.servers": address, "log_level": 0}
        self.admin = AdminClient(self.settings | {"socket.timeout.ms": 10_000})

    def topics(self):
        def listed():
            try:
                return self.admin.list_topics(timeout=15).topics
            except KafkaException as error:  # the broker that was asked may be the one that failed
                raise AssertionError(error) from None

        return eventually(listed)

    def create_topic(self, name, partitions, **settings):
        if self.embedded:
            self.embedded.create_topic(name, partitions)
            return
        config = {setting.replace("_", "."): str(value) for setting, value in settings.items()}
        self.admin.create_topics([NewTopic(name, partitions, config=config)])[name].result()
        self.partitions(name)

    def delete_topic(self, name):
        self.admin.delete_topics([name])[name].result()

        def gone():
            assert name not in self.topics()

        eventually(gone)

    def expire(self, topic, partition):
        """Delete what the partition holds. The embedded broker does that by itself, past 5 MiB."""
        if not self.embedded:
            for answer in self.admin.delete_records(
                [TopicPartition(topic, partition, -1)]
            ).values():
                answer.result()

    def partitions(self, topic):
        def count():  # each broker of a cluster hears of a new topic in its own time
            topics = self.topics()
            assert topic in topics
            return len(topics[topic].partitions)

        return eventually(count)

    def producer(self, **settings):
        return Producer(
            self.settings
            | {"enable.idempotence": True, "linger.ms": 20, "reconnect.backoff.max.ms": 500}
            | {setting.replace("_", "."): value for setting, value in settings.items()}
        )

    def produce(self, topic, records, **settings):
        """Each record is a value, or a dict of `produce` arguments."""
        failures = []
        producer = self.producer(**settings)
        for record in records:
            arguments = record if isinstance(record, dict) else {"value": record}
            if len(producer) > 50_000:
                producer.flush()
            producer.produce(topic, **arguments, on_delivery=lambda e, _: e and failures.append(e))
        assert producer.flush(120) == 0
        assert not failures

    def read(self, topic):
        """Every message that the topic holds now, in order within each partition."""
        consumer = Consumer(
            self.settings
            | {"group.id": "reader", "enable.auto.commit": False, "enable.partition.eof": True}
            | {"auto.offset.reset": "earliest", "fetch.wait.max.ms": 10}
        )
        unfinished = set(range(self.partitions(topic)))
        consumer.assign([TopicPartition(topic, p, -2) for p in unfinished])
        messages = []
        deadline = time.monotonic() + 300
        while unfinished:
            assert time.monotonic() < deadline, f"could not read {topic} to its end"
            for message in consumer.consume(10_000, 0.05):
                if not message.error():
                    messages.append(message)
                elif message.error().code() == KafkaError._PARTITION_EOF:
                    unfinished.discard(message.partition())
        consumer.close()
        return messages

    @property
    def can_go_away(self):
        return bool(self.embedded or os.environ.get("KAFKA_STOP"))

    @contextmanager
    def away(self):
        """On real Kafka, `KAFKA_STOP` and `KAFKA_START` are the shell commands that do it."""
        if self.embedded:
            self.embedded.call("broker_set_down", 1)
        else:
            subprocess.run(os.environ["KAFKA_STOP"], shell=True, check=True)
        try:
            yield
        finally:
            if self.embedded:
                self.embedded.call("broker_set_up", 1)
            else:
                subprocess.run(os.environ["KAFKA_START"], shell=True, check=True)


@contextmanager
def open_broker():
    if REAL:
        yield Broker(REAL)
    else:
        with EmbeddedBroker() as embedded:
            yield Broker(embedded.address, embedded)
