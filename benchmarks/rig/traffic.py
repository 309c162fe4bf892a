"""Seeded events as ready-made producer batches, with the tally that they must add up to."""

import asyncio
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import repeat

import numpy as np
from aiokafka.record.default_records import DefaultRecordBatchBuilder

from stream_app.config import Kafka
from stream_app.kafka.log import Log
from stream_app.kafka.records import BATCH_BYTES, Address, Encoded
from tests.harness.broker import Broker

CODECS = ("none", "gzip", "snappy", "lz4", "zstd")  # in the order of Kafka's numbers for them
_EMBEDDED_BYTES = 5 << 20
_UNUSED = b"".join(
    b',"field_%d":%s' % (n, (b'"some text"', b"12345", b"0.25", b"true", b'{"a":[1,2]}')[n % 5])
    for n in range(30)
)
# Half are JSON that breaks a rule, and half are not JSON.
_BAD = (b'{"die":"die-1","face":-1}', b'{"die":"die-1"}', b'{"die":"die-1","fa', b"\xff not JSON")


class TooLarge(Exception):
    """The broker would drop some of the events before they are read."""


@dataclass(frozen=True)
class Traffic:
    events: int
    keys: int = 100_000
    categories: int = 6
    spread: str = "zipf"  # or "uniform"; "hot": nine in ten on one key; "each": keys in turn
    shape: str = "dice"  # or "wide", "timed", "allocation"
    bad: float = 0.0  # the share of records that must be rejected
    keyed: bool = False  # records carry the die as their key, and are partitioned by it
    partitions: int = 16
    codec: str = "zstd"
    batch: int = 10_000  # records, at most


@dataclass(frozen=True)
class Load:
    batches: dict[int, list[Encoded]]  # by partition
    tally: np.ndarray  # (keys, categories); row r is the key `die-r`

    @property
    def events(self) -> int:
        """The good ones."""
        return int(self.tally.sum())

    def check_fit(self, broker: Broker) -> None:
        size = max(sum(len(batch.data) for batch in queue) for queue in self.batches.values())
        if broker.embedded and size > _EMBEDDED_BYTES:
            raise TooLarge(
                f"a partition needs {size / 2**20:.1f} MiB and the embedded broker keeps 5; "
                "set KAFKA_BOOTSTRAP"
            )

    def send(self, broker: Broker, topics: Iterable[str]) -> None:
        """Append a copy to each topic."""

        async def append() -> None:
            async with Log(Kafka(brokers=broker.address), embedded=bool(broker.embedded)) as log:
                await log.append(
                    {Address(t, n): queue for t in topics for n, queue in self.batches.items()}
                )

        asyncio.run(append())


def backlog(traffic: Traffic) -> Load:
    random = np.random.default_rng(7)
    dice = _dice(traffic, random)
    faces = random.integers(traffic.categories, size=traffic.events)
    return _load(traffic, dice, faces, bad=random.random(traffic.events) < traffic.bad)


def warm_up(traffic: Traffic) -> Load:
    """One event in every partition, under keys that the backlog does not use."""
    dice = traffic.keys + np.arange(traffic.partitions)
    return _load(traffic, dice, dice % traffic.categories, bad=np.zeros(len(dice), bool))


def _dice(traffic: Traffic, random: np.random.Generator) -> np.ndarray:
    if traffic.spread == "each":
        return random.permutation(traffic.events) % traffic.keys
    if traffic.spread == "zipf":
        weights = 1 / np.arange(1, traffic.keys + 1)
        return random.choice(traffic.keys, traffic.events, p=weights / weights.sum())
    dice = random.integers(traffic.keys, size=traffic.events)
    if traffic.spread == "hot":
        dice[random.random(traffic.events) < 0.9] = 0
    return dice


def _load(traffic: Traffic, dice: np.ndarray, faces: np.ndarray, *, bad: np.ndarray) -> Load:
    tally = np.zeros((traffic.keys + traffic.partitions, traffic.categories), np.int32)
    np.add.at(tally, (dice[~bad], faces[~bad]), np.int32(1))
    homes = (dice if traffic.keyed else np.arange(len(dice))) % traffic.partitions
    batches = {}
    for partition in range(traffic.partitions):
        rows = np.flatnonzero(homes == partition)
        own = dice[rows].tolist()
        values = _values(traffic.shape, own, (faces[rows] + 1).tolist())
        for row in np.flatnonzero(bad[rows]).tolist():
            values[row] = _BAD[row % len(_BAD)]
        keys = map(b"die-%d".__mod__, own) if traffic.keyed else repeat(None)
        batches[partition] = list(_batches(traffic, keys, values))
    return Load(batches, tally)


def _values(shape: str, dice: list[int], faces: list[int]) -> list[bytes]:
    pairs = zip(dice, faces, strict=True)
    if shape == "allocation":  # ten points over three skills, in two habits
        splits = [(6, 3, 1), (7, 1, 2), (5, 3, 2), (1, 2, 7), (2, 2, 6), (1, 4, 5)]
        return [b'{"die":"die-%d","points":[%d,%d,%d]}' % (d, *splits[f - 1]) for d, f in pairs]
    if shape == "timed":
        start = np.datetime64(int(time.time() * 1000) - len(dice), "ms")
        times = (start + np.arange(len(dice))).astype("S23").tolist()
        template = b'{"die":"die-%d","face":%d,"at":"%sZ"}'
        return [template % (*pair, at) for pair, at in zip(pairs, times, strict=True)]
    template = b'{"die":"die-%d","face":%d' + (_UNUSED if shape == "wide" else b"") + b"}"
    return list(map(template.__mod__, pairs))


def _batches(
    traffic: Traffic, keys: Iterator[bytes | None], values: list[bytes]
) -> Iterator[Encoded]:
    now, codec = int(time.time() * 1000), CODECS.index(traffic.codec)
    size = min(traffic.batch, BATCH_BYTES // (max(map(len, values), default=0) + 32))
    for start in range(0, len(values), size):
        builder = DefaultRecordBatchBuilder(2, codec, 0, -1, -1, -1, BATCH_BYTES)
        chunk = values[start : start + size]
        for offset, value in enumerate(chunk):
            builder.append(offset, now, next(keys), value, [])
        yield Encoded(bytes(builder.build()), len(chunk))
