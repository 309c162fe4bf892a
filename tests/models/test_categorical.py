import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from stream_app.models import dirichlet
from tests.models.streams import batch, folded, numbers, one, stream


def test_closed_forms_agree_with_scipy():
    counts, alpha = np.array([7, 0, 3]), np.array([9, 1.5, 4])
    found = one(folded(stream(prior=[2, 1.5, 1]), batch("k", [counts])), level=0.9)
    marginals = stats.beta(alpha, alpha.sum() - alpha)
    assert (found["n"], found["concentration"], found["level"]) == (10, 14.5, 0.9)
    assert numbers(found["alpha"]) == pytest.approx(alpha)
    assert numbers(found["mean"]) == pytest.approx(stats.dirichlet.mean(alpha))
    assert numbers(found["sd"]) == pytest.approx(marginals.std())
    assert pytest.approx(np.array(marginals.interval(0.9))) == numbers(found["interval"]).T
    assert numbers(found["mle"]) == pytest.approx([0.7, 0, 0.3])
    peak = optimize.minimize(
        lambda x: -stats.dirichlet.logpdf([*x, 1 - sum(x)], alpha),
        [0.69, 0.045],
        method="Nelder-Mead",
    )
    assert numbers(found["map"])[:2] == pytest.approx(peak.x, abs=1e-3)


@pytest.mark.parametrize("prior", [0.5, 1])
def test_no_mode_where_the_density_is_flat_or_unbounded(prior):
    assert one(folded(stream(prior=prior)))["map"] is None


@pytest.mark.parametrize(("a", "b"), [(2e7, 5e7), (2e5, 4e7), (3, 1e9), (1e9, 3), (500, 2e7)])
def test_quantiles_of_huge_parameters_agree_with_scipy(a, b):
    found = dirichlet.beta_interval(np.array([a], float), np.array([b], float), 0.95)[0]
    assert stats.beta.cdf(found, a, b) == pytest.approx([0.025, 0.975], abs=1e-5)


@pytest.mark.parametrize("level", [1e-300, 0.95, 1 - 1e-16])
def test_intervals_are_ordered_at_every_extreme(level):
    a, b = np.meshgrid(*[[1e-9, 1e-3, 0.5, 30, 1e5, 9e6, 1e7, 1e12, 1e27]] * 2)
    low, high = dirichlet.beta_interval(a.ravel(), b.ravel(), level).T
    assert ((low >= 0) & (low <= high) & (high <= 1)).all()


def test_many_intervals_equal_those_asked_one_at_a_time():
    rng = np.random.default_rng(0)
    a, b = 1.0 + rng.integers(400, size=(2, 20_000))
    wanted = np.transpose(stats.beta.interval(0.95, a, b))
    np.testing.assert_allclose(dirichlet.beta_interval(a, b, 0.95), wanted, rtol=1e-9)


@pytest.mark.parametrize("model", ["categorical", "open"])
@given(rows=st.lists(st.tuples(st.integers(0, 2), st.integers(-3, 3)), min_size=1, max_size=30))
def test_counts_stop_at_zero_one_row_at_a_time(model, rows):
    wanted = [0, 0, 0]
    for outcome, weight in rows:
        wanted[outcome] = max(0, wanted[outcome] + weight)
    outcomes, weights = zip(*rows, strict=True)
    found = one(folded(stream(model), batch("k", outcomes, weight=weights)))
    assert [found["counts"].get(label, 0) for label in "abc"] == wanted
    assert found["n"] == sum(wanted) and isinstance(found["n"], int)


@pytest.mark.parametrize("model", ["categorical", "open"])
def test_each_event_fades_from_its_own_time(model):
    rng = np.random.default_rng(0)
    outcomes, times = rng.integers(3, size=500), np.sort(rng.integers(200_000, size=500))
    whole = batch("k", outcomes, times + 1_767_225_600_000)
    posteriors = folded(
        stream(model, half_life="1s"), *(whole.take(slice(i, i + 1)) for i in range(500))
    )
    for at, until in ((None, times[-1]), (0, times[-1]), (1_767_225_803_000, 203_000)):
        found = one(posteriors, at=at)
        wanted = np.bincount(outcomes, 0.5 ** ((until - times) / 1000))
        assert [found["counts"][label] for label in "abc"] == pytest.approx(wanted, rel=1e-12)
        assert found["n"] == 500


def test_the_prior_never_fades():
    posteriors = folded(stream(half_life="1s", prior=[1, 2, 3]), batch("k", [0] * 9))
    assert one(posteriors, at=10**9)["alpha"] == {"a": 1, "b": 2, "c": 3}
