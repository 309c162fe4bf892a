"""Changing the configuration of a stream that has state, and `reset`."""

import re
import socket

import pytest

from tests.harness.broker import eventually
from tests.harness.dice import STREAM, Dice


@pytest.fixture
def dice(service):
    service.broker.create_topic(service.topic, 3)
    service.configure(STREAM)
    dice = Dice(service)
    dice.throw(2000)
    dice.check(service.start())
    return dice


def test_a_change_of_meaning_is_refused_by_name_and_a_rebuild_allows_it(service, dice):
    (worker,) = service.workers
    versions = [p["version"] for p in worker.posteriors("dice").values()]
    worker.stop()
    for setting, changed in {
        "categories": STREAM.replace("1, 2", "2, 1"),
        "half_life": STREAM + 'half_life = "1h"',
        "key": STREAM.replace('key = "die"', "key = []"),
    }.items():
        service.configure(changed)
        worker = service.start()
        assert worker.exit_code() == 2
        assert f"streams.dice.{setting}" in worker.log and "--rebuild" in worker.log
        assert "Traceback" not in worker.log

    assert service.run("reset", "--rebuild").returncode == 0
    worker = service.start()
    assert worker.counted("dice", 2000)["keys"] == 1
    assert worker.get("/v1/streams/dice/keys/all")["version"] > max(versions)

    def only_the_new_key():
        assert {k: e["n"] for k, e in service.estimates("dice").items() if e} == {"all": 2000}

    eventually(only_the_new_key)


def test_a_new_prior_and_new_analyses_keep_the_counts(service, dice):
    service.workers[0].stop()
    service.configure(STREAM + 'prior = 10\nexpected = "uniform"\ndrift = true')
    worker = service.start().ready()
    posterior = eventually(lambda: worker.get("/v1/streams/dice/keys/d0"))
    assert list(posterior["alpha"].values()) == (dice.tally[0] + 10).tolist()
    assert {"fairness", "drift"} <= posterior.keys()

    def republished():
        estimates = service.estimates("dice").values()
        assert {estimate["concentration"] - estimate["n"] for estimate in estimates} == {60}

    eventually(republished)


def test_a_rolling_deploy_adds_a_stream_and_a_category(service, dice):
    (old,) = service.workers
    service.configure(STREAM.replace("5, 6", "5, 6, 7") + STREAM.replace("dice", "again"))
    new = service.start().ready()
    dice.throw(1000)
    dice.check(old, new)
    sevens = [{"value": b'{"die": "odd", "face": 7}', "partition": p} for p in range(3)]
    service.broker.produce(service.topic, sevens)  # whichever worker reads them
    assert old.counted("dice", 3003)["dead_letters"] == 0
    assert old.get("/v1/streams/dice/keys/odd")["counts"]["7"] == 3
    old.stop()

    def missed_nothing():
        assert new.counted("again", 3000)["dead_letters_by_reason"] == {"unknown_category": 3}

    eventually(missed_nothing)


def test_unreadable_state_stops_the_worker_and_a_rebuild_cures_it(service, dice):
    service.workers[0].stop()
    service.broker.produce(f"{service.id}.dice.batches", [{"value": b"junk", "partition": 1}])
    worker = service.start()
    assert worker.exit_code() == 1
    assert "partition 1" in worker.log and "--rebuild" in worker.log
    assert "Traceback" not in worker.log
    assert service.run("reset", "--rebuild").returncode == 0
    dice.check(service.start())


def test_two_workers_cannot_share_a_url(service, dice):
    (first,) = service.workers
    twin = service.start(environment={"DIRICHLET_HTTP__ADVERTISE": first.url})
    assert twin.exit_code() == 2
    assert "http.advertise" in twin.log
    dice.check(first)


def test_a_port_in_use_is_one_message(service):
    service.configure(STREAM)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        worker = service.start(port=taken.getsockname()[1])
        assert worker.exit_code() == 2
    assert worker.log.count("\n") == 1 and "http.listen" in worker.log


def test_an_unreachable_broker_is_one_message(service):
    service.configure(STREAM)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        brokers = f"127.0.0.1:{closed.getsockname()[1]}"
        worker = service.start(environment={"DIRICHLET_KAFKA__BROKERS": brokers})
        assert worker.exit_code() == 1
    assert worker.log.count("\n") == 1 and brokers in worker.log


def test_expired_input_stops_the_worker_until_the_gap_is_accepted(service, dice):
    service.workers[0].stop()
    lost = [{"value": b" " * 900_000, "partition": 0}] * 7
    service.broker.produce(service.topic, lost)
    service.broker.expire(service.topic, 0)
    worker = service.start()
    assert worker.exit_code() == 1
    assert "expired" in worker.log and "--accept-gap" in worker.log
    accepted = service.run("reset", "--accept-gap")
    assert accepted.returncode == 0, accepted.stderr
    first, last = map(int, re.findall(r"offsets (\d+) to (\d+)", worker.log)[0])
    said = f"Partition 0 of {service.topic} skips the {last - first + 1} offsets that expired.\n"
    assert accepted.stdout == said
    dice.throw(100)
    dice.check(service.start())
