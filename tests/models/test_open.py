import numpy as np
import pytest

from benchmarks.calibration import feed, restaurant
from tests.models.streams import assert_close, batch, everything, folded, one, stream

FIXED = {"concentration": 2, "discount": 0.5}
WORDS = [f"w{index:03}" for index in range(600)]


def test_chances_follow_the_pitman_yor_rule():
    found = one(folded(stream("open", prior=FIXED), batch("k", [1, 0, 1, 1])))
    assert list(found["mean"].items()) == [("b", 2.5 / 6), ("a", 0.5 / 6)]
    assert (found["unseen"], found["other"], found["concentration"]) == (3 / 6, 0, 6)
    assert (found["mle"], found["map"]) == ({"b": 0.75, "a": 0.25}, None)


def test_a_faded_outcome_counts_as_part_of_one():
    posteriors = folded(stream("open", prior=FIXED, half_life="1s"), batch("k", [0], weight=1))
    found = one(posteriors, at=2000)
    assert found["mean"]["a"] == pytest.approx(0.125 / 2.25)
    assert found["unseen"] == pytest.approx(2.125 / 2.25)


def test_the_likeliest_hundred_are_listed():
    counts = np.arange(1, 151)
    words = batch("k", np.arange(150), weight=counts, labels=WORDS)
    found = one(folded(stream("open", prior=FIXED), words))
    assert list(found["mean"]) == WORDS[149:49:-1]
    assert found["other"] == pytest.approx((counts[:50] - 0.5).sum() / (counts.sum() + 2))


def test_a_full_key_sheds_rare_outcomes_and_keeps_its_totals():
    outcomes = np.ravel([np.zeros(599, int), np.arange(1, 600)], order="F")
    whole, bounded = (
        batch("k", outcomes, labels=WORDS),
        stream("open", prior=FIXED, max_outcomes=100),
    )
    posteriors = folded(bounded, whole)
    found, unbounded = one(posteriors), one(folded(stream("open", prior=FIXED), whole))
    assert len(posteriors.dump()["model"]["count"]) <= 100
    assert (found["n"], found["unseen"]) == (1198, unbounded["unseen"])
    assert found["mean"]["w000"] == unbounded["mean"]["w000"]
    split = folded(bounded, *(whole.take(slice(i, i + 7)) for i in range(0, 1198, 7)))
    assert_close(everything(split), everything(posteriors))


@pytest.mark.parametrize("fixed", [{}, {"concentration": 3}, {"discount": 0.4}])
def test_learning_recovers_the_parameters(fixed):
    posteriors = folded(stream("open", prior=fixed))
    feed(posteriors, restaurant(np.random.default_rng(0), 500, 100, 3, 0.4), WORDS)
    posteriors.refit()
    learned = posteriors.summary()["prior"]
    assert learned == pytest.approx({"concentration": 3, "discount": 0.4}, rel=0.1)
    assert learned.items() >= fixed.items()
