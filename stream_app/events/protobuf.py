"""Protobuf records, read with the descriptors that the registry compiles."""

import base64
import importlib
import re
from collections.abc import Callable
from datetime import UTC, datetime
from operator import attrgetter, itemgetter, methodcaller
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory

from stream_app.events.json_format import FRAME_BYTES
from stream_app.events.paths import MISSING, Column, Shape, map_or
from stream_app.events.registry import Schema

_VARINT = rb"[\x80-\xff]{0,2}[\0-\x7f]"
# After the id: how many indexes lead to the message's type, doubled, and then the indexes.
_FRAME = re.compile(
    rb"\0.{4}(?:%b)" % b"|".join(rb"\x%02x(?:%b){%d}" % (2 * n, _VARINT, n) for n in range(16)),
    re.DOTALL,
)
_WELL_KNOWN = re.compile(r"google/protobuf/(\w+)\.proto")
# Registries take these for granted and do not serve them. Fields of their types are left unread.
_BUILT_IN = ("confluent.", "google.type.")


class Reader:
    def __init__(self, schema: Schema, referenced: dict[str, Schema], shape: Shape | None) -> None:
        self._shape = shape
        self._pool = descriptor_pool.DescriptorPool()
        self._added: set[str] = set()
        for name, used in [*referenced.items(), ("dirichlet-stream/event.proto", schema)]:
            self._file = descriptor_pb2.FileDescriptorProto.FromString(base64.b64decode(used.text))
            self._file.name = name
            self._add(self._file)

    def _add(self, file: Any) -> None:
        if file.name in self._added:
            return
        for name in file.dependency:
            if name not in self._added and (known := _WELL_KNOWN.fullmatch(name)):
                compiled = importlib.import_module(f"google.protobuf.{known[1]}_pb2").DESCRIPTOR
                self._add(descriptor_pb2.FileDescriptorProto.FromString(compiled.serialized_pb))
        if not self._added.issuperset(file.dependency):
            file.dependency[:] = [name for name in file.dependency if name in self._added]
            file.ClearField("public_dependency")
            _hide_built_in(file.message_type)
        self._pool.Add(file)
        self._added.add(file.name)

    @staticmethod
    def frame(value: bytes) -> bytes:
        match = _FRAME.match(value)
        return match[0] if match else b""

    def read(self, frame: bytes, values: list[bytes], fail: Callable[[int], None]) -> Column:
        try:
            descriptor = self._message_type(frame)
        except IndexError:
            return list(map(fail, range(len(values))))
        kind = message_factory.GetMessageClass(descriptor)

        def recover(index: int, _error: Exception) -> Any:
            fail(index)
            return kind()

        bodies = map(itemgetter(slice(len(frame), None)), values)
        return _documents(map_or(kind.FromString, bodies, recover), descriptor, self._shape)

    def _message_type(self, frame: bytes) -> Any:
        choices, names = self._file.message_type, [self._file.package]
        for varint in re.findall(_VARINT, frame[FRAME_BYTES + 1 :]) or [b"\0"]:
            message = choices[sum((byte & 127) << 7 * at for at, byte in enumerate(varint)) >> 1]
            choices = message.nested_type
            names.append(message.name)
        return self._pool.FindMessageTypeByName(".".join(filter(None, names)))


def _hide_built_in(messages: Any) -> None:
    for message in messages:
        _hide_built_in(message.nested_type)
        for field in message.field:
            if field.type_name.lstrip(".").startswith(_BUILT_IN):
                field.ClearField("type_name")
                field.type = field.TYPE_BYTES


def _documents(messages: Column, descriptor: Any, shape: Shape | None) -> Column:
    """The messages as `Documents` reads them, built a field at a time."""
    fields = descriptor.fields_by_name
    if shape is None or shape.struct is dict:
        names = list(fields)
        columns = [_column(messages, field, None) for field in descriptor.fields]
        rows = zip(*columns, strict=True) if columns else [()] * len(messages)
        return [
            {name: value for name, value in zip(names, row, strict=True) if value is not None}
            for row in rows
        ]
    columns = [
        _column(messages, fields[name], inner) if name in fields else [MISSING] * len(messages)
        for name, inner in shape.fields.items()
    ]
    return list(map(shape.struct, *columns, strict=True))


def _column(messages: Column, field: Any, shape: Shape | None) -> Column:
    """A field that can be unset is then null. Any other has its default, such as 0."""
    if field.has_presence and not field.has_default_value:
        present = list(map(methodcaller("HasField", field.name), messages))
        if not all(present):
            owners = [message for message, has in zip(messages, present, strict=True) if has]
            values = iter(_column(owners, field, shape) if owners else ())
            return [next(values) if has else None for has in present]
    column = list(map(attrgetter(field.name), messages))
    if not field.is_repeated:
        return _plain(column, field, shape)
    if field.message_type and field.message_type.GetOptions().map_entry:
        value = field.message_type.fields_by_name["value"]
        return [
            dict(zip(map(str, entries), _plain(list(entries.values()), value, None), strict=True))
            for entries in column
        ]
    return [_plain(items[:], field, None) for items in column]


def _plain(values: Column, field: Any, shape: Shape | None) -> Column:
    if field.enum_type:
        names = {value.number: value.name for value in reversed(field.enum_type.values)}
        return list(map(names.get, values, values, strict=True))
    kind = field.message_type
    if kind is None or not values:
        return values
    if kind.full_name == "google.protobuf.Timestamp":
        seconds = [moment.seconds + moment.nanos // 1000 / 1e6 for moment in values]
        return map_or(lambda at: datetime.fromtimestamp(at, UTC), seconds, _unreadable)
    if kind.file.name == "google/protobuf/wrappers.proto":
        return [wrapper.value for wrapper in values]
    if kind.file.name == "google/protobuf/struct.proto":
        return map_or(json_format.MessageToDict, values, _unreadable)
    return _documents(values, kind, shape)


def _unreadable(_row: int, _error: Exception) -> bytes:
    return b"?"  # no check accepts binary data
