"""Faults that take several brokers, or a broker that errs on cue. Always on the embedded broker."""

import asyncio
import time

import pytest

from stream_app.config import load
from stream_app.demo.broker import EmbeddedBroker
from stream_app.kafka.admin import Admin
from stream_app.kafka.errors import OutOfRange
from stream_app.kafka.log import Log
from stream_app.state.errors import StateError
from stream_app.worker.context import Context
from stream_app.worker.guard import Guard
from stream_app.worker.manifests import stored_manifest
from tests.harness.broker import Broker, eventually
from tests.harness.dice import STREAM, Dice

PRODUCE, JOIN_GROUP = 0, 11  # Kafka's numbers for these requests
NOBODY = -1


@pytest.fixture
def broker():
    with EmbeddedBroker(nodes=3) as embedded:
        yield Broker(embedded.address, embedded)


@pytest.fixture
def topics(service):
    roles = ("batches", "checkpoints", "estimates", "dead-letters")
    names = {"input": service.topic} | {role: f"{service.id}.dice.{role}" for role in roles}
    for name in names.values():
        service.broker.create_topic(name, 4)
    service.configure(STREAM)
    return names


@pytest.fixture
def dice(service, topics):
    made = Dice(service)
    made.throw(1000)
    return made


@pytest.fixture
def worker(service, dice):
    dice.check(started := service.start())
    return started


def lead(service, node, *topics, partitions=range(4)):
    for topic in topics:
        for partition in partitions:
            service.broker.embedded.call("partition_set_leader", topic, partition, node)


def logged(worker, text):
    def probe():
        assert text in worker.log

    eventually(probe)


def test_leaders_and_the_coordinator_move(service, topics, dice, worker):
    for node in (1, 2, 3):
        dice.throw(1000)
        lead(service, node, *topics.values())
        service.broker.embedded.call("coordinator_set", "group", service.id, node)
        dice.throw(1000)
    dice.check(worker)


def test_a_stop_during_a_slow_write_loses_nothing(service, topics, dice, worker):
    lead(service, 1, topics["input"])  # so that every parcel has rows of every origin
    dice.throw(100)
    dice.check(worker)
    lead(service, NOBODY, topics["batches"], partitions=[0])
    for _ in range(5):  # parcels queue up behind the first
        dice.throw(100)
        time.sleep(0.4)
    worker.process.terminate()
    time.sleep(3)  # past the worker's patience with that first one
    lead(service, 2, topics["batches"], partitions=[0])
    assert worker.exit_code() == 0
    dice.throw(100)
    dice.check(service.start(), timeout=30)


def test_one_partition_without_a_leader_is_named(service, topics, dice, worker):
    lead(service, NOBODY, topics["estimates"], partitions=[2])
    dice.throw(1000)
    logged(worker, f"does not answer for partition 2 of {topics['estimates']}")
    lead(service, 1, topics["estimates"])
    dice.check(worker)
    logged(worker, "Kafka answers again")
    assert worker.log.count("does not answer") == 1


def test_when_every_known_broker_is_gone_the_configured_ones_are_asked(
    service, topics, dice, worker
):
    call = service.broker.embedded.call
    for alive, gone in [(3, (1, 2)), (1, (3,))]:
        for node in gone:
            call("broker_set_down", node)
        call("broker_set_up", alive)
        lead(service, alive, *topics.values())
        call("coordinator_set", "group", service.id, alive)
        dice.throw(100)
        worker.counted("dice", dice.n, timeout=60)


@pytest.mark.parametrize(
    ("code", "message"), [(26, "refused kafka.session_timeout"), (30, "refused the group")]
)
def test_a_refused_join_is_one_message(service, topics, code, message):
    service.broker.embedded.call("push_request_errors", JOIN_GROUP, 1, code)
    worker = service.start()
    assert worker.exit_code() == 1
    assert message in worker.log and "Traceback" not in worker.log


def test_a_join_that_meets_a_rebalance_is_tried_again(service, dice):
    service.broker.embedded.call("push_request_errors", JOIN_GROUP, 1, 27)
    dice.check(service.start())


def test_a_write_is_retried_only_if_its_error_can_pass(service, dice, worker):
    call = service.broker.embedded.call
    worker.stop()
    dice.throw(100)
    call("push_request_errors", PRODUCE, 2, 19, 20)  # too few replicas
    dice.check(patient := service.start())
    patient.stop()
    call("push_request_errors", PRODUCE, 1, 87)  # an invalid record
    refused = service.start()
    assert refused.exit_code() == 1 and "Kafka refused partition" in refused.log


async def miss_an_offset(service, *, past_the_end):
    """What a worker does when a broker says that a batches partition ends before its position."""
    config = load(service.config, {})
    async with Log(config.kafka, embedded=True) as log:
        context = Context(config, config.streams["dice"], Admin(config.kafka), log)
        guard, address = Guard(context, await stored_manifest(context)), context.batches(1)
        end = (await log.ends([address]))[address]
        await guard.check_log(OutOfRange(*address, end + past_the_end))


def test_a_deposed_leaders_short_log_does_not_spoil_the_state(service, dice, worker):
    asyncio.run(miss_an_offset(service, past_the_end=0))
    dice.throw(100)
    dice.check(worker)
    worker.kill()
    dice.check(service.start())


def test_a_truncated_log_stops_this_worker_and_the_next(service, dice, worker):
    worker.stop()
    with pytest.raises(StateError, match=r"partition 1 of .* was truncated"):
        asyncio.run(miss_an_offset(service, past_the_end=1))
    successor = service.start()
    assert successor.exit_code() == 1 and "truncated here" in successor.log
    assert service.run("reset", "--rebuild").returncode == 0
    dice.check(service.start())
