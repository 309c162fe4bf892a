"""The clock: how long a program takes from a backlog of events to its final estimates.

1. The program starts, pinned to one core, on topics that hold one event per partition. Its
   estimates for those show that it has started, joined its group and reached every partition.
2. It is frozen with SIGSTOP, all threads included, and only then is the backlog written. So it
   cannot fetch, decode or count any of it early.
3. The clock starts just before SIGCONT.
4. A reader on another core follows the output topic. The clock stops at the arrival of the last
   record that changed a key's count.
5. Every key's last record is compared with a tally that NumPy made from the same events.
"""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from benchmarks.rig import process
from benchmarks.rig.estimates import Reader, check
from benchmarks.rig.stage import DICE, create_topics, stage, start_worker
from benchmarks.rig.traffic import Load, Traffic, warm_up
from tests.harness.service import Service


class Running(NamedTuple):
    process: subprocess.Popen
    log: Callable[[], str]
    wrapped: bool = False  # in a profiler, which writes its report when the program ends

    def assert_alive(self) -> None:
        if self.process.poll() is not None:
            raise RuntimeError(f"it exited with {self.process.returncode}:\n{self.log()}")

    @property
    def pid(self) -> int:
        return process.innermost(self.process.pid) if self.wrapped else self.process.pid

    def end(self) -> None:
        if self.wrapped and self.process.poll() is None:
            os.kill(self.pid, signal.SIGTERM)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(120)
        self.process.kill()
        self.process.wait()


# Takes the service, and each stream's input and estimates topics by its name.
Start = Callable[[Service, dict[str, tuple[str, str]]], Running]


class Result(NamedTuple):
    events: int  # the good ones
    seconds: float
    cpu_seconds: float
    peak_bytes: int

    @property
    def rate(self) -> float:
        return self.events / self.seconds


def product(settings: str = DICE, profiler: Sequence[str] = ()) -> Start:
    def start(service: Service, streams: dict[str, tuple[str, str]]) -> Running:
        worker = start_worker(service, settings, list(streams), profiler)
        return Running(worker.process, lambda: worker.log, wrapped=bool(profiler))

    return start


def race(
    start: Start,
    traffic: Traffic,
    load: Load,
    *,
    streams: int = 1,
    by_category: bool = True,
    settle: float = 0.0,
) -> Result:
    """Each stream has a topic of its own, with a copy of the load."""
    with stage() as service, contextlib.ExitStack() as stack:
        broker, first = service.broker, warm_up(traffic)
        load.check_fit(broker)
        names = ["dice", *(f"dice-{number}" for number in range(1, streams))]
        topics = {name: create_topics(service, name, traffic.partitions) for name in names}
        inputs, outputs = zip(*topics.values(), strict=True)
        first.send(broker, inputs)
        reader = stack.enter_context(contextlib.closing(Reader(broker, outputs)))
        running = start(service, topics)
        stack.callback(running.end)
        reader.wait_for(streams * first.events, running.assert_alive, quiet=0)
        time.sleep(settle)

        pid = running.pid
        with process.frozen(pid):
            load.send(broker, inputs)
            used, began = process.cpu_seconds(pid), time.monotonic()
        total = streams * (first.events + load.events)
        ended = reader.wait_for(total, running.assert_alive, quiet=1)
        used, peak = process.cpu_seconds(pid) - used, process.peak_bytes(pid)
    for topic in outputs:
        check(reader.last[topic], first.tally + load.tally, by_category=by_category)
    return Result(streams * load.events, ended - began, used, peak)
