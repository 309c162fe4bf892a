import numpy as np
import pytest
from scipy import integrate, stats

from stream_app.state import queries
from tests.models.streams import batch, folded, numbers, one, stream

ALPHA = np.array([8.0, 1.0, 4.0])
DICE = folded(stream(), batch(["k", "rival"], [[7, 0, 3], [4, 4, 0]]))
DIE, RIVAL = DICE.posteriors(["k", "rival"])


def test_covariance_and_density_agree_with_scipy():
    assert queries.covariance(DIE)["covariance"] == pytest.approx(stats.dirichlet.cov(ALPHA))
    for point in ([0.3, 0.2, 0.5], [0.5, 0, 0.5]):
        wanted = stats.dirichlet.logpdf(point, ALPHA)
        assert queries.density(DIE, point)["log_density"] == pytest.approx(wanted)


@pytest.mark.parametrize("counts", [[1, 0, 0], [3, 2, 5], [700, 0, 300]])
def test_predictive_agrees_with_scipy(counts):
    trials = sum(counts)
    found = queries.predictive(DIE, trials, counts, 0.9)
    future = stats.dirichlet_multinomial(ALPHA, trials)
    assert found["probability"] == pytest.approx(future.pmf(counts))
    assert numbers(found["mean"]) == pytest.approx(future.mean())
    assert numbers(found["sd"]) ** 2 == pytest.approx(future.var())
    ends = stats.betabinom.interval(0.9, trials, ALPHA, ALPHA.sum() - ALPHA)
    assert numbers(found["interval"]).tolist() == np.transpose(ends).tolist()


def test_samples_follow_the_posterior_and_their_seed():
    drawn = queries.samples(DIE, 5000, 1)
    assert stats.kstest(np.array(drawn["samples"])[:, 2], stats.beta(4, 9).cdf).pvalue > 0.01
    assert drawn == queries.samples(DIE, 5000, 1) != queries.samples(DIE, 5000, 2)


def test_compare_agrees_with_integration():
    mine, theirs = stats.beta(8, 5), stats.beta(5, 6)
    wins = integrate.quad(lambda x: mine.pdf(x) * theirs.cdf(x), 0, 1)[0]
    loss = integrate.quad(lambda x: mine.cdf(x) * theirs.sf(x), 0, 1)[0]
    found = queries.compare([DIE, RIVAL], {"a": 2}, 1)
    assert found["p_best"] == pytest.approx({"k": wins, "rival": 1 - wins}, abs=0.01)
    assert found["expected_loss"]["k"] == pytest.approx(2 * loss, rel=0.05)
    choices = [queries.compare([DIE, RIVAL], {"a": 2}, seed)["choice"] for seed in range(100)]
    assert choices.count("k") / 100 == pytest.approx(wins, abs=0.12)


def test_equal_rewards_tie():
    found = queries.compare([DIE, RIVAL], dict.fromkeys("abc", 3), 1)
    assert found["p_best"] == {"k": 0.5, "rival": 0.5}


def test_an_allocation_uses_its_effective_concentration():
    shares = np.random.default_rng(0).dirichlet([3, 1, 1], 50)
    player = one(folded(stream("allocation"), batch("k", shares)))
    wanted = stats.dirichlet.cov(numbers(player["mean"]) * player["effective_concentration"])
    assert queries.covariance(player)["covariance"] == pytest.approx(wanted)


def test_an_open_stream_has_a_share_for_the_unseen():
    words = stream("open", prior={"concentration": 2, "discount": 0.5})
    found = queries.covariance(one(folded(words, batch("k", [0, 0, 1], labels=["a", "(unseen)"]))))
    assert found["categories"] == ["a", "(unseen)", "((unseen))"]
    assert found["covariance"] == pytest.approx(stats.dirichlet.cov([1.5, 0.5, 3]))


@pytest.mark.parametrize(
    ("parameter", "ask"),
    [
        ("n", lambda: queries.samples(DIE, 0)),
        ("n", lambda: queries.samples(DIE, 10**9)),
        ("seed", lambda: queries.samples(DIE, 1, -1)),
        ("covariance", lambda: queries.covariance(one(folded(stream(categories=[*range(1001)]))))),
        ("point", lambda: queries.density(DIE, [0.5, 0.5])),
        ("point", lambda: queries.density(DIE, [0.5, 0.5, 0.5])),
        ("point", lambda: queries.density(DIE, [0.5, float("nan"), 0.5])),
        ("point", lambda: queries.density(DIE, [0, 0.5, 0.5])),
        ("trials", lambda: queries.predictive(DIE, 10**12)),
        ("counts", lambda: queries.predictive(DIE, 3, [1, 1, 2])),
        ("counts", lambda: queries.predictive(DIE, 3, [-1, 2, 2])),
        ("level", lambda: queries.predictive(DIE, 3, None, 1)),
        ("level", lambda: DICE.posteriors(["k"], float("nan"))),
        ("keys", lambda: queries.compare([], {"a": 1})),
        ("rewards", lambda: queries.compare([DIE], {})),
        ("rewards", lambda: queries.compare([DIE], {"z": 1})),
        ("rewards", lambda: queries.compare([DIE], {"a": float("inf")})),
    ],
)
def test_a_bad_parameter_is_named(parameter, ask):
    with pytest.raises(queries.QueryError, match=f"^{parameter}: "):
        ask()
