"""Change detection: a Shiryaev-Roberts statistic R per key, stepped once per block of events.

With S the counts since the last alarm, F a short memory of them, and c a block of size B:

    a = 1 + S;  old = a − F;  b = F + old·min(1, 100/Σold)
    R ← (R + min(B, 100))·P(c | b)/P(c | a);  S ← S + c;  F ← F·2^(−B/100) + c

B stands for the places where a change could have begun. Uncapped, one event that counts a million
would be an alarm by itself.

S and F are linear in the blocks, so all the blocks of a batch are scored at once as if no alarm
came. Only what follows an alarm is scored again.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from stream_app.config import Stream
from stream_app.models.blocks import BLOCK, Blocks, contents, cut, nonzero_counts, run_starts
from stream_app.models.columns import Column, Columns, Floats, Indices, Plain
from stream_app.models.dirichlet import rounding
from stream_app.models.sums import Observations

MEMORY = 100
THRESHOLD = 1e6


class Drift:
    def __init__(self, stream: Stream, columns: Columns) -> None:
        self._columns = columns
        self._width = len(stream.categories)

    def layout(self) -> dict[str, Column]:
        wide = Column(width=self._width)
        return {
            "drift_since": wide,
            "drift_recent": wide,
            "drift_block": wide,
            "drift_filled": Column(),
            "drift_statistic": Column(),
            "drift_alarms": Column(np.int64),
            "drift_last_n": Column(),
            "drift_last_time": Column(np.int64),
        }

    def describe(self, rows: Indices) -> list[Plain]:
        names = ("drift_alarms", "drift_last_n", "drift_last_time")
        return [
            {"alarms": alarms, "last_n": int(n), "last_time": time}
            if alarms
            else {"alarms": 0, "last_n": None, "last_time": None}
            for alarms, n, time in zip(
                *(self._columns[name][rows].tolist() for name in names), strict=True
            )
        ]

    def add(self, seen: Observations, applied: Floats | None) -> int:
        """Step over a batch that the model has counted, and return how many alarms it raised.

        What is taken back is not un-seen.
        """
        sizes = seen.sizes()
        todo = [(sizes > 0).nonzero()[0]]
        alarms: list[tuple[int, int]] = []  # row and event
        while todo:
            again = self._step(seen, sizes, todo.pop(), alarms)
            # Pieces that double in length keep a run of alarms from costing its square.
            cuts = [BLOCK << power for power in range(2, (len(again) // BLOCK).bit_length())]
            todo += reversed(np.split(again, cuts)) if len(again) else []
        for row, event in dict(alarms).items():
            later = seen.row[event + 1 :] == row
            since = later.sum() if applied is None else applied[event + 1 :][later].sum()
            self._columns["drift_last_n"][row] = self._columns["n"][row] - since
            self._columns["drift_last_time"][row] = seen.time[event]
        return len(alarms)

    def _step(
        self, seen: Observations, sizes: Floats, events: Indices, alarms: list[tuple[int, int]]
    ) -> Indices:
        """Take in the events up to each key's first alarm, and return those after it."""
        key, filled = seen.key[events], self._columns["drift_filled"]
        arriving = np.bincount(key, sizes[events], len(seen.rows))
        closing = (filled[seen.rows] + arriving >= BLOCK)[key]
        waiting, again = events[~closing], events[:0]
        if len(waiting) < len(events):
            blocks = cut(seen, sizes, events[closing], filled)
            after = np.zeros(len(blocks.events), np.bool_)
            for block in self._score(seen, blocks):
                last = blocks.last[block]
                event, row = int(blocks.events[last]), int(blocks.rows[blocks.key[block]])
                alarms.append((row, event))
                after[last + 1 :] |= seen.row[blocks.events[last + 1 :]] == row
            again = blocks.events[after]
            waiting = np.concatenate([waiting, blocks.events[(blocks.block < 0) & ~after]])
        position, category, amount = nonzero_counts(seen, waiting)
        cells = seen.row[waiting][position] * self._width + category
        np.add.at(self._columns["drift_block"].reshape(-1), cells, amount)
        np.add.at(filled, seen.row[waiting], sizes[waiting])
        return again

    def _score(self, seen: Observations, blocks: Blocks) -> list[int]:
        """Move each key's state past its blocks, and return the block of each first alarm."""
        rows, key, width = blocks.rows, blocks.key, self._width
        since, recent = self._columns["drift_since"][rows], self._columns["drift_recent"][rows]
        first = run_starts(key)
        block, category, count = contents(seen, blocks, self._columns["drift_block"][rows])
        size = np.bincount(block, count, len(key)).astype(np.float64, copy=False)

        # Totals before each block, and the weight that the key has seen by then in this batch.
        start = np.array([np.zeros(len(rows)), recent.sum(axis=1)])[:, key]
        elapsed, recent_total = _before(first, start, size, np.exp2(-size / MEMORY))
        total = since.sum(axis=1)[key] + elapsed + width
        old_total = np.maximum(total - recent_total, width)  # rounding can lose the prior
        kept = np.minimum(1, MEMORY / old_total)

        # The same for each category that a block holds. The others cancel in the ratio.
        cell = key[block] * width + category
        fresh, after = run_starts(cell), (elapsed + size)[block]
        carried = recent.ravel()[cell] * np.exp2(-elapsed[block] / MEMORY)
        gap = np.maximum(elapsed[block[1:]] - after[:-1], 0)
        decay = np.exp2(-size[block] / MEMORY)
        landing = np.append(np.exp2(-gap / MEMORY), 0)
        start = np.array([since.ravel()[cell], carried])
        a, short = _before(fresh, start, count, decay, landing)
        a += 1
        b = short + np.maximum(a - short, 1) * kept[block]
        b_total = recent_total + old_total * kept
        gains = gammaln(b + count) - gammaln(b) - gammaln(a + count) + gammaln(a)
        log_ratio = np.bincount(block, gains, len(key))
        log_ratio -= gammaln(b_total + size) - gammaln(b_total)
        log_ratio += gammaln(total + size) - gammaln(total) - rounding(total + size)

        whole = np.bincount(key, size, len(rows))
        recent *= np.exp2(-whole / MEMORY)[:, None]
        np.add.at(recent.reshape(-1), cell, count * np.exp2((after - whole[key[block]]) / MEMORY))
        np.add.at(since.reshape(-1), cell, count)
        statistic = self._columns["drift_statistic"][rows].tolist()
        ratio = np.exp(np.minimum(log_ratio, 50))
        alarms = _first_alarms(statistic, key, np.minimum(size, MEMORY), ratio)
        since[key[alarms]] = recent[key[alarms]] = 0
        self._columns["drift_alarms"][rows[key[alarms]]] += 1
        self._columns["drift_statistic"][rows] = statistic
        self._columns["drift_since"][rows], self._columns["drift_recent"][rows] = since, recent
        self._columns["drift_block"][rows] = self._columns["drift_filled"][rows] = 0
        return alarms


def _before(
    first: NDArray[np.bool_],
    start: Floats,
    count: Floats,
    decay: Floats,
    landing: Floats | float = 1.0,
) -> Floats:
    """A running sum and a fading sum before each item, in runs that begin at `first` with `start`.

    From one item to the next, the fading sum goes to (sum·decay + count)·landing. Both are linear
    recurrences, solved by doubling in as many passes as the longest run has binary digits.
    """
    value, carry = np.zeros((2, 2, len(count)))
    value[0, 1:], value[1, 1:] = count[:-1], (count * landing)[:-1]
    carry[0, 1:], carry[1, 1:] = 1, (decay * landing)[:-1]
    value, carry = np.where(first, start, value), carry * ~first
    shift = 1
    while carry[0].any():
        value[:, shift:] += carry[:, shift:] * value[:, :-shift]
        carry[:, shift:] = carry[:, shift:] * carry[:, :-shift]
        shift *= 2
    solved: Floats = value
    return solved


def _first_alarms(statistic: list[float], key: Indices, size: Floats, ratio: Floats) -> list[int]:
    """Step each key's statistic in place, until its first alarm zeroes it."""
    alarms, stopped = [], -1
    steps = zip(key.tolist(), size.tolist(), ratio.tolist(), strict=True)
    for block, (index, events, factor) in enumerate(steps):
        if index != stopped:
            statistic[index] = value = (statistic[index] + events) * factor
            if value >= THRESHOLD:
                statistic[index], stopped = 0.0, index
                alarms.append(block)
    return alarms
