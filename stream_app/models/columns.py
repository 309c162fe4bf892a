"""Named arrays with one row per key, which grow, shrink and are stored together."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Rows = Indices | slice
Plain = dict[str, Any]  # of dicts, lists, text, numbers and numeric arrays

BLANK = -1  # the row of a key with no events: the last row is never in use


class Column(NamedTuple):
    dtype: type = np.float64
    width: int | None = None
    stored: bool = True  # False for what can be worked out again


class Columns:
    """Rows past `size` are all zero, so a new key needs no initialising."""

    def __init__(self) -> None:
        self.size = 0
        self._capacity = 1
        self._layout: dict[str, Column] = {}
        self._arrays: dict[str, NDArray[Any]] = {}

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._arrays[name]

    @property
    def used(self) -> slice:
        return slice(0, self.size)

    def declare(self, layout: Mapping[str, Column]) -> None:
        """Add, widen and drop columns to match. What is added is zero."""
        before, self._layout = self._layout, dict(layout)
        self._arrays = {
            name: self._arrays[name]
            if before.get(name) == column
            else self._filled(name, self._arrays[name][self.used] if name in before else None)
            for name, column in layout.items()
        }

    def grow(self, size: int) -> None:
        if size >= self._capacity:
            self._move(self.used, size + size // 4 + 4)
        self.size = size

    def keep(self, rows: Indices) -> None:
        """Renumber these rows from zero and free the others."""
        self._move(rows, len(rows) + 1)
        self.size = len(rows)

    def dump(self) -> Plain:
        stored = (name for name, column in self._layout.items() if column.stored)
        return {name: self._arrays[name][self.used].copy() for name in stored}

    def load(self, size: int, data: Plain) -> None:
        self.size, self._capacity = size, size + 1
        self._arrays = {name: self._filled(name, data.get(name)) for name in self._layout}

    def _move(self, rows: Rows, capacity: int) -> None:
        self._capacity = capacity
        for name, array in self._arrays.items():  # one at a time, to keep the peak low
            self._arrays[name] = self._filled(name, array[rows])

    def _filled(self, name: str, content: NDArray[Any] | None) -> NDArray[Any]:
        dtype, width, _ = self._layout[name]
        array: NDArray[Any] = np.zeros(
            self._capacity if width is None else (self._capacity, width), dtype
        )
        if content is not None and content.size:
            array[tuple(map(slice, content.shape))] = content
        return array
