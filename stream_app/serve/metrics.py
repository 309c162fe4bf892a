"""Prometheus metrics, read from the state at scrape time. Their number is bounded."""

import heapq
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate

from prometheus_client import CollectorRegistry, Metric, ProcessCollector, generate_latest
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from stream_app.events.reasons import REASONS
from stream_app.serve.holding import DELAY_BOUNDS, Holding
from stream_app.state.answers import Posterior
from stream_app.state.partition import Partition
from stream_app.state.routing import partition_of
from stream_app.state.totals import CONCENTRATION_BOUNDS

MAX_CATEGORY_SERIES = 20  # per key: its largest shares

# Every metric, without the prefix `dirichlet_`: its type and what it means.
CATALOGUE = {
    "ready": ("gauge", "1 while this worker holds its lease and has caught up"),
    "owned_partitions": ("gauge", "State partitions that this worker serves"),
    "partitions": ("gauge", "State partitions that the stream has"),
    "keys": ("gauge", "Keys that this worker serves"),
    "events_total": ("counter", "Records accepted"),
    "skipped_total": ("counter", "Null values, and events that `where` leaves out"),
    "dead_letters_total": ("counter", "Records rejected"),
    "estimates_total": ("counter", "Estimates and tombstones published"),
    "lag_records": ("gauge", "Records not yet routed (input) or folded (batches)"),
    "estimate_delay_seconds": ("histogram", "From a record's timestamp to its estimate"),
    "checkpoint_age_seconds": ("gauge", "Age of the oldest change that no snapshot covers"),
    "recovery_seconds": ("gauge", "Time taken to be ready after the last assignment"),
    "key_concentration": ("histogram", "Keys by posterior concentration, as they are now"),
    "flagged_keys": ("gauge", "Keys whose own e-value is 20 or more, with no correction"),
    "fairness_max_log10_e": ("gauge", "The strongest evidence of unfairness in any key served"),
    "drift_alarms_total": ("counter", "Drift alarms raised"),
    "posterior_concentration": ("gauge", "The weight of the key's prior and evidence"),
    "posterior_mean": ("gauge", "Posterior mean of the category's share"),
    "posterior_lower": ("gauge", "Lower end of the share's 95% interval"),
    "posterior_upper": ("gauge", "Upper end of the share's 95% interval"),
    "fairness_log10_e": ("gauge", "The key's evidence against the expected shares"),
    "key_drift_alarms": ("gauge", "Drift alarms that the key has ever raised"),
}

# A name in the catalogue, a histogram's suffix, the labels besides `stream`, and the value.
Sample = tuple[str, str, dict[str, str], float]


class Metrics(Collector):
    def __init__(self, holdings: Mapping[str, Holding], busiest: int) -> None:
        self._holdings = holdings
        self._busiest = busiest
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        families = {
            name: Metric(f"dirichlet_{name}".removesuffix("_total"), meaning, kind)
            for name, (kind, meaning) in CATALOGUE.items()
        }
        for stream, holding in self._holdings.items():
            for name, suffix, labels, value in (*_of_activity(holding), *self._of_state(holding)):
                series = f"dirichlet_{name}{suffix}"
                families[name].add_sample(series, {"stream": stream, **labels}, value)
        return (family for family in families.values() if family.samples)

    def _of_state(self, holding: Holding) -> Iterator[Sample]:
        now = int(time.time() * 1000)
        serving = holding.serving  # read once, since the lease can end at any moment
        served = holding.partitions if serving else {}
        gauges = {n: p.posteriors.gauges(self._busiest, now) for n, p in served.items()}
        yield _sample("ready", int(serving))
        yield _sample("partitions", holding.size)
        yield _sample("owned_partitions", len(served))
        yield _sample("keys", len(holding) if served else 0)
        buckets = [
            sum(g.buckets[index] for g in gauges.values())
            for index in range(len(CONCENTRATION_BOUNDS) + 1)
        ]
        total = sum(g.concentration_sum for g in gauges.values())
        yield from _histogram("key_concentration", CONCENTRATION_BOUNDS, buckets, total)
        if holding.stream.expected:
            yield _sample("flagged_keys", sum(g.flagged for g in gauges.values()))
            yield _sample("fairness_max_log10_e", _strongest_evidence(served.values()))

        ranked = ((-n, key, number) for number, g in gauges.items() for n, key in g.busiest)
        shown = {key: number for _, key, number in heapq.nsmallest(self._busiest, ranked)}
        shown |= {key: partition_of(key, holding.size) for key in holding.stream.watch}
        for number, partition in served.items():
            keys = [key for key, owner in shown.items() if owner == number]
            for posterior in partition.posteriors.posteriors(keys, 0.95, now):
                yield from _of_key(posterior)


def _strongest_evidence(partitions: Iterable[Partition]) -> float:
    """With no keys it is that of a key with no events, whose e-value is 1."""
    # A partition takes new settings from its own log, so it may not test fairness yet.
    tested = (p.posteriors for p in partitions if p.posteriors.stream.expected)
    return max((e for state in tested for e, _ in state.rank("evidence", 1)), default=0.0)


def _of_activity(holding: Holding) -> Iterator[Sample]:
    activity = holding.activity
    yield _sample("events_total", activity.events)
    yield _sample("skipped_total", activity.skipped)
    yield _sample("estimates_total", activity.estimates)
    if holding.stream.drift:
        yield _sample("drift_alarms_total", activity.drift_alarms)
    for reason in REASONS:  # zeros too, or Prometheus would miss a reason's first increase
        yield _sample("dead_letters_total", activity.dead_letters[reason], reason=reason)
    yield _sample("lag_records", activity.input_lag, stage="input")
    yield _sample("lag_records", activity.batches_lag, stage="batches")
    yield _sample("recovery_seconds", activity.recovery_seconds)
    now = time.monotonic()
    yield _sample("checkpoint_age_seconds", now - min(activity.unsaved_since.values(), default=now))
    yield from _histogram(
        "estimate_delay_seconds", DELAY_BOUNDS, activity.delays, activity.delay_sum
    )


def _of_key(posterior: Posterior) -> Iterator[Sample]:
    key = posterior["key"]
    yield _sample("posterior_concentration", posterior["concentration"], key=key)
    mean = posterior["mean"]
    for category in sorted(mean, key=mean.__getitem__, reverse=True)[:MAX_CATEGORY_SERIES]:
        low, high = posterior["interval"][category]
        yield _sample("posterior_mean", mean[category], key=key, category=category)
        yield _sample("posterior_lower", low, key=key, category=category)
        yield _sample("posterior_upper", high, key=key, category=category)
    if "fairness" in posterior:
        yield _sample("fairness_log10_e", posterior["fairness"]["log10_e"], key=key)
    if "drift" in posterior:
        yield _sample("key_drift_alarms", posterior["drift"]["alarms"], key=key)


def _histogram(
    name: str, bounds: Sequence[float], counts: list[int], total: float
) -> Iterator[Sample]:
    for bound, count in zip((*bounds, float("inf")), accumulate(counts), strict=True):
        yield name, "_bucket", {"le": floatToGoString(bound)}, count  # type: ignore[no-untyped-call]
    yield name, "_count", {}, sum(counts)
    yield name, "_sum", {}, total


def _sample(name: str, value: float, **labels: str) -> Sample:
    return name, "", labels, value
