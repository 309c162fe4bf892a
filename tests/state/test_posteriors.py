import json
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from stream_app.state.estimates import MAX_BYTES
from stream_app.state.totals import CONCENTRATION_BOUNDS
from tests.models.streams import batch, folded, one, stream


def holding(keys, time=0):
    return folded(stream(), batch(keys, [0] * len(keys), time))


def test_an_estimate_has_the_documented_shape():
    posteriors = folded(stream())
    posteriors.fold(batch("red", [0, 0, 2], [5, 9, 7]), 812)
    assert posteriors.take_changes(9)[1] == [
        b'{"stream":"test","key":"red","n":3,"concentration":6.0,"version":812,"time":9,'
        b'"mean":{"a":0.5,"b":0.16666666666666666,"c":0.3333333333333333}}'
    ]
    assert not posteriors.changed and posteriors.take_changes(9) == ([], [])


def test_any_text_is_a_key_or_a_category():
    odd = ['"', "a\\b", "line\nbreak", "é\u2028"]
    for labels in (odd, ["%s", "é\u2028", "class", "1"]):
        posteriors = folded(stream(categories=labels), batch(odd, range(4), labels=labels))
        estimates = [json.loads(value) for value in posteriors.take_changes(9)[1]]
        assert [(each["key"], list(each["mean"])) for each in estimates] == [
            (k, labels) for k in odd
        ]


def test_an_estimate_too_large_to_send_sums_its_smallest_shares():
    labels = [f"{index:0256}" for index in range(10_000)]
    posteriors = folded(stream(categories=labels), batch("k", [9999], labels=labels))
    (value,) = posteriors.take_changes(1)[1]
    estimate = json.loads(value)
    assert len(value) < MAX_BYTES and estimate["mean"][labels[-1]] == 2 / 10_001
    assert sum(estimate["mean"].values()) + estimate["other"] == pytest.approx(1)


def test_keys_without_rows_are_not_made_and_narrow_columns_do_not_overflow():
    whole = batch(range(250), [2] * 250)
    whole.key, whole.outcome = whole.key.astype(np.uint8), whole.outcome.astype(np.uint8)
    posteriors = folded(stream(), whole.take(slice(10, None)))
    assert len(posteriors) == 240 and one(posteriors, "0")["time"] is None
    assert one(posteriors, "249")["counts"] == {"a": 0, "b": 0, "c": 1}


def test_events_go_before_a_new_prior_and_each_key_goes_once():
    posteriors = holding(list("pqrs"))
    posteriors.take_changes(9)
    posteriors.reconfigure(stream(prior=2), 5)
    posteriors.fold(batch("r", [0]), 6)
    posteriors.fold(batch("r", [0]), 7)
    assert posteriors.changed == 4
    keys, values = posteriors.take_changes(9)
    assert keys == list("rpqs") and [json.loads(v)["version"] for v in values] == [7, 5, 5, 5]
    assert one(posteriors, "absent")["version"] == 0


def test_no_key_starves_under_a_backlog():
    posteriors = holding(range(60), time=range(60))
    posteriors.take_changes(60)
    posteriors.expire(10)
    published = set()
    for version in range(3, 200):
        posteriors.reconfigure(stream(prior=version), version)
        posteriors.fold(batch(range(30, 50), [0] * 20, 99), version)
        keys, _ = posteriors.take_changes(5)
        assert len(set(keys)) == 5
        published.update(keys)
    assert published == set(map(str, range(60)))


def test_a_reader_of_estimates_ends_with_the_current_state():
    rng, posteriors, reader = np.random.default_rng(0), folded(stream()), {}

    def read(limit):
        keys, values = posteriors.take_changes(limit)
        assert len(set(keys)) == len(keys) <= limit
        reader.update(zip(keys, values, strict=True))

    for version in range(1, 1500):
        match rng.integers(12):
            case 0:
                posteriors.expire(version - 30)
            case 1:
                posteriors.reconfigure(stream(prior=version), version)
            case 2:
                posteriors.touch(map(str, rng.integers(50, size=3)))
            case 3:
                posteriors = type(posteriors).load(posteriors.stream, posteriors.dump())
            case 4 | 5 | 6:
                posteriors.fold(batch(rng.integers(40, size=4), [0, 1, 2, 0], version), version)
            case _:
                read(int(rng.integers(1, 4)))
    waiting = posteriors.changed
    read(waiting)
    assert posteriors.changed == 0 and posteriors.take_changes(99) == ([], [])
    posteriors.touch(posteriors.keys)
    current = dict(zip(*posteriors.take_changes(99), strict=True))
    assert {key: value for key, value in reader.items() if value} == current


def test_settings_that_move_no_mean_publish_nothing():
    posteriors = holding(["k"])
    posteriors.take_changes(9)
    posteriors.reconfigure(stream(expected="uniform", drift=True, themes=2, ttl="1h"), 2)
    assert not posteriors.changed and {"fairness", "drift", "themes"} <= one(posteriors).keys()
    posteriors.reconfigure(stream(), 3)
    assert one(posteriors) == one(holding(["k"]))


@pytest.mark.parametrize(
    "settings",
    [{"drift": True, "expected": "uniform"}, {"model": "allocation", "archetypes": True}],
)
def test_an_added_category_keeps_the_counts_and_accepts_older_batches(settings):
    posteriors = folded(stream(**settings), batch("k", [[1, 0, 0]] * 30))
    posteriors.reconfigure(stream(**settings, categories=list("abcd")), 2)
    posteriors.fold(batch("k", [[0, 1, 0]] * 30), 3)
    posteriors.fold(batch("k", [[0, 0, 0, 1]], labels=list("abcd")), 4)
    posteriors.refit()
    assert one(posteriors)["counts"] == {"a": 30, "b": 30, "c": 0, "d": 1}


def test_expiry_leaves_tombstones_except_for_keys_that_return():
    posteriors = holding(list("pqr"), time=[1, 2, 3])
    assert (posteriors.oldest, posteriors.newest) == (1, 3)
    posteriors.expire(3)
    posteriors.fold(batch("q", [1], 4), 3)
    published = dict(zip(*posteriors.take_changes(9), strict=True))
    assert published["p"] is None and json.loads(published["q"])["n"] == 1
    assert posteriors.sorted_keys() == ["q", "r"] and posteriors.oldest == 3


def test_a_key_takes_under_250_bytes_and_expiry_gives_them_back():
    posteriors = folded(stream(categories=list("abcdef")))
    tracemalloc.start()
    try:
        for start in range(0, 20_000, 1000):
            posteriors.fold(batch(range(start, start + 1000), [0] * 1000), 1)
        held = tracemalloc.get_traced_memory()[0]
        posteriors.expire(1)
        posteriors.take_changes(20_000)
        left = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert held < 250 * 20_000 and left < held / 20


def test_gauges_count_keys_by_concentration():
    weights = [7, 8, 8, 500, 1e9]
    gauges = folded(stream(), batch(list("pqrst"), [0] * 5, weight=weights)).gauges(3)
    edges = [0, *np.nextafter(CONCENTRATION_BOUNDS, np.inf), np.inf]
    assert gauges.buckets == np.histogram(np.add(weights, 3), edges)[0].tolist()
    assert gauges.busiest == [(1e9, "t"), (500, "s"), (8, "q")]
    assert gauges.concentration_sum == sum(weights) + 15


@pytest.mark.parametrize(
    ("module", "heavy"),
    [("answers", {"numpy"}), ("posteriors", {"sklearn", "scipy.optimize", "scipy.stats"})],
)
def test_heavy_libraries_wait_until_needed(module, heavy):
    code = f"import sys, stream_app.state.{module}; print(*sys.modules)"
    assert not heavy & set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
