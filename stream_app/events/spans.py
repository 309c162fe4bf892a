"""Many byte strings that stay in the one buffer they came in."""

from collections.abc import Iterator, Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

_BREAK = ord("\n")


class Spans(Sequence[bytes | None]):
    """A sequence that makes no object for an item until the item is asked for.

    Items are in ascending order, with at least one byte between them. A size of -1 is a null.
    """

    def __init__(self, data: bytes, starts: NDArray[np.int64], sizes: NDArray[np.int64]) -> None:
        self.data, self.starts, self.sizes = data, starts, sizes

    @classmethod
    def of(cls, items: Sequence[bytes | None]) -> Spans:
        if isinstance(items, Spans):
            return items
        filled = [item or b"" for item in items]
        sizes = np.fromiter(map(len, filled), np.int64, len(filled))
        starts = np.cumsum(sizes + 1) - sizes - 1
        for position in np.flatnonzero(sizes == 0).tolist():
            sizes[position] -= items[position] is None
        return cls(b"\n".join([*filled, b""]), starts, sizes)

    def __len__(self) -> int:
        return len(self.starts)

    @overload
    def __getitem__(self, index: int) -> bytes | None: ...
    @overload
    def __getitem__(self, index: slice | NDArray[Any]) -> Spans: ...
    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice | np.ndarray):
            return Spans(self.data, self.starts[index], self.sizes[index])
        start, size = int(self.starts[index]), int(self.sizes[index])
        return None if size < 0 else self.data[start : start + size]

    def __iter__(self) -> Iterator[bytes | None]:
        data, edges = self.data, zip(self.starts.tolist(), self.ends.tolist(), strict=True)
        return iter([data[start:end] if end >= start else None for start, end in edges])

    @property
    def ends(self) -> NDArray[np.int64]:
        return self.starts + self.sizes

    def bytes_at(self, places: NDArray[np.int64]) -> NDArray[np.uint8]:
        return np.frombuffer(self.data, np.uint8).take(places, mode="clip")

    def lines(self) -> tuple[memoryview, NDArray[np.int64]]:
        """The items, none of them null, with only line breaks between; and where each starts."""
        edges = np.column_stack([self.starts, self.ends]).ravel()
        inside = np.ones(len(edges) - 1, np.uint8)
        inside[1::2] = 0
        text = np.frombuffer(self.data, np.uint8)[edges[0] : edges[-1]] ^ _BREAK
        text *= inside.repeat(np.diff(edges))
        text ^= _BREAK
        return text.data, self.starts - edges[0]
