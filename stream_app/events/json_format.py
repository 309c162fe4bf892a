"""JSON records: plain, in Kafka Connect's wrapper, or in Schema Registry framing."""

import re
from codecs import BOM_UTF8
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_app.events.paths import MISSING, Column, Documents, Shape, attribute, map_or, stand_in
from stream_app.events.reasons import MAX_RECORD_BYTES, TOO_LARGE, Fault, Unread
from stream_app.events.spans import Spans

FRAME_BYTES = 5  # a zero, then the schema's id
_BLOCK = 256  # records parsed in one call, and parsed again singly if that fails
_WRAPPER_START = re.compile(rb'\{\s*"schema"\s*:\s*(?=\{)')
_SCHEMA_TYPES = (msgspec.Struct, dict, type(None))

_NOT_OBJECT = Fault("not_object", "The event is not a JSON object with fields.")
_NOT_UTF8 = Fault("not_json", "The record is not UTF-8 text. For a file, set --encoding.")
_TOO_DEEP = Fault("too_large", "The event is nested too deeply; 500 levels are always read.")
_FRAMED = Fault(
    "wrong_format",
    'The record is in Schema Registry framing and is not JSON. Set format = "avro" or '
    'format = "protobuf", and kafka.schema_registry.',
)


class _Wrapper(msgspec.Struct):
    schema: msgspec.Raw


class JsonFormat:
    """Reads the fields of a shape, or with no shape whole events."""

    def __init__(self, shape: Shape | None) -> None:
        self._event: Any = shape.struct if shape else dict
        self._record = self._event
        # A stream that names the wrapper's own fields reads it as it is.
        self._unwraps = not (shape and shape.fields.keys() & {"schema", "payload"})
        if shape and self._unwraps and self._event is not dict:
            wrapper = [("schema", Shape([]).anything, False), ("payload", shape.anything, MISSING)]
            self._record = msgspec.defstruct("Record", wrapper, bases=(self._event,))
        self._decoder = msgspec.json.Decoder(self._record)

    def read(self, values: Sequence[bytes | None]) -> tuple[Documents, Unread]:
        spans = Spans.of(values)
        records, settled = self._parse_together(spans)
        unread: Unread = {}
        if not settled.all():
            doubtful, raws = np.flatnonzero(~settled).tolist(), list(spans[~settled])
            blank: Any = self._record()

            def recover(index: int, error: Exception) -> Any:
                unread[doubtful[index]] = _fault(raws[index], error)
                return blank

            merged = np.empty(len(spans), object)
            merged[settled] = np.fromiter(records, object)
            merged[~settled] = np.fromiter(
                map_or(self._decoder.decode, map(_body, raws), recover), object
            )
            records = merged.tolist()
            stand_in(records, unread)
        return self._unwrapped(records, unread), unread

    def _parse_together(self, spans: Spans) -> tuple[Column, NDArray[np.bool_]]:
        """Parse many records a call. Returns those that this settles, and which they are.

        Every line starts with `{` and ends with `}`. No JSON document can hold `}`, line breaks
        and `{` in a row, so none spans two records; each record thus gives at least one document,
        and exactly one if the totals agree.
        """
        records: Column = []
        settled = (spans.sizes >= 2) & (spans.sizes <= MAX_RECORD_BYTES)
        if len(spans) < 8 or not settled.any():
            return records, np.zeros(len(spans), np.bool_)
        spans = self._shortened(spans, spans[int(settled.argmax())] or b"")
        settled &= (spans.sizes >= 2) & (spans.bytes_at(spans.starts) == ord("{"))
        settled &= spans.bytes_at(spans.ends - 1) == ord("}")
        rows = np.flatnonzero(settled)
        if not len(rows):
            return records, settled
        text, starts = spans[rows].lines()
        edges = [*starts[::_BLOCK].tolist(), len(text)]
        blocks = (text[start:end] for start, end in pairwise(edges))
        parsed = map_or(self._decoder.decode_lines, blocks, lambda _index, _error: [])
        for first, block in zip(range(0, len(rows), _BLOCK), parsed, strict=True):
            if len(block) == min(_BLOCK, len(rows) - first):
                records += block
            else:
                settled[rows[first : first + _BLOCK]] = False
        return records, settled

    def _shortened(self, spans: Spans, first: bytes) -> Spans:
        """Cut a prefix that the records are likely to share: a frame, or Connect's schema."""
        if first[0] == 0:
            cuts = FRAME_BYTES * (spans.bytes_at(spans.starts) == 0)
            return Spans(spans.data, spans.starts + cuts, spans.sizes - cuts)
        if self._unwraps and (start := _WRAPPER_START.match(first)):
            try:
                prefix = start[0] + bytes(msgspec.json.decode(first, type=_Wrapper).schema)
            except ValueError, RecursionError:
                return spans
            cut, stub = len(prefix), b'{"schema":null'
            return Spans.of([stub + v[cut:] if v and v.startswith(prefix) else v for v in spans])
        return spans

    def _unwrapped(self, records: Column, unread: Unread) -> Documents:
        whole = Documents(records, self._record)
        if not self._unwraps:
            return whole
        payloads = whole.field("payload")
        if payloads.count(MISSING) == len(payloads):
            return whole
        schemas = whole.field("schema") if self._record is dict else attribute("schema")(records)
        events = Documents(payloads)
        if events.kinds == {self._event} and schemas.count(None) == len(schemas):
            return events
        events = Documents(
            [
                payload if payload is not MISSING and isinstance(schema, _SCHEMA_TYPES) else record
                for record, schema, payload in zip(records, schemas, payloads, strict=True)
            ]
        )
        if events.kinds - {self._event, self._record}:
            for position, event in enumerate(events.nodes):
                if not isinstance(event, self._event):
                    unread.setdefault(position, None if event is None else _NOT_OBJECT)
        return events


def is_framed(value: bytes) -> bool:
    return len(value) >= FRAME_BYTES and value[0] == 0


def _body(value: bytes | None) -> bytes | None:
    if value is None or len(value) > MAX_RECORD_BYTES:
        return None
    return value[FRAME_BYTES:] if is_framed(value) else value.removeprefix(BOM_UTF8)


def _fault(value: bytes | None, error: Exception) -> Fault | None:
    """Why a record did not parse, or None if it is null."""
    if value is None:
        return None
    if len(value) > MAX_RECORD_BYTES:
        return TOO_LARGE
    if isinstance(error, RecursionError):
        return _TOO_DEEP
    message = str(error)
    if message.endswith("got `null`") and (_body(value) or b"").strip() == b"null":
        return None
    if is_framed(value):
        return _FRAMED
    if not value.isascii() and value.decode(errors="replace").encode() != value:
        return _NOT_UTF8
    return _explained(message)


@lru_cache(maxsize=1024)
def _explained(message: str) -> Fault:
    if message.startswith("Expected `object`"):
        return _NOT_OBJECT
    problem = message.removeprefix("JSON is malformed: ")
    return Fault("not_json", f"The record is not JSON: {problem[:1].lower()}{problem[1:200]}.")
