"""The cost of each input form, against flat JSON in the same run: `python -m benchmarks.formats`.

It is the processor time of the worker's own code, in process, from uncompressed record batches to
folded state and dead letters. The network and the estimates, which no form changes, are left out.
"""

import gc
import json
import struct
import time
from datetime import UTC, datetime
from itertools import repeat
from statistics import median

import numpy as np

from stream_app.config import Kafka, read_stream
from stream_app.events.decoder import Decoder
from stream_app.kafka.records import Address, Fetch, encode
from stream_app.state.manifest import Manifest
from stream_app.state.partition import Partition
from stream_app.worker.parcels import parcels
from tests.events.fates import DICE, STATS, records
from tests.events.registry_stub import RegistryStub
from tests.events.serializers import as_avro, as_protobuf, avro_record

EVENTS, ROUNDS, KEYS = 64_000, 9, 100_000
NOW = 1_767_225_600_000
FIELDS = [
    {"type": "string", "optional": False, "field": "die"},
    {"type": "int32", "optional": False, "field": "face"},
]
ROW = {"type": "struct", "fields": FIELDS, "optional": False, "name": "game.rolls"}
SOURCE = {
    "version": "3.0.0.Final", "connector": "postgresql", "name": "game", "ts_ms": NOW,
    "snapshot": "false", "db": "game", "schema": "public", "table": "rolls", "txId": 555,
    "lsn": 24023128,
}  # fmt: skip
PROTO = """name: "roll.proto" syntax: "proto3" message_type { name: "Roll"
field { name: "die" number: 1 type: TYPE_STRING } field { name: "face" number: 2 type: TYPE_INT32 }
}"""


def dice_events(count):
    """Rolls of 100,000 dice, whose popularity follows Zipf's law."""
    draw = np.random.default_rng(0)
    weights = 1 / np.arange(1, KEYS + 1)
    dice = draw.choice(KEYS, count, p=weights / weights.sum()).tolist()
    faces = draw.integers(1, 7, count).tolist()
    return [{"die": f"die-{die}", "face": face} for die, face in zip(dice, faces, strict=True)]


def forms(registry):
    rolls = dice_events(EVENTS)
    times = range(NOW - 137 * EVENTS, NOW, 137)
    timed = [roll | {"t": at} for roll, at in zip(rolls, times, strict=True)]
    builds = [{"die": roll["die"], "stats": [roll["face"], 3, 7 - roll["face"]]} for roll in rolls]
    inserts = [{"before": None, "after": roll, "source": SOURCE, "op": "c"} for roll in rolls]
    updates = [c | {"op": "u", "before": c["after"] | {"face": 1}} for c in inserts]
    source = [{"type": "string", "optional": True, "field": name} for name in SOURCE]
    envelope = {"type": "struct", "fields": [ROW, ROW, {"type": "struct", "fields": source}]}
    changes = DICE | {"envelope": "debezium"}

    def spelled(at):
        return datetime.fromtimestamp(at / 1000, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"

    def spoiled(bad, every):
        return [bad if n % every == 1 else roll for n, roll in enumerate(rolls)]

    return {
        "flat JSON": (DICE, rolls),
        "10 unused fields": (DICE, [roll | SOURCE for roll in rolls]),
        "nested": (DICE | {"key": "a.die", "outcome": "a.face"}, [{"a": roll} for roll in rolls]),
        "array index": (DICE | {"outcome": "face[0]"}, [r | {"face": [r["face"]]} for r in rolls]),
        "numbers as strings": (
            DICE | {"count": "n"},
            [roll | {"face": str(roll["face"]), "n": "2"} for roll in rolls],
        ),
        "64-bit ids": (DICE, [roll | {"die": 2**62 + int(roll["die"][4:])} for roll in rolls]),
        "where": (DICE | {"where": {"is": "roll"}}, [roll | {"is": "roll"} for roll in rolls]),
        "epoch time": (DICE | {"time": "t"}, timed),
        "RFC 3339 time": (DICE | {"time": "t"}, [r | {"t": spelled(r["t"])} for r in timed]),
        "allocation, array": (STATS, builds),
        "allocation, object": (
            STATS,
            [b | {"stats": dict(zip("abc", b["stats"], strict=True))} for b in builds],
        ),
        "Connect wrapper": (DICE, [{"schema": ROW, "payload": roll} for roll in rolls]),
        "Debezium insert": (changes, inserts),
        "Debezium update": (changes, updates),
        "Debezium insert, wrapped": (
            changes,
            [{"schema": envelope, "payload": c} for c in inserts],
        ),
        "JSON Schema": (DICE, [b"\0\0\0\0\1" + json.dumps(roll).encode() for roll in rolls]),
        "Avro": (
            DICE | {"format": "avro"},
            as_avro(registry, avro_record(die="string", face="int"), rolls),
        ),
        "Protobuf": (DICE | {"format": "protobuf"}, as_protobuf(registry, [PROTO], "Roll", rolls)),
        "one broken record": (DICE, spoiled(b'{"die": }', EVENTS)),
        "half unknown category": (DICE, spoiled({"die": "x", "face": 9}, 2)),
        "half not JSON": (DICE, spoiled(b"nonsense", 2)),
    }


def work(stream, kafka, events):
    """What a worker does with these events, from record batches to folded state."""
    address, data, offset = Address("rolls", 0), b"", 0
    values = records(events).values
    for batch in encode(repeat(None), values, NOW):
        data += struct.pack(">q", offset) + batch.data[8:]
        offset += batch.records
    decoder = Decoder(stream, kafka)
    manifest = Manifest(
        revision=1, base=0, partitions=16, batches_id=None, stream=stream, inputs={}, widths=()
    )

    def run():
        partitions = [Partition(manifest, 1) for _ in range(manifest.partitions)]
        for parcel in parcels([Fetch.parse(address, 0, offset, data, [])], decoder, manifest):
            for number, stored in parcel.batches.items():
                for value in stored:
                    partitions[number].apply(partitions[number].next_offset, value)
        return partitions[0].dead_letters.total()

    return run, sum(map(len, values)) / len(values)


def main():
    with RegistryStub() as registry:
        kafka = Kafka(schema_registry=registry.url)
        cases = {
            name: work(read_stream("s", settings), kafka, events)
            for name, (settings, events) in forms(registry).items()
        }
        gc.freeze()
        gc.set_threshold(100_000, 20, 50)
        seconds = {name: [] for name in cases}
        for _ in range(ROUNDS):  # in turn, so that a busy moment slows every form alike
            for name, (run, _) in cases.items():
                start = time.thread_time()
                rejected = run()
                seconds[name].append(time.thread_time() - start)
                assert rejected == {"one": 1, "half": EVENTS // 2}.get(name.split()[0], 0)
    print("| form | bytes | ns per record | speed against flat JSON |\n|---|--:|--:|--:|")
    for name, (_, size) in cases.items():
        cost = median(seconds[name])
        ratio = median(seconds["flat JSON"]) / cost
        print(f"| {name} | {size:.0f} | {cost / EVENTS * 1e9:.0f} | {ratio:.2f} |")


if __name__ == "__main__":
    main()
