import doctest
from datetime import UTC, datetime

import numpy as np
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
