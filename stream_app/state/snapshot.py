"""Snapshots as records of the checkpoints topic."""

import re
import uuid
from collections import Counter

from stream_app.state.errors import Unreadable
from stream_app.state.packing import restore, store
from stream_app.state.partition import Partition, Snapshot
from stream_app.state.routing import RECORD_BYTES

# version / writer / chunk / chunks. With the writer in it, a late write overwrites nothing.
_KEY = re.compile(rb"(\d+)/([0-9a-f]+)/(\d+)/(\d+)")


def chunks(snapshot: Snapshot, size: int = RECORD_BYTES) -> dict[bytes, bytes]:
    """The records, by key, that together hold the snapshot."""
    stored = store(snapshot)
    starts = range(0, len(stored), size)
    name = f"{snapshot.manifest.base + snapshot.next_offset}/{uuid.uuid4().hex}"
    return {
        f"{name}/{index}/{len(starts)}".encode(): stored[start : start + size]
        for index, start in enumerate(starts)
    }


def covered_by(key: bytes, version: int) -> bool:
    """Whether a snapshot of this version makes the record with this key useless."""
    match = _KEY.fullmatch(key)
    return match is None or int(match[1]) <= version


class Shelf:
    """The live records of one checkpoints partition, gathered by reading it through."""

    def __init__(self) -> None:
        self.records: dict[bytes, bytes] = {}

    def add(self, key: bytes | None, value: bytes | None) -> None:
        if value is None:
            self.records.pop(key or b"", None)
        else:
            self.records[key or b""] = value

    def newest(self) -> tuple[Partition, int] | None:
        """The complete snapshot that covers the most, and its size in bytes."""
        matches = list(filter(None, map(_KEY.fullmatch, self.records)))
        if len(matches) < len(self.records):
            raise Unreadable("it holds records that are not snapshots")
        found = Counter((int(match[1]), match[2], int(match[4])) for match in matches)
        complete = [name for name, count in found.items() if count == name[2]]
        if not complete:
            return None
        version, writer, count = max(complete)
        keys = (b"%d/%s/%d/%d" % (version, writer, index, count) for index in range(count))
        stored = b"".join(self.records.get(key, b"") for key in keys)
        return Partition.from_snapshot(restore(stored, Snapshot)), len(stored)
