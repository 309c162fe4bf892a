"""Which row each key has, and the keys in alphabetical order."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import chain, compress, repeat

import numpy as np
from numpy.typing import NDArray

from stream_app.models.columns import BLANK, Indices

_FEW = 4096  # sorting this many keys is quicker than bringing the whole order up to date
_NUMBERS = list(range(1 << 16))


def _numbers(start: int, stop: int) -> Iterable[int]:
    """Row numbers as objects that all partitions share, which saves 32 bytes a key."""
    return chain(_NUMBERS[start:stop], range(max(start, len(_NUMBERS)), stop))


class Keys:
    def __init__(self, names: list[str]) -> None:
        self.names = names
        self._rows = dict(zip(names, _numbers(0, len(names)), strict=True))
        self._order = np.zeros(0, np.int32)  # the first rows, sorted by key; extended on demand

    def find(self, names: list[str]) -> Indices:
        """Each key's row, or BLANK."""
        return np.fromiter(map(self._rows.get, names, repeat(BLANK)), np.intp, len(names))

    def append(self, names: list[str]) -> None:
        size = len(self.names)
        self._rows.update(zip(names, _numbers(size, size + len(names)), strict=True))
        self.names += names

    def at(self, rows: NDArray[np.integer]) -> list[str]:
        return list(map(self.names.__getitem__, rows.tolist()))

    def only(self, kept: NDArray[np.bool_]) -> Keys:
        """The keys that are left, numbered from zero."""
        keys = Keys(list(compress(self.names, kept.tolist())))
        keys._order = (kept.cumsum() - 1).astype(np.int32)[self._order[kept[self._order]]]
        return keys

    def order(self, after: str | None = None) -> NDArray[np.int32]:
        """The rows of the keys after this one, sorted by key."""
        name = self.names.__getitem__
        known, size = len(self._order), len(self.names)
        if size - known > known // 16:
            rows = sorted([*self._order.tolist(), *range(known, size)], key=name)
            self._order = np.array(rows, np.int32)
        elif size > known:
            rows, held = sorted(range(known, size), key=name), self._order.data
            places = [bisect_right(held, name(row), key=name) for row in rows]
            self._order = np.insert(self._order, places, rows)
        start = 0 if after is None else bisect_right(self._order.data, after, key=name)
        return self._order[start:]

    def first(self, rows: Indices, count: int, after: str | None = None) -> Indices:
        """Of these rows, the `count` whose keys come first after `after`."""
        name = self.names.__getitem__
        if len(rows) <= _FEW:
            later = [row for row in rows.tolist() if after is None or name(row) > after]
            return np.array(sorted(later, key=name)[:count], np.intp)
        among = np.zeros(len(self.names), np.bool_)
        among[rows] = True
        order = self.order(after)
        return order[among[order].nonzero()[0][:count]].astype(np.intp)
