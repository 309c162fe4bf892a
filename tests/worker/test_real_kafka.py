"""What only Apache Kafka can show. Set `KAFKA_BOOTSTRAP` to a cluster kept for tests."""

import time

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewPartitions, OffsetSpec

from tests.harness.broker import REAL, eventually
from tests.harness.dice import STREAM, Dice

pytestmark = pytest.mark.skipif(not REAL, reason="KAFKA_BOOTSTRAP is not set")


@pytest.fixture
def dice(service):
    service.broker.create_topic(service.topic, 2)
    service.configure(STREAM)
    return Dice(service)


def assert_stops(worker, *words, code=1):
    assert worker.exit_code() == code
    assert all(word in worker.log for word in words) and "Traceback" not in worker.log


def reset(service, way):
    """A worker that stopped loudly has left the group, so this needs no wait."""
    done = service.run("reset", way)
    assert done.returncode == 0, done.stderr


def test_aborted_transactions_are_not_counted(service, dice):
    worker = service.start().ready()
    producers = [service.broker.producer(transactional_id=f"{service.id}-{n}") for n in range(2)]
    for producer in producers:
        producer.init_transactions()
    for turn in range(8):  # the two interleave, and take turns to abort
        for producer in producers:
            producer.begin_transaction()
        for part in range(4):
            for value in dice.throws(50, tallied=part % 2 != turn % 2):
                producers[part % 2].produce(service.topic, value, partition=turn // 4)
            producers[part % 2].flush()
        producers[turn % 2].abort_transaction()
        producers[1 - turn % 2].commit_transaction()
    dice.check(worker)
    worker.stop()
    reset(service, "--rebuild")  # now every transaction comes in one fetch
    dice.check(service.start())


def test_stored_state_stays_bounded_and_recovers_after_compaction(service, dice):
    checkpoints, batches = f"{service.id}.dice.checkpoints", f"{service.id}.dice.batches"
    eager = {"segment_ms": 100, "min_cleanable_dirty_ratio": 0.01, "delete_retention_ms": 100}
    service.broker.create_topic(checkpoints, 2, cleanup_policy="compact", **eager)
    for _ in range(5):
        dice.throw(1000)
        dice.check(worker := service.start())
        worker.stop()

    def compacted():
        snapshots = [m for m in service.broker.read(checkpoints) if m.value() is not None]
        assert len(snapshots) <= 4  # of 12 written; the last segment is never compacted

    eventually(compacted)
    assert service.broker.read(batches) == []
    first = TopicPartition(batches, 0)
    assert service.broker.admin.list_offsets({first: OffsetSpec.earliest()})[first].result().offset
    dice.check(service.start())


@pytest.mark.parametrize("running", [True, False])
def test_a_recreated_input_stops_the_worker(service, dice, running):
    dice.throw(100)
    dice.check(worker := service.start())
    worker.freeze() if running else worker.stop()
    service.broker.delete_topic(service.topic)
    service.broker.create_topic(service.topic, 2)
    dice.throw(1000)  # past the old offsets, so only the topic's ID gives it away
    if running:
        time.sleep(1)
        worker.wake()
    assert_stops(worker if running else service.start(), "made again", "--accept-gap")
    reset(service, "--accept-gap")
    dice.check(service.start())


def test_a_deleted_input_is_not_made_again(service, dice):
    worker = service.start().ready()
    service.broker.delete_topic(service.topic)
    assert_stops(worker, service.topic, "deleted")
    assert_stops(service.start(), service.topic, "does not exist")
    assert service.topic not in service.broker.admin.list_topics(timeout=10).topics


def test_partitions_added_to_an_input_are_read_from_their_beginning(service, dice):
    service.configure(STREAM + 'start = "latest"')
    dice.throw(100, tallied=False)
    worker = service.start().ready()
    service.broker.admin.create_partitions([NewPartitions(service.topic, 5)])[
        service.topic
    ].result()

    def grown():
        assert service.broker.partitions(service.topic) == 5

    eventually(grown)
    dice.throw(1000)
    dice.check(worker)


def test_a_changed_partition_count_stops_the_worker(service, dice):
    dice.throw(1000)
    dice.check(worker := service.start())
    owned = [f"{service.id}.dice.{role}" for role in ("batches", "checkpoints", "estimates")]
    service.broker.admin.create_partitions([NewPartitions(owned[0], 6)])[owned[0]].result()
    assert_stops(worker, "4 partitions", "--rebuild")
    assert_stops(service.start(), "equal partition counts")
    for answer in service.broker.admin.create_partitions(
        [NewPartitions(name, 6) for name in owned[1:]]
    ).values():
        answer.result()
    assert_stops(service.start(), "4 partitions", "--rebuild")
    reset(service, "--rebuild")
    assert service.start().counted("dice", 1000)["keys"] == 50


@pytest.mark.parametrize("roles", [["batches"], ["checkpoints"], ["batches", "checkpoints"]])
def test_lost_state_stops_the_worker_and_versions_keep_rising(service, dice, roles):
    dice.throw(1000)
    dice.check(worker := service.start())
    before = max(estimate["version"] for estimate in service.estimates("dice").values())
    worker.stop()
    for role in roles:
        service.broker.delete_topic(f"{service.id}.dice.{role}")
    assert_stops(service.start(), "--rebuild")
    reset(service, "--rebuild")
    dice.check(service.start())
    assert min(estimate["version"] for estimate in service.estimates("dice").values()) > before


def test_lost_commits_change_no_count(service, dice):
    dice.throw(1000)
    dice.check(worker := service.start())
    worker.stop()
    service.broker.admin.delete_consumer_groups([service.id])[service.id].result()
    dice.throw(10)
    dice.check(service.start())


def test_a_state_topic_that_would_expire_is_refused(service, dice):
    service.broker.create_topic(f"{service.id}.dice.batches", 4)
    assert_stops(service.start(), "retention.ms=-1", code=2)


def test_reset_is_refused_while_a_worker_runs(service, dice):
    service.start().ready()
    refused = service.run("reset", "--rebuild")
    assert refused.returncode == 1 and "Stop them" in refused.stderr


def test_a_clean_stop_hands_over_without_waiting_for_the_session(service, dice):
    service.session = 600
    service.configure(STREAM)
    dice.throw(1000)
    staying, leaving = service.start().ready(), service.start().ready()
    dice.check(staying, leaving)
    leaving.stop()
    dice.throw(1000)
    dice.check(staying)
