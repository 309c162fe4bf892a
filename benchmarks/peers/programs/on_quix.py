"""Quix Streams: its keyed state, and a sink that sends each changed key once per checkpoint.

State is in its RocksDB store, behind its own cache. The changelog topic is off, which saves it
work; the embedded broker could not make one.
"""

import gc

import job
from quixstreams import Application
from quixstreams.models import Deserializer, TopicAdmin, TopicConfig, TopicManager
from quixstreams.sinks import BaseSink


class MetadataAdmin(TopicAdmin):
    """The embedded broker has no DescribeConfigs, which Quix calls at start-up."""

    def inspect_topics(self, topic_names, timeout=30):
        topics = self.list_topics(timeout=timeout)
        retention = {"retention.ms": "-1", "retention.bytes": "-1", "cleanup.policy": "delete"}
        return {n: TopicConfig(len(topics[n].partitions), 1, retention) for n in topic_names}


class Rolls(Deserializer):
    def __call__(self, value, ctx):
        return job.rolls.decode(value)


class Latest(BaseSink):
    def __init__(self, producer):
        super().__init__()
        self.producer = producer
        self.changed = {}

    def add(self, value, key, timestamp, headers, topic, partition, offset):
        self.changed[key] = value

    def flush(self):
        now = job.now_ms()
        for key, alpha in self.changed.items():
            self.producer.produce(job.OUTPUT, job.estimate(key.decode(), alpha, now), key)
        self.producer.flush()
        self.changed.clear()


def count(roll, state):
    alpha = state.get("alpha") or [1] * job.FACES
    alpha[roll.face - 1] += 1
    state.set("alpha", alpha)
    return alpha


app = Application(
    job.BROKERS,
    consumer_group=job.GROUP,
    auto_offset_reset="earliest",
    commit_interval=job.COALESCE_SECONDS,
    consumer_poll_timeout=0.05,
    consumer_extra_config=job.CONSUMER,
    producer_extra_config=job.PRODUCER,
    use_changelog_topics=False,
    topic_manager=TopicManager(MetadataAdmin(job.BROKERS), job.GROUP),
    loglevel="WARNING",
)
rolls = app.dataframe(app.topic(job.INPUT, value_deserializer=Rolls()))
rolls.apply(count, stateful=True).sink(Latest(app.get_producer()))

gc.disable()
app.run()
