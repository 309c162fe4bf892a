"""From an event to its estimate, under a light and steady load."""

import time
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import closing

import numpy as np

from benchmarks.rig.estimates import Reader, WrongOutput, count_in
from benchmarks.service.figure import Figure, p99
from benchmarks.service.subject import Sizes, subject

_RATE, _KEYS, _WARM_UP = 1000, 10_000, 2000


def event_to_estimate(sizes: Sizes) -> Iterator[Figure]:
    """From when an event is due to be produced until a consumer has an estimate that counts it.

    So both trips through the broker are included. The first two seconds are left out.
    """
    total = _WARM_UP + _RATE * sizes.seconds
    dice = np.random.default_rng(7).integers(_KEYS, size=total).tolist()
    waiting: dict[bytes, deque[int]] = defaultdict(deque)  # each key's events, by their number
    counted: dict[bytes, int] = defaultdict(int)
    delays: dict[int, float] = {}
    with subject() as measured, closing(Reader(measured.broker, [measured.estimates])) as reader:
        measured.tally = np.zeros((_KEYS, 6), np.int64)
        producer = measured.broker.producer(linger_ms=0, socket_nagle_disable=True)
        sent, began = 0, time.monotonic()
        while len(delays) < total:
            elapsed = time.monotonic() - began
            if elapsed > total / _RATE + 60:
                raise WrongOutput(f"{total - len(delays):,} events never reached an estimate")
            while sent < min(total, elapsed * _RATE):
                key = b"die-%d" % dice[sent]
                producer.produce(measured.source, b'{"die":"%s","face":1}' % key, key)
                waiting[key].append(sent)
                measured.tally[dice[sent], 0] += 1
                sent += 1
            producer.poll(0)
            for message in reader.take(0.001):
                key, n = message.key(), count_in(message.value()).n
                while counted[key] < n:
                    counted[key] += 1
                    number = waiting[key].popleft()
                    delays[number] = time.monotonic() - began - number / _RATE
    steady = [delays[number] for number in range(_WARM_UP, total)]
    yield p99("event to estimate, at 1,000 events/s", steady, 100)
