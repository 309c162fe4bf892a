"""The worker being measured, and the tally of what it has been sent."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from benchmarks.rig import process
from benchmarks.rig.estimates import WrongOutput
from benchmarks.rig.stage import DICE, PARTITIONS, create_topics, stage, start_worker
from benchmarks.rig.traffic import Load
from tests.harness.service import Service

STREAM = "/v1/streams/dice"


class Sizes(NamedTuple):
    keys: int
    events: int
    seconds: int


class Subject:
    def __init__(self, service: Service, settings: str) -> None:
        self.service, self.broker = service, service.broker
        self.source, self.estimates = create_topics(service, "dice", PARTITIONS)
        self.tally = np.zeros((0, 6), np.int64)
        self._settings = settings
        self.start()

    def start(self) -> None:
        self.worker = start_worker(self.service, self._settings).ready()
        self.pid = self.worker.process.pid

    def send(self, load: Load) -> None:
        load.check_fit(self.broker)
        load.send(self.broker, [self.source])
        if (more := len(load.tally) - len(self.tally)) > 0:
            self.tally = np.pad(self.tally, [(0, more), (0, 0)])
        self.tally[: len(load.tally)] += load.tally

    def count(self, load: Load) -> None:
        self.send(load)
        self.worker.counted("dice", int(self.tally.sum()), timeout=600)

    def rest(self) -> None:
        """Wait until it has stopped publishing and saving: a second at under a fifth of a core."""
        for _ in range(120):
            used = process.cpu_seconds(self.pid)
            time.sleep(1)
            if process.cpu_seconds(self.pid) - used < 0.2:
                return
        raise RuntimeError(f"the worker is still busy, with nothing to read:\n{self.worker.log}")

    def seconds_for(self, path: str, body: object = None) -> float:
        """From connecting until the answer's last byte."""
        began = time.perf_counter()
        answer = self.worker.request(path, body)
        took = time.perf_counter() - began
        if answer.status != 200:
            raise WrongOutput(f"{path} gave {answer}")
        return took

    def samples(self) -> dict[str, float]:
        """Every series on /metrics."""
        lines = self.worker.request("/metrics").text.splitlines()
        pairs = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
        return {series: float(value) for series, value in pairs}

    def check(self) -> None:
        """The totals, and the counts of 10,000 keys spread over all that were sent."""
        rows = np.flatnonzero(self.tally.any(axis=1))
        summary = self.worker.get(STREAM)
        if (summary["keys"], summary["n"]) != (len(rows), self.tally.sum()):
            raise WrongOutput(f"{len(rows)} keys and {self.tally.sum()} events gave {summary}")
        rows = rows[:: -(-len(rows) // 10_000)]
        found = self.worker.get(f"{STREAM}/lookup", {"keys": [f"die-{row}" for row in rows]})
        for row, posterior in zip(rows, found["posteriors"], strict=True):
            if list(posterior["counts"].values()) != self.tally[row].tolist():
                raise WrongOutput(f"counts of {self.tally[row]} were served as {posterior}")


@contextmanager
def subject(settings: str = DICE, session: int | None = None) -> Iterator[Subject]:
    """Its counts are checked at the end."""
    with stage() as service:
        service.session = session or service.session
        yield (measured := Subject(service, settings))
        measured.check()
