import numpy as np
import pytest
from scipy.special import gammaln

from tests.models.streams import batch, folded, one, stream


def one_at_a_time(rows, times):
    """The statistic as it is defined, for one key's vectors of counts."""

    def evidence(counts, prior):
        after = prior + counts
        return (gammaln(after) - gammaln(prior)).sum() - gammaln(after.sum()) + gammaln(prior.sum())

    since, recent, block = np.zeros((3, rows.shape[1]))
    statistic, n, drift = 0.0, 0, {"alarms": 0, "last_n": None, "last_time": None}
    for row, time in zip(rows, times, strict=True):
        block, n = block + row, n + row.sum()
        if (size := block.sum()) < 25:
            continue
        old = 1 + since - recent
        forgetful = recent + old * min(1, 100 / old.sum())
        ratio = evidence(block, forgetful) - evidence(block, 1 + since)
        statistic = (statistic + min(size, 100)) * np.exp(min(ratio, 100))
        since, recent, block = since + block, recent * 2 ** (-size / 100) + block, block * 0
        if statistic >= 1e6:
            statistic, since, recent = 0.0, block, block
            drift = {"alarms": drift["alarms"] + 1, "last_n": n, "last_time": time}
    return drift, statistic


@pytest.mark.parametrize("batch_size", [37, 1000, 12_000])
@pytest.mark.parametrize("form", ["outcomes", "counts", "vectors"])
@pytest.mark.parametrize("width", [3, 200])
def test_batches_give_what_the_definition_gives(width, form, batch_size):
    rng, size = np.random.default_rng(0), 6000
    labels = list(map(str, range(width)))
    keys = rng.choice(4, size, p=[0.7, 0.2, 0.095, 0.005])
    shares = np.repeat(rng.dirichlet(np.full(width, 2 / width), 6), size // 6, axis=0)
    rows = rng.multinomial(rng.integers(1, 9, size) if form == "vectors" else 1, shares)
    weight = rng.choice([0, 1, 3, 60], size, p=[0.1, 0.6, 0.29, 0.01]) if form == "counts" else None
    observed = rows if form == "vectors" else rows.argmax(axis=1)
    whole = batch(keys, observed, np.arange(size), weight, labels)
    posteriors = folded(
        stream(categories=labels, drift=True),
        *(whole.take(slice(i, i + batch_size)) for i in range(0, size, batch_size)),
    )
    rows = rows if weight is None else rows * weight[:, None]
    statistics = posteriors.dump()["columns"]["drift_statistic"]
    alarms = 0
    for key, found in zip(posteriors.keys, statistics, strict=True):
        mine = np.flatnonzero(keys == int(key))
        drift, statistic = one_at_a_time(rows[mine], mine)
        assert one(posteriors, key)["drift"] == drift
        assert found == pytest.approx(statistic, rel=1e-6)
        alarms += drift["alarms"]
    assert posteriors.take_alarms() == alarms > 0


def test_a_steady_die_is_quiet_and_a_changed_one_is_found():
    rng = np.random.default_rng(1)
    posteriors = folded(stream(drift=True), batch("k", rng.integers(3, size=5000)))
    assert one(posteriors)["drift"]["alarms"] == 0
    posteriors.fold(batch("k", rng.choice(3, 1000, p=[0.6, 0.2, 0.2])), 2)
    assert 5000 < one(posteriors)["drift"]["last_n"] < 5400


@pytest.mark.parametrize("size", [10**4, 10**6, 10**9])
def test_large_counts_alarm_only_when_they_change(size):
    shares = [[0.5, 0.5]] * 200 + [[0.6, 0.4]]
    rows = np.random.default_rng(0).multinomial(size, shares)
    settings = stream(categories=["a", "b"], drift=True)
    for events, alarms in [(200, 0), (201, 1)]:
        whole = batch([0] * events, rows[:events], np.arange(events), None, ["a", "b"])
        assert one(folded(settings, whole), "0")["drift"]["alarms"] == alarms
