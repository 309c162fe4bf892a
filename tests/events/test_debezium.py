import random
from collections import Counter

import pytest

from tests.events.fates import DICE, STATS, decode, fates

STREAM = DICE | {"envelope": "debezium"}


def change(op, before=None, after=None):
    images = [image and {"die": image[0], "face": image[1]} for image in (before, after)]
    return {"before": images[0], "after": images[1], "source": {"db": "game"}, "op": op}


@pytest.mark.parametrize(
    ("event", "fate"),
    [
        (change("r", after=("a", 1)), ("a", "1", 1)),
        (change("c", after=("a", 1)), ("a", "1", 1)),
        (change("u", ("a", 1), ("b", 2)), [("a", "1", -1), ("b", "2", 1)]),
        (change("d", ("a", 1)), ("a", "1", -1)),
        (change("u", ("a", 1), ("a", 1)), "skipped"),
        (change("u", ("a", 9), ("a", 1)), ("a", "1", 1)),
        (change("u", ("a", 1), ("a", 9)), [("a", "1", -1), "unknown_category"]),
        (change("u", ("a", 8), ("a", 9)), "unknown_category"),
        (change("d", ("a", 9)), "skipped"),
        (change("u", None, ("a", 1)), "no_before_image"),
        (change("u", after=("a", 1)) | {"before": {"die": "a"}}, "no_before_image"),
        (change("d"), "no_before_image"),
        (change("d", ("a", None)), "no_before_image"),
        (change("c"), "bad_envelope"),
        (change("t"), "bad_envelope"),
        (change("m"), "skipped"),
        ({"die": "a", "face": 1}, "bad_envelope"),
    ],
)
def test_changes_bare_and_wrapped(event, fate):
    assert fates(STREAM, [event], "weight") == [fate]
    wrapped = {"schema": {"type": "struct"}, "payload": event}
    assert fates(STREAM, [wrapped, None] * 8, "weight") == [fate, "skipped"] * 8


def test_with_no_key_set_both_rows_of_a_change_take_the_records_key():
    stream = {name: value for name, value in STREAM.items() if name != "key"}
    events = [change("m"), change("u", ("a", 1), ("b", 2)), change("c", after=("a", 3))]
    seen = fates(stream, events, "weight", keys=[b"x", b"y", b"z"])
    assert seen == ["skipped", [("y", "1", -1), ("y", "2", 1)], ("z", "3", 1)]


def test_a_missing_old_row_names_the_database_setting():
    (reject,) = decode(STREAM, [change("u", None, ("a", 1))]).rejects
    assert "REPLICA IDENTITY FULL" in reject.detail


def test_where_does_not_hide_a_delete_that_lacks_its_row():
    stream = STREAM | {"where": {"kind": "d6"}}
    events = [change("d", ("a", None)), change("d", ("a", 1))]
    assert fates(stream, events) == ["no_before_image", "skipped"]


def test_a_respec_with_a_count():
    old, new = ({"die": "k", "stats": stats, "n": 2} for stats in ([1, 0, 0], [0, 1, 0]))
    stream = STATS | {"envelope": "debezium", "count": "n"}
    seen = fates(stream, [{"op": "u", "before": old, "after": new}], "weight")
    assert seen == [[("k", [1, 0, 0], -2), ("k", [0, 1, 0], 2)]]


def test_a_history_of_changes_adds_up_to_the_final_table():
    draw, table, events = random.Random(1), {}, []
    for _ in range(3000):
        row = draw.randrange(100)
        before = table.pop(row, None)
        if before is None or draw.random() < 0.8:
            face = draw.choice([1, 2, 3, 9, None])
            table[row] = {"die": draw.choice("ab"), "face": face, "live": draw.random() < 0.7}
        op = "c" if before is None else "u" if row in table else "d"
        events.append({"op": op, "before": before, "after": table.get(row)})
    batch = decode(STREAM | {"where": {"live": True}}, events).batch
    counts = Counter()
    for key, outcome, weight in zip(batch.key, batch.outcome, batch.weight, strict=True):
        counts[batch.keys[key], outcome + 1] += weight
        assert counts[batch.keys[key], outcome + 1] >= 0
    valid = [row for row in table.values() if row["live"] and row["face"] in (1, 2, 3)]
    assert counts == Counter((row["die"], row["face"]) for row in valid)
