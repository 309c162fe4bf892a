"""What the partitions of a stream add up to: its summary and its gauges."""

from collections.abc import Mapping
from typing import NamedTuple, cast

import numpy as np

from stream_app.models.columns import Floats, Plain
from stream_app.models.fairness import discoveries
from stream_app.state.answers import StreamSummary
from stream_app.state.estimates import whole

CONCENTRATION_BOUNDS = (1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1e3, 3e3, 1e4, 1e5, 1e6, 1e7)
MAX_FLAGGED = 10_000  # keys named in a summary


class Gauges(NamedTuple):
    """One partition's figures for Prometheus."""

    busiest: list[tuple[float, str]]  # (n, key)
    buckets: list[int]  # keys above the previous bound and at most this one; then all others
    concentration_sum: float
    flagged: int


def buckets(concentration: Floats) -> list[int]:
    counts = []
    for bound in CONCENTRATION_BOUNDS:
        above = concentration > bound
        remaining = int(np.count_nonzero(above))
        counts.append(len(concentration) - remaining)
        if remaining < len(concentration):
            concentration = concentration.compress(above)
    return [*counts, len(concentration)]


def summarize(parts: list[Plain], dead_letters: Mapping[str, int]) -> StreamSummary:
    """Merge the `totals` of every partition. Settings and fits are those of the first."""
    keys = sum(part["keys"] for part in parts)
    (n,) = whole(np.array([sum(part["n"] for part in parts)], np.float64))
    summary = {
        **parts[0]["stream"],
        "keys": keys,
        "n": n,
        "dead_letters": sum(dead_letters.values()),
        "dead_letters_by_reason": dict(sorted(dead_letters.items())),
    }
    if "log_e" in parts[0]:
        tested = [part for part in parts if "log_e" in part]
        found = discoveries(-np.sort(-np.concatenate([part["log_e"] for part in tested])), keys)
        suspects = [key for part in tested for key in part["suspects"]]
        evidence = np.concatenate([part["log_e"][: len(part["suspects"])] for part in tested])
        listed = min(found, MAX_FLAGGED)
        least = np.sort(evidence)[-listed] if listed else np.inf
        strong = (evidence >= least).nonzero()[0]
        pairs = zip((-evidence[strong]).tolist(), map(suspects.__getitem__, strong), strict=True)
        summary["flagged"] = [key for _, key in sorted(pairs)[:listed]]
        summary["flagged_count"] = found
    return cast(StreamSummary, summary)
