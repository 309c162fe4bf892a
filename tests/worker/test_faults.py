"""Real processes, real faults, and at the end counts that equal an independent tally."""

import pytest

from tests.harness.broker import eventually
from tests.harness.dice import STREAM, Dice
from tests.harness.storm import Storm


@pytest.mark.parametrize(
    "faults", [("kill", "kill_in_snapshot", "kill_in_recovery"), ("leave_and_join", "freeze")]
)
def test_counts_are_exact_through_faults(service, faults):
    storm = Storm(service, workers=2, keys=500, seed=1)
    assert tuple(storm.run(faults, 20_000)) == faults


def test_a_broker_outage_is_waited_out(service):
    if not service.broker.can_go_away:
        pytest.skip("KAFKA_STOP and KAFKA_START are not set")
    storm = Storm(service, workers=2, keys=500, seed=2)
    assert list(storm.run(["outage"], 20_000)) == ["outage"]
    storm.dice.throw(1000)
    storm.dice.check(*storm.workers)
    assert len(service.workers) == 2  # neither was restarted


def test_without_its_lease_a_worker_answers_503(service):
    if not service.broker.can_go_away:
        pytest.skip("KAFKA_STOP and KAFKA_START are not set")
    service.broker.create_topic(service.topic, 2)
    service.configure(STREAM)
    worker = service.start().ready()

    def refuses():
        answer = worker.request("/v1/streams/dice/keys/d1")
        assert (answer.status, answer.headers.get("Retry-After")) == (503, "1")

    with service.broker.away():
        eventually(refuses)
        assert worker.request("/readyz").status == 503
        assert worker.request("/healthz").status == 200
    worker.ready()


def test_a_dead_workers_keys_give_503_and_never_the_prior(service):
    service.broker.create_topic(service.topic, 2)
    service.configure(STREAM)
    dice = Dice(service)
    dice.throw(5000)
    survivor, doomed = service.start(), service.start()

    def shared():
        assert all('owned_partitions{stream="dice"} 2' in w.request("/metrics").text for w in pair)

    pair = (survivor, doomed)
    eventually(shared)
    dice.check(survivor, doomed)
    doomed.kill()
    keys = [f"d{die}" for die in range(50)]
    statuses = set()

    def whole_or_refused():
        answer = survivor.request("/v1/streams/dice/lookup", {"keys": keys})
        statuses.add(answer.status)
        assert answer.status == 200
        return answer.json["posteriors"]

    assert [p["n"] for p in eventually(whole_or_refused)] == dice.tally.sum(axis=1).tolist()
    assert statuses <= {200, 503}


def test_a_stale_write_to_the_estimates_is_repaired(service):
    service.broker.create_topic(service.topic, 2)
    service.configure(STREAM)
    dice = Dice(service)
    dice.throw(1000)
    worker = service.start()
    dice.check(worker)

    def write_stale():
        stale = [{"key": key, "value": b'{"n": 1, "version": 1}'} for key in ("d1", "d2", "ghost")]
        topic = f"{service.id}.dice.estimates"
        service.broker.produce(topic, stale, partitioner="murmur2_random")

    write_stale()
    dice.check(worker)
    worker.stop()
    write_stale()  # with nobody watching
    dice.check(service.start())
    assert service.estimates("dice")["ghost"] is None
