"""Stream-wide fits across two workers and through a crash, against `replay` of the same events."""

import json

import numpy as np
import pytest

from tests.harness.broker import eventually

STREAMS = """
[streams.dice]
topic = "TOPIC"
where = {type = "roll"}
key = "die"
outcome = "face"
categories = ["a", "b", "c"]
prior = "learn"
expected = "uniform"
drift = true
themes = 2

[streams.fading]
topic = "TOPIC"
where = {type = "roll"}
key = "die"
outcome = "face"
categories = ["a", "b", "c"]
time = "at"
half_life = "1h"

[streams.words]
topic = "TOPIC"
where = {type = "word"}
model = "open"
key = "book"
outcome = "word"

[streams.players]
topic = "TOPIC"
where = {type = "player"}
model = "allocation"
key = "class"
values = "stats"
categories = ["x", "y", "z"]
archetypes = true
"""
START = 1_600_000_000


def events():
    random = np.random.default_rng(3)
    for die in range(100):
        for face in random.choice(["a", "b", "c"], 60, p=random.dirichlet([4, 2, 2])):
            at = START + int(random.integers(20_000))
            yield {"type": "roll", "die": die, "face": face, "at": at}
    for face in "a" * 1000 + "b" * 1000:
        yield {"type": "roll", "die": "turncoat", "face": face, "at": START}
    for word in random.zipf(1.5, 3000).tolist():
        yield {"type": "word", "book": word % 5, "word": word}
    for player in range(900):
        stats = random.dirichlet(np.roll([60, 8, 8], player)).tolist()
        yield {"type": "player", "class": player % 7, "stats": stats}


def test_two_workers_agree_with_replay_before_and_after_a_crash(service, tmp_path):
    lines = list(map(json.dumps, events()))
    (file := tmp_path / "events.jsonl").write_text("\n".join(lines))
    service.broker.create_topic(service.topic, 2)
    service.configure(STREAMS)
    first, second = service.start().ready(), service.start().ready()
    service.broker.produce(service.topic, [{"value": line, "partition": 0} for line in lines])

    def replay(stream, *options):
        output = service.run("replay", "--stream", stream, *options, file).stdout
        return list(map(json.loads, output.splitlines()))

    expected = {name: replay(name, "--summary")[0] for name in ("dice", "words", "players")}
    faded, dice = replay("fading", "--at", START + 30_000), replay("dice")
    assert len(expected["players"]["archetypes"]) == 3 and expected["dice"]["flagged"]
    assert dice[-1]["drift"]["alarms"] > 0

    def agrees(worker):
        found = {summary["stream"]: summary for summary in worker.get("/v1/streams")["streams"]}
        for name, summary in expected.items():
            assert (found[name]["keys"], found[name]["n"]) == (summary["keys"], summary["n"])
            assert found[name]["prior"] == pytest.approx(summary["prior"], rel=0.02)
        assert found["dice"]["flagged"] == expected["dice"]["flagged"]
        assert len(found["dice"]["themes"]) == 2
        shares = [archetype["share"] for archetype in found["players"]["archetypes"]]
        assert shares == pytest.approx([1 / 3] * 3, abs=0.05)
        served = worker.posteriors("dice")
        for posterior in dice:
            assert served[posterior["key"]]["fairness"] == pytest.approx(posterior["fairness"])
            assert served[posterior["key"]]["drift"]["last_n"] == posterior["drift"]["last_n"]
        body = {"keys": [posterior["key"] for posterior in faded], "at": START + 30_000}
        looked_up = worker.get("/v1/streams/fading/lookup", body)["posteriors"]
        for ours, theirs in zip(looked_up, faded, strict=True):
            assert ours["counts"] == pytest.approx(theirs["counts"], rel=1e-9)
        estimates = service.estimates("dice")  # republished under the learned prior
        for key, posterior in served.items():
            assert estimates[key]["mean"] == pytest.approx(posterior["mean"], rel=1e-9)

    for worker in (first, second):
        eventually(lambda worker=worker: agrees(worker), timeout=180, pause=1)
    first.kill()
    eventually(lambda: agrees(second), timeout=180, pause=1)
