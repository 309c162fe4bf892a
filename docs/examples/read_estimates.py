"""Follows an estimates topic, and prints each key's likeliest outcome as it changes.

Usage: python read_estimates.py BROKERS TOPIC
"""

import contextlib
import json
import sys

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, TopicPartition

brokers, topic = sys.argv[1:]
consumer = Consumer(
    {"bootstrap.servers": brokers, "group.id": "estimates-reader", "enable.auto.commit": False}
)
latest = {}  # the table that a program would look keys up in

with contextlib.closing(consumer), contextlib.suppress(KeyboardInterrupt):
    # The topic is compacted, so reading every partition from its start gives every key.
    about = consumer.list_topics(topic, timeout=30).topics[topic]
    if about.error:
        raise KafkaException(about.error)
    consumer.assign([TopicPartition(topic, n, OFFSET_BEGINNING) for n in about.partitions])
    while True:
        record = consumer.poll(0.5)
        if record is None:
            continue
        if record.error():
            raise KafkaException(record.error())
        key = record.key().decode()
        if record.value() is None:  # a tombstone: the key was dropped
            latest.pop(key, None)
            continue
        estimate = json.loads(record.value())
        if key in latest and estimate["version"] < latest[key]["version"]:
            continue  # a late write by the key's former owner
        latest[key] = estimate
        mean = estimate["mean"]
        if (best := max(mean, key=mean.get, default=None)) is not None:
            print(f"{key!r}: {best!r} at {mean[best]:.1%}, n = {estimate['n']}", flush=True)
