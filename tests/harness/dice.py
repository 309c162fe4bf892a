"""Dice events with a tally kept beside them, and the check that a service agrees with it."""

import numpy as np

from tests.harness.broker import eventually

STREAM = """
[streams.dice]
topic = "TOPIC"
key = "die"
outcome = "face"
categories = [1, 2, 3, 4, 5, 6]
"""


class Dice:
    def __init__(self, service, keys=50, seed=0):
        self._service = service
        self._random = np.random.default_rng(seed)
        self.tally = np.zeros((keys, 6), int)

    @property
    def n(self):
        return int(self.tally.sum())

    def throws(self, count, *, tallied=True):
        dice = self._random.integers(len(self.tally), size=count)
        faces = self._random.integers(6, size=count)
        np.add.at(self.tally, (dice, faces), int(tallied))
        pairs = zip(dice.tolist(), (faces + 1).tolist(), strict=True)
        return [b'{"die":"d%d","face":%d}' % pair for pair in pairs]

    def throw(self, count, *, topic=None, tallied=True, **settings):
        """Publish with no record key, to partitions picked at random."""
        broker, topic = self._service.broker, topic or self._service.topic
        partitions = self._random.integers(broker.partitions(topic), size=count).tolist()
        values = self.throws(count, tallied=tallied)
        records = ({"value": v, "partition": p} for v, p in zip(values, partitions, strict=True))
        broker.produce(topic, records, **{"compression_type": "zstd"} | settings)

    def check(self, *workers, stream="dice", timeout=90):
        """Every worker's answers, and every key's last estimate, equal the tally."""
        expected = {f"d{die}": row for die, row in enumerate(self.tally.tolist()) if any(row)}

        def answers(worker):
            worker.counted(stream, self.n, timeout)
            found = worker.posteriors(stream)
            assert {key: list(p["counts"].values())[:6] for key, p in found.items()} == expected
            return found

        for worker in workers:
            posteriors = eventually(lambda worker=worker: answers(worker), timeout)

        def last_estimates():
            estimates = {k: e for k, e in self._service.estimates(stream).items() if e}
            assert estimates.keys() == expected.keys()
            for key, estimate in estimates.items():
                assert estimate["n"] == sum(expected[key])
                assert estimate["version"] == posteriors[key]["version"]
                alpha = np.array(expected[key] + [0] * (len(estimate["mean"]) - 6)) + 1
                assert np.allclose(list(estimate["mean"].values()), alpha / alpha.sum(), 1e-12)

        eventually(last_estimates, timeout, pause=0.5)
