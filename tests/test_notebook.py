import doctest
from datetime import UTC, datetime

import numpy as np
import orjson
import pytest

from stream_app import notebook
from stream_app.config import ConfigError
from stream_app.notebook import Estimator


def coins(**settings):
    return Estimator(key="coin", outcome="side", categories=["heads", "tails"], **settings)


def test_the_docstring_runs():
    assert doctest.testmod(notebook) == (0, 3)


def test_a_bad_setting_is_named():
    with pytest.raises(ConfigError, match="half_life"):
        coins(halflife="1h")


def test_rejects_are_returned_by_position_with_a_warning():
    estimator, good = coins(), {"coin": 7, "side": "heads"}
    estimator.update([good])
    with pytest.warns(UserWarning, match="1 of 20,001 events"):
        rejects = estimator.update(iter([good] * 20_000 + [{"coin": 7, "side": "edge"}]))
    assert [reject.record for reject in rejects] == [20_000]
    assert (estimator.posterior(7)["n"], estimator.summary()["dead_letters"]) == (20_001, 1)


def test_numpy_values_serve_as_settings_and_events():
    players = Estimator(model="allocation", values="v", categories=range(3), prior=np.ones(3))
    players.update({"v": row} for row in np.array([[2, 0], [1, 0], [1, 4]]).T)
    assert players.posterior()["alpha"] == {"0": 1.5, "1": 1.25, "2": 2.25}


def test_answers_are_as_of_the_newest_event_and_idle_keys_expire():
    estimator = coins(time="at", half_life="1d", ttl="5d")
    days = {"old": 1, "recent": 9, "new": 10}
    estimator.update(
        {"coin": coin, "side": "heads", "at": datetime(2026, 1, day, tzinfo=UTC)}
        for coin, day in days.items()
    )
    found = {p["key"]: p["counts"]["heads"] for p in estimator.posteriors()}
    assert found == pytest.approx({"new": 1, "recent": 0.5})
    later = estimator.posterior("new", at=datetime(2026, 1, 12, tzinfo=UTC))
    assert later["counts"]["heads"] == pytest.approx(0.25)


def test_questions_reach_the_posterior():
    estimator = coins(count="times")
    tosses = [("lucky", "heads", 2), ("proven", "heads", 70), ("proven", "tails", 30)]
    estimator.update(dict(zip(("coin", "side", "times"), row, strict=True)) for row in tosses)
    assert estimator.top("mean:heads", 1)[0]["key"] == "lucky"
    assert estimator.top("lower:heads", 1)[0]["key"] == "proven"
    assert estimator.predictive("lucky", 1, [1, 0])["probability"] == pytest.approx(0.75)
    assert estimator.density("lucky", [0.5, 0.5])["log_density"] == pytest.approx(np.log(0.75))
    assert estimator.covariance("lucky")["covariance"][0][0] == pytest.approx(3 / 80)
    assert np.shape(estimator.samples("lucky", 4, seed=1)["samples"]) == (4, 2)
    best = estimator.compare(["lucky", "proven"], {"heads": 1}, seed=1)["p_best"]["lucky"]
    assert best == pytest.approx(1 - 71 * 72 * 73 / (102 * 103 * 104), abs=0.01)


def test_an_event_that_json_writers_refuse_costs_only_itself():
    estimator = coins()
    with pytest.warns(UserWarning, match="1 of 3 events"):
        estimator.update({"coin": coin, "side": "heads"} for coin in (2**70, "\ud800", "a"))
    assert [posterior["key"] for posterior in estimator.posteriors()] == [str(2**70), "a"]


@pytest.mark.parametrize("asks", [True, False])
def test_asking_changes_no_count(asks):
    estimator = coins(time="at", ttl="5s")
    for coin, at in [("a", 1), ("b", 10), ("a", 11)]:
        estimator.update([{"coin": coin, "side": "heads", "at": at}])
        if asks:
            estimator.summary()
    assert estimator.posterior("a")["n"] == 1


def test_counts_past_64_bits_are_still_json():
    estimator = Estimator(values="v", count="c", categories=["a", "b"])
    estimator.update([{"v": [1e12, 1e12], "c": 1e12}])
    for answer in (estimator.posterior(), estimator.summary()):
        assert orjson.loads(orjson.dumps(answer))["n"] == 2e24


@pytest.mark.parametrize("times", [10**2, 10**3, 10**4, 10**5])
def test_rounding_raises_no_alarm_on_a_fair_coin_with_huge_counts(times):
    estimator = Estimator(values="v", categories=["a", "b"], expected="uniform", drift=True)
    estimator.update([{"v": [5e11, 5e11]}] * times)
    tosses = np.random.default_rng(0).multinomial(1, [0.5, 0.5], 5000)
    estimator.update({"v": toss} for toss in tosses)
    posterior = estimator.posterior()
    assert (posterior["fairness"]["flagged"], posterior["drift"]["alarms"]) == (False, 0)
