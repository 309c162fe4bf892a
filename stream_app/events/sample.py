"""Reads whole events, with no stream to say which fields matter, for `init` to guess from."""

from collections.abc import Sequence
from statistics import mode
from typing import NamedTuple

from stream_app.config import ConfigError, Kafka
from stream_app.events.batch import Records
from stream_app.events.decoder import Format, open_format
from stream_app.events.files import read_chunks
from stream_app.events.framed import schema_id
from stream_app.events.json_format import FRAME_BYTES, JsonFormat, is_framed
from stream_app.events.lines import TextFile
from stream_app.events.paths import Column, Documents
from stream_app.events.registry import Registry, RegistryUnavailable
from stream_app.events.table import TableChunk

_CHUNKS = 12  # of a file: its first 3 MB


class Sample(NamedTuple):
    events: Documents
    problem: str | None  # why the first unread record was
    format: str = "json"
    keyed: bool = False  # whether every record has a key that is text


def sample_file(file: TextFile) -> Sample:
    events: Column = []
    problem = None
    for _, chunk in zip(range(_CHUNKS), read_chunks(file, None, None), strict=False):
        if isinstance(chunk, TableChunk):
            events += _rows(chunk)
        else:
            more, fault = _read(JsonFormat(None), chunk.events())
            events, problem = events + more, problem or fault
    return Sample(Documents(events), problem)


def _rows(chunk: TableChunk) -> Column:
    columns = [list(map(str.strip, cells)) for cells in chunk.cells.columns]
    return [dict(zip(chunk.header.names, row, strict=True)) for row in zip(*columns, strict=True)]


def sample_records(records: Records, kafka: Kafka) -> Sample:
    values = [value for value in records.values if value]
    name = "json"
    try:
        binary = [v for v in values if is_framed(v) and v[FRAME_BYTES : FRAME_BYTES + 1] != b"{"]
        if len(binary) > len(values) / 2:
            if not kafka.schema_registry:
                raise ConfigError(
                    "kafka.schema_registry: missing, and the topic holds Avro or Protobuf. Set it "
                    "in a --config file, or in DIRICHLET_KAFKA__SCHEMA_REGISTRY."
                )
            schema = Registry(kafka).schema(mode(map(schema_id, binary)))
            name = "protobuf" if schema and schema.kind == "PROTOBUF" else "avro"
        events, problem = _read(open_format(name, kafka, None), values)
    except RegistryUnavailable as error:
        raise ConfigError(str(error)) from None
    keyed = all(
        key and key.isascii() and key.decode().isprintable() for key in records.keys or [b""]
    )
    return Sample(Documents(events), problem if values else "It holds no records.", name, keyed)


def _read(reader: Format, values: Sequence[bytes]) -> tuple[Column, str | None]:
    documents, unread = reader.read(values)
    events = [event for position, event in enumerate(documents.nodes) if position not in unread]
    return events, next((fault.detail for _, fault in sorted(unread.items()) if fault), None)
