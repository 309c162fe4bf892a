"""Debezium's row changes: the old row is taken back and the new one is counted."""

from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_app.config import Stream
from stream_app.events.batch import Batch
from stream_app.events.categories import Names
from stream_app.events.paths import MISSING, Documents, Projection
from stream_app.events.reasons import Fault
from stream_app.events.validator import Rows, Validator, measured_paths, paths_read
from stream_app.events.verdicts import Verdicts

_OPERATIONS = Names(["r", "c", "u", "d", "m", "t"])
_READ, _CREATE, _UPDATE, _DELETE, _MESSAGE, _TRUNCATE = range(6)
_FULL_ROWS = (
    "Have the database log whole rows: ALTER TABLE ... REPLICA IDENTITY FULL in PostgreSQL, "
    "binlog_row_image = FULL in MySQL."
)
_NO_BEFORE = Fault("no_before_image", f"The change has no `before` row to take back. {_FULL_ROWS}")
_NO_AFTER = Fault("bad_envelope", "The change has no `after` row.")
_TRUNCATED = Fault("bad_envelope", "A truncate (`op` t) lists no rows, so none was taken back.")
_NOT_A_CHANGE = Fault(
    "bad_envelope",
    "The field 'op' is not one of r, c, u, d. If the events are plain rows, remove `envelope`.",
)


def envelope_paths(stream: Stream) -> list[str]:
    images = ("before", "after")
    return ["op", *(f"{image}.{path}" for image in images for path in paths_read(stream))]


def check_changes(
    stream: Stream, validator: Validator, changes: Rows, now: int, verdicts: Verdicts
) -> Batch:
    """The rows to count. A change that gives none is left invalid, with or without a fault."""
    assert isinstance(changes.fields, Documents)
    operation = _OPERATIONS.match(changes.fields.field("op"))
    verdicts.reject(operation < 0, lambda _: _NOT_A_CHANGE)
    verdicts.reject(operation == _TRUNCATE, lambda _: _TRUNCATED)
    takes = (operation == _UPDATE) | (operation == _DELETE)
    adds = operation <= _UPDATE

    # Image 2i is the old row of change i, and image 2i + 1 the new.
    images: list[Any] = [None] * (2 * len(operation))
    wanted = np.zeros(len(images), np.bool_)
    for side, (name, needed) in enumerate([("before", takes), ("after", adds)]):
        if needed.any():
            images[side::2], wanted[side::2] = changes.fields.field(name), needed & verdicts.valid
    slots = np.flatnonzero(wanted)
    images = list(compress(images, wanted.tobytes()))
    record, new = slots >> 1, (slots & 1).astype(np.bool_)
    rows = Documents(images)
    if not all(issubclass(kind, Projection | dict) for kind in rows.kinds):
        absent = np.array([not isinstance(image, Projection | dict) for image in images])
        verdicts.reject(verdicts.marked(record[absent & ~new]), lambda _: _NO_BEFORE)
        verdicts.reject(verdicts.marked(record[absent & new]), lambda _: _NO_AFTER)

    keys = None
    if stream.key is None and changes.keys is not None:
        keys = list(map(list(changes.keys).__getitem__, record.tolist()))
    checked = Verdicts(len(slots))
    batch = validator.check(Rows(rows, keys, changes.times[record]), now, checked)
    batch.record = record
    if not new.all():
        batch.weight = np.where(new, 1.0, -1.0) * (1 if batch.weight is None else batch.weight)

    faults = _faults(stream, rows, checked, record, new, operation == _DELETE)
    # A counted row that turns invalid is a dead letter, and is still taken back: otherwise its
    # repair would count twice. No other fault leaves a valid old row.
    counted = checked.valid & verdicts.valid[record]
    verdicts.reject(verdicts.marked(np.fromiter(faults, np.intp)), faults.__getitem__)
    counted &= verdicts.valid[record] | ~new
    counted[_unchanged(batch, counted, timed=stream.time is not None)] = False
    verdicts.valid &= verdicts.marked(record[counted])
    return batch if counted.all() else batch.take(counted)


def _faults(
    stream: Stream,
    rows: Documents,
    checked: Verdicts,
    record: NDArray[np.intp],
    new: NDArray[np.bool_],
    deletes: NDArray[np.bool_],
) -> dict[int, Fault]:
    """Which faults of single rows make their change a dead letter."""
    faults: dict[int, Fault] = {}
    # A database that logs only primary keys leaves the other columns of `before` null or zero.
    if stream.where and (passed_over := np.flatnonzero(deletes[record] & ~checked.valid).tolist()):
        columns = [rows.column(path) for path in (*stream.where, *measured_paths(stream))]
        for row in passed_over:
            if all(column[row] in (None, MISSING) for column in columns):
                faults[int(record[row])] = _NO_BEFORE
    for row, fault in sorted(checked.faults.items()):
        change = int(record[row])
        if new[row]:
            faults[change] = fault
        elif fault.reason == "missing_field" or (
            deletes[change] and fault.reason in ("empty_field", "all_zeros")
        ):
            detail = f"The `before` row cannot be taken back. {fault.detail} {_FULL_ROWS}"
            faults[change] = Fault("no_before_image", detail)
        # Any other invalid old row was a dead letter in its time, so there is nothing to take back.
    return faults


def _unchanged(batch: Batch, counted: NDArray[np.bool_], timed: bool) -> NDArray[np.intp]:
    """Both rows of each update that touched nothing the stream reads."""
    old = np.flatnonzero((batch.record[:-1] == batch.record[1:]) & counted[:-1] & counted[1:])
    for column in (batch.outcome, batch.key, batch.values, batch.time if timed else None):
        if column is not None:
            same = column[old] == column[old + 1]
            old = old[same.all(axis=1) if same.ndim > 1 else same]
    if batch.weight is not None:
        old = old[batch.weight[old] == -batch.weight[old + 1]]
    return np.concatenate([old, old + 1])
