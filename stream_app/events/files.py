"""Reads a file of events in chunks: JSON Lines, a JSON array, CSV or TSV."""

import re
from collections.abc import Iterator, Sequence
from itertools import compress
from pathlib import PurePath
from typing import NamedTuple, Protocol

import msgspec
import numpy as np

from stream_app.config import Stream
from stream_app.events.batch import Decoded, Records
from stream_app.events.decoder import Decoder, slice_size
from stream_app.events.lines import InputError, TextFile
from stream_app.events.spans import Spans
from stream_app.events.table import table_chunks

_BLOCK_CHARACTERS = 1 << 18
_SHORT_EVENT = 32  # characters
_FIRST_LINE = re.compile(r"\s*(.*)\s*(\S?)")


class Chunk(Protocol):
    """Some consecutive events of a file."""

    @property
    def lines(self) -> Sequence[int]:
        """The line that each starts on."""

    def decode(self, decoder: Decoder, now: int) -> Decoded: ...

    def events(self) -> list[bytes]:
        """The JSON records that a worker would decode to the same result."""


class JsonChunk(NamedTuple):
    values: Sequence[bytes | None]
    lines: Sequence[int]

    def decode(self, decoder: Decoder, now: int) -> Decoded:
        return decoder.decode(Records(self.values, None, np.full(len(self.values), now)), now)

    def events(self) -> list[bytes]:
        return [value or b"" for value in self.values]


def read_chunks(file: TextFile, stream: Stream | None, decimal: str | None) -> Iterator[Chunk]:
    """With no stream, a table is read with all of its columns as they are."""
    events = slice_size(stream) if stream else _BLOCK_CHARACTERS
    characters = min(_BLOCK_CHARACTERS, events * _SHORT_EVENT)
    start = file.read(max(characters, 1 << 16))
    suffix = PurePath(file.name.lower().removesuffix(".gz")).suffix
    first = start.lstrip()[:1]
    is_json = file.name == "standard input" or suffix in (".json", ".jsonl", ".ndjson")
    if not first and len(start) < 1 << 16:
        return iter(())
    if suffix in (".csv", ".tsv") or not (is_json or first in "{["):
        return table_chunks(file, file.blocks(start, characters), stream, decimal)
    if first == "[" and not _is_one_of_many_lines(start):
        return _array_chunks(file, start, events)
    return _line_chunks(file.blocks(start, characters))


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _is_one_of_many_lines(start: str) -> bool:
    match = _FIRST_LINE.match(start)
    return bool(match and match[1].rstrip().endswith("]") and match[2] in ("{", "["))


def _line_chunks(blocks: Iterator[str]) -> Iterator[Chunk]:
    line = 1
    for block in blocks:
        data = _encoded(block)
        ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
        starts = np.append(0, ends[:-1] + 1)
        values = Spans(data, starts, ends - starts)
        lines: Sequence[int] = range(line, line + len(values))
        line += len(values)
        if (values.bytes_at(ends - 1) <= ord(" ")).any():  # some may be blank
            filled = [bool(value and value.strip()) for value in values]
            values, lines = values[np.array(filled)], list(compress(lines, filled))
        yield JsonChunk(values, lines)


def _array_chunks(file: TextFile, start: str, size: int) -> Iterator[Chunk]:
    data = _encoded(start + file.read())
    try:
        items = msgspec.json.decode(data, type=list[msgspec.Raw])
    except (ValueError, RecursionError) as error:
        byte = re.search(r"byte (\d+)", str(error))
        line = data.count(b"\n", 0, int(byte[1]) if byte else len(data)) + 1
        raise InputError(
            f"{file.name}, line {line}: the JSON array is broken ({error}). Repair it, or use "
            "JSON Lines, where a bad event costs only its line."
        ) from None
    line, counted, end = 1, 0, data.index(b"[") + 1
    for first in range(0, len(items), size):
        values, lines = list(map(bytes, items[first : first + size])), []
        for value in values:
            begin = data.index(value[:1], end)  # only a comma and spaces lie between items
            line += data.count(b"\n", counted, begin)
            lines.append(line)
            counted, end = begin, begin + len(value)
        yield JsonChunk(values, lines)
