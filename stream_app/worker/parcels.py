"""Turns fetched input into what route sends: batches by key, and dead letters. No I/O."""

from collections import Counter
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from stream_app.events.batch import Batch, Decoded, Records, concatenate, factorize
from stream_app.events.decoder import Decoder
from stream_app.events.registry import RegistryUnavailable
from stream_app.kafka.records import BATCH_BYTES, Address, Fetch, Headers, Record, columns
from stream_app.state.manifest import Manifest
from stream_app.state.packing import store
from stream_app.state.records import Origin, Rejected
from stream_app.state.routing import narrow, split
from stream_app.worker.context import now_ms

PARCEL_RECORDS = 1 << 17
_PARCEL_CELLS = 1 << 22  # bounds the memory of a stream with a number per category
_SLICE_RECORDS = 1 << 13  # a slice's Python objects fit in the processor's cache
_LETTER_BYTES = BATCH_BYTES - 5000  # leaves room for the headers


@dataclass
class DeadLetters:
    keys: list[bytes | None] = field(default_factory=list)
    values: list[bytes | None] = field(default_factory=list)
    headers: list[Headers] = field(default_factory=list)


@dataclass
class Parcel:
    reached: dict[Address, int] = field(default_factory=dict)  # the next offset to read
    batches: dict[int, list[bytes]] = field(default_factory=dict)  # by state partition
    dead_letters: DeadLetters = field(default_factory=DeadLetters)
    events: int = 0
    skipped: int = 0
    rejected: Counter[str] = field(default_factory=Counter)


def parcels(
    fetches: list[Fetch], decoder: Decoder, manifest: Manifest
) -> Iterator[Parcel | RegistryUnavailable]:
    """The parcels, in the order they must be sent. After an error, ask again to retry."""
    stream = manifest.stream
    most = min(PARCEL_RECORDS, _PARCEL_CELLS // (1 if stream.outcome else len(stream.categories)))
    room = min(most, _SLICE_RECORDS)
    packer = _Packer(manifest)
    for fetch in fetches:
        unread = fetch.records()
        while records := list(islice(unread, room - len(packer.undecoded))):
            packer.add(fetch.address, records)
            if len(packer.undecoded) == room:
                yield from packer.decode(decoder)
            if packer.decoded >= most:
                yield packer.finish()
                packer = _Packer(manifest)
        packer.parcel.reached[fetch.address] = fetch.next
    yield from packer.decode(decoder)
    yield packer.finish()


class _Packer:
    """Gathers one parcel. A record's position in it indexes the columns of origin and offset."""

    def __init__(self, manifest: Manifest) -> None:
        self.parcel = Parcel()
        self.undecoded: list[Record] = []
        self.decoded = 0
        self._manifest = manifest
        self._origins: dict[Address, tuple[int, Origin]] = {}
        self._runs: list[tuple[int, NDArray[np.int64]]] = []  # an origin's index, and offsets
        self._addresses: list[Address] = []  # of each undecoded record
        self._batches: list[Batch] = []
        self._rejects: list[int] = []
        self._reasons: list[str] = []
        self._arrived = now_ms()

    def add(self, address: Address, records: list[Record]) -> None:
        first, last = records[0].offset, records[-1].offset
        if address not in self._origins:
            origin = Origin(*address, self._manifest.start(*address).epoch, first)
            self._origins[address] = len(self._origins), origin
        index, origin = self._origins[address]
        if last - first + 1 == len(records):
            offsets = np.arange(first, last + 1)
        else:  # compaction and transactions leave gaps
            offsets = np.array([record.offset for record in records])
        self._runs.append((index, offsets - origin.base))
        self.undecoded += records
        self._addresses += [address] * len(records)
        self.parcel.reached[address] = last + 1

    def decode(self, decoder: Decoder) -> Iterator[RegistryUnavailable]:
        if not self.undecoded:
            return
        records = columns(self.undecoded, with_keys=decoder.reads_keys)
        batch, rejects, skipped = yield from _decode(decoder, records)
        self._arrived = int(records.times.min(initial=self._arrived, where=records.times >= 0))
        batch.record = batch.record + self.decoded
        self._batches.append(batch)
        for position, reason, detail in rejects:
            self._rejects.append(self.decoded + position)
            self._reasons.append(reason)
            self._add_dead_letter(position, reason, detail)
        self.parcel.skipped += skipped
        self.parcel.events += len(self.undecoded) - len(rejects) - skipped
        self.decoded += len(self.undecoded)
        self.undecoded, self._addresses = [], []

    def _add_dead_letter(self, position: int, reason: str, detail: str) -> None:
        record, (topic, partition) = self.undecoded[position], self._addresses[position]
        key, value = record.key, record.value or b""
        headers = [
            ("reason", reason.encode()),
            ("detail", detail[:1000].encode(errors="replace")),
            ("topic", topic.encode()),
            ("partition", b"%d" % partition),
            ("offset", b"%d" % record.offset),
        ]
        if len(key or b"") + len(value) > _LETTER_BYTES:
            key = key and key[: _LETTER_BYTES // 2]
            value = value[: _LETTER_BYTES - len(key or b"")]
            headers.append(("truncated", b"true"))
        letters = self.parcel.dead_letters
        letters.keys.append(key)
        letters.values.append(value)
        letters.headers.append(headers)

    def finish(self) -> Parcel:
        if not self._runs:
            return self.parcel
        origins = [origin for _, origin in self._origins.values()]
        indexes, offsets = zip(*self._runs, strict=True)
        origin = np.repeat(narrow(np.array(indexes)), list(map(len, offsets)))
        offset = narrow(np.concatenate(offsets))
        size = self._manifest.partitions
        batch = concatenate(self._batches)
        self.parcel.batches = split(batch, origins, origin, offset, self._arrived, size)
        if self._rejects:
            self.parcel.rejected.update(self._reasons)
            reasons, reason = factorize(self._reasons, len(self._reasons))
            rows = np.array(self._rejects)
            rejected = Rejected(origins, origin[rows], offset[rows], reasons, narrow(reason))
            self.parcel.batches.setdefault(0, []).insert(0, store(rejected))
        return self.parcel


def _decode(decoder: Decoder, records: Records) -> Generator[RegistryUnavailable, None, Decoded]:
    while True:
        try:
            return decoder.decode(records, now_ms())
        except RegistryUnavailable as error:
            yield error
