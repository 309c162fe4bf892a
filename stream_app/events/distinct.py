"""Numbers the distinct items of a column."""

import struct
from collections.abc import Hashable, Iterable, Sequence
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_app.events.spans import Spans

Positions = NDArray[np.intp]

_FEW = 1000  # a dict is quicker for these
_MOST_WORDS = 6  # of eight bytes; room for a UUID
_MASKS = np.array([(1 << 8 * size) - 1 for size in range(9)], np.uint64)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def factorize[Item: Hashable](items: Iterable[Item], size: int) -> tuple[list[Item], Positions]:
    """The distinct items in order of appearance, and each item's index among them."""
    distinct: list[Any]
    if isinstance(items, Spans) and size > _FEW:
        first = _firsts_by_hash(items)
        left = np.flatnonzero(first < 0)
        first[left] = _firsts(items[left], left.tolist(), len(left))[1]
        distinct = list(items[first == np.arange(size)])
    else:
        distinct, first = _firsts(items, count(), size)
    return distinct, (np.cumsum(first == np.arange(size)) - 1).take(first)


def _firsts[Item: Hashable](
    items: Iterable[Item], places: Iterable[int], size: int
) -> tuple[list[Item], Positions]:
    """The distinct items, and for each item the place at which it first appears."""
    seen: dict[Item, int] = {}
    first = np.frombuffer(
        struct.pack(f"{size}n", *map(seen.setdefault, items, places, strict=False)), np.intp
    )
    return list(seen), first


def _firsts_by_hash(items: Spans) -> Positions:
    """The same places without an object for each item, or -1 for those it leaves to a dict.

    Each item claims a slot by its hash, and the first claim wins. The bytes are then compared, so
    a collision costs time and never joins two items.
    """
    starts, sizes = items.starts, items.sizes
    short = sizes <= 8 * _MOST_WORDS
    data = items.data + bytes(8 * _MOST_WORDS)
    unaligned: NDArray[np.uint64] = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))
    words = [
        unaligned[starts + skip] & _MASKS.take(sizes - skip, mode="clip")
        for skip in range(0, sizes.max(initial=1, where=short), 8)
    ]
    mixed = np.zeros(len(items), np.uint64)
    for word in words:
        mixed = (mixed ^ word) * _GOLDEN
        mixed ^= mixed >> np.uint64(29)
    bits = len(items).bit_length() + 1
    slot = ((mixed * _GOLDEN) >> np.uint64(64 - bits)).astype(np.intp)
    claims = np.full(1 << bits, len(items), np.int32)
    np.minimum.at(claims, slot, np.arange(len(items), dtype=np.int32))
    first = claims.take(slot).astype(np.intp)
    same = short & (sizes.take(first) == sizes)
    for word in words:
        same &= word.take(first) == word
    return np.where(same, first, -1)


class Pool:
    """Lists of texts, gathered as bytes.

    Kept as objects they would lie scattered over memory, where each costs several cache misses.
    """

    def __init__(self) -> None:
        self._parts: list[bytes] = []
        self._sizes: list[NDArray[np.int64]] = []
        self._count = 0

    def add(self, texts: Sequence[str]) -> int:
        """Returns the position of the first."""
        data = "\n".join([*texts, ""]).encode()
        sizes = np.diff(np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")), prepend=-1) - 1
        if len(sizes) != len(texts):  # some hold line breaks of their own
            sizes = np.array([len(text.encode()) for text in texts])
        self._parts.append(data)
        self._sizes.append(sizes)
        self._count += len(texts)
        return self._count - len(texts)

    def factorize(self) -> tuple[list[str], Positions]:
        sizes = np.concatenate(self._sizes)
        spans = Spans(b"".join(self._parts), np.cumsum(sizes + 1) - sizes - 1, sizes)
        distinct, index = factorize(spans, len(spans))
        return list(map(bytes.decode, distinct)), index  # type: ignore[arg-type]
