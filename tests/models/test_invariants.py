"""What holds for every model and option."""

import json
from itertools import pairwise

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_app.models import MODELS
from stream_app.state import answers, queries
from stream_app.state.packing import pack, unpack
from stream_app.state.posteriors import Posteriors
from tests.models.streams import assert_close, batch, everything, folded, one, stream

TESTED = {"expected": "uniform", "drift": True}
SETUPS = {
    "categorical": {},
    "vectors": {"values": "values", **TESTED},
    "categorical-all": {"half_life": "1s", "prior": "learn", "themes": 2, **TESTED},
    "categorical-brief": {"half_life": "5ms"},
    "allocation": {"model": "allocation"},
    "allocation-all": {
        "model": "allocation",
        "half_life": "1s",
        "prior": "learn",
        "archetypes": True,
    },
    "open": {"model": "open", "prior": {"concentration": 2, "discount": 0.3}},
    "open-all": {"model": "open", "half_life": "1s", "themes": 2},
    "open-brief": {"model": "open", "half_life": "50ms"},
}
every_setup = pytest.mark.parametrize("setup", SETUPS.values(), ids=SETUPS)
seeds = st.integers(0, 2**32)


def reads_vectors(setup):
    return "values" in setup or setup.get("model") == "allocation"


def events(setup, rng, size=300, keys=4, weights=(1, 1, 2, 7)):
    observed = rng.integers(3, size=size)
    if reads_vectors(setup):
        observed = rng.multinomial(6, [0.5, 0.3, 0.2], size)
    times = rng.integers(-2000, 2000, size)
    return batch(rng.integers(keys, size=size), observed, times, rng.choice(weights, size))


def pieces(whole, rng):
    cuts = [0, *sorted(rng.integers(len(whole), size=rng.integers(1, 12))), len(whole)]
    return [whole.take(slice(*ends)) for ends in pairwise(cuts)]


def assert_sound(posteriors, keys, at=None):
    """Answers have their declared types, are finite, and hold shares that sum to 1."""
    found = posteriors.posteriors(keys, at=at)
    estimates = [json.loads(value) for value in posteriors.take_changes(100)[1]]
    summary = posteriors.summary()
    json.dumps([found, summary, posteriors.gauges(3, at)], allow_nan=False)
    msgspec.json.encode([found, summary])  # refuses NumPy's types
    assert msgspec.convert(found, list[answers.Posterior]) == found
    assert msgspec.convert(summary, answers.StreamSummary) == summary
    assert msgspec.convert(estimates, list[answers.Estimate]) == estimates
    for answer in found + estimates:
        shares = [*answer["mean"].values(), answer.get("unseen", 0), answer.get("other", 0)]
        assert min(shares) >= 0 and sum(shares) == pytest.approx(1, abs=1e-12)
    for answer in found:
        assert all(0 <= low <= high <= 1 for low, high in answer["interval"].values())
        assert min(answer["counts"].values(), default=0) >= 0
        assert sum(answer.get("themes", [1])) == pytest.approx(1)
    return found


def test_every_model_is_covered():
    assert {stream(**setup).model for setup in SETUPS.values()} == set(MODELS)


@every_setup
def test_shares_sum_to_one_and_estimates_agree_with_posteriors(setup):
    posteriors = folded(stream(**setup), events(setup, np.random.default_rng(0), keys=30))
    posteriors.refit()
    for key, value in zip(*posteriors.take_changes(5), strict=True):
        estimate, posterior = json.loads(value), one(posteriors, key)
        assert_close(estimate, {name: posterior[name] for name in estimate})
    for at in (None, 5000, 10**13):
        assert_sound(posteriors, [*posteriors.keys, "absent"], at)


@every_setup
@settings(max_examples=10)
@given(seed=seeds, takes_back=st.booleans())
def test_batch_boundaries_do_not_matter(setup, seed, takes_back):
    rng = np.random.default_rng(seed)
    whole = events(setup, rng, weights=(1, 2, -1, -2, 0) if takes_back else (1, 1, 2, 7))
    if takes_back and "half_life" in setup:
        whole.time = whole.time // 100  # what has faded below rounding cannot be taken back
    split = folded(stream(**setup), *pieces(whole, rng))
    assert_close(everything(split), everything(folded(stream(**setup), whole)), rel=1e-6)


@every_setup
@settings(max_examples=8)
@given(seed=seeds)
def test_order_does_not_matter(setup, seed):
    rng, unordered = np.random.default_rng(seed), stream(**setup | {"drift": False})
    whole = events(setup, rng)
    shuffled = folded(unordered, *pieces(whole.take(rng.permutation(len(whole))), rng))
    assert_close(everything(shuffled), everything(folded(unordered, whole)))


@every_setup
def test_fits_do_not_depend_on_order(setup):
    rng, unordered = np.random.default_rng(1), stream(**setup | {"drift": False})
    whole = events(setup, rng, keys=30)
    both = folded(unordered, whole), folded(unordered, whole.take(rng.permutation(len(whole))))
    for posteriors in both:
        posteriors.refit()
    assert_close(both[0].summary(), both[1].summary(), rel=1e-3)


@every_setup
def test_a_snapshot_goes_on_as_the_original_does(setup):
    rng = np.random.default_rng(2)
    original = folded(stream(**setup), events(setup, rng, keys=40))
    original.take_changes(25)
    original.refit()
    original.expire(500)
    dumped = original.dump()
    written = pack(dumped)
    copy = Posteriors.load(original.stream, unpack(written))
    assert pack(copy.dump()) == written
    more = events(setup, rng, keys=50)
    for posteriors in (original, copy):
        posteriors.fold(more, 3)
    assert pack(dumped) == written, "a dump must not share memory with the state"
    assert everything(copy) == everything(original)
    assert copy.take_changes(1000) == original.take_changes(1000)


@every_setup
def test_taking_events_back_undoes_them(setup):
    rng, plain = np.random.default_rng(3), stream(**setup | {"drift": False})
    kept, mistaken = events(setup, rng), events(setup, rng)
    mistaken.time = mistaken.time - 4000
    posteriors = folded(plain, mistaken, kept)
    mistaken.weight = -mistaken.weight
    posteriors.fold(mistaken, 1)
    found, wanted = (p.posteriors(list("0123")) for p in (posteriors, folded(plain, kept)))
    for name in ("n", "mean", "sd"):
        assert_close([p[name] for p in found], [p[name] for p in wanted])


EDGES = {
    "one event": ([[1, 0, 0]], 1),
    "identical rows": ([[5, 3, 2]] * 50, 1),
    "a category never seen": ([[1, 2, 0], [3, 1, 0]] * 20, 1),
    "huge counts": ([[1, 0, 0], [0, 1, 0], [1, 0, 0]], 1e12),
    "huge identical rows": ([[1, 1, 1]] * 3, 1e12),
    "huge in one category": ([[1, 0, 0]] * 3, 1e12),
    "counts of zero": ([[1, 0, 0]], 0),
    "only taken back": ([[1, 0, 0]], -1),
}


@every_setup
@pytest.mark.parametrize("edge", EDGES.values(), ids=EDGES)
@pytest.mark.filterwarnings("error")
def test_edge_cases_stay_finite(setup, edge):
    rows, weight = np.tile(edge[0], (25, 1)), edge[1]
    observed = rows if reads_vectors(setup) else rows.argmax(axis=1)
    keys = np.arange(len(rows)) // len(edge[0])
    posteriors = folded(stream(**setup), batch(keys, observed, weight=weight))
    posteriors.refit()
    found = assert_sound(posteriors, ["0", "absent"])
    for posterior in found:
        size = len(queries.samples(posterior, 1, 0)["categories"])
        asked = [
            queries.samples(posterior, 5, 0),
            queries.covariance(posterior),
            queries.density(posterior, [1 / size] * size),
            queries.predictive(posterior, 4, [0] * (size - 1) + [4]),
            queries.compare(found, {"a": 1}, 0),
            posteriors.rank("lower:c", 3),
        ]
        json.dumps(asked, allow_nan=False)


@every_setup
@pytest.mark.filterwarnings("error")
def test_a_stream_with_no_events_answers(setup):
    posteriors = Posteriors(stream(**setup))
    posteriors.refit()
    (prior,) = assert_sound(Posteriors.load(posteriors.stream, posteriors.dump()), ["absent"])
    assert (prior["n"], prior["time"], prior["version"], prior["mle"]) == (0, None, 0, None)
    assert posteriors.rank("lower:a", 5) == posteriors.rank("key", 5) == []


@pytest.mark.parametrize("name", ["categorical-all", "allocation-all"])
@pytest.mark.filterwarnings("error")
def test_ten_thousand_categories(name):
    rng, labels = np.random.default_rng(4), list(map(str, range(10_000)))
    observed = rng.integers(10_000, size=600)
    if reads_vectors(SETUPS[name]):
        observed = rng.poisson(1, (40, 10_000))
    keys = np.arange(len(observed)) % 21
    wide = stream(**SETUPS[name], categories=labels)
    posteriors = folded(wide, batch(keys, observed, labels=labels))
    posteriors.refit()
    assert all(len(pack(fit)) < 500_000 for fit in posteriors.fits.values())
    posteriors.take_changes(20)
    assert_sound(posteriors, ["0", "absent"])


@pytest.mark.parametrize("prior", [1e-9, 1e12, [1e-9, 1, 1e12]])
@pytest.mark.parametrize("model", ["categorical", "allocation"])
@pytest.mark.filterwarnings("error")
def test_extreme_priors_stay_finite(model, prior):
    posteriors = folded(stream(model, prior=prior), batch("k", [[1, 2, 0], [1, 1, 0]]))
    for posterior in assert_sound(posteriors, ["k", "absent"]):
        asked = [queries.predictive(posterior, 9), queries.samples(posterior, 9, 0)]
        json.dumps(asked, allow_nan=False)


@pytest.mark.parametrize("half_life", [{}, {"half_life": "1s"}])
@settings(max_examples=15)
@given(seed=seeds)
def test_one_hot_allocations_equal_the_categorical_model(half_life, seed):
    outcomes = events({}, np.random.default_rng(seed), size=60, weights=(1, 1, 3, -1))
    shares = outcomes.take(slice(None))
    shares.outcome, shares.values = None, np.eye(3)[outcomes.outcome] * 7
    dice = folded(stream(prior=1, **half_life), outcomes)
    players = folded(stream("allocation", prior=1, **half_life), shares)
    for wanted, found in zip(*(p.posteriors(dice.keys) for p in (dice, players)), strict=True):
        assert_close({name: found[name] for name in wanted}, wanted)
        assert found["effective_concentration"] == pytest.approx(wanted["concentration"])
