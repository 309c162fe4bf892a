"""Faults at random moments, under load, while a reader watches for any step backwards."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from tests.harness.broker import eventually
from tests.harness.dice import STREAM, Dice

_DEBUG = {"DIRICHLET_LOG__LEVEL": "debug"}  # says when a snapshot is being written


class Storm:
    def __init__(self, service, *, workers, keys, seed, outage=0):
        """`outage` is in seconds. By default it is a little over the session."""
        self._service = service
        self._random = random.Random(seed)
        self._outage = outage or service.session + 2
        service.broker.create_topic(service.topic, 8)
        service.configure(STREAM, kafka="partitions = 8")
        self.dice = Dice(service, keys, seed)
        self.workers = [service.start(environment=_DEBUG) for _ in range(workers)]
        self.backwards = []
        self.answers_watched = 0

    def run(self, faults, events_per_fault):
        """Each fault strikes while events are being written. Yields as each one ends."""
        done = threading.Event()
        with ThreadPoolExecutor(2) as threads:
            watching = threads.submit(self._watch, done)
            try:
                for fault in faults:
                    self._settle()
                    load = threads.submit(self._load, events_per_fault, fault == "outage")
                    time.sleep(self._random.uniform(0, 0.5))
                    getattr(self, fault)(self._random.randrange(len(self.workers)))
                    load.result()
                    yield fault
            finally:
                done.set()
            watching.result()
        self.dice.check(*self.workers, timeout=180)
        assert self.answers_watched and not self.backwards, self.backwards[:5]

    def _settle(self):
        """A fault is wasted on a group that is not working."""
        for worker in self.workers:
            worker.ready()
        self.workers[0].counted("dice", self.dice.n, timeout=180)

    def _load(self, events, briefly):
        steps = 1 if briefly else 10
        for _ in range(steps):
            self.dice.throw(events // steps)
            time.sleep(0.1)

    def _watch(self, done):
        newest, pick = {}, random.Random(0)
        while not done.wait(0.02):
            keys = [f"d{pick.randrange(20)}"]
            worker = pick.choice(self.workers)
            answer = worker.request("/v1/streams/dice/lookup", {"keys": keys}, timeout=0.5)
            assert answer.status in (0, 200, 503), answer
            for posterior in answer.json["posteriors"] if answer.status == 200 else ():
                key, now = posterior["key"], (posterior["version"], posterior["n"])
                if any(a < b for a, b in zip(now, newest.get(key, now), strict=True)):
                    self.backwards.append((key, newest[key], now))
                newest[key] = now
                self.answers_watched += 1

    def _replace(self, index):
        self.workers[index] = self._service.start(port=self.workers[index].port, environment=_DEBUG)
        return self.workers[index]

    def _kill_on(self, worker, words, after=0):
        def logged():
            assert words in worker.log[after:] or worker.process.poll() is not None

        eventually(logged, pause=0.001)
        worker.kill()

    def kill(self, index):
        self.workers[index].kill()
        self._replace(index)

    def kill_in_snapshot(self, index):
        worker = self.workers[index]
        seen = len(worker.log)
        worker.process.terminate()  # a stopping worker writes snapshots
        self._kill_on(worker, "writing a snapshot", after=seen)
        self._replace(index)

    def kill_in_recovery(self, index):
        self.workers[index].kill()
        self._kill_on(self._replace(index), "rebalanced")
        self._replace(index)

    def leave_and_join(self, index):
        self.workers[index].stop()
        time.sleep(self._random.uniform(0, 1))
        self._replace(index)

    def freeze(self, index):
        """Until the others have taken its keys and moved on."""
        frozen = self.workers[index]
        frozen.freeze()
        time.sleep(self._service.session)
        eventually(lambda: self.workers[index - 1].get("/v1/streams/dice"))
        frozen.wake()

    def outage(self, _index):
        with self._service.broker.away():
            time.sleep(self._outage)


FAULTS = ("kill", "kill_in_snapshot", "kill_in_recovery", "leave_and_join", "freeze")
