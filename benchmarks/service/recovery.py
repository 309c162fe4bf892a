"""Recovery after `kill -9`: does it follow the number of keys, or the length of history?"""

from collections.abc import Iterator

from benchmarks.rig import process
from benchmarks.rig.traffic import Traffic, backlog
from benchmarks.service.figure import Figure
from benchmarks.service.subject import Sizes, subject


def after_kill(sizes: Sizes) -> Iterator[Figure]:
    """The worker is killed as soon as it has counted the last event, with no time to save.

    Seconds are its successor's own figure, from assignment until it serves. Before that comes
    the dead worker's session timeout. Memory is the successor's peak, up to when it has
    published all that it owed.
    """
    load, rounds = backlog(Traffic(sizes.keys, sizes.keys, spread="each")), 0
    with subject(session=10) as measured:
        for history in (1, 10):
            while rounds < history:
                measured.count(load)
                rounds += 1
            measured.worker.kill()
            measured.start()
            seconds = measured.samples()['dirichlet_recovery_seconds{stream="dice"}']
            measured.rest()
            peak = process.peak_bytes(measured.pid) / 1e6
            measured.check()
            what = f"recovery of {sizes.keys:,} keys from {history * sizes.keys:,} events"
            yield Figure(what, seconds, "s", "under", 10)
            yield Figure(f"{what}, peak memory", peak, "MB", "under", 1000)
