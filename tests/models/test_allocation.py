import numpy as np
import pytest
from scipy import optimize, stats

from tests.models.streams import batch, folded, numbers, one, stream


def posterior(rows):
    return one(folded(stream("allocation"), batch("k", rows)))


def test_doubt_follows_the_observed_spread():
    shares = np.random.default_rng(0).dirichlet([6, 3, 1], 200)
    found = posterior(shares * np.arange(1, 201)[:, None])
    mean = (shares.sum(axis=0) + 1 / 3) / 201
    spread = ((shares**2).sum(axis=0) + 1 / 3) / 201 - mean**2
    each = 202 * mean * (1 - mean) / spread - 1
    marginals = stats.beta(each * mean, each * (1 - mean))
    assert numbers(found["mean"]) == pytest.approx(mean)
    assert numbers(found["sd"]) == pytest.approx(marginals.std())
    assert pytest.approx(np.array(marginals.interval(0.95))) == numbers(found["interval"]).T
    joint = 202 * (mean * (1 - mean)).sum() / spread.sum() - 1
    assert found["effective_concentration"] == pytest.approx(joint)


@pytest.mark.parametrize("alpha", [[3, 1, 1], [0.2, 0.1, 0.3], [900, 2, 40]])
@pytest.mark.parametrize("size", [3, 300])
def test_population_maximises_scipys_likelihood(alpha, size):
    shares = np.random.default_rng(1).dirichlet(alpha, size)
    best = optimize.minimize(
        lambda log: -stats.dirichlet.logpdf(shares.T, np.exp(log)).mean(), np.log(alpha), tol=1e-9
    )
    found = posterior(shares)["population"]
    assert found["method"] == "mle"
    assert numbers(found["alpha"]) == pytest.approx(np.exp(best.x), rel=2e-3)


def test_population_with_zeros_uses_moments():
    shares = np.random.default_rng(2).multinomial(5, [0.6, 0.3, 0.1], 100) / 5
    mean, variance = shares.mean(axis=0), shares.var(axis=0, ddof=1).sum()
    rho = 100 * variance / (100 * (mean * (1 - mean)).sum() + variance)
    found = posterior(shares)["population"]
    assert found["method"] == "moments"
    assert numbers(found["alpha"]) == pytest.approx((1 / rho - 1) * mean)


@pytest.mark.parametrize(
    ("rows", "total"),
    [([[5, 3, 2]] * 9, 1e6), ([[5, 5, 0]] * 9, 1e6), ([[1, 0, 0], [0, 1, 0]] * 9, 1e-3)],
)
def test_population_is_bounded(rows, total):
    assert numbers(posterior(rows)["population"]["alpha"]).sum() == pytest.approx(total)


def test_one_event_has_no_population():
    assert posterior([[5, 3, 2]])["population"] is None


def test_a_zero_taken_back_or_a_category_added_changes_the_method():
    rows = [[5, 3, 2], [1, 0, 1], [2, 2, 1], [1, 0, 1]]
    posteriors = folded(stream("allocation"), batch("k", rows, weight=[1, 1, 1, -1]))
    assert one(posteriors)["population"]["method"] == "mle"
    posteriors.reconfigure(stream("allocation", categories=list("abcd")), 2)
    assert one(posteriors)["population"]["method"] == "moments"


def test_a_player_who_respecs_is_counted_once():
    rows = np.repeat(np.random.default_rng(3).random((50, 3)), 2, axis=0)[:-1]
    found = one(folded(stream("allocation"), batch("k", rows, weight=([1, -1] * 50)[:-1])))
    assert found["n"] == 1
    assert numbers(found["counts"]) == pytest.approx(rows[-1] / rows[-1].sum())
