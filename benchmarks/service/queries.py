"""Posteriors over HTTP, from a worker at rest and from one at full speed."""

import asyncio
import time
from collections.abc import Iterator

import numpy as np

from benchmarks.rig import process
from benchmarks.rig.traffic import Traffic, backlog, warm_up
from benchmarks.service import clients
from benchmarks.service.figure import Figure, p99, typical
from benchmarks.service.subject import STREAM, Sizes, subject

_KEYS = 100_000


def idle(sizes: Sizes) -> Iterator[Figure]:
    """Keys are drawn evenly from 100,000, which have five events each on average."""
    with subject() as measured:
        measured.count(backlog(Traffic(5 * _KEYS, _KEYS, spread="uniform")))
        measured.rest()
        time.sleep(2)
        used = process.cpu_seconds(measured.pid)
        time.sleep(sizes.seconds)
        share = (process.cpu_seconds(measured.pid) - used) / sizes.seconds
        yield Figure("an idle worker", 100 * share, "% of a core", "under", 2)

        used = process.cpu_seconds(measured.pid)
        answers = clients.flood(measured.worker, _KEYS, sizes.seconds)
        used = process.cpu_seconds(measured.pid) - used
        detail = f"{answers / used:,.0f} per CPU second, on {clients.CONNECTIONS} connections"
        rate = answers / sizes.seconds
        yield Figure("one posterior, idle", rate, "a second", "at least", 5000, detail)

        draws = np.random.default_rng(7).integers(_KEYS, size=(31, 1000))
        bodies = [{"keys": [f"die-{row}" for row in rows]} for rows in draws]
        seconds = [measured.seconds_for(f"{STREAM}/lookup", body) for body in bodies]
        yield typical("lookup of 1,000 keys", seconds, 30)


def under_backlog(sizes: Sizes) -> Iterator[Figure]:
    """About 100 requests a second, for as long as a backlog written during a freeze lasts."""
    traffic = Traffic(sizes.events)
    load = backlog(traffic)
    with subject() as measured:
        measured.count(warm_up(traffic))
        with process.frozen(measured.pid):
            measured.send(load)
        seconds = asyncio.run(clients.paced(measured.worker, 100, measured.tally.sum()))
        yield p99("one posterior, during a backlog", seconds, 100)
