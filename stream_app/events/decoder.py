"""Records in; a validated batch and its rejects out."""

from collections.abc import Collection, Sequence
from itertools import compress
from typing import Protocol

import numpy as np

from stream_app.config import Kafka, Stream
from stream_app.events.batch import Batch, Decoded, Records, Reject
from stream_app.events.cells import Codes
from stream_app.events.debezium import check_changes, envelope_paths
from stream_app.events.json_format import JsonFormat
from stream_app.events.paths import Documents, Shape
from stream_app.events.reasons import Unread
from stream_app.events.validator import Rows, Validator, paths_read
from stream_app.events.verdicts import Verdicts


class Format(Protocol):
    def read(self, values: Sequence[bytes | None]) -> tuple[Documents, Unread]:
        """One document per record, with a stand-in for each record that is unread."""


def slice_size(stream: Stream) -> int:
    """How many records to decode at once: fewer where each becomes a long row of numbers."""
    return 16_384 if stream.outcome else min(16_384, 2_000_000 // len(stream.categories))


def open_format(name: str, kafka: Kafka | None, shape: Shape | None) -> Format:
    """With no registry there is only JSON, which is what a file holds whatever the topic does."""
    if name == "json" or kafka is None or not kafka.schema_registry:
        return JsonFormat(shape)
    from stream_app.events.framed import FramedFormat

    return FramedFormat(name, kafka, shape)


class Decoder:
    """Decodes one stream's records. A record's fate never depends on its neighbours.

    `earlier_lengths` are the numbers of categories that the stream has had before: a `values`
    array of such a length is padded with zeros.
    """

    def __init__(
        self, stream: Stream, kafka: Kafka | None = None, earlier_lengths: Collection[int] = ()
    ) -> None:
        self._stream = stream
        self._validator = Validator(stream, earlier_lengths)
        shape = Shape(envelope_paths(stream) if stream.envelope else paths_read(stream))
        self._format = open_format(stream.format, kafka, shape)

    def decode(self, records: Records, now: int) -> Decoded:
        """Raises RegistryUnavailable, and nothing else whatever the records hold."""
        documents, unread = self._format.read(records.values)
        return self.validate(Rows(documents, records.keys, records.times), unread, now)

    def validate(self, rows: Rows, unread: Unread, now: int) -> Decoded:
        """The second half of `decode`, for input that is already in columns."""
        size = len(rows.times)
        verdicts = Verdicts(size)
        if unread:
            verdicts.valid[list(unread)] = False
            verdicts.faults = {row: fault for row, fault in unread.items() if fault}
        if self._stream.envelope:
            batch = check_changes(self._stream, self._validator, rows, now, verdicts)
        else:
            batch = self._validator.check(rows, now, verdicts)
        counted = int(np.count_nonzero(verdicts.valid))
        if counted < size and not self._stream.envelope:
            batch = batch.take(verdicts.valid)
        if counted < size or self._stream.envelope:
            _drop_unused_names(batch, open_outcomes=not self._stream.categories)
        # Half the cost of calling the class, which tells in a flood.
        faults = verdicts.faults
        rejects = [tuple.__new__(Reject, (row, *faults[row])) for row in sorted(faults)]
        return Decoded(batch, rejects, size - counted - len(rejects))


def _drop_unused_names(batch: Batch, open_outcomes: bool) -> None:
    """The key of a rejected record may be empty or huge, and must go no further."""
    batch.keys, batch.key = _used(batch.keys, batch.key)
    if open_outcomes and batch.outcome is not None:
        batch.labels, batch.outcome = _used(batch.labels, batch.outcome)


def _used(names: Sequence[str], codes: Codes) -> tuple[list[str], Codes]:
    used = np.zeros(len(names), np.bool_)
    used[codes] = True
    return list(compress(names, used.tobytes())), (np.cumsum(used) - 1)[codes]
