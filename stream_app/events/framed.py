"""Records in Schema Registry framing: a zero, the schema's id, then Avro or Protobuf."""

import importlib
import time
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from stream_app.config import Kafka
from stream_app.events.distinct import factorize
from stream_app.events.json_format import FRAME_BYTES, is_framed
from stream_app.events.paths import Column, Documents, Shape, stand_in
from stream_app.events.reasons import MAX_RECORD_BYTES, TOO_LARGE, Fault, Unread
from stream_app.events.registry import Registry, Schema

_MISS_SECONDS = 30  # how long an id stays unknown before the registry is asked again
_MISSES_KEPT = 100_000
_MANY_IDS = 16  # for more new ids than this, one listing is cheaper than a request each


class Reader(Protocol):
    """Reads the records of one schema. `avro` and `protobuf` each have a class of this name."""

    def __init__(self, schema: Schema, referenced: dict[str, Schema], shape: Shape | None): ...

    @staticmethod
    def frame(value: bytes) -> bytes:
        """The bytes before the event. No frame is the start of another."""

    def read(self, frame: bytes, values: list[bytes], fail: Callable[[int], None]) -> Column:
        """A document for each record. Calls `fail` with the index of each that has none."""


def schema_id(value: bytes) -> int:
    return int.from_bytes(value[1:FRAME_BYTES])


class FramedFormat:
    def __init__(self, name: str, kafka: Kafka, shape: Shape | None) -> None:
        self._name = name
        self._shape = shape
        self._registry = Registry(kafka)
        self._reader: type[Reader] = importlib.import_module(f"stream_app.events.{name}").Reader
        self._readers: dict[int, Reader | Fault] = {}
        self._missed: dict[int, float] = {}  # id: when to ask again

    def read(self, values: Sequence[bytes | None]) -> tuple[Documents, Unread]:
        values = list(values)
        groups = self._by_frame(values)
        self._look_up({schema_id(frame) for frame in groups if isinstance(frame, bytes)})
        unread: Unread = {}
        documents: Column = [None] * len(values)
        for frame, positions in groups.items():
            if not isinstance(frame, bytes):
                unread.update(dict.fromkeys(positions, frame))
            elif len(groups) == 1:
                documents = self._read(frame, values, positions, unread)  # type: ignore[arg-type]
            else:
                own: Column = list(map(values.__getitem__, positions))
                for position, document in zip(
                    positions, self._read(frame, own, positions, unread), strict=True
                ):
                    documents[position] = document
        stand_in(documents, unread)
        return Documents(documents), unread

    def _by_frame(
        self, values: Sequence[bytes | None]
    ) -> dict[bytes | Fault | None, Sequence[int]]:
        frames = list(map(self._frame, values[:: max(1, len(values) // 5)]))
        usual = max(frames, key=frames.count, default=None)
        if isinstance(usual, bytes):
            frames = [
                usual
                if v and v.startswith(usual) and len(v) <= MAX_RECORD_BYTES
                else self._frame(v)
                for v in values
            ]
        else:
            frames = list(map(self._frame, values))
        if frames.count(usual) == len(frames):
            return {usual: range(len(frames))}
        distinct, codes = factorize(frames, len(frames))
        parts = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
        return {frame: part.tolist() for frame, part in zip(distinct, parts, strict=True)}

    def _frame(self, value: bytes | None) -> bytes | Fault | None:
        if value is None:
            return None
        if len(value) > MAX_RECORD_BYTES:
            return TOO_LARGE
        if is_framed(value) and (frame := self._reader.frame(value)):
            return frame
        advice = ' It looks like JSON: set format = "json".' if value[:1] == b"{" else ""
        return Fault("wrong_format", f"The record is not framed {self._name}.{advice}")

    def _look_up(self, ids: set[int]) -> None:
        now = time.monotonic()
        if len(self._missed) > _MISSES_KEPT:
            self._missed.clear()
        new = {n for n in ids if n not in self._readers and self._missed.get(n, 0) <= now}
        listed = self._registry.all_ids() if len(new) > _MANY_IDS else None
        for number in new:
            schema = self._registry.schema(number) if listed is None or number in listed else None
            if schema is None:
                self._missed[number] = now + _MISS_SECONDS
            else:
                self._readers[number] = self._compile(number, schema)

    def _compile(self, number: int, schema: Schema) -> Reader | Fault:
        kind = schema.kind.lower()
        if kind != self._name:
            return Fault("wrong_format", f'Schema {number} is {kind}. Set format = "{kind}".')
        referenced = self._registry.referenced(schema)
        try:
            return self._reader(schema, referenced, self._shape)
        except Exception as error:  # each library has many ways to refuse a schema
            return Fault("undecodable", f"Schema {number} cannot be used: {str(error)[:200]!a}.")

    def _read(
        self, frame: bytes, values: list[bytes], positions: Sequence[int], unread: Unread
    ) -> Column:
        number = schema_id(frame)
        reader = self._readers.get(number) or Fault(
            "unknown_schema", f"The Schema Registry has no schema with the id {number}."
        )
        if isinstance(reader, Fault):
            unread.update(dict.fromkeys(positions, reader))
            return [None] * len(values)
        fault = Fault("undecodable", f"The record's bytes do not fit its schema, {number}.")
        return reader.read(frame, values, lambda index: unread.update({positions[index]: fault}))
