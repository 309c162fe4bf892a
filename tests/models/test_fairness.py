import numpy as np
import pytest
from scipy import stats

from stream_app.state.totals import summarize
from tests.models.streams import batch, folded, one, stream

EXPECTED = np.array([0.5, 0.3, 0.2])
TESTED = stream(expected=EXPECTED.tolist())


def e_value(counts):
    n = sum(counts)
    mixture = [
        stats.dirichlet_multinomial.pmf(counts, s * 3 * EXPECTED, n) for s in (1, 10, 100, 1e3)
    ]
    return np.mean(mixture) / stats.multinomial.pmf(counts, n, EXPECTED)


@pytest.mark.parametrize("counts", [[1, 0, 0], [50, 30, 20], [30, 30, 40], [0, 0, 9]])
def test_e_value_is_scipys_bayes_factor(counts):
    found = one(folded(TESTED, batch("k", [counts])))["fairness"]
    assert 10 ** found["log10_e"] == pytest.approx(e_value(counts))
    assert found["flagged"] == (e_value(counts) >= 20)


def test_e_value_follows_events_and_settings_and_does_not_fade():
    posteriors = folded(stream(expected="uniform", half_life="1s"), batch("k", [[3, 1, 9]]))
    one(posteriors)
    posteriors.reconfigure(stream(expected=EXPECTED.tolist(), half_life="1s"), 2)
    assert 10 ** one(posteriors)["fairness"]["log10_e"] == pytest.approx(e_value([3, 1, 9]))
    posteriors.fold(batch("k", [[1, 1, 1]], time=10**6), 3)
    assert 10 ** one(posteriors)["fairness"]["log10_e"] == pytest.approx(e_value([4, 2, 10]))
    assert one(posteriors, "absent")["fairness"] == {"log10_e": 0, "flagged": False}


def test_the_summary_applies_e_bh_across_partitions():
    rng = np.random.default_rng(0)
    counts = rng.multinomial(100, [EXPECTED] * 150 + [[0.35, 0.3, 0.35]] * 50)
    e_values = np.array([e_value(row) for row in counts])
    order = sorted(range(200), key=lambda key: (-round(e_values[key], 6), str(key)))
    found = max(rank for rank in range(1, 201) if e_values[order[rank - 1]] >= 200 / (0.05 * rank))
    parts = [folded(TESTED, batch(range(i, 200, 3), counts[i::3])) for i in range(3)]
    summary = summarize([part.totals() for part in parts], {"not_json": 3, "bad_key": 4})
    assert summary["flagged"] == list(map(str, order[:found]))
    assert summary["flagged_count"] == found
    assert (summary["keys"], summary["n"], summary["dead_letters"]) == (200, 20_000, 7)
    assert sum(part.gauges(0).flagged for part in parts) == (e_values >= 20).sum() > found
