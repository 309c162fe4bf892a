import numpy as np
import pytest

from stream_app.state.queries import QueryError
from stream_app.state.ranking import check_order
from tests.models.streams import batch, folded, stream

SCORES = {
    "key": lambda p: 0.0,
    "n": lambda p: p["n"],
    "mean:b": lambda p: p["mean"].get("b", 0),
    "lower:b": lambda p: p["interval"].get("b", [0])[0],
    "evidence": lambda p: p["fairness"]["log10_e"],
}
SETUPS = [{"expected": "uniform"}, {"half_life": "1s"}, {"model": "allocation"}, {"model": "open"}]


@pytest.mark.parametrize("setup", SETUPS, ids=str)
def test_pages_equal_a_full_sort(setup):
    rng, size = np.random.default_rng(0), 12_000
    keys = np.concatenate([rng.permutation(6000), rng.zipf(1.3, size - 6000) % 6000])
    shares = setup.get("model") == "allocation"
    observed = rng.multinomial(3, [1 / 3] * 3, size) if shares else rng.integers(3, size=size)
    posteriors = folded(stream(**setup), batch(keys, observed, rng.integers(3000, size=size)))
    answers = posteriors.posteriors(posteriors.keys, 0.9, 4000)
    for order, score in SCORES.items():
        if order == "evidence" and "expected" not in setup:
            continue
        ranked = []
        for limit in (1, 20, 20, 700, 50, 3000, 10, 9000):
            ranked += posteriors.rank(order, limit, ranked[-1] if ranked else None, 0.9, 4000)
        assert ranked == sorted(ranked, key=lambda pair: (-pair[0], pair[1]))
        assert len(ranked) == 6000 and posteriors.rank(order, 5, ranked[-1], 0.9, 4000) == []
        found = {key: value for value, key in ranked}
        wanted = list(map(score, answers))
        np.testing.assert_allclose([found[key] for key in posteriors.keys], wanted, atol=1e-9)


def test_the_order_of_keys_follows_arrivals_and_expiry():
    rng, posteriors = np.random.default_rng(1), folded(stream())
    for time, size in enumerate((500, 3, 1, 400, 10, 2)):
        posteriors.fold(batch(rng.integers(10**6, size=size), [0] * size, time), time)
        posteriors.expire(time - 3)
        assert posteriors.sorted_keys() == sorted(posteriors.keys)


@pytest.mark.parametrize("order", ["", "size", "mean", "mean:", "lower:z", "evidence", "n:a"])
def test_a_bad_order_is_named(order):
    with pytest.raises(QueryError, match=r"^order: "):
        check_order(stream(), order)
