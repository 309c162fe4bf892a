"""The learned prior, archetypes and themes, as several partitions fit them."""

import numpy as np
import pytest
from scipy import optimize, stats

from benchmarks.calibration import builds
from stream_app.state import fits
from stream_app.state.packing import pack, unpack
from tests.models.streams import assert_close, batch, folded, numbers, one, stream

LEARNING = stream(prior="learn")


def refitted(stream, *batches):
    posteriors = folded(stream, *batches)
    posteriors.refit()
    return posteriors


def merged_fit(stream, name, whole, previous=None):
    parts = [folded(stream, whole.take(whole.key % 4 == part)) for part in range(5)]
    return fits.fit(stream, name, [unpack(pack(part.evidence(name))) for part in parts], previous)


@pytest.mark.parametrize(
    ("prior", "most"), [([2, 1, 0.3], 30), ([0.1, 0.05, 0.2], 30), ([300, 100, 20], 100_000)]
)
def test_learned_prior_maximises_scipys_likelihood(prior, most):
    rng = np.random.default_rng(0)
    totals = rng.integers(1, most, 400)
    counts = rng.multinomial(totals, rng.dirichlet(prior, 400))
    best = optimize.minimize(
        lambda log: -stats.dirichlet_multinomial.logpmf(counts, np.exp(log), totals).mean(),
        np.log(prior),
        method="Nelder-Mead",
    )
    fitted = merged_fit(LEARNING, "prior", batch(range(400), counts))
    assert fitted["parameters"] == pytest.approx(np.exp(best.x), rel=0.005)


def test_few_keys_keep_the_default_prior():
    assert refitted(LEARNING, batch(range(19), [[9, 1, 1]] * 19)).summary()["prior"]["a"] == 1


def test_identical_keys_and_an_unseen_category_give_a_bounded_prior():
    prior = numbers(refitted(LEARNING, batch(range(30), [[9, 1, 0]] * 30)).summary()["prior"])
    assert prior.sum() == pytest.approx(10_000, rel=1e-3) and 0 < prior[2] < 1


def test_a_prior_is_replaced_only_when_it_has_moved():
    whole = batch(range(50), np.random.default_rng(1).integers(1, 30, (50, 3)))
    fitted = merged_fit(LEARNING, "prior", whole)
    near, far = (fitted | {"parameters": fitted["parameters"] * by} for by in (1.005, 1.02))
    assert merged_fit(LEARNING, "prior", whole, near) is None
    assert merged_fit(LEARNING, "prior", whole, far) is not None


def test_a_fit_made_under_other_settings_is_ignored():
    fitted = merged_fit(LEARNING, "prior", batch(range(30), [[9, 1, 1]] * 30))
    for other in (stream(), stream(prior="learn", categories=list("abcd"))):
        posteriors = folded(other)
        posteriors.adopt("prior", fitted, 2)
        assert posteriors.fits == {} and posteriors.summary()["prior"]["a"] == 1
        assert fits.fit(other, "prior", [folded(LEARNING).evidence("prior")], None) is None


def test_an_allocation_learns_the_average_of_its_keys_means():
    whole = batch([*range(20), *[0] * 80], [[1, 0, 0]] + [[2, 1, 1]] * 19 + [[1, 0, 0]] * 80)
    prior = refitted(stream("allocation", prior="learn"), whole).summary()["prior"]
    assert numbers(prior) == pytest.approx([0.525, 0.2375, 0.2375])


@pytest.mark.parametrize("budget", [None, 10])
@pytest.mark.parametrize("kinds", [1, 3, 6])
def test_archetypes_are_counted(kinds, budget):
    values = builds(np.random.default_rng(2), kinds, budget)
    labels = list("abcdef"[: values.shape[1]])
    players = stream("allocation", categories=labels, archetypes=True)
    found = refitted(players, batch("k", values, labels=labels)).summary()["archetypes"]
    assert [kind["share"] for kind in found] == pytest.approx([1 / kinds] * kinds, abs=0.03)
    assert len({numbers(kind["mean"]).argmax() for kind in found}) == kinds


def test_a_higher_sensitivity_finds_more_archetypes():
    rng = np.random.default_rng(3)
    values = np.concatenate([rng.dirichlet(alpha, 100) for alpha in ([14, 6, 5], [6, 14, 5])])
    low, high = (
        refitted(stream("allocation", archetypes=level), batch("k", values)).summary()["archetypes"]
        for level in (0.1, 5)
    )
    assert (len(low), len(high)) == (1, 2)


def test_archetypes_are_the_same_from_any_partitioning_and_not_fitted_twice():
    rng, players = np.random.default_rng(4), stream("allocation", archetypes=True)
    whole = batch(rng.integers(50, size=6000), builds(rng, 3, events=6000))
    fitted = merged_fit(players, "archetypes", whole)
    assert pack(fitted) == pack(refitted(players, whole).fits["archetypes"])
    assert merged_fit(players, "archetypes", whole, fitted) is None


def test_archetypes_forget_with_a_half_life():
    rng, players = np.random.default_rng(5), stream("allocation", archetypes=True, half_life="1s")
    old, new = (
        batch("k", rng.dirichlet(alpha, 2500), time)
        for alpha, time in (([30, 3, 3], 0), ([3, 30, 3], 60_000))
    )
    (found,) = refitted(players, new, old).summary()["archetypes"]
    assert found["mean"]["b"] == pytest.approx(30 / 36, abs=0.01)


@pytest.mark.parametrize("model", ["categorical", "open"])
def test_themes_are_recovered_and_leave_the_mean_alone(model):
    rng, labels = np.random.default_rng(6), list("abcdef")
    shoppers = stream(model, themes=2, **({} if model == "open" else {"categories": labels}))
    taste, keys = rng.beta(0.5, 0.5, 120), np.repeat(np.arange(120), 200)
    outcomes = rng.integers(3, size=len(keys)) + 3 * (rng.random(len(keys)) < taste[keys])
    whole = batch(keys, outcomes, labels=labels)
    posteriors = folded(shoppers, whole)
    before = one(posteriors, "0")
    fitted = merged_fit(shoppers, "themes", whole)
    posteriors.adopt("themes", unpack(pack(fitted)), 2)
    favourites = ["".join(sorted(list(t["mean"])[:3])) for t in posteriors.summary()["themes"]]
    assert sorted(favourites) == ["abc", "def"]
    found = np.array([p["themes"] for p in posteriors.posteriors(posteriors.keys)])
    assert np.abs(found[:, favourites.index("def")] - taste).mean() < 0.04
    assert_close(one(posteriors, "0"), before | {"themes": found[0].tolist()})
    assert merged_fit(shoppers, "themes", whole, fitted) is None
