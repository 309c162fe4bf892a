"""Decoding speed of each input form, against flat JSON in the same run.

python -m benchmarks.formats
"""

import gc
import json
import time
from datetime import UTC, datetime

import numpy as np

from stream_app.config import Kafka, read_stream
from stream_app.events.decoder import Decoder
from tests.events.fates import DICE, NOW, STATS, records
from tests.events.registry_stub import RegistryStub
from tests.events.serializers import as_avro, as_protobuf, avro_record

SLICE, ROUNDS, KEYS = 8000, 25, 100_000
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
    rolls = dice_events(SLICE)
    times = range(NOW - 137 * SLICE, NOW, 137)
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
        "one broken record": (DICE, spoiled(b'{"die": }', SLICE)),
        "half unknown category": (DICE, spoiled({"die": "x", "face": 9}, 2)),
        "half not JSON": (DICE, spoiled(b"nonsense", 2)),
    }


def main():
    with RegistryStub() as registry:
        kafka = Kafka(schema_registry=registry.url)
        cases = {
            name: (Decoder(read_stream("s", settings), kafka), records(events))
            for name, (settings, events) in forms(registry).items()
        }
        gc.freeze()
        gc.set_threshold(200_000)
        best = dict.fromkeys(cases, float("inf"))
        for _ in range(ROUNDS):  # in turn, so that a busy moment slows every form alike
            for name, (decoder, slice_) in cases.items():
                start = time.thread_time()
                decoded = decoder.decode(slice_, NOW)
                best[name] = min(best[name], time.thread_time() - start)
                assert len(decoded.rejects) == {"one": 1, "half": SLICE // 2}.get(
                    name.split()[0], 0
                )
                del decoded
    print("| form | bytes | ns per record | speed against flat JSON |\n|---|--:|--:|--:|")
    for name, seconds in best.items():
        size = sum(map(len, cases[name][1].values)) / SLICE
        ratio = best["flat JSON"] / seconds
        print(f"| {name} | {size:.0f} | {seconds / SLICE * 1e9:.0f} | {ratio:.2f} |")


if __name__ == "__main__":
    main()
