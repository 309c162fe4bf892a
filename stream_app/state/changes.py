"""Which estimates are still to be published, and in what order."""

from collections import deque
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from stream_app.models.columns import Column, Columns, Indices, Plain

_CLEAN, _BY_PRIOR, _BY_EVENT = 0, 1, 2
_PATIENCE = 8  # after this many takes in a row that left them waiting, the others go first


class Changes:
    """Keys changed by events, then tombstones, then keys changed by a prior; each oldest first."""

    def __init__(self, columns: Columns) -> None:
        self._columns = columns
        self._by_event: deque[Indices] = deque()
        self._by_prior: Indices = np.zeros(0, np.intp)  # an event may since have overtaken some
        self._dropped: dict[str, None] = {}
        self._waiting = 0
        self._passed_over = 0

    @staticmethod
    def layout() -> dict[str, Column]:
        return {"pending": Column(np.uint8, stored=False)}

    def __len__(self) -> int:
        return self._waiting + len(self._dropped)

    def mark(self, rows: Indices) -> None:
        """Note an event for each of these distinct rows."""
        pending = self._columns["pending"]
        before = pending[rows]
        fresh = rows[before != _BY_EVENT]
        if len(fresh):
            pending[fresh] = _BY_EVENT
            self._by_event.append(fresh)
            self._waiting += len(rows) - int(np.count_nonzero(before))

    def mark_all(self) -> None:
        pending = self._columns["pending"][self._columns.used]
        clean = (pending == _CLEAN).nonzero()[0]
        self._by_prior = np.concatenate([self._still_by_prior(self._by_prior), clean])
        pending[clean] = _BY_PRIOR
        self._waiting = len(pending)

    def drop(self, keys: list[str]) -> None:
        self._dropped.update(dict.fromkeys(keys))

    def revive(self, keys: list[str]) -> None:
        """Keys that are held again need no tombstone."""
        if self._dropped:
            for key in keys:
                self._dropped.pop(key, None)

    def take(self, limit: int) -> tuple[Indices, list[str]]:
        """Up to `limit` rows and dropped keys in all, which are then no longer pending."""
        rows, dropped = [self._by_prior[:0]], []
        if self._passed_over >= _PATIENCE:
            rows += self._take_by_prior(limit // 2 if self._dropped else limit)
            dropped = self._take_dropped(limit - sum(map(len, rows)))
        room = limit - sum(map(len, rows)) - len(dropped)
        while room > 0 and self._by_event:
            head = self._by_event.popleft()
            if len(head) > room:
                self._by_event.appendleft(head[room:])
            rows.append(head[:room])
            room -= len(rows[-1])
        self._passed_over = (self._passed_over + 1) % (_PATIENCE + 1) if room <= 0 else 0
        more = self._take_dropped(room)
        taken = np.concatenate(rows + self._take_by_prior(room - len(more)))
        self._columns["pending"][taken] = _CLEAN
        self._waiting -= len(taken)
        return taken, dropped + more

    def _take_by_prior(self, room: int) -> list[Indices]:
        rows = []
        while room > 0 and len(self._by_prior):
            rows.append(self._still_by_prior(self._by_prior[:room]))
            self._by_prior = self._by_prior[room:] if room < len(self._by_prior) else rows[0][:0]
            room -= len(rows[-1])
        return rows

    def _take_dropped(self, room: int) -> list[str]:
        keys = list(islice(self._dropped, max(room, 0)))
        for key in keys:
            del self._dropped[key]
        if not self._dropped:
            self._dropped = {}  # an emptied dict keeps its memory
        return keys

    def _still_by_prior(self, rows: Indices) -> Indices:
        still: Indices = rows[self._columns["pending"][rows] == _BY_PRIOR]
        return still

    def dump(self, kept: NDArray[np.bool_] | None = None) -> Plain:
        """The queues, as they will be once only the `kept` rows are left."""
        queues = {
            "by_event": np.concatenate([self._by_prior[:0], *self._by_event]),
            "by_prior": self._still_by_prior(self._by_prior),
        }
        if kept is not None:
            renumbered = kept.cumsum() - 1
            queues = {name: renumbered[rows[kept[rows]]] for name, rows in queues.items()}
        narrow = {name: rows.astype(np.uint32) for name, rows in queues.items()}
        return {**narrow, "dropped": list(self._dropped)}

    def load(self, data: Plain) -> None:
        by_event = data["by_event"].astype(np.intp)
        self._by_event, self._by_prior = deque([by_event]), data["by_prior"].astype(np.intp)
        self._columns["pending"][self._by_prior] = _BY_PRIOR
        self._columns["pending"][by_event] = _BY_EVENT
        self._dropped = dict.fromkeys(data["dropped"])
        self._waiting = len(by_event) + len(self._by_prior)
