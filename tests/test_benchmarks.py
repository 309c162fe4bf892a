import json

import numpy as np
import pytest

from benchmarks.rig.estimates import WrongOutput, check
from benchmarks.rig.race import product, race
from benchmarks.rig.traffic import Traffic, backlog

TRAFFIC = Traffic(5000, keys=50, partitions=2, bad=0.1)


def test_a_race_checks_the_worker_against_the_tally(monkeypatch):
    checked = []

    def check_and_keep(last, tally, *, by_category):
        check(last, tally, by_category=by_category)
        checked.append((last, tally))

    monkeypatch.setattr("benchmarks.rig.race.check", check_and_keep)
    load = backlog(TRAFFIC)
    assert race(product(), TRAFFIC, load).events == load.events < TRAFFIC.events

    [(last, tally)] = checked
    tally[0, :2] += [1, -1]  # the key's `n` stays right
    with pytest.raises(WrongOutput, match='"die-0"'):
        check(last, tally, by_category=True)


@pytest.mark.parametrize(
    "tally", [[[2, 1], [0, 0]], [[1, 0], [0, 0]], [[2, 0], [0, 1]], [[0, 0], [0, 0]]]
)
def test_the_check_fails_on_a_lost_doubled_missing_or_stray_count(tally):
    estimate = {"n": 2, "concentration": 4.0, "mean": {"1": 0.75, "2": 0.25}}
    last = {b"die-0": json.dumps(estimate).encode()}
    check(last, np.array([[2, 0]]), by_category=True)
    with pytest.raises(WrongOutput):
        check(last, np.array(tally), by_category=False)
