"""The main job, through Kafka's protocol."""

import json
import time

import pytest
from aiokafka.partitioner import murmur2

from tests.harness.broker import eventually
from tests.harness.dice import STREAM, Dice


@pytest.fixture
def dice(service):
    service.broker.create_topic(service.topic, 3)
    service.configure(STREAM)
    return Dice(service)


def test_every_codec_is_counted_and_a_restart_carries_on(service, dice):
    for codec in ("none", "gzip", "snappy", "lz4", "zstd"):
        dice.throw(1000, compression_type=codec)
    worker = service.start()
    dice.check(worker)
    before = worker.posteriors("dice")
    worker.stop()
    assert len(worker.log.splitlines()) < 8
    worker = service.start().ready()
    assert worker.posteriors("dice") == before
    dice.throw(500)
    dice.check(worker)

    topic = f"{service.id}.dice.estimates"
    size = service.broker.partitions(topic)
    for message in service.broker.read(topic):
        assert message.partition() == (murmur2(message.key()) & 0x7FFFFFFF) % size


def test_a_bad_record_is_one_dead_letter_and_its_neighbours_count(service, dice):
    bad = {
        b"\xff{": "not_json",
        b'{"die": "d1"}': "missing_field",
        b'{"die": "d1", "face": 7}': "unknown_category",
        b"x" * 999_000: "not_json",
    }
    records = []
    for value in [*bad, None]:
        records += [{"value": good, "partition": 1} for good in dice.throws(10)]
        records.append({"key": b"\x00k", "value": value, "partition": 1})
    service.broker.produce(service.topic, records)
    worker = service.start()
    dice.check(worker)

    letters = service.broker.read(f"{service.id}.dice.dead-letters")
    assert len(letters) == 4
    for place, (letter, (value, reason)) in enumerate(zip(letters, bad.items(), strict=True)):
        headers = {name: text.decode() for name, text in letter.headers()}
        assert (headers["reason"], headers["topic"]) == (reason, service.topic)
        assert (headers["partition"], headers["offset"]) == ("1", str(10 + 11 * place))
        assert letter.key() == b"\x00k"
        assert ("truncated" in headers) == (len(value) > 1000) == (letter.value() != value)
        assert value.startswith(letter.value())
    assert "face" in dict(letters[1].headers())["detail"].decode()
    worker.kill()
    assert service.start().counted("dice", 50)["dead_letters"] == 4


def test_several_streams_and_topics(service, dice):
    second = f"{service.topic}-2"
    service.broker.create_topic(second, 5)
    service.configure(
        STREAM.replace('"TOPIC"', '["TOPIC", "TOPIC-2"]')
        + '[streams.all]\ntopic = "TOPIC"\nkey = []\noutcome = "face"\nmodel = "open"\n'
        + '[streams.late]\ntopic = "TOPIC-2"\nkey = "face"\noutcome = "die"\nmodel = "open"\n'
        + 'start = "latest"\n'
    )
    dice.throw(700)
    faces = dice.tally.sum(axis=0).tolist()
    dice.throw(300, topic=second)
    worker = service.start().ready()
    worker.kill()  # where `latest` was is already stored
    dice.throw(40, topic=second)
    worker = service.start()
    dice.check(worker)
    worker.counted("all", 700)
    worker.counted("late", 40)
    counts = worker.get("/v1/streams/all/keys/all")["counts"]
    assert [counts[str(face)] for face in range(1, 7)] == faces


REFERENCE = {
    "dnd_characters.csv": 'model = "allocation"\nkey = "class"\ntime = "date"\n'
    'categories = ["Str", "Dex", "Con", "Int", "Wis", "Cha"]',
    "football_goals.csv": 'key = "team"\noutcome = "kind"\ntime = "date"\n'
    'categories = ["open play", "penalty", "own goal"]',
    "arctic_lake.csv": 'model = "allocation"\ncategories = ["sand", "silt", "clay"]',
}


def test_public_data_gives_the_same_posteriors_sent_or_replayed(service, reference_data):
    names = {file.split("_")[0]: file for file in REFERENCE}
    service.configure(
        "".join(f'[streams.{n}]\ntopic = "TOPIC-{n}"\n{REFERENCE[f]}\n' for n, f in names.items())
    )
    for name, file in names.items():
        service.broker.create_topic(f"{service.topic}-{name}", 3)
        assert service.run("send", "--stream", name, reference_data / file).returncode == 0
    worker, served = service.start(), {}
    for name, file in names.items():
        lines = service.run("replay", "--stream", name, reference_data / file).stdout.splitlines()
        replayed = {posterior["key"]: posterior for posterior in map(json.loads, lines)}
        worker.counted(name, sum(posterior["n"] for posterior in replayed.values()))
        served[name] = worker.posteriors(name)
        assert list(served[name]) == list(replayed)
        for key, posterior in replayed.items():
            for field in ("n", "alpha", "mean", "sd"):
                assert served[name][key][field] == pytest.approx(posterior[field], rel=1e-6)

    wizard = served["dnd"]["Wizard"]
    assert (len(served["dnd"]), wizard["n"]) == (159, 541)
    assert (wizard["mean"]["Int"], wizard["sd"]["Int"]) == pytest.approx(
        (0.217459, 0.001265), abs=1e-6
    )
    assert len(served["football"]) == 220
    assert list(served["football"]["Brazil"]["counts"].values()) == [998, 69, 18]
    alpha = served["arctic"]["all"]["population"]["alpha"]
    assert list(alpha.values()) == pytest.approx([1.02120, 2.31838, 1.29867], abs=1e-4)


def test_an_idle_key_is_dropped_with_a_tombstone_and_stays_dropped(service, dice):
    service.configure(STREAM + 'time = "at"\nttl = "10s"\n')
    now = time.time()
    old = [b'{"die": "old", "face": 1, "at": %d}' % (now - 3600)] * 3
    service.broker.produce(service.topic, old)
    worker = service.start()

    def dropped():
        assert service.estimates("dice") == {"old": None}

    worker.ready()
    eventually(dropped)
    worker.kill()
    assert service.start().counted("dice", 0)["keys"] == 0


def test_a_debezium_update_moves_an_observation_between_keys(service, dice):
    service.configure(STREAM + 'envelope = "debezium"\n')
    rows = [{"die": f"d{die}", "face": 1} for die in range(20)]
    changes = [{"op": "c", "before": None, "after": row} for row in rows]
    changes += [{"op": "u", "before": row, "after": {"die": "new", "face": 2}} for row in rows[:15]]
    changes += [{"op": "d", "before": rows[19], "after": None}]
    service.broker.produce(
        service.topic, [{"value": json.dumps(c), "partition": 0} for c in changes]
    )
    worker = service.start()

    def moved():  # the total alone would not do: it can be 19 on the way too
        counted = {key: p["n"] for key, p in worker.posteriors("dice").items() if p["n"]}
        assert counted == {"d15": 1, "d16": 1, "d17": 1, "d18": 1, "new": 15}

    eventually(moved)
