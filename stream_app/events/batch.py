"""What decoding takes and gives: records in, a columnar batch and its rejects out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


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

    def take(self, rows: NDArray[Any] | slice) -> Batch:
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
