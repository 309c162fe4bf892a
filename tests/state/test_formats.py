"""Stored state must open in every later release. The samples are never rewritten.

`python -m tests.state.test_formats` writes the samples of a new format.
"""

import json
from pathlib import Path

import msgspec
import numpy as np
import pytest

from stream_app.config import read_stream
from stream_app.events.batch import Records
from stream_app.events.decoder import Decoder
from stream_app.state import fits
from stream_app.state.errors import Unreadable
from stream_app.state.manifest import Input, Manifest, Start
from stream_app.state.packing import FORMAT, store
from stream_app.state.partition import Partition
from stream_app.state.records import Expire, Fit, Origin, Rejected
from stream_app.state.routing import split
from stream_app.state.snapshot import Shelf, chunks
from stream_app.worker.progress import read_entries

FOLDER = Path(__file__).with_name("formats")
ABC = {"key": "k", "categories": ["a", "b", "c"]}
STREAMS = {
    "categorical": ABC
    | {"outcome": "o", "prior": "learn", "expected": "uniform", "drift": True, "themes": 2},
    "fading": ABC | {"outcome": "o", "half_life": "1s"},
    "allocation": ABC | {"model": "allocation", "values": "v", "archetypes": True},
    "open": {"model": "open", "key": "k", "outcome": "o"},
}
# Key i has the outcome `a` i + 1 times and `b` once, all at second i.
EVENTS = [
    (i * 1000, {"k": f"k{i}", "o": outcome, "v": {outcome: 5}})
    for i in range(30)
    for outcome in "a" * (i + 1) + "b"
]


def write_sample(name):
    stream = read_stream(name, STREAMS[name])
    inputs = {"t": Input("id", (Start(7, 0),))}
    manifest = Manifest(
        revision=1,
        base=100,
        partitions=1,
        batches_id=None,
        stream=stream,
        inputs=inputs,
        widths=(3,),
    )
    times, events = zip(*EVENTS, strict=True)
    records = Records(list(map(msgspec.json.encode, events)), None, np.array(times))
    batch = Decoder(stream).decode(records, 10**6).batch
    origins, zeros = [Origin("t", 0, 7, 0)], np.zeros(len(events), np.uint8)
    log = [store(manifest), *split(batch, origins, zeros, np.arange(len(events)), 0, 1)[0]]
    log += [store(Rejected(origins, zeros[:1], np.array([999]), ["not_json"], zeros[:1]))]
    log += [store(Expire(1000))]
    for wanted in fits.wanted(stream):
        evidence = [folded(log).posteriors.evidence(wanted)]
        log.append(store(Fit(wanted, 1, fits.fit(stream, wanted, evidence, None))))
    partition = folded(log)
    sample = {
        "batches": log,
        "checkpoints": chunks(partition.snapshot(), size=1000),
        "answers": json.dumps(answers(partition)),
    }
    with (FOLDER / f"{FORMAT}-{name}.msgpack").open("xb") as file:
        file.write(msgspec.msgpack.encode(sample))


def folded(log):
    partition = Partition.first(0, log[0])
    for offset, value in enumerate(log[1:], 1):
        partition.apply(offset, value)
    return partition


def answers(partition):
    posteriors = partition.posteriors
    return [*posteriors.posteriors(["k1", "k29"]), posteriors.summary(partition.dead_letters)]


def assert_still_holds(now, then):
    """Later releases may add fields."""
    if isinstance(then, dict | list):
        for place, value in then.items() if isinstance(then, dict) else enumerate(then):
            assert_still_holds(now[place], value)
    else:
        assert now == (pytest.approx(then, rel=1e-6) if isinstance(then, float) else then)


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
@pytest.mark.parametrize("name", STREAMS)
def test_a_stored_log_and_its_snapshot_open_whole(version, name):
    sample = msgspec.msgpack.decode((FOLDER / f"{version}-{name}.msgpack").read_bytes())
    shelf = Shelf()
    for record in sample["checkpoints"].items():
        shelf.add(*record)
    for partition in (folded(sample["batches"]), shelf.newest()[0]):
        partition.apply(partition.next_offset, sample["batches"][1])  # known to be a duplicate
        keys = [f"k{i}" for i in range(1, 30)]
        assert partition.posteriors.keys == keys
        for i, posterior in enumerate(partition.posteriors.posteriors(keys), 1):
            assert [posterior["counts"][outcome] for outcome in "ab"] == pytest.approx([i + 1, 1])
        assert partition.dead_letters == {"not_json": 1}
        assert_still_holds(answers(partition), json.loads(sample["answers"]))


def test_a_stored_commit_opens():
    assert read_entries('{"dice":[1767225600000,42]}') == {"dice": Start(1767225600000, 42)}
    assert read_entries("") == {}


@pytest.mark.parametrize("stored", [b"", b"\x02later", b"\x01damaged", store({"type": "new"})])
def test_what_cannot_be_read_is_never_guessed_at(stored):
    with pytest.raises(Unreadable):
        Partition.first(0, stored)


if __name__ == "__main__":
    for stream_name in STREAMS:
        write_sample(stream_name)
