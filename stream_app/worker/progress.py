"""How far each stream has routed each input partition. It is kept in the group's commits.

A commit only saves work. Routing again from any earlier offset gives the same counts.
"""

import asyncio
import contextlib
from collections.abc import Collection

import msgspec

from stream_app.kafka.group import Group
from stream_app.kafka.records import Address
from stream_app.state.manifest import Manifest, Start

Entries = dict[str, Start]  # by stream


def read_entries(metadata: str) -> Entries:
    with contextlib.suppress(msgspec.DecodeError):  # an offset tool's commit has none of ours
        return msgspec.json.decode(metadata, type=Entries)
    return {}


def resume_at(manifest: Manifest, address: Address, entries: Entries) -> Start:
    start = manifest.start(*address)
    entry = entries.get(manifest.stream.name, start)
    return entry if entry.epoch == start.epoch and entry.offset > start.offset else start


class Progress:
    """Shared by all streams, since several may read one topic."""

    def __init__(self, group: Group) -> None:
        self._group = group
        self._entries: dict[Address, Entries] = {}
        self._own: dict[Address, Entries] = {}  # what this worker routed, under any assignment
        self._unsaved: set[Address] = set()

    async def load(self, assigned: Collection[Address]) -> None:
        """Entries of streams that this worker does not know are kept, for a rolling deploy."""
        self._entries = {}
        committed = await self._group.committed(assigned)
        self._entries = {address: read_entries(committed.get(address, "")) for address in assigned}

    def resume(self, manifest: Manifest, address: Address) -> int:
        starts = [
            resume_at(manifest, address, known.get(address, {}))
            for known in (self._entries, self._own)
        ]
        start = max(starts, key=lambda start: start.offset)
        self.advance(manifest.stream.name, address, start)
        return start.offset

    def advance(self, stream: str, address: Address, reached: Start) -> None:
        """Everything below `reached` has been acknowledged, as a batch or as a dead letter."""
        self._own.setdefault(address, {})[stream] = reached
        self._unsaved.add(address)

    async def commit(self) -> None:
        commits = {}
        for address in self._unsaved & self._entries.keys():
            own = self._own[address]
            metadata = msgspec.json.encode(self._entries[address] | own).decode()
            commits[address] = min(start.offset for start in own.values()), metadata
        self._unsaved -= commits.keys()
        try:
            if commits and await self._group.commit(commits):
                commits.clear()
        finally:
            self._unsaved |= commits.keys()

    async def keep_committing(self) -> None:
        while True:
            await self.commit()
            await asyncio.sleep(0.5)
