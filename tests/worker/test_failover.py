"""A replicated cluster loses a broker.

Beside `KAFKA_BOOTSTRAP`, these need `KAFKA_PIDS`: the process ids, separated by commas, of its
three or more brokers. Topics must default to three replicas. Run them with `-n 0`.
"""

import os
import signal
from contextlib import contextmanager

import pytest

from tests.harness.broker import eventually
from tests.harness.dice import STREAM, Dice

PIDS = [int(pid) for pid in os.environ.get("KAFKA_PIDS", "").split(",") if pid]
pytestmark = pytest.mark.skipif(not PIDS, reason="KAFKA_PIDS is not set")


@contextmanager
def silent(broker, pid):
    """Like a machine that lost power: its connections stay open, and nothing answers."""

    def all_in_sync():
        for topic in broker.topics().values():
            assert all(len(p.isrs) == len(p.replicas) for p in topic.partitions.values())

    eventually(all_in_sync, pause=1)
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


@pytest.mark.parametrize("pid", PIDS)
def test_workers_go_on_and_start_without_a_silent_broker(service, pid):
    service.broker.create_topic(service.topic, 6)
    service.configure(STREAM, kafka="partitions = 6")
    dice = Dice(service)
    dice.throw(1000)
    workers = [service.start(), service.start()]
    dice.check(*workers)
    with silent(service.broker, pid):
        workers.append(service.start())
        dice.throw(1000)
        for worker in workers:
            worker.counted("dice", dice.n, timeout=180)
    dice.throw(1000)
    dice.check(*workers)
