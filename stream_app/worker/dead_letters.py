"""Rejected records, byte for byte, with headers that say why and from where."""

from collections.abc import Sequence

import numpy as np

from stream_app.kafka.columns import Columns
from stream_app.kafka.records import BATCH_BYTES, Encoded, encode
from stream_app.state.records import Origin
from stream_app.worker.context import now_ms

_LETTER_BYTES = BATCH_BYTES - 5000  # leaves room for the headers


def dead_letters(
    rejected: Columns,
    origins: list[Origin],
    origin: list[int],
    reasons: Sequence[str],
    details: Sequence[str],
) -> list[Encoded]:
    """`origin`, `reasons` and `details` have an item for each rejected record."""
    # A flood repeats itself, so each distinct header is made once.
    why = {text: ("reason", text.encode()) for text in set(reasons)}
    how = {text: ("detail", text[:1000].encode(errors="replace")) for text in set(details)}
    topics = [("topic", o.topic.encode()) for o in origins]
    partitions = [("partition", b"%d" % o.partition) for o in origins]
    headers = [
        [why[reason], how[detail], topics[index], partitions[index], ("offset", b"%d" % offset)]
        for reason, detail, index, offset in zip(
            reasons, details, origin, rejected.offsets.tolist(), strict=True
        )
    ]
    keys, values = list(rejected.keys), list(rejected.values)
    for row in np.flatnonzero(rejected.keys.sizes + rejected.values.sizes > _LETTER_BYTES).tolist():
        keys[row] = key = keys[row] and (keys[row] or b"")[: _LETTER_BYTES // 2]
        values[row] = (values[row] or b"")[: _LETTER_BYTES - len(key or b"")]
        headers[row].append(("truncated", b"true"))
    return encode(keys, values, now_ms(), headers=headers)
