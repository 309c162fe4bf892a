"""The one check that every format goes through: columns of raw values in, a batch out."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from stream_app.config import Stream
from stream_app.events.batch import Batch
from stream_app.events.categories import Names, Vectors, in_range, out_of_range
from stream_app.events.cells import Codes, numbers, texts
from stream_app.events.distinct import factorize
from stream_app.events.paths import Column, map_or
from stream_app.events.reasons import MAX_AHEAD_MS, MAX_TEXT_BYTES, Fault
from stream_app.events.times import SPELLINGS, milliseconds
from stream_app.events.verdicts import Verdicts

POOLED_KEY = "all"
_NOT_SHORT_TEXT = "not text or a number of up to 1 KiB."
_SUGGEST_KEY = "Set the stream's `key` to the field that holds the key."


class Fields(Protocol):
    def column(self, path: str) -> Column:
        """The raw value of a field in each row, or MISSING."""


class Rows(NamedTuple):
    """Events as any format gives them."""

    fields: Fields
    keys: Sequence[bytes | None] | None  # the records' keys; a file has none
    times: NDArray[np.int64]  # the records' timestamps, negative for none


def measured_paths(stream: Stream) -> tuple[str, ...]:
    """The fields that hold the outcome or the values."""
    field = stream.outcome or stream.values
    return (field,) if field else stream.categories


def paths_read(stream: Stream) -> list[str]:
    """Every field that the validator asks for."""
    paths = [*(stream.key or ()), *measured_paths(stream), stream.count, stream.time]
    return list(dict.fromkeys(filter(None, [*paths, *stream.where])))


class Validator:
    def __init__(self, stream: Stream, earlier_lengths: Collection[int] = ()) -> None:
        self._stream = stream
        self._categories = Names(stream.categories)
        self._vectors = Vectors(stream, earlier_lengths)

    def check(self, rows: Rows, now: int, verdicts: Verdicts) -> Batch:
        """A batch of all the rows, in which only those that stay valid mean anything."""
        stream, fields, size = self._stream, rows.fields, len(rows.times)
        for field, wanted in stream.where.items():
            distinct, codes = texts(fields.column(field))
            verdicts.valid &= np.array([text in wanted for text in distinct], np.bool_)[codes]
        keys, key = self._keys(rows, verdicts)
        batch = Batch(keys, stream.categories, np.arange(size), key, rows.times)
        if stream.outcome:
            batch.labels, batch.outcome = self._outcomes(stream.outcome, fields, verdicts)
        elif stream.values:
            column = fields.column(stream.values)
            batch.values = self._vectors.from_field(stream.values, column, verdicts)
        else:
            columns = list(map(fields.column, stream.categories))
            batch.values = self._vectors.from_fields(columns, verdicts)
        if stream.count:
            column, whole = fields.column(stream.count), stream.whole_counts
            batch.weight = numbers(column).copy()
            bad = ~in_range(batch.weight, whole)
            verdicts.reject_values(bad, stream.count, column, "bad_number", out_of_range(whole))
        batch.time = self._times(rows, now, verdicts)
        return batch

    def _keys(self, rows: Rows, verdicts: Verdicts) -> tuple[list[str], Codes]:
        if self._stream.key is None and rows.keys is not None:
            return _record_keys(rows.keys, verdicts)
        if not self._stream.key:
            return [POOLED_KEY], np.zeros(len(rows.times), np.intp)
        parts = []
        for field in self._stream.key:
            column = rows.fields.column(field)
            parts.append(texts(column))
            bad = _unusable(*parts[-1])
            verdicts.reject_values(bad, field, column, "bad_key", _NOT_SHORT_TEXT)
        if len(parts) == 1:
            return parts[0]
        keys, key = _joined(parts)
        fault = Fault("bad_key", f"The key made of {list(self._stream.key)} is over 1 KiB.")
        verdicts.reject(_unusable(keys, key), lambda _: fault)
        return keys, key

    def _outcomes(
        self, field: str, fields: Fields, verdicts: Verdicts
    ) -> tuple[Sequence[str], Codes]:
        column = fields.column(field)
        if self._stream.categories:
            codes = self._categories.match(column)
            problem = "which is not one of the categories."
            verdicts.reject_values(codes < 0, field, column, "unknown_category", problem)
            return self._stream.categories, codes
        labels, codes = texts(column)
        bad = _unusable(labels, codes)
        verdicts.reject_values(bad, field, column, "bad_outcome", _NOT_SHORT_TEXT)
        return labels, codes

    def _times(self, rows: Rows, now: int, verdicts: Verdicts) -> NDArray[np.int64]:
        ahead = "more than an hour ahead of the clock."
        if not (field := self._stream.time):
            fault = Fault("future_time", f"The record's timestamp is {ahead}")
            verdicts.reject(rows.times > now + MAX_AHEAD_MS, lambda _: fault)
            return np.where((rows.times < 0) | (rows.times > now), now, rows.times)
        column = rows.fields.column(field)
        moments = milliseconds(column)
        problem = f"not a time. {SPELLINGS}"
        verdicts.reject_values(np.isnan(moments), field, column, "bad_time", problem)
        verdicts.reject_values(moments > now + MAX_AHEAD_MS, field, column, "future_time", ahead)
        return np.fmin(moments, now).astype(np.int64)


def _unusable(distinct: list[str], codes: Codes) -> NDArray[np.bool_]:
    """The rows whose text is empty or too long."""
    if all(distinct) and max(map(len, distinct), default=0) * 4 <= MAX_TEXT_BYTES:
        return np.zeros(len(codes), np.bool_)
    sizes = np.fromiter(map(len, map(str.encode, distinct)), np.intp, len(distinct))
    unusable: NDArray[np.bool_] = (sizes == 0) | (sizes > MAX_TEXT_BYTES)
    return unusable[codes]


def _joined(parts: list[tuple[list[str], Codes]]) -> tuple[list[str], Codes]:
    columns = []
    for distinct, codes in parts:
        every = "".join(distinct)
        if "|" in every or "\\" in every:
            distinct = [text.replace("\\", "\\\\").replace("|", "\\|") for text in distinct]
        columns.append(np.array(distinct, object)[codes].tolist())
    return factorize(map("|".join, zip(*columns, strict=True)), len(columns[0]))


def _record_keys(raw: Sequence[bytes | None], verdicts: Verdicts) -> tuple[list[str], Codes]:
    distinct, codes = factorize(raw, len(raw))
    keys = map_or(bytes.decode, distinct, lambda _row, _error: "")
    # Binary integers and Schema Registry framing can be valid UTF-8, but hold control characters.
    if not "".join(keys).isprintable():
        keys = [key if min(key, default="") >= " " else "" for key in keys]

    def explain(row: int) -> Fault:
        problem = "over 1 KiB" if keys[codes[row]] else "not text" if raw[row] else "empty"
        return Fault("bad_key", f"The record's key is {problem}. {_SUGGEST_KEY}")

    verdicts.reject(_unusable(keys, codes), explain)
    if keys.count("") > 1:
        keys, merged = factorize(keys, len(keys))
        codes = merged[codes]
    return keys, codes
