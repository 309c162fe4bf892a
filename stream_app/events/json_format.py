"""JSON records: plain, in Kafka Connect's wrapper, or in Schema Registry framing."""

from codecs import BOM_UTF8
from collections.abc import Sequence
from typing import Any

import msgspec

from stream_app.events.paths import MISSING, Column, Documents, Shape, attribute, map_or
from stream_app.events.reasons import MAX_RECORD_BYTES, TOO_LARGE, Fault, Unread

_FRAME_BYTES = 5  # a zero, then the schema's id
_NOT_OBJECT = Fault("not_object", "The event is JSON, but not an object with fields.")
_TOO_DEEP = Fault("too_large", "The event is nested too deeply; up to 500 levels are read.")
_FRAMED = Fault(
    "wrong_format",
    'The record is in Schema Registry framing and is not JSON. Set format = "avro" or '
    'format = "protobuf", and kafka.schema_registry.',
)


class JsonFormat:
    def __init__(self, shape: Shape) -> None:
        self._event = shape.struct
        # A stream that names the wrapper's own fields reads it as it is.
        self._unwraps = not shape.fields.keys() & {"schema", "payload"}
        self._record = self._event
        if self._unwraps and self._event is not dict:
            wrapper = [("schema", Shape([]).anything, False), ("payload", shape.anything, MISSING)]
            self._record = msgspec.defstruct("Record", wrapper, bases=(self._event,))
        self._decoder = msgspec.json.Decoder(self._record)

    def read(self, values: Sequence[bytes | None]) -> tuple[Documents, Unread]:
        unread: Unread = {}
        blank = self._record()

        def recover(position: int, error: Exception) -> Any:
            outcome = self._retry(values[position], error)
            if isinstance(outcome, self._record):
                return outcome
            unread[position] = outcome
            return blank

        bodies = values
        if max(map(len, filter(None, values)), default=0) > MAX_RECORD_BYTES:
            bodies = [value if len(value or b"") <= MAX_RECORD_BYTES else None for value in values]
        if (next(filter(None, values), None) or b"{")[0] == 0:
            bodies = [body[_FRAME_BYTES:] if body and not body[0] else body for body in bodies]
        records = map_or(self._decoder.decode, bodies, recover)
        return self._unwrapped(records, unread), unread

    def _retry(self, value: bytes | None, error: Exception) -> Any:
        """The record without its prefix, or else its fault, or None to skip it."""
        if value is None:
            return None
        if len(value) > MAX_RECORD_BYTES:
            return TOO_LARGE
        framed = value[:1] == b"\0" and len(value) >= _FRAME_BYTES
        if framed or value.startswith(BOM_UTF8):
            value = value[_FRAME_BYTES if framed else len(BOM_UTF8) :]
            try:
                return self._decoder.decode(value)
            except (ValueError, RecursionError) as second:
                error = second
        if isinstance(error, RecursionError):
            return _TOO_DEEP
        if isinstance(error, msgspec.ValidationError) and value.strip() == b"null":
            return None
        if framed:
            return _FRAMED
        if isinstance(error, msgspec.ValidationError) and str(error).startswith("Expected `obj"):
            return _NOT_OBJECT if _is_json(value) else Fault("not_json", "The record is not JSON.")
        reason = "invalid UTF-8" if isinstance(error, UnicodeError) else str(error)
        reason = reason.removeprefix("JSON is malformed: ")
        return Fault("not_json", f"The record is not JSON: {reason}.")

    def _unwrapped(self, records: Column, unread: Unread) -> Documents:
        whole = Documents(records, self._record)
        if not self._unwraps:
            return whole
        payloads = whole.field("payload")
        if payloads.count(MISSING) == len(payloads):
            return whole
        schemas = whole.field("schema") if self._record is dict else attribute("schema")(records)
        events = Documents(
            [
                payload if payload is not MISSING and isinstance(schema, _SCHEMA_TYPES) else record
                for record, schema, payload in zip(records, schemas, payloads, strict=True)
            ]
        )
        if events.kinds - {self._event, self._record}:
            for position, event in enumerate(events.nodes):
                if not isinstance(event, self._event):
                    unread[position] = None if event is None else _NOT_OBJECT
        return events


_SCHEMA_TYPES = (msgspec.Struct, dict, type(None))


def _is_json(value: bytes) -> bool:
    try:
        msgspec.json.decode(value, type=msgspec.Raw)
    except (ValueError, RecursionError):
        return False
    return True
