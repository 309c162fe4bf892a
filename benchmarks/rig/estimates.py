"""Reads estimates topics as they grow, notes when each record came, and checks the last ones."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence

import msgspec
import numpy as np
from confluent_kafka import OFFSET_BEGINNING, Consumer, Message, TopicPartition

from tests.harness.broker import Broker

_PATIENCE = 90  # seconds without a record, after which the missing ones are taken for lost


class WrongOutput(Exception):
    pass


class Count(msgspec.Struct, gc=False):
    n: int


class Estimate(Count, gc=False):
    concentration: float
    mean: dict[str, float]


count_in = msgspec.json.Decoder(Count).decode
_estimate_in = msgspec.json.Decoder(Estimate).decode


class Reader:
    """Reads with librdkafka, which shares no code with the product."""

    def __init__(self, broker: Broker, topics: Sequence[str]) -> None:
        self.topics = topics
        self.last: dict[str, dict[bytes, bytes]] = defaultdict(dict)  # by topic and key
        self._n: dict[str, dict[bytes, int]] = defaultdict(dict)
        self._total = 0
        self._consumer = Consumer(
            broker.settings
            | {"group.id": "reader", "enable.auto.commit": False, "auto.offset.reset": "earliest"}
            | {"fetch.wait.max.ms": 5, "fetch.queue.backoff.ms": 1, "queued.min.messages": 10**6}
        )
        self._consumer.assign(
            [
                TopicPartition(topic, number, OFFSET_BEGINNING)
                for topic in topics
                for number in range(broker.partitions(topic))
            ]
        )

    def close(self) -> None:
        self._consumer.close()

    def take(self, wait: float = 0.005) -> list[Message]:
        return [message for message in self._consumer.consume(50_000, wait) if not message.error()]

    def wait_for(self, total: int, alive: Callable[[], None], *, quiet: float) -> float:
        """When the last change of a count arrived, once the keys' counts add up to `total`.

        Records are decoded only after `quiet` seconds without one, so as not to slow the broker.
        """
        unread: deque[tuple[float, list[Message]]] = deque()
        heard = changed = time.monotonic()
        while unread or (self._total < total and time.monotonic() - heard < _PATIENCE):
            alive()
            if messages := self.take(0 if time.monotonic() - heard > quiet and unread else 0.005):
                heard = time.monotonic()
                unread.append((heard, messages))
            elif unread and time.monotonic() - heard > quiet:
                arrived, messages = unread.popleft()
                if self._note(messages):
                    changed = arrived
        if self._total < total:
            raise WrongOutput(f"the estimates stopped at {self._total:,} of {total:,} events")
        return changed

    def _note(self, messages: list[Message]) -> bool:
        before = self._total
        for message in messages:
            topic, key, value = message.topic(), message.key(), message.value()
            counts, n = self._n[topic], count_in(value).n
            self._total += n - counts.get(key, 0)
            counts[key], self.last[topic][key] = n, value
        return self._total != before


def check(last: dict[bytes, bytes], tally: np.ndarray, *, by_category: bool) -> None:
    """Every key's `n` must be right; `by_category`, so must its posterior under a flat prior."""
    rows = np.flatnonzero(tally.any(axis=1))
    keys = [b"die-%d" % row for row in rows.tolist()]
    if odd := last.keys() ^ set(keys):
        raise WrongOutput(f"{len(odd):,} keys are missing or were never sent, such as {min(odd)}")
    faces = [str(face + 1) for face in range(tally.shape[1])]
    for start in range(0, len(keys), 10_000):
        counts, names = tally[rows[start : start + 10_000]], keys[start : start + 10_000]
        found = [_estimate_in(last[key]) for key in names]
        right = counts.sum(axis=1) == [estimate.n for estimate in found]
        if by_category:
            alpha = [[e.mean[face] * e.concentration for face in faces] for e in found]
            right &= np.isclose(alpha, counts + 1, rtol=0, atol=1e-3).all(axis=1)
        if not right.all():
            row = int(right.argmin())
            raise WrongOutput(f"counts of {counts[row]} were published as {last[names[row]]}")
