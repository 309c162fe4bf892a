"""Summaries, rankings, scrapes and memory, with very many keys."""

import time
from collections.abc import Iterator

from benchmarks.rig import process
from benchmarks.rig.stage import DICE
from benchmarks.rig.traffic import Traffic, backlog
from benchmarks.service.figure import Figure, typical
from benchmarks.service.subject import STREAM, Sizes, Subject, subject
from tests.harness.broker import eventually

_FEW = 1000


def many_keys(sizes: Sizes) -> Iterator[Figure]:
    """Memory is the growth of the resident size from 1,000 keys, so buffers kept count too."""
    with subject() as measured:
        measured.count(backlog(Traffic(_FEW, _FEW, spread="each")))
        measured.rest()
        series, resident = len(measured.samples()), process.resident_bytes(measured.pid)
        _fill(measured, sizes.keys)
        filled = process.resident_bytes(measured.pid)

        of = f"of {sizes.keys:,} keys"
        yield _timed(measured, f"summary {of}", STREAM)
        for order in ("key", "n", "mean:6", "lower:6"):
            yield _top(measured, sizes.keys, order)
        yield _timed(measured, f"scrape {of}", "/metrics")
        detail = f"the target is the count at {_FEW:,} keys"
        yield Figure(f"scrape {of}", len(measured.samples()), "series", "exactly", series, detail)

        before, after = (
            (size - resident) / (sizes.keys - _FEW)
            for size in (filled, process.resident_bytes(measured.pid))
        )
        detail = f"{after:,.0f} bytes after the queries above"
        yield Figure("memory per key", before, "bytes", "under", 250, detail)


def by_evidence(sizes: Sizes) -> Iterator[Figure]:
    """This order needs the fairness test on, which also adds to summaries and scrapes."""
    with subject(f'{DICE}\nexpected = "uniform"') as measured:
        _fill(measured, sizes.keys)
        yield _top(measured, sizes.keys, "evidence")
        yield _timed(measured, f"summary of {sizes.keys:,} keys, with fairness", STREAM)
        yield _timed(measured, f"scrape of {sizes.keys:,} keys, with fairness", "/metrics")


def _fill(measured: Subject, keys: int) -> None:
    """One event for each key, and as many again by Zipf's law."""
    for spread in ("each", "zipf"):
        measured.count(backlog(Traffic(keys, keys, spread=spread)))
    measured.rest()
    time.sleep(2)  # freed memory is given back this often


def _top(measured: Subject, keys: int, order: str) -> Figure:
    path = f"{STREAM}/keys?order={order}&limit=100"
    return _timed(measured, f"top 100 of {keys:,} keys, by `{order}`", path)


def _timed(measured: Subject, what: str, path: str) -> Figure:
    """Every partition changes before each request, so no answer can come from a cache."""
    change, seconds = backlog(Traffic(200, 200, spread="each")), []
    keys = {"keys": [f"die-{row}" for row in range(200)]}

    def changed() -> None:  # by a lookup, since asking for the summary would prepare it
        found = measured.worker.get(f"{STREAM}/lookup", keys)["posteriors"]
        assert sum(posterior["n"] for posterior in found) == measured.tally[:200].sum()

    for _ in range(7):
        measured.send(change)
        eventually(changed)
        seconds.append(measured.seconds_for(path))
    return typical(what, seconds, 100)
