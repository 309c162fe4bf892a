"""What decoding takes and gives: records in, a columnar batch and its rejects out."""

import struct
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

Item = TypeVar("Item", bound=Hashable)


class Records(NamedTuple):
    """Kafka records, as columns."""

    values: Sequence[bytes | None]
    keys: Sequence[bytes | None] | None  # None in a file
    times: NDArray[np.int64]  # epoch milliseconds; negative where the record has none


@dataclass(slots=True)
class Batch:
    """Valid observations, one per row, in the order of their records.

    Exactly one of `outcome` and `values` is set. A record gives one row, or two where it takes
    an earlier observation back. Index columns may have any integer type.
    """

    keys: list[str]  # distinct; some may have no row
    labels: Sequence[str]  # the categories, or for an open stream this batch's outcomes
    record: NDArray[np.int64]  # (rows,) identifies the record that the row came from
    key: NDArray[np.integer[Any]]  # (rows,) index into keys
    time: NDArray[np.int64]  # (rows,) epoch milliseconds
    outcome: NDArray[np.integer[Any]] | None = None  # (rows,) index into labels
    values: NDArray[np.float64] | None = None  # (rows, labels) as sent, not scaled
    weight: NDArray[np.float64] | None = None  # (rows,) None is all 1; negative takes back

    def __len__(self) -> int:
        return len(self.key)

    def take(self, rows: NDArray[Any] | slice) -> "Batch":
        """Some of the rows, with the same keys and labels."""
        optional = (self.outcome, self.values, self.weight)
        return Batch(
            self.keys,
            self.labels,
            self.record[rows],
            self.key[rows],
            self.time[rows],
            *(None if column is None else column[rows] for column in optional),  # type: ignore[arg-type]
        )


class Reject(NamedTuple):
    """A record that cannot be counted."""

    record: int  # its position among the records decoded
    reason: str  # a short code from a fixed set, so it can be a metric's label
    detail: str  # a sentence that names the field


class Decoded(NamedTuple):
    """The fate of every record: in the batch (whose `record` is its position), or not.

    A rejected change of a database row may still take its old row back.
    """

    batch: Batch
    rejects: list[Reject]
    skipped: int


def factorize(items: Iterable[Item], size: int) -> tuple[list[Item], NDArray[np.intp]]:
    """The distinct items in order of appearance, and each item's index among them."""
    seen: dict[Item, int] = {}
    first = np.frombuffer(struct.pack(f"{size}n", *map(seen.setdefault, items, count())), np.intp)
    rank = np.cumsum(first == np.arange(size)) - 1
    return list(seen), rank[first]


def concatenate(batches: Sequence[Batch]) -> Batch:
    """Join batches that one decoder made."""
    batches = [batch for batch in batches if len(batch)] or batches[:1]
    first = batches[0]
    if len(batches) == 1:
        return first
    keys, key = _merge([(b.keys, b.key) for b in batches])
    labels, outcome = first.labels, None
    if first.outcome is not None:
        coded = [(b.labels, b.outcome) for b in batches if b.outcome is not None]
        if all(b.labels is labels for b in batches):
            outcome = np.concatenate([codes for _, codes in coded])
        else:
            labels, outcome = _merge(coded)
    values = [b.values for b in batches if b.values is not None]
    weight = None
    if any(b.weight is not None for b in batches):
        weight = np.concatenate(
            [np.ones(len(b)) if b.weight is None else b.weight for b in batches]
        )
    return Batch(
        keys,
        labels,
        np.concatenate([b.record for b in batches]),
        key,
        np.concatenate([b.time for b in batches]),
        outcome,
        np.concatenate(values) if values else None,
        weight,
    )


def _merge(
    coded: Sequence[tuple[Sequence[str], NDArray[Any]]],
) -> tuple[list[str], NDArray[np.intp]]:
    starts = np.cumsum([0, *(len(names) for names, _ in coded)])
    merged, index = factorize(chain.from_iterable(names for names, _ in coded), starts[-1])
    return merged, np.concatenate(
        [index[start:][codes] for start, (_, codes) in zip(starts, coded, strict=False)]
    )
