"""Turns fetched input into what route sends: batches by key, and dead letters. No I/O."""

import time
from collections import Counter
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from stream_app.events.batch import Decoded, Records, Reject
from stream_app.events.decoder import Decoder, slice_size
from stream_app.events.distinct import factorize
from stream_app.events.joining import Joiner
from stream_app.events.registry import RegistryUnavailable
from stream_app.kafka.columns import Columns, read_columns
from stream_app.kafka.records import Address, Encoded, Fetch, RecordBatch
from stream_app.state.manifest import Manifest
from stream_app.state.packing import store
from stream_app.state.records import Origin, Rejected
from stream_app.state.routing import narrow, split
from stream_app.worker.context import now_ms
from stream_app.worker.dead_letters import dead_letters

PARCEL_RECORDS = 1 << 19
_PARCEL_SECONDS = 0.3  # estimates and other streams wait while a parcel is made
_PARCEL_CELLS = 1 << 22  # bounds the memory of a stream with a number per category
_REJECTED_ROWS = 1 << 16  # in one stored record, which must fit the broker's limit
_SLICE_BYTES = 1 << 20  # as fetched, so perhaps compressed


@dataclass
class Parcel:
    reached: dict[Address, int] = field(default_factory=dict)  # the next offset to read
    batches: dict[int, list[bytes]] = field(default_factory=dict)  # by state partition
    dead_letters: list[Encoded] = field(default_factory=list)
    events: int = 0
    skipped: int = 0
    rejected: Counter[str] = field(default_factory=Counter)


def parcels(
    fetches: list[Fetch], decoder: Decoder, manifest: Manifest
) -> Iterator[Parcel | RegistryUnavailable]:
    """The parcels, in the order they must be sent. After an error, ask again to retry."""
    stream = manifest.stream
    most = min(PARCEL_RECORDS, _PARCEL_CELLS // (1 if stream.outcome else len(stream.categories)))
    starts = {fetch.address: fetch.start for fetch in reversed(fetches)}
    origins = [Origin(*at, manifest.start(*at).epoch, start) for at, start in starts.items()]
    packer = _Packer(origins, manifest)
    for origin, columns in _slices(fetches, list(starts), slice_size(stream)):
        if packer.records >= most or (packer.records and time.monotonic() > packer.due):
            yield packer.finish()
            packer = _Packer(origins, manifest)
        records = Records(columns.values, columns.keys, columns.times)
        packer.add(origin, columns, (yield from _decode(decoder, records)))
    last = packer.finish()
    last.reached = {fetch.address: fetch.next for fetch in fetches}  # past any markers too
    yield last


def _slices(
    fetches: list[Fetch], addresses: list[Address], size: int
) -> Iterator[tuple[NDArray[np.intp], Columns]]:
    """Runs of records that fit the processor's cache, each record with its address's index."""
    places = {address: place for place, address in enumerate(addresses)}
    place = np.array([places[fetch.address] for fetch in fetches])
    start = np.array([fetch.start for fetch in fetches])
    for sources, batches in _groups(fetches, size):
        columns = read_columns(batches)
        source = np.array(sources)[columns.batch]
        if not (wanted := columns.offsets >= start[source]).all():  # a fetch begins mid-batch
            source, columns = source[wanted], columns.take(wanted)
        for first in range(0, len(source), size):
            rows = slice(first, first + size)
            yield place[source[rows]], columns.take(rows)


def _groups(fetches: list[Fetch], size: int) -> Iterator[tuple[list[int], list[RecordBatch]]]:
    sources: list[int] = []
    batches: list[RecordBatch] = []
    records = held = 0
    for source, fetch in enumerate(fetches):
        for batch in fetch.batches:
            records, held = records + batch.records, held + len(batch.raw)
            if batches and (records > size or held > _SLICE_BYTES):
                yield sources, batches
                sources, batches, records, held = [], [], batch.records, len(batch.raw)
            sources.append(source)
            batches.append(batch)
    if batches:
        yield sources, batches


def _decode(decoder: Decoder, records: Records) -> Generator[RegistryUnavailable, None, Decoded]:
    while True:
        try:
            return decoder.decode(records, now_ms())
        except RegistryUnavailable as error:
            yield error


class _Packer:
    """Gathers one parcel. A record's position in it indexes the columns of origin and offset."""

    def __init__(self, origins: list[Origin], manifest: Manifest) -> None:
        self.records = 0
        self.due = time.monotonic() + _PARCEL_SECONDS
        self._origins = origins
        self._partitions = manifest.partitions
        self._parcel = Parcel()
        self._origin: list[NDArray[np.intp]] = []
        self._offset: list[NDArray[np.int64]] = []
        self._joiner = Joiner(open_outcomes=not manifest.stream.categories)
        self._rejects: list[NDArray[np.intp]] = []
        self._reasons: list[str] = []
        self._arrived = now_ms()

    def add(self, origin: NDArray[np.intp], columns: Columns, decoded: Decoded) -> None:
        batch, rejects, skipped = decoded
        batch.record = batch.record + self.records
        self._joiner.add(batch)
        self._origin.append(origin)
        self._offset.append(columns.offsets)
        self._arrived = int(columns.times.min(initial=self._arrived, where=columns.times >= 0))
        if rejects:
            self._reject(origin, columns, rejects)
        self._parcel.skipped += skipped
        self._parcel.events += len(origin) - len(rejects) - skipped
        self.records += len(origin)

    def _reject(self, origin: NDArray[np.intp], columns: Columns, rejects: list[Reject]) -> None:
        positions, reasons, details = zip(*rejects, strict=True)
        rows = np.array(positions)
        self._rejects.append(rows + self.records)
        self._reasons += reasons
        self._parcel.dead_letters += dead_letters(
            columns.take(rows), self._origins, origin[rows].tolist(), reasons, details
        )

    def finish(self) -> Parcel:
        parcel, origins = self._parcel, self._origins
        if not self.records:
            return parcel
        origin = np.concatenate(self._origin)
        offset = np.concatenate(self._offset) - np.array([o.base for o in origins])[origin]
        for last in np.flatnonzero(np.append(np.diff(origin), 1)).tolist():
            topic, partition, _, base = origins[origin[last]]
            parcel.reached[Address(topic, partition)] = base + int(offset[last]) + 1
        origin, offset = narrow(origin), narrow(offset)
        batch = self._joiner.finish()
        parcel.batches = split(batch, origins, origin, offset, self._arrived, self._partitions)
        if self._rejects:
            parcel.rejected.update(self._reasons)
            reasons, reason = factorize(self._reasons, len(self._reasons))
            rows = np.concatenate(self._rejects)
            origin, offset, reason = origin[rows], offset[rows], narrow(reason)
            parts = (slice(at, at + _REJECTED_ROWS) for at in range(0, len(rows), _REJECTED_ROWS))
            parcel.batches.setdefault(0, [])[:0] = (
                store(Rejected(origins, origin[part], offset[part], reasons, reason[part]))
                for part in parts
            )
        return parcel
