"""Prometheus metrics, read from the state at scrape time. Their number is bounded."""

import heapq
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from types import MappingProxyType
from typing import NamedTuple
from weakref import WeakKeyDictionary

from prometheus_client import CollectorRegistry, Metric, ProcessCollector, generate_latest
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from stream_app.events.reasons import REASONS
from stream_app.serve.holding import DELAY_BOUNDS, Holding
from stream_app.state.answers import Posterior
from stream_app.state.partition import Partition
from stream_app.state.posteriors import CONCENTRATION_BOUNDS
from stream_app.state.routing import partition_of

MAX_CATEGORY_SERIES = 50  # per key: its largest shares

# Every metric, without the prefix `dirichlet_`: its type and what it means.
CATALOGUE = {
    "ready": ("gauge", "1 while this worker holds its lease and has caught up"),
    "owned_partitions": ("gauge", "State partitions that this worker serves"),
    "partitions": ("gauge", "State partitions that the stream has"),
    "keys": ("gauge", "Keys that this worker serves"),
    "events": ("counter", "Records accepted"),
    "skipped": ("counter", "Records skipped: null values, and events that `where` leaves out"),
    "dead_letters": ("counter", "Records rejected"),
    "estimates": ("counter", "Estimates and tombstones published"),
    "lag_records": ("gauge", "Records not yet routed (input) or folded (batches)"),
    "estimate_delay_seconds": ("histogram", "From a record's timestamp to its estimate"),
    "checkpoint_age_seconds": ("gauge", "Age of the oldest change that no snapshot covers"),
    "recovery_seconds": ("gauge", "Time taken to be ready after the last assignment"),
    "key_concentration": ("histogram", "Keys by posterior concentration, as they are now"),
    "flagged_keys": ("gauge", "Keys whose own e-value is 20 or more, with no correction"),
    "drift_alarms": ("counter", "Drift alarms raised"),
    "posterior_concentration": ("gauge", "Sum of the key's alpha"),
    "posterior_mean": ("gauge", "Posterior mean of the category's share"),
    "posterior_lower": ("gauge", "Lower end of the share's 95% interval"),
    "posterior_upper": ("gauge", "Upper end of the share's 95% interval"),
    "fairness_log10_e": ("gauge", "The key's evidence against the expected shares"),
    "key_drift_alarms": ("gauge", "Drift alarms that the key has ever raised"),
}


class Sample(NamedTuple):
    name: str
    value: float
    labels: Mapping[str, str] = MappingProxyType({})
    suffix: str = ""


class Metrics(Collector):
    def __init__(self, holdings: Mapping[str, Holding], busiest: int) -> None:
        self._holdings = holdings
        self._busiest = busiest
        self._alarms: Counter[str] = Counter()
        self._alarms_seen: WeakKeyDictionary[Partition, int] = WeakKeyDictionary()
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        families = {
            name: Metric(f"dirichlet_{name}", meaning, kind)
            for name, (kind, meaning) in CATALOGUE.items()
        }
        for stream, holding in self._holdings.items():
            for name, value, labels, suffix in (*_of_activity(holding), *self._of_state(holding)):
                family = families[name]
                suffix = "_total" if family.type == "counter" else suffix
                family.add_sample(family.name + suffix, {"stream": stream, **labels}, value)
        return (family for family in families.values() if family.samples)

    def _of_state(self, holding: Holding) -> Iterator[Sample]:
        now = int(time.time() * 1000)
        served = holding.partitions if holding.serving else {}
        gauges = {n: p.posteriors.gauges(self._busiest, now) for n, p in served.items()}
        yield Sample("ready", holding.serving)
        yield Sample("partitions", holding.size)
        yield Sample("owned_partitions", len(served))
        yield Sample("keys", len(holding) if served else 0)
        buckets = [
            sum(int(g.buckets[index]) for g in gauges.values())
            for index in range(len(CONCENTRATION_BOUNDS) + 1)
        ]
        total = sum(g.concentration_sum for g in gauges.values())
        yield from _histogram("key_concentration", CONCENTRATION_BOUNDS, buckets, total)
        if holding.stream.expected:
            yield Sample("flagged_keys", sum(g.flagged for g in gauges.values()))
        if holding.stream.drift:
            for number, partition in served.items():
                # Alarms that came with the state were counted by the worker that raised them.
                seen = self._alarms_seen.get(partition, holding.inherited_alarms.get(number, 0))
                self._alarms[holding.stream.name] += max(0, gauges[number].drift_alarms - seen)
                self._alarms_seen[partition] = gauges[number].drift_alarms
            yield Sample("drift_alarms", self._alarms[holding.stream.name])

        ranked = ((-n, key, number) for number, g in gauges.items() for n, key in g.busiest)
        shown = {key: number for _, key, number in heapq.nsmallest(self._busiest, ranked)}
        shown |= {key: partition_of(key, holding.size) for key in holding.stream.watch}
        for number, partition in served.items():
            keys = [key for key, owner in shown.items() if owner == number]
            for posterior in partition.posteriors.posteriors(keys, 0.95, now):
                yield from _of_key(posterior)


def _of_activity(holding: Holding) -> Iterator[Sample]:
    activity = holding.activity
    yield Sample("events", activity.events)
    yield Sample("skipped", activity.skipped)
    yield Sample("estimates", activity.estimates)
    for reason in REASONS:  # zeros too, or Prometheus would miss a reason's first increase
        yield Sample("dead_letters", activity.dead_letters[reason], {"reason": reason})
    yield Sample("lag_records", activity.input_lag, {"stage": "input"})
    yield Sample("lag_records", activity.batches_lag, {"stage": "batches"})
    yield Sample("recovery_seconds", activity.recovery_seconds)
    now = time.monotonic()
    yield Sample("checkpoint_age_seconds", now - min(activity.unsaved_since.values(), default=now))
    yield from _histogram(
        "estimate_delay_seconds", DELAY_BOUNDS, activity.delays, activity.delay_sum
    )


def _of_key(posterior: Posterior) -> Iterator[Sample]:
    key = {"key": posterior["key"]}
    yield Sample("posterior_concentration", posterior["concentration"], key)
    mean = posterior["mean"]
    for category in heapq.nlargest(MAX_CATEGORY_SERIES, mean, key=mean.__getitem__):
        labels = {**key, "category": category}
        low, high = posterior["interval"][category]
        yield Sample("posterior_mean", mean[category], labels)
        yield Sample("posterior_lower", low, labels)
        yield Sample("posterior_upper", high, labels)
    if "fairness" in posterior:
        yield Sample("fairness_log10_e", posterior["fairness"]["log10_e"], key)
    if "drift" in posterior:
        yield Sample("key_drift_alarms", posterior["drift"]["alarms"], key)


def _histogram(
    name: str, bounds: Sequence[float], counts: list[int], total: float
) -> Iterator[Sample]:
    for bound, count in zip((*bounds, float("inf")), accumulate(counts), strict=True):
        yield Sample(name, count, {"le": floatToGoString(bound)}, "_bucket")  # type: ignore[no-untyped-call]
    yield Sample(name, sum(counts), {}, "_count")
    yield Sample(name, total, {}, "_sum")
