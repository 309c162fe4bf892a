import json
import random
import ssl
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import pytest
import trustme
from confluent_kafka.schema_registry import SchemaReference

from stream_app.config import Kafka, read_stream
from stream_app.events.decoder import Decoder
from stream_app.events.registry import RegistryUnavailable
from tests.events.fates import DICE, NOW, STATS, decode, fates, fates_of, records
from tests.events.registry_stub import RegistryStub
from tests.events.serializers import as_avro, as_json_schema, as_protobuf, avro_record

AVRO, PROTOBUF = DICE | {"format": "avro"}, DICE | {"format": "protobuf"}
ROLL = avro_record(die="string", face="int")
ROLLS = [{"die": f"d{n}", "face": n % 6 + 1} for n in range(200)]
COUNTED = [(roll["die"], str(roll["face"])) for roll in ROLLS]
STATS_PROTO = """
name: "stats.proto" package: "game" syntax: "proto3"
message_type { name: "Stats"
  field { name: "a" number: 1 type: TYPE_INT32 } field { name: "b" number: 2 type: TYPE_DOUBLE } }
"""
ROLL_PROTO = """
name: "roll.proto" package: "game" syntax: "proto3"
dependency: ["stats.proto", "google/protobuf/timestamp.proto", "google/protobuf/wrappers.proto"]
enum_type { name: "Side" value { name: "HEADS" number: 0 } value { name: "TAILS" number: 1 } }
message_type { name: "Roll"
  field { name: "die" number: 1 type: TYPE_STRING }
  field { name: "face" number: 2 type: TYPE_INT32 }
}
message_type { name: "Outer" nested_type { name: "Rich"
  field { name: "die" number: 1 type: TYPE_UINT64 }
  field { name: "side" number: 2 type: TYPE_ENUM type_name: ".game.Side" }
  field { name: "at" number: 3 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" }
  field { name: "n" number: 4 type: TYPE_MESSAGE type_name: ".google.protobuf.Int32Value" }
  field { name: "stats" number: 5 type: TYPE_MESSAGE type_name: ".game.Stats" }
  field { name: "listed" number: 6 type: TYPE_INT32 label: LABEL_REPEATED }
  field { name: "named" number: 7 type: TYPE_MESSAGE label: LABEL_REPEATED
          type_name: ".game.Outer.Rich.NamedEntry" }
  nested_type { name: "NamedEntry" options { map_entry: true }
    field { name: "key" number: 1 type: TYPE_STRING }
    field { name: "value" number: 2 type: TYPE_INT32 } }
} }
"""
PROTO = [STATS_PROTO, ROLL_PROTO]


@pytest.fixture
def registry():
    with RegistryStub() as stub:
        yield stub


def at(registry, **settings):
    return {"kafka": Kafka(schema_registry=registry.url, **settings)}


def test_avro_schemas_evolve(registry):
    later = avro_record(note=["null", "string"], face=["null", "long"], die="string")
    old = as_avro(registry, ROLL, ROLLS)
    new = as_avro(registry, later, [*ROLLS, {"die": "a", "face": None}])
    mixed = [value for pair in zip(old, new, strict=False) for value in pair]
    seen = fates(AVRO, [*mixed, new[-1], None], **at(registry))
    assert seen == [fate for fate in COUNTED for _ in "ab"] + ["empty_field", "skipped"]


@pytest.mark.parametrize(
    ("kind", "logical", "time", "expected"),
    [
        ("long", "timestamp-millis", datetime(1970, 1, 1, 0, 0, 5, tzinfo=UTC), 5000),
        ("long", "timestamp-micros", datetime(1969, 12, 31, tzinfo=UTC), -86_400_000),
        ("long", "local-timestamp-millis", 7, 7),
        ("int", "date", date(1970, 1, 3), 172_800_000),
    ],
)
def test_avro_enums_and_logical_types(registry, kind, logical, time, expected):
    schema = avro_record(
        die={"type": "string", "logicalType": "uuid"},
        face={"type": "enum", "name": "Side", "symbols": ["HEADS", "TAILS"]},
        n={"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 2},
        t=["null", {"type": kind, "logicalType": logical}],
    )
    event = {"die": UUID(int=7), "face": "TAILS", "n": Decimal("2.50"), "t": time}
    stream = AVRO | {"categories": ["heads", "tails"], "count": "n", "time": "t"}
    seen = fates(stream, as_avro(registry, schema, [event] * 9), "all", **at(registry))
    assert seen == [(str(UUID(int=7)), "tails", 2.5, expected)] * 9


def test_debezium_in_avro_with_a_referenced_row(registry):
    registry.register("row", {"schema": json.dumps(ROLL)})
    row = ["null", "game.Roll"]
    schema = avro_record("Envelope", before=row, after=row, op="string")
    change = {"op": "u", "before": ROLLS[0], "after": ROLLS[1]}
    values = as_avro(registry, schema, [change] * 9, [SchemaReference("game.Roll", "row", 1)])
    seen = fates(AVRO | {"envelope": "debezium"}, values, "weight", **at(registry))
    assert seen == [[("d0", "1", -1), ("d1", "2", 1)]] * 9


def test_avro_that_nests_or_repeats_without_end_is_refused(registry):
    chain = avro_record(die="string", face="int", next=["null", "Roll"])
    (short,) = as_avro(registry, chain, [ROLLS[0] | {"next": None}])
    short = short[:-1] + b"\2\2a\2" * 60 + b"\0"
    deep = short[:5] + b"\2a\2\2" * 1_000_000 + b"\2a\2\0"
    nulls = avro_record(die="string", face="int", none={"type": "array", "items": "null"})
    (empty,) = as_avro(registry, nulls, [ROLLS[0] | {"none": []}])
    endless = empty[:-1] + b"\xfe" + b"\xff" * 7 + b"\x7f\0"
    seen = fates(AVRO, [short, deep, empty, endless], **at(registry))
    assert seen == [COUNTED[0], "undecodable"] * 2


def test_protobuf_types(registry):
    event = {"die": 2**64 - 1, "at": {"seconds": -1, "nanos": 5_000_000}, "n": {"value": 2}}
    event |= {"stats": {"b": 1.5}, "listed": [1, 2, 3], "named": {"c": 4}}
    values = as_protobuf(registry, PROTO, "game.Outer.Rich", [event, {"side": "TAILS"}])
    key, settings = "18446744073709551615", at(registry)
    coin = PROTOBUF | {"outcome": "side", "categories": ["heads", "tails"]}
    assert fates(coin, values, **settings) == [(key, "heads"), ("0", "tails")]
    timed = coin | {"count": "n", "time": "at"}
    assert fates(timed, values, "all", **settings) == [(key, "heads", 2, -995), "empty_field"]
    assert fates(coin | {"key": "stats.b"}, values, **settings) == [
        ("1.5", "heads"),
        "missing_field",
    ]
    for field, expected in [("stats", [0, 1.5, 0]), ("listed", [1, 2, 3]), ("named", [0, 0, 4])]:
        stream = STATS | {"format": "protobuf", "values": field}
        assert fates(stream, values, **settings)[0] == (key, expected)


def test_protobuf_schemas_evolve(registry):
    later = ROLL_PROTO.replace(
        "TYPE_STRING }", 'TYPE_STRING } field { name: "x" number: 9 type: TYPE_BOOL }', 1
    )
    values = as_protobuf(registry, PROTO, "game.Roll", ROLLS)
    values += as_protobuf(registry, [STATS_PROTO, later], "game.Roll", [ROLLS[0] | {"x": True}])
    assert values[0][:5] != values[-1][:5]
    assert fates(PROTOBUF, values, **at(registry)) == [*COUNTED, COUNTED[0]]


def test_json_schema_needs_no_registry(registry):
    values = as_json_schema(registry, {"title": "Roll", "type": "object"}, ROLLS)
    assert fates(DICE, values) == COUNTED


def test_the_wrong_format_names_the_right_one(registry):
    values = [*as_protobuf(registry, PROTO, "game.Roll", ROLLS[:1]), ROLLS[0]]
    rejects = decode(AVRO, values, **at(registry)).rejects
    assert [reject.reason for reject in rejects] == ["wrong_format"] * 2
    assert '"protobuf"' in rejects[0].detail and '"json"' in rejects[1].detail


@pytest.mark.parametrize("stream", [AVRO, PROTOBUF])
def test_damaged_records_cost_only_themselves(registry, stream):
    draw = random.Random(5)
    if stream is AVRO:
        clean = as_avro(registry, ROLL, ROLLS)
    else:
        clean = as_protobuf(registry, PROTO, "game.Roll", ROLLS)
    decoder, seen = Decoder(read_stream("s", stream), **at(registry)), set()
    for _ in range(300):
        values = clean[:10]
        for position in draw.sample(range(10), draw.randint(1, 2)):
            value, cut = values[position], draw.randint(5, len(values[position]))
            noise = draw.choice([b"", b"\0", b"\2", draw.randbytes(3)])
            values[position] = value[:cut] + noise + value[cut + draw.randint(0, 3) :]
        alone = [fates_of(decoder.decode(records([value]), NOW), 1)[0] for value in values]
        assert fates_of(decoder.decode(records(values), NOW), 10) == alone
        seen.update(alone)
    assert {"undecodable", *COUNTED[:10]} <= seen


def test_a_flood_of_unknown_ids_makes_few_requests(registry):
    good = as_avro(registry, ROLL, ROLLS[:1])
    decoder = Decoder(read_stream("s", AVRO), **at(registry))
    many = [b"\0" + number.to_bytes(4) + b"x" for number in range(100, 5100)]
    for values in (many, many, [b"\0\0\1\0\0x"] * 9, [b"\0\0\1\0\0x"]):
        seen = fates_of(decoder.decode(records(good + values), NOW), len(values) + 1)
        assert seen == [COUNTED[0]] + ["unknown_schema"] * len(values)
    assert len(registry.requests) == 4  # two pages of the listing, the good id, the repeated one


@pytest.mark.parametrize("status", [500, 429, 403, 404, 200])
def test_a_failing_registry_rejects_nothing(registry, status):
    values = records(as_avro(registry, ROLL, ROLLS))
    decoder = Decoder(read_stream("s", AVRO), **at(registry))
    registry.answer = (status, ())
    with pytest.raises(RegistryUnavailable, match=str(status)):
        decoder.decode(values, NOW)
    registry.answer = None
    assert fates_of(decoder.decode(values, NOW), len(ROLLS)) == COUNTED


def test_a_redirect_is_not_followed(registry):
    values = as_avro(registry, ROLL, ROLLS)
    with RegistryStub() as other:
        registry.answer = (307, [("Location", f"{other.url}/schemas/ids/1")])
        with pytest.raises(RegistryUnavailable):
            decode(AVRO, values, **at(registry, schema_registry_password="secret"))
        assert other.requests == []


def test_tls_and_basic_auth(registry, tmp_path):
    values = as_avro(registry, ROLL, ROLLS)
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    trusted = {"schema_registry_ca_file": str(tmp_path / "ca.pem")}
    login = {"schema_registry_username": "ann", "schema_registry_password": "secret"}
    with RegistryStub(tls) as guarded:
        guarded.schemas, guarded.authorization = registry.schemas, "Basic YW5uOnNlY3JldA=="
        assert fates(AVRO, values, **at(guarded, **trusted, **login)) == COUNTED
        with pytest.raises(RegistryUnavailable, match="schema_registry_ca_file"):
            decode(AVRO, values, **at(guarded, **login))
        guarded.url = guarded.url.replace("//", "//ann:hunter2@")
        with pytest.raises(RegistryUnavailable, match="401") as error:
            decode(AVRO, values, **at(guarded, **trusted))
        assert "hunter2" not in str(error.value)
