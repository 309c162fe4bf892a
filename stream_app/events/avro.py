"""Avro records, each read with the schema that wrote it."""

import io
import json
import secrets
from collections.abc import Callable
from typing import Any

from fastavro import parse_schema, schemaless_reader, schemaless_writer
from fastavro.schema import UnknownType

from stream_app.events.json_format import FRAME_BYTES
from stream_app.events.paths import Column, Shape, map_or
from stream_app.events.registry import Schema

_BLOCK = 128  # records read in one call, and read again singly if that fails
_MARK = secrets.token_bytes(11)
_OURS = "_dirichlet_stream"  # starts each name that is added to a user's schema


def _record(name: str, **fields: Any) -> dict[str, Any]:
    listed = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": f"{_OURS}_{name}", "fields": listed}


class Reader:
    def __init__(self, schema: Schema, referenced: dict[str, Schema], shape: Shape | None) -> None:
        named: dict[str, Any] = {}
        for used in referenced.values():
            parse_schema(_load(used), named)
        event = _load(schema)
        self._one = parse_schema(_record("one", event=event), dict(named))
        self._many = None
        if isinstance(event, dict) and event["type"] == "record":
            frame = {"type": "fixed", "name": f"{_OURS}_frame", "size": len(_MARK) + FRAME_BYTES}
            item = event | {
                "name": event["name"] + _OURS,
                "fields": [{"name": _OURS, "type": frame}, *event["fields"]],
            }
            many = _record("many", events={"type": "array", "items": item})
            try:
                self._many = parse_schema(many, dict(named))
            except UnknownType:  # the record refers to itself
                self._many = None

    @staticmethod
    def frame(value: bytes) -> bytes:
        return value[:FRAME_BYTES]

    def read(self, frame: bytes, values: list[bytes], fail: Callable[[int], None]) -> Column:
        events: Column = []

        def recover(index: int, _error: Exception) -> None:
            fail(len(events) + index)

        for start in range(0, len(values), _BLOCK):
            block = values[start : start + _BLOCK]
            events += self._read_together(frame, block) or map_or(self._read_one, block, recover)
        return events

    def _read_one(self, value: bytes) -> Any:
        return _read_all(value[FRAME_BYTES:], self._one)["event"]

    def _read_together(self, frame: bytes, values: list[bytes]) -> Column | None:
        """Read the records as one Avro array, which halves the cost of each.

        A random mark goes before each record. If every mark is read as one, each event took
        exactly the bytes of its own record. The last has no mark after it, and is read again.
        """
        if self._many is None or len(values) < 8:
            return None
        count = io.BytesIO()
        schemaless_writer(count, "long", len(values))
        try:
            block = _read_all(_MARK.join([count.getvalue(), *values]) + b"\0", self._many)
            self._read_one(values[-1])
        except Exception:
            return None
        events: Column = block["events"]
        marks = [event.pop(_OURS) for event in events]
        return events if marks.count(_MARK + frame) == len(marks) == len(values) else None


def _read_all(data: bytes, schema: Any) -> Any:
    source = io.BytesIO(data)
    value = schemaless_reader(source, schema)
    if source.tell() != len(data):
        raise ValueError("bytes are left over")
    return value


def _load(schema: Schema) -> Any:
    return json.loads(schema.text, object_hook=_bounded)


def _bounded(node: dict[str, Any]) -> dict[str, Any]:
    """An array of items that take no bytes could claim any length, so it may only be empty."""
    items = node.get("items")
    if items in ("null", {"type": "null"}) or (
        isinstance(items, dict) and items.get("fields") == []
    ):
        return node | {"items": []}  # a union that no value fits
    return node
