import json
import re
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families
from scipy import special, stats

from stream_app.config.stream import read_stream
from stream_app.events.batch import Batch
from stream_app.events.distinct import factorize
from stream_app.serve.holding import Holding
from stream_app.serve.metrics import CATALOGUE, MAX_CATEGORY_SERIES, Metrics
from stream_app.state.manifest import Manifest
from stream_app.state.partition import Partition
from stream_app.state.routing import partition_of
from tests.harness.broker import eventually

SIZE = 4
AWKWARD = ['say "hi"', "back\\slash\\", "\\n", "two\nlines", '"} 1\nevil{a="', "a|b.*(", "骰子🎲"]
DICE = """
[streams.dice]
topic = "TOPIC"
key = "die"
outcome = "face"
categories = [0, 1, 2]
"""


def parse(text):
    """Each metric's values, by the text of its labels other than `stream`."""
    found = defaultdict(dict)
    for family in text_string_to_metric_families(text):
        for sample in family.samples:
            labels = tuple(v for name, v in sorted(sample.labels.items())[::-1] if name != "stream")
            series = found[sample.name.removeprefix("dirichlet_")]
            assert labels not in series
            series[labels] = sample.value
    return found


def keys_in(scraped):
    return {key for (key,) in scraped["posterior_concentration"]}


class Shard:
    """One worker's holding of a stream, without Kafka."""

    def __init__(self, busiest=100, numbers=range(SIZE), **settings):
        written = {"key": "die", "outcome": "face", "categories": [0, 1, 2]}
        self.stream = read_stream("dice", written | settings)
        manifest = Manifest(
            revision=1, base=0, partitions=SIZE, batches_id=None,
            stream=self.stream, inputs={}, widths=(),
        )  # fmt: skip
        self.leased = True
        self.holding = Holding(self.stream, SIZE, lambda: self.leased)
        self.holding.partitions = {number: Partition(manifest, 1) for number in numbers}
        self.holding.caught_up = True
        self.metrics = Metrics({"dice": self.holding}, busiest)

    def count(self, throws):
        for number, partition in self.holding.partitions.items():
            own = [throw for throw in throws if partition_of(throw[0], SIZE) == number]
            keys, key = factorize((die for die, _ in own), len(own))
            faces, order = np.array([face for _, face in own]), np.arange(len(own))
            batch = Batch(keys, self.stream.categories, order, key, order, faces)
            partition.posteriors.fold(batch, 1)
        return self

    def scrape(self):
        return parse(self.metrics.text().decode())


def zipf_throws(size):
    random = np.random.default_rng(0)
    dice, faces = random.zipf(1.5, size) % 40, random.integers(0, 3, size)
    return [(f"die-{die}", face) for die, face in zip(dice, faces.tolist(), strict=True)]


def test_series_of_a_key_are_its_posterior():
    throws = zipf_throws(3000)
    scraped = Shard().count(throws).scrape()
    tally, totals = Counter(throws), Counter(die for die, _ in throws)
    assert scraped["keys"] == {(): len(totals)}
    assert scraped["posterior_concentration"] == {(die,): n + 3 for die, n in totals.items()}
    for die, n in totals.items():
        for face in range(3):
            a, labels = tally[die, face] + 1, (die, str(face))
            ends = scraped["posterior_lower"][labels], scraped["posterior_upper"][labels]
            assert scraped["posterior_mean"][labels] == pytest.approx(a / (n + 3))
            assert ends == pytest.approx(stats.beta.interval(0.95, a, n + 3 - a))


def test_concentration_buckets_add_up_across_workers():
    throws = zipf_throws(3000)
    halves = [Shard(1, numbers).count(throws).scrape() for numbers in ((0, 1), (2, 3))]
    concentrations = [n + 3 for n in Counter(die for die, _ in throws).values()]
    assert ("+Inf",) in halves[0]["key_concentration_bucket"]
    for (bound,) in halves[0]["key_concentration_bucket"]:
        below = sum(half["key_concentration_bucket"][bound,] for half in halves)
        assert below == sum(c <= float(bound) for c in concentrations)
    assert sum(half["key_concentration_sum"][()] for half in halves) == sum(concentrations)


def test_number_of_series_does_not_follow_the_number_of_keys():
    def series(keys):
        shard = Shard(expected="uniform", drift=True).count([(str(k), 0) for k in range(keys)])
        scraped = shard.scrape()
        assert scraped["keys"][()] == keys
        return {name: len(values) for name, values in scraped.items()}

    few = series(1000)
    assert few == series(20_000)
    assert few["posterior_mean"] == 300


@pytest.mark.parametrize("busiest", [0, 2])
def test_busiest_and_watched_keys_have_series(busiest):
    throws = [(f"die-{n}", 0) for n in range(1, 10) for _ in range(n)]
    scraped = Shard(busiest, watch=["die-1", "never thrown"]).count(throws).scrape()
    assert keys_in(scraped) == {"die-1", "never thrown", *["die-9", "die-8"][:busiest]}
    assert scraped["posterior_concentration"]["never thrown",] == 3


def test_watched_key_is_only_on_its_owner():
    shown = [keys_in(Shard(numbers=[n], watch=["red"]).scrape()) for n in range(SIZE)]
    assert shown == [{"red"} if n == partition_of("red", SIZE) else set() for n in range(SIZE)]


def test_wide_key_shows_its_largest_shares():
    throws = [("red", face) for face in range(70) for _ in range(face)]
    means = Shard(categories=list(range(70))).count(throws).scrape()["posterior_mean"]
    assert set(means) == {("red", str(face)) for face in range(70 - MAX_CATEGORY_SERIES, 70)}


def test_keys_and_categories_stay_text():
    scraped = Shard(categories=AWKWARD).count([(key, 0) for key in AWKWARD]).scrape()
    assert set(scraped["posterior_mean"]) == {(k, c) for k in AWKWARD for c in AWKWARD}
    assert "evil" not in scraped


def test_worker_without_its_lease_shows_no_state():
    shard = Shard(watch=["red"], expected="uniform").count([("red", 0)] * 50)
    assert shard.scrape()["flagged_keys"][()] == 1
    shard.leased = False
    scraped = shard.scrape()
    assert not keys_in(scraped)
    for name in ("ready", "keys", "owned_partitions", "flagged_keys", "fairness_max_log10_e"):
        assert scraped[name] == {(): 0}


def log10_e(counts):
    factors = [
        stats.dirichlet_multinomial.logpmf(counts, [scale] * 3, sum(counts))
        - stats.multinomial.logpmf(counts, sum(counts), [1 / 3] * 3)
        for scale in (1, 10, 100, 1000)
    ]
    return (special.logsumexp(factors) - np.log(4)) / np.log(10)


def test_strongest_evidence_tells_a_loaded_die_from_a_fair_crowd():
    faces = np.random.default_rng(0).integers(0, 3, (3000, 30)).tolist()
    shard = Shard(0, expected="uniform")
    crowd = shard.count([(str(k), face) for k, row in enumerate(faces) for face in row]).scrape()
    tallies = {tuple(np.bincount(row, minlength=3)) for row in faces}
    assert crowd["flagged_keys"][()] > 0
    assert crowd["fairness_max_log10_e"][()] == pytest.approx(max(map(log10_e, tallies)))
    assert crowd["fairness_max_log10_e"][()] < np.log10(20 * 3000)

    loaded = shard.count([("loaded", 0)] * 20).scrape()
    assert loaded["fairness_max_log10_e"][()] == pytest.approx(log10_e([20, 0, 0]))
    assert loaded["fairness_max_log10_e"][()] > np.log10(20 * 3001)


def test_drift_alarm_is_counted_once_by_the_worker_that_raised_it(service):
    service.broker.create_topic(service.topic, 1)
    service.configure(DICE + "drift = true")
    for faces, ever in (([0, 1], 1), ([2], 2)):
        worker = service.start().ready()
        throws = [b'{"die": "red", "face": %d}' % face for face in faces for _ in range(1000)]
        service.broker.produce(service.topic, throws)
        worker.counted("dice", 1000 * (ever + 1))
        scraped = parse(worker.request("/metrics").text)
        assert scraped["drift_alarms_total"] == {(): 1}
        assert scraped["key_drift_alarms"] == {("red",): ever}
        worker.kill()


def test_manual_lists_exactly_what_a_scrape_can_hold():
    manual = (Path(__file__).parents[2] / "docs" / "metrics.md").read_text()
    rows = re.findall(r"^\| `dirichlet_(\w+)` \| (\w+) \|([^|]*)\|", manual, re.MULTILINE)
    assert {name: kind for name, kind, _ in rows} == {n: k for n, (k, _) in CATALOGUE.items()}

    text = Shard(expected="uniform", drift=True).count([("red", 0)]).metrics.text().decode()
    families = text_string_to_metric_families(text)
    labels = {f.name: {name for s in f.samples for name in s.labels} - {"le"} for f in families}
    for name, _, listed in rows:
        family = f"dirichlet_{name.removesuffix('_total')}"
        assert labels[family] == {"stream", *re.findall(r"`(\w+)`", listed)}


def test_workers_count_records_and_hand_their_series_over(service, broker):
    throws = zipf_throws(2000)
    totals = Counter(die for die, _ in throws)
    good = [json.dumps({"die": die, "face": face}) for die, face in throws]
    broker.create_topic(service.topic, 2)
    broker.produce(service.topic, [*good, "{", "{", '{"die": "red", "face": 9}', None])
    service.configure(DICE)
    first = service.start()
    first.counted("dice", len(throws))

    def alone():
        scraped = parse(first.request("/metrics").text)
        rejected = {reason: n for (reason,), n in scraped["dead_letters_total"].items() if n}
        assert rejected == {"not_json": 2, "unknown_category": 1}
        assert scraped["events_total"] == {(): len(throws)}
        assert scraped["skipped_total"] == {(): 1}
        assert scraped["lag_records"] == {("input",): 0, ("batches",): 0}
        assert keys_in(scraped) == set(totals)

    eventually(alone)
    second = service.start().ready()

    def shared():
        both = [parse(worker.request("/metrics").text) for worker in (first, second)]
        assert [scraped["owned_partitions"][()] for scraped in both] == [2, 2]
        return both

    both = eventually(shared)
    assert keys_in(both[0]) and keys_in(both[1]) and not keys_in(both[0]) & keys_in(both[1])
    merged = both[0]["posterior_concentration"] | both[1]["posterior_concentration"]
    assert merged == {(die,): n + 3 for die, n in totals.items()}
    assert sum(scraped["keys"][()] for scraped in both) == len(totals)
