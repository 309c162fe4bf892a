import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_app.config import read_stream
from stream_app.events.decoder import Decoder
from stream_app.events.joining import Joiner
from tests.events.fates import DICE, NOW, STATS, decode, fates, fates_of, records

ROLL = {"die": "red", "face": 4}
TEXT = json.dumps(ROLL).encode()
SCHEMA = {"type": "struct", "fields": [{"field": "die", "type": "string"}]}


def wrapped(payload):
    return {"schema": SCHEMA, "payload": payload}


@pytest.mark.parametrize(
    ("event", "fate"),
    [
        (ROLL | {"unused": [{"a": None}]}, ("red", "4")),
        (json.dumps(ROLL, indent=2).encode() + b"\r\n", ("red", "4")),
        (b"\xef\xbb\xbf" + TEXT, ("red", "4")),
        (b"\0\0\0\0\7" + TEXT, ("red", "4")),
        (wrapped(ROLL), ("red", "4")),
        ({"payload": ROLL, "schema": None}, ("red", "4")),
        (ROLL | {"schema": "v2", "payload": {"face": 1}}, ("red", "4")),
        (ROLL | {"payload": {"face": 1}}, ("red", "4")),
        (wrapped(None), "skipped"),
        (wrapped("text"), "not_object"),
        (None, "skipped"),
        (b"null", "skipped"),
        (b"", "not_json"),
        (TEXT[:-1], "not_json"),
        (TEXT + TEXT, "not_json"),
        (TEXT + b"\n" + TEXT, "not_json"),
        (b'{"die": "\xff", "face": 4}', "not_json"),
        (b'{"die": "\\ud800", "face": 4}', "not_json"),
        ([ROLL], "not_object"),
        (b"\0\0\0\0\7\6red\x08", "wrong_format"),
        ({"die": "red"}, "missing_field"),
        ({"die": None, "face": 4}, "empty_field"),
        ({"die": "", "face": 4}, "empty_field"),
        ({"die": ["red"], "face": 4}, "bad_key"),
        ({"die": "é" * 512, "face": 4}, ("é" * 512, "4")),
        ({"die": "é" * 513, "face": 4}, "bad_key"),
        ({"die": 7.0, "face": 4.0}, ("7", "4")),
        ({"die": 0, "face": " 4 "}, ("0", "4")),
        ({"die": False, "face": "4"}, ("false", "4")),
        ({"die": 2**64 - 1, "face": 4}, ("18446744073709551615", "4")),
        ({"die": "red", "face": 7}, "unknown_category"),
        ({"die": "red", "face": True}, "unknown_category"),
        ({"die": "red", "face": {}}, "unknown_category"),
    ],
)
@pytest.mark.parametrize("plain", [True, False])
def test_an_event_has_the_same_fate_alone_and_in_a_crowd(event, fate, plain):
    other = {"die": 0, "face": 1} if plain else wrapped({"die": 0, "face": 1})
    assert fates(DICE, [event]) == [fate]
    crowd = [("0", "1")] * 300
    assert fates(DICE, [other] * 300 + [event] + [other] * 300) == [*crowd, fate, *crowd]


@pytest.mark.parametrize(
    "halves",
    [
        [b'{"die": "red",', b'"face": 4}'],
        [b'{"die": "red", "face": 4, "x": [{}', b"{}]}"],
        [b'{"die": "red", "face": 4, "x": "}', b'{"}'],
        [b'{"face": 4, "die": "}', b'{"}'],
    ],
)
def test_two_halves_make_no_event_even_beside_a_double_that_evens_the_count(halves):
    seen = fates(DICE, [*halves, TEXT + TEXT] + [ROLL] * 10)
    assert all(isinstance(fate, str) for fate in seen[:3])
    assert seen[3:] == [("red", "4")] * 10


def test_size_and_nesting_have_limits():
    def nested(depth):
        return TEXT[:-1] + b', "x": ' + b"[" * depth + b"]" * depth + b"}"

    events = [nested(500), nested(2_000_000), ROLL | {"x": "." * (9 << 20)}] + [ROLL] * 8
    assert fates(DICE, events)[:4] == [("red", "4"), "too_large", "too_large", ("red", "4")]


@pytest.mark.parametrize(
    ("path", "event"),
    [
        ("a.b.c", {"a": {"b": {"c": "k"}}}),
        ("a.b.c", {"a.b.c": "k", "a": {"b": {"c": "other"}}}),
        ("a.b.c", {"a": {"b.c": "k"}}),
        ("a.b.c", {"a.b": {"c": "k"}, "a": 3}),
        ("a[1].c", {"a": [0, {"c": "k"}]}),
        ("a.1.c", {"a": [0, {"c": "k"}]}),
        ("a[0][1]", {"a": [[0, "k"]]}),
        ("a[0]", {"a[0]": "k"}),
        ('say "a"\\', {'say "a"\\': "k"}),
        ("a.a.a.a.a.a.a", {"a": {"a": {"a": {"a": {"a": {"a": {"a": "k"}}}}}}}),
        ("payload.a", {"schema": {}, "payload": {"a": "k"}}),
    ],
)
def test_paths(path, event):
    events = [event | {"face": 1}, {"a": [], "face": 1}, {"a": None, "face": 1}] * 4
    expected = [("k", "1"), "missing_field", "missing_field"] * 4
    assert fates(DICE | {"key": path}, events) == expected


def test_a_key_of_several_fields_is_unambiguous():
    parts = [("a|b", "c"), ("a", "b|c"), ("a\\", 7), ("a", None), ("a" * 600, "b" * 600)]
    events = [{"x": x, "y": y, "face": 1} for x, y in parts]
    assert fates(DICE | {"key": ["x", "y"]}, events) == [
        ("a\\|b|c", "1"),
        ("a|b\\|c", "1"),
        ("a\\\\|7", "1"),
        "empty_field",
        "bad_key",
    ]
    assert fates(DICE | {"key": ["x"]}, events[:1]) == [("a|b", "1")]
    assert fates(DICE | {"key": []}, events[:1]) == [("all", "1")]


def test_record_keys_must_be_text():
    stream = {"outcome": "face", "categories": [4, 5]}
    keys = ["é".encode(), None, b"\xff", (7).to_bytes(8), b""]
    assert fates(stream, [ROLL] * 5, keys=keys) == [("é", "4")] + ["bad_key"] * 4
    assert all("`key`" in reject.detail for reject in decode(stream, [ROLL] * 5, keys).rejects)
    assert fates(stream, [ROLL]) == [("all", "4")]


def test_outcomes_match_exactly_and_then_loosely():
    stream = DICE | {"categories": ["Win", "a", "A", True]}
    seen = fates(stream, [ROLL | {"face": face} for face in (" WIN", "A", " a", True, 1)])
    assert seen == [
        ("red", "Win"),
        ("red", "A"),
        "unknown_category",
        ("red", "true"),
        "unknown_category",
    ]


def test_a_whole_number_may_be_written_with_decimals():
    stream = DICE | {"categories": [1, 2, "2.0", 10]}
    seen = fates(stream, [ROLL | {"face": face} for face in ("1.0", "1,00", "2.0", "1.5")])
    assert seen == [("red", "1"), ("red", "1"), ("red", "2.0"), "unknown_category"]


def test_open_outcomes_keep_their_case():
    stream = {"model": "open", "key": "die", "outcome": "face"}
    seen = fates(stream, [ROLL | {"face": face} for face in ("a", "A", 1, True, [], "x" * 2000)])
    assert seen == [("red", text) for text in ("a", "A", "1", "true")] + ["bad_outcome"] * 2


def test_counts():
    good, bad = [0, 2.5, "3", 1e12], [-1, 1e13, 10**400, "nan", "inf", "x", True, [1]]
    events = [ROLL | {"n": n} for n in good + bad]
    expected = [("red", "4", float(n)) for n in good] + ["bad_number"] * len(bad)
    assert fates(DICE | {"count": "n"}, events, "weight") == expected
    assert fates(DICE | {"count": "n", "drift": True}, events)[:2] == [("red", "4"), "bad_number"]


VALUES = [
    ({"a": 5, "b": 3, "c": 2}, [5, 3, 2]),
    ({"c": "2", " A": 5.5}, [5.5, 0, 2]),
    ([5, "3", 0], [5, 3, 0]),
    ({"a": 1, "d": 1}, "unknown_category"),
    ({"a": 1, "b": None}, "empty_field"),
    ({"a": True}, "bad_number"),
    ([1, -1, 1], "bad_number"),
    ([1, 2], "bad_values"),
    ([1, 2, 3, 4], "bad_values"),
    ("5,3,2", "bad_values"),
    ({}, "all_zeros"),
    ([0, 0, 0], "all_zeros"),
]


def test_values_alone_and_mixed():
    events = [{"die": "k", "stats": stats} for stats, _ in VALUES]
    expected = [fate if isinstance(fate, str) else ("k", fate) for _, fate in VALUES]
    assert fates(STATS, events) == expected
    assert [fates(STATS, [event])[0] for event in events] == expected


def test_arrays_of_an_earlier_length_are_padded():
    events = [{"die": "k", "stats": stats} for stats in ([1, 2], [1])]
    assert fates(STATS, events, earlier_lengths=[2]) == [("k", [1, 2, 0]), "bad_values"]


def test_top_level_fields_as_values():
    stream = {"key": "die", "categories": ["a", "b"]}
    events = [{"die": "k"} | more for more in ({"a": 1, "b": "2"}, {"b": 1}, {"a": None}, {})]
    assert fates(stream, events) == [("k", [1, 2]), ("k", [0, 1]), "empty_field", "all_zeros"]


def test_where_skips_before_anything_is_checked():
    stream = DICE | {"where": {"type": ["roll", 7], "meta": {"live": True}}}
    live = {"meta": {"live": True}}
    events = [ROLL | live | {"type": "roll"}, ROLL | live | {"type": 7.0}, live | {"type": "chat"}]
    events += [ROLL | {"type": "roll"}, live | {"type": "roll"}]
    assert fates(stream, events) == [("red", "4")] * 2 + ["skipped"] * 2 + ["missing_field"]


def test_record_timestamps():
    times = [5, -1, NOW + 3_600_000, NOW + 3_600_001]
    expected = [("red", "4", time) for time in (5, NOW, NOW)] + ["future_time"]
    assert fates(DICE, [ROLL] * 4, "time", times=times) == expected


def test_a_detail_names_the_field():
    (reject,) = decode(STATS, [{"die": "k", "stats": [1, "x\n" * 999, 1]}]).rejects
    assert "'stats.b'" in reject.detail and "\n" not in reject.detail


def test_slices_join_to_the_whole():
    decoder = Decoder(read_stream("s", {"model": "open", "key": "die", "outcome": "face"}))
    events = [{"die": n % 3, "face": n % 5} for n in range(40)]
    joiner = Joiner(open_outcomes=True)
    for n in range(40):
        joiner.add(decoder.decode(records(events[n::40]), NOW).batch)
    joined = joiner.finish()
    rows = zip(joined.key, joined.outcome, strict=True)
    assert [{"die": int(joined.keys[k]), "face": int(joined.labels[o])} for k, o in rows] == events


scalars = st.sampled_from([0, 1, 1.0, True, False, None, "", "1", "a", "2020-01-01", -1, 10**30])
anything = st.recursive(
    scalars | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abcd"), inner),
    max_leaves=4,
)
rows = st.fixed_dictionaries(
    {"die": scalars, "face": scalars}, optional=dict.fromkeys(["stats", "a", "b", "t"], anything)
)
changes = st.fixed_dictionaries(
    {"op": st.sampled_from("cudx"), "before": rows | scalars, "after": rows | scalars}
)
documents = (rows | changes | (rows | changes | anything).map(wrapped)).map(
    lambda event: json.dumps(event).encode()
)
damaged = st.builds(lambda a, b, cut: a[:cut] + b[cut:], documents, documents, st.integers(0, 60))
framed = documents.map(lambda value: b"\0\0\0\0\1" + value)


@settings(max_examples=60)
@given(st.lists(documents | damaged | framed | st.binary() | st.none(), min_size=8, max_size=20))
def test_no_fate_depends_on_a_neighbour(values):
    streams = [
        DICE,
        STATS,
        DICE | {"envelope": "debezium", "where": {"die": [1, "a"]}},
        STATS | {"envelope": "debezium"},
        {"model": "open", "key": ["die", "a.b"], "outcome": "face"},
        {"model": "open", "key": "a", "outcome": "b", "count": "face", "time": "t"},
        {"key": [], "categories": ["a", "b", "face"], "time": "die"},
    ]
    for stream in streams:
        decoder = Decoder(read_stream("s", stream))
        together = decoder.decode(records(values), NOW)
        alone = [decoder.decode(records([value]), NOW) for value in values]
        assert fates_of(together, len(values), "all") == [fates_of(d, 1, "all")[0] for d in alone]
        assert [r.detail for r in together.rejects] == [r.detail for d in alone for r in d.rejects]
        assert fates_of(decoder.decode(records([]), NOW), 0) == []
