"""What every model does, and the part they share: counting observations and forgetting them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_app.config import Stream
from stream_app.models.columns import Column, Columns, Floats, Indices, Plain, Rows
from stream_app.models.sums import Observations, add_clamped

MOVED = 0.01  # a learned prior is replaced, and every key published again, past this change
_HALF_LIVES_PER_EPOCH = 64
_NEVER = -(2**62)


class Means(NamedTuple):
    """What estimates need. Shares are a matrix over the categories, or named for each key."""

    concentration: Floats
    mean: Floats | list[dict[str, float]]
    unseen: Floats | None = None
    other: Floats | None = None


class Documents(NamedTuple):
    """The non-zero counts of some keys, one entry each."""

    key: Indices  # ascending; a position among the rows asked for
    label: Indices
    counts: Floats
    labels: Sequence[str]


def leading(sizes: Indices, room: int) -> int:
    """How many of the first items fit, but at least one."""
    return max(1, int(np.searchsorted(np.cumsum(sizes), room, "right")))


class Model(ABC):
    """The sums of many keys, one row of `columns` each, and the posteriors that they give.

    With a half-life, a key's sums are kept as of the start of the epoch, 64 half-lives long,
    that holds its newest event. An observation is scaled once, as it is added, and the sums are
    rescaled only when the key enters a new epoch. So an event costs the same however many
    categories there are, and the stored sums do not depend on the order of events.

    `at` is in epoch milliseconds. None, or a time before a key's newest event, is that event's.
    """

    def __init__(self, stream: Stream, columns: Columns) -> None:
        self.stream = stream
        self.columns = columns
        self._half_life = (stream.half_life or 0) * 1000
        self._epoch = round(self._half_life * _HALF_LIVES_PER_EPOCH)

    def layout(self) -> dict[str, Column]:
        faded = {"weight": Column()} if self._half_life else {}
        return {"n": Column(), "time": Column(np.int64), **faded}

    def start(self, rows: slice) -> None:
        """Prepare the rows of new keys, which `add` is about to be given."""
        self.columns["time"][rows] = _NEVER

    def add(self, seen: Observations) -> Floats | None:
        """Count a batch. Returns what each observation added to its key's `n`; None is all 1."""
        n, time = self.columns["n"], self.columns["time"]
        unit = None
        if self._half_life:
            unit = self._advance(seen)
        else:
            np.maximum.at(time, seen.row, seen.time)
        applied = self._add(seen, unit)
        if unit is not None:
            np.add.at(self.columns["weight"], seen.row, unit if applied is None else applied * unit)
        if applied is not None:
            return add_clamped(n, seen.row, applied, None)
        np.add.at(n, seen.row, 1.0)
        return None

    def _advance(self, seen: Observations) -> Floats:
        """Move the keys' clocks on, and return what one observation weighs in their sums."""
        time = self.columns["time"]
        newest = time[seen.rows]
        np.maximum.at(time, seen.row, seen.time)
        before, epoch = newest // self._epoch, time[seen.rows] // self._epoch
        moved = ((epoch != before) & (newest != _NEVER)).nonzero()[0]
        if len(moved):
            factor = np.exp2((before - epoch)[moved] * (self._epoch / self._half_life))
            self.columns["weight"][seen.rows[moved]] *= factor
            self._rescale(seen.rows[moved], factor)
        unit: Floats = np.exp2((seen.time - (epoch * self._epoch)[seen.key]) / self._half_life)
        return unit

    def fade(self, rows: Rows, at: int | None) -> Floats | None:
        """What turns stored sums into sums as of `at`. None where nothing fades."""
        if not self._half_life:
            return None
        time = self.columns["time"][rows]
        until = time if at is None else np.maximum(time, at)
        factor: Floats = np.exp2((time // self._epoch * self._epoch - until) / self._half_life)
        return factor

    def weight(self, rows: Rows, fade: Floats | None) -> Floats:
        """The sum of each key's counts, without reading them."""
        if fade is None:
            return self.columns["n"][rows]
        weight: Floats = np.maximum(self.columns["weight"][rows], 0) * fade
        return weight

    def faded(self, name: str, rows: Rows, fade: Floats | None) -> Floats:
        sums: NDArray[Any] = self.columns[name][rows]
        if fade is None:
            return sums
        faded: Floats = sums * (fade if sums.ndim == 1 else fade[:, None])
        return faded

    def dump(self) -> Plain:
        """A copy of any state that is not in a stored column."""
        return {}

    def load(self, data: Plain) -> None:  # noqa: B027
        """Take back what `dump` gave, once the columns are loaded."""

    @abstractmethod
    def _add(self, seen: Observations, unit: Floats | None) -> Floats | None:
        """Add observations, each scaled by its `unit`, and return what `add` does."""

    @abstractmethod
    def _rescale(self, rows: Indices, factor: Floats) -> None:
        """Multiply the sums that fade."""

    @abstractmethod
    def prior(self) -> dict[str, float]:
        """The prior in force, as the stream summary shows it."""

    @abstractmethod
    def concentration(self, rows: Rows, at: int | None) -> Floats: ...

    @abstractmethod
    def means(self, rows: Indices) -> Means:
        """As of each key's newest event."""

    @abstractmethod
    def mean(self, category: str, rows: Rows, at: int | None) -> Floats: ...

    @abstractmethod
    def marginal(self, category: str, rows: Rows, at: int | None) -> tuple[Floats, Floats]:
        """The two parameters of one share's Beta distribution."""

    @abstractmethod
    def describe(self, rows: Indices, level: float, at: int | None) -> list[Plain]:
        """The model's fields of each key's posterior, in built-in types."""

    @abstractmethod
    def documents(self, rows: Indices, cells: int | None = None) -> Documents:
        """Counts as of each key's newest event, for as many leading rows as `cells` allows."""

    @classmethod
    def learns(cls, stream: Stream) -> bool:
        return stream.learn_prior

    @abstractmethod
    def evidence(self, effort: int) -> Plain:
        """A bounded summary for `learn`. Each unit of effort reads a few milliseconds' keys."""

    @classmethod
    @abstractmethod
    def learn(cls, stream: Stream, evidence: list[Plain]) -> Floats | None:
        """The prior's parameters, or None while there is too little to go on."""

    @abstractmethod
    def adopt(self, parameters: Floats) -> None:
        """Use what `learn` gave as the prior."""
