"""Cuts each key's events into blocks, at the same places however they were batched."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_app.models.columns import Floats, Indices
from stream_app.models.sums import Observations

BLOCK = 25


class Blocks(NamedTuple):
    """The blocks that some events close, by key and then in order."""

    rows: Indices  # (keys,)
    key: Indices  # (blocks,) index into rows
    events: Indices  # the events of those keys, by key and then in order
    block: Indices  # (events,) the block of each, or -1 for one left in the open block
    last: Indices  # (blocks,) position in events of the one that closed it


def cut(seen: Observations, sizes: Floats, events: Indices, filled: Floats) -> Blocks:
    """A block closes at the first event that fills it. `filled` is each row's open block's size."""
    narrow = seen.key[events].astype(np.min_scalar_type(len(seen.rows)))  # sorts by radix
    events = events[np.argsort(narrow, kind="stable")]
    row = seen.row[events]
    starts = run_starts(row).nonzero()[0]
    rows = row[starts]
    size = np.minimum(sizes[events], BLOCK)
    reached = size.cumsum()
    needed = reached[starts] - size[starts] + BLOCK - filled[rows]
    following = np.searchsorted(reached, reached + BLOCK).item
    closers = []
    ends = [*starts[1:].tolist(), len(events)]
    for position, end in zip(np.searchsorted(reached, needed).tolist(), ends, strict=True):
        while position < end:
            closers.append(position)
            position = following(position)
    last = np.array(closers, np.intp)
    block = np.zeros(len(events) + 1, np.intp)
    block[last + 1] = 1
    block = block[:-1].cumsum()
    block[np.append(row[last], -1)[block] != row] = -1
    return Blocks(rows, np.searchsorted(starts, last, "right") - 1, events, block, last)


def contents(seen: Observations, blocks: Blocks, held: Floats) -> tuple[Indices, Indices, Floats]:
    """The block, category and size of each non-zero count, by category and then by block.

    `held` is what each key's first block had in it already.
    """
    inside = blocks.block >= 0
    position, category, amount = nonzero_counts(seen, blocks.events[inside])
    first = run_starts(blocks.key).nonzero()[0]
    held_key, held_category = (held > 0).nonzero()
    span = len(blocks.key)
    code = np.concatenate(
        [
            category * span + blocks.block[inside][position],
            held_category * span + first[held_key],
        ]
    )
    amount = np.concatenate([amount, held[held_key, held_category]])
    if span * held.shape[1] <= 8 * len(code):
        counts = np.bincount(code, amount)
        codes = counts.nonzero()[0]
        counts = counts[codes]
    else:
        codes, code = np.unique(code, return_inverse=True)
        counts = np.bincount(code, amount)
    return codes % span, codes // span, counts.astype(np.float64, copy=False)


def nonzero_counts(seen: Observations, events: Indices) -> tuple[Indices | slice, Indices, Floats]:
    """The non-zero counts of some events: a position among them, a category and an amount."""
    weight = np.ones(len(events)) if seen.weight is None else seen.weight[events]
    if seen.outcome is not None:
        return slice(None), seen.outcome[events], weight
    assert seen.values is not None
    position, category = seen.values[events].nonzero()
    return position, category, seen.values[events[position], category] * weight[position]


def run_starts(groups: Indices) -> NDArray[np.bool_]:
    starts = np.ones(len(groups), np.bool_)
    np.not_equal(groups[1:], groups[:-1], out=starts[1:])
    return starts
