"""One partition's state, and the folding of the batches topic into it."""

import zlib
from collections import Counter
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from stream_app.events.batch import Batch
from stream_app.state.errors import Unreadable
from stream_app.state.manifest import Manifest
from stream_app.state.packing import restore
from stream_app.state.posteriors import Posteriors
from stream_app.state.records import Change, Expire, Fit, Rejected, Rows, Truncated

# For each input partition, as (topic, partition, epoch): the first offset not yet seen.
Marks = dict[tuple[str, int, int], int]


class Snapshot(Struct):
    """A whole `Partition` as plain data."""

    manifest: Manifest
    next_offset: int
    marks: Marks
    rejected_marks: Marks
    dead_letters: dict[str, int]
    fitted: dict[str, int]
    verified: int
    posteriors: Any


class Partition:
    """The posteriors of the keys that hash here, and what it takes to count each row once."""

    def __init__(self, manifest: Manifest, next_offset: int) -> None:
        self.next_offset = next_offset  # of the batches partition
        self._begin(manifest)

    def _begin(self, manifest: Manifest) -> None:
        self.manifest = manifest
        self.posteriors = Posteriors(manifest.stream)
        self.marks: Marks = {}
        self._rejected_marks: Marks = {}
        self.dead_letters: Counter[str] = Counter()
        self.fitted: dict[str, int] = {}  # the serial of each fit
        self.verified = 0  # below this offset, the estimates partition is known to be in order
        self.waiting_since: int | None = None  # arrival of the oldest row not yet published

    @classmethod
    def first(cls, offset: int, stored: bytes) -> Partition:
        """The state after a partition's first record."""
        manifest = restore(stored, Change)
        if not isinstance(manifest, Manifest):
            raise Unreadable("the log does not begin with a manifest")
        return cls(manifest, offset + 1)

    @property
    def version(self) -> int:
        return self.manifest.base + self.next_offset

    def apply(self, offset: int, stored: bytes) -> None:
        """Fold the record at this offset of the batches partition."""
        change = restore(stored, Change)
        if isinstance(change, Truncated):
            raise Unreadable("the log was truncated here")
        self.next_offset = offset + 1
        match change:
            case Rows():
                self._count(change)
            case Rejected():
                reasons = change.reason[self._unseen(change, self._rejected_marks)[0]]
                counts = np.bincount(reasons, minlength=len(change.reasons)).tolist()
                self.dead_letters += Counter(dict(zip(change.reasons, counts, strict=True)))
            case Expire():
                self.posteriors.expire(change.before)
            case Fit():
                self.fitted[change.name] = change.serial
                self.posteriors.adopt(change.name, change.data, self.version)
            case Manifest() if change.revision > self.manifest.revision:
                self._revise(change)

    def _count(self, rows: Rows) -> None:
        unseen, offset = self._unseen(rows, self.marks)
        if not unseen.any():
            return
        salts = np.array([zlib.crc32(f"{o.topic}/{o.partition}".encode()) for o in rows.origins])
        batch = Batch(
            rows.keys,
            rows.labels,
            offset + (salts << 30)[rows.origin],
            rows.key,
            rows.time.astype(np.int64) + rows.time_base,
            rows.outcome,
            None if rows.values is None else rows.values.astype(np.float64, copy=False),
            None if rows.weight is None else rows.weight.astype(np.float64, copy=False),
        )
        self.posteriors.fold(batch if unseen.all() else batch.take(unseen), self.version)
        self.waiting_since = self.waiting_since or rows.arrived

    def _unseen(
        self, rows: Rows | Rejected, marks: Marks
    ) -> tuple[NDArray[np.bool_], NDArray[np.int64]]:
        """Say which rows are new, with every row's offset, and raise the marks past them.

        Rows from one origin arrive in order and without gaps, however often they are sent again,
        so one mark per origin tells every duplicate.
        """
        origin = rows.origin.astype(np.intp)
        offset = np.array([o.base for o in rows.origins])[origin] + rows.offset.astype(np.int64)
        before = np.array(
            [
                marks.get(o[:3], 0) if o.epoch == self.manifest.start(*o[:2]).epoch else 2**62
                for o in rows.origins
            ]
        )
        after = before.copy()
        np.maximum.at(after, origin, offset + 1)
        for index in np.flatnonzero(after > before).tolist():
            marks[rows.origins[index][:3]] = int(after[index])
        return offset >= before[origin], offset

    def _revise(self, manifest: Manifest) -> None:
        if manifest.base != self.manifest.base:
            self._begin(manifest)
            return
        self.manifest = manifest
        self.posteriors.reconfigure(manifest.stream, self.version)
        for marks in (self.marks, self._rejected_marks):
            for origin in [o for o in marks if o[2] != manifest.start(*o[:2]).epoch]:
                del marks[origin]

    def snapshot(self) -> Snapshot:
        """A copy that folding does not change."""
        return Snapshot(
            self.manifest,
            self.next_offset,
            dict(self.marks),
            dict(self._rejected_marks),
            dict(self.dead_letters),
            dict(self.fitted),
            self.verified,
            self.posteriors.dump(),
        )

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> Partition:
        partition = cls(snapshot.manifest, snapshot.next_offset)
        partition.posteriors = Posteriors.load(snapshot.manifest.stream, snapshot.posteriors)
        partition.marks = snapshot.marks
        partition._rejected_marks = snapshot.rejected_marks
        partition.dead_letters = Counter(snapshot.dead_letters)
        partition.fitted = snapshot.fitted
        partition.verified = snapshot.verified
        return partition
