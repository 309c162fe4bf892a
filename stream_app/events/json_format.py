"""JSON records: plain, in Kafka Connect's wrapper, or in Schema Registry framing."""

import re
from codecs import BOM_UTF8
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from stream_app.events.paths import MISSING, Column, Documents, Shape, attribute, map_or, stand_in
from stream_app.events.reasons import MAX_RECORD_BYTES, TOO_LARGE, Fault, Unread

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
        records, doubtful = self._parse_together(values)
        unread: Unread = {}
        blank: Any = self._record()
        bodies = [_body(values[position]) for position in doubtful]

        def recover(index: int, error: Exception) -> Any:
            unread[doubtful[index]] = _fault(values[doubtful[index]], error)
            return blank

        parsed = map_or(self._decoder.decode, bodies, recover)
        for position, record in zip(doubtful, parsed, strict=True):
            records[position] = record
        stand_in(records, unread)
        return self._unwrapped(records, unread), unread

    def _parse_together(self, values: Sequence[bytes | None]) -> tuple[Column, list[int]]:
        """Parse many records a call. Returns them, and the positions that this left unsettled.

        Every line starts with `{` and ends with `}`. No JSON document can hold `}`, a line break
        and `{` in a row, so none spans two records; each record thus gives at least one document,
        and exactly one if the totals agree.
        """
        if len(values) < 8:
            return [None] * len(values), list(range(len(values)))
        bodies, saved = self._shortened(values)
        text, breaks = _joined(bodies)
        regular = (text[breaks[:-1] + 1] == ord("{")) & (text[breaks[1:] - 1] == ord("}"))
        doubtful = np.flatnonzero(~regular | (np.diff(breaks) > MAX_RECORD_BYTES - saved)).tolist()
        if doubtful:
            bodies = list(bodies)
            for position in doubtful:
                bodies[position] = b"{}"
            text, breaks = _joined(bodies)
        edges = [*breaks[:-1:_BLOCK].tolist(), len(text)]
        blocks = map(text.data.__getitem__, map(slice, edges, edges[1:]))
        records: Column = []
        failed: set[int] = set()
        for block in map_or(self._decoder.decode_lines, blocks, lambda _index, _error: []):
            size = min(_BLOCK, len(values) - len(records))
            if len(block) != size:
                failed.update(range(len(records), len(records) + size))
                block = [None] * size
            records += block
        return records, list(failed.union(doubtful))

    def _shortened(self, values: Sequence[bytes | None]) -> tuple[Sequence[Any], int]:
        """Cut a prefix that the records are likely to share: a frame, or Connect's schema."""
        first = next(filter(None, values), b"{")
        if first[0] == 0:
            return [v[FRAME_BYTES:] if v and not v[0] else v for v in values], FRAME_BYTES
        if self._unwraps and (start := _WRAPPER_START.match(first)):
            try:
                prefix = start[0] + bytes(msgspec.json.decode(first, type=_Wrapper).schema)
            except (ValueError, RecursionError):
                return values, 0
            cut, stub = len(prefix), b'{"schema":null'
            return [stub + v[cut:] if v and v.startswith(prefix) else v for v in values], cut
        return values, 0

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


def _joined(bodies: Sequence[Any]) -> tuple[Any, Any]:
    """The bodies with a line break before and after each, and the places of those breaks."""
    try:
        text = np.frombuffer(b"\n".join([b"", *bodies, b""]), np.uint8)
    except TypeError:
        return _joined([body or b"" for body in bodies])
    return text, np.cumsum(np.fromiter(chain([-1], map(len, bodies)), np.intp, len(bodies) + 1) + 1)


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
