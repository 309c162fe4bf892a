"""The job that every peer does. These programs run in the peers' own environments."""

import os
import time

import msgspec

BROKERS, GROUP, INPUT, OUTPUT = map(os.environ.get, ("BROKERS", "GROUP", "INPUT", "OUTPUT"))
FACES = 6
COALESCE_SECONDS = 0.9  # the product promises under a second

# librdkafka's defaults pause for a second whenever the prefetch queue is full.
CONSUMER = {"fetch.queue.backoff.ms": 10, "fetch.wait.max.ms": 100}
PRODUCER = {
    "linger.ms": 50,
    "batch.num.messages": 100_000,
    "queue.buffering.max.messages": 1_000_000,
    "compression.type": "lz4",
}


class Roll(msgspec.Struct, gc=False):
    die: str
    face: int


class Mean(msgspec.Struct, gc=False, rename=dict(zip("abcdef", "123456", strict=True))):
    a: float
    b: float
    c: float
    d: float
    e: float
    f: float


class Estimate(msgspec.Struct, gc=False):
    stream: str
    key: str
    n: int
    concentration: float
    version: int
    time: int
    mean: Mean


rolls = msgspec.json.Decoder(Roll)
encode = msgspec.json.Encoder().encode


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def estimate(die: str, alpha: list[int], now: int) -> bytes:
    a, b, c, d, e, f = alpha
    total = float(a + b + c + d + e + f)
    mean = Mean(a / total, b / total, c / total, d / total, e / total, f / total)
    n = int(total) - FACES
    return encode(Estimate("dice", die, n, total, n, now, mean))
