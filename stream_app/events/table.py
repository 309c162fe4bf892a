"""CSV and TSV files, read as columns."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, compress, repeat
from typing import NamedTuple

import msgspec
import numpy as np

from stream_app.config import Stream
from stream_app.events.batch import Decoded
from stream_app.events.decimals import Decimals
from stream_app.events.decoder import Decoder
from stream_app.events.header import Header, Places, find_header
from stream_app.events.lines import InputError, TextFile
from stream_app.events.paths import Column, map_or
from stream_app.events.reasons import MAX_RECORD_BYTES, Fault, Unread
from stream_app.events.validator import Rows

_DAY_NUMBER = re.compile(r"[2-5]\d{4}(\.\d+)?")  # 1954 to 2064

csv.field_size_limit(4 * MAX_RECORD_BYTES)  # `_cells` applies our own, lower limit


class Cells(NamedTuple):
    columns: list[list[str]]  # one for each name in the header
    lines: Sequence[int]
    overlong: dict[int, list[str]]  # by line: the rows that have more cells than the header


class TableChunk(NamedTuple):
    header: Header
    cells: Cells
    fields: dict[str, Column]  # by the stream's own spelling of each path

    @property
    def lines(self) -> Sequence[int]:
        return self.cells.lines

    def column(self, path: str) -> Column:
        return self.fields[path]

    def decode(self, decoder: Decoder, now: int) -> Decoded:
        unread: Unread = {}
        for position, row in self._overlong():
            detail = f"The row has {len(row)} cells and the header {len(self.header.names)}."
            unread[position] = Fault("bad_row", f"{detail} Quote cells that hold the delimiter.")
        return decoder.validate(Rows(self, None, np.full(len(self.lines), now)), unread, now)

    def events(self) -> list[bytes]:
        # A path is looked up as one name first, so flat objects serve for nested paths too.
        columns = dict(zip(self.header.names, self.cells.columns, strict=True)) | self.fields
        columns.pop("", None)
        objects = map(dict, map(zip, repeat(list(columns)), zip(*columns.values(), strict=True)))
        events = list(map(msgspec.json.encode, objects))
        for position, row in self._overlong():
            events[position] = msgspec.json.encode(row)  # an array, which the worker rejects
        return events

    def _overlong(self) -> Iterator[tuple[int, list[str]]]:
        rows = self.cells.overlong
        return ((at, rows[line]) for at, line in enumerate(rows and self.lines) if line in rows)


def table_chunks(
    file: TextFile, blocks: Iterator[str], stream: Stream | None, decimal: str | None
) -> Iterator[TableChunk]:
    if stream and stream.envelope:
        raise InputError(f"streams.{stream.name}.envelope: needs JSON, and {file.name} is a table.")
    blocks = (_checked(file, block) for block in blocks)
    start = next(blocks)
    header, places = find_header(file.name, start, stream)
    decimals = Decimals(file.name, header.delimiter, decimal)
    body = "".join(start.split("\n", header.line)[header.line :])
    for cells in _cells(file.name, chain([body], blocks), header):
        cells = _without_empty_rows(cells)
        fields = _fields(cells, places, stream, decimals) if stream else {}
        if stream and stream.time:
            _refuse_day_numbers(file.name, stream.time, fields[stream.time], cells.lines)
        yield TableChunk(header, cells, fields)


def _checked(file: TextFile, block: str) -> str:
    try:
        block.encode()
    except UnicodeError:
        raise file.not_decodable() from None
    if "\0" in block[:4]:  # UTF-16 with no byte-order mark passes for UTF-8
        raise file.not_decodable()
    return block


def _cells(name: str, blocks: Iterator[str], header: Header) -> Iterator[Cells]:
    line, pending = header.line + 1, ""
    for block in blocks:
        block = pending + block
        if len(block) > MAX_RECORD_BYTES:
            raise InputError(
                f"{name}: a row on or after line {line} is over {MAX_RECORD_BYTES >> 20} MiB. "
                "Look for a quote that is never closed."
            )
        cells, pending = _split(block, header, line), ""
        if cells is None:
            cells, pending = _parse(block, header, line)
        line += block.count("\n") - pending.count("\n")
        yield cells
    if pending:
        raise InputError(f"{name}, line {line}: a quote is never closed. Close it or double it.")


def _split(block: str, header: Header, line: int) -> Cells | None:
    """Cut the whole block in one call, if nothing is quoted and all rows have the right width."""
    if '"' in block:
        return None
    mark, stride, rows = header.delimiter, len(header.names) + 1, block.count("\n")
    cells = block.replace("\n", f"{mark}\n{mark}").split(mark)
    if len(cells) != rows * stride + 1 or cells[stride - 1 :: stride].count("\n") != rows:
        return None
    columns = [cells[index:-1:stride] for index in range(stride - 1)]
    return Cells(columns, range(line, line + rows), {})


def _parse(block: str, header: Header, line: int) -> tuple[Cells, str]:
    """Also returns the text of a last row whose quoted cell goes on in the next block."""
    # The added line comes out as an empty row, unless a quote is still open.
    reader = csv.reader(
        io.StringIO(block + "\n"), delimiter=header.delimiter, skipinitialspace=True
    )
    rows = list(reader)
    lines: Sequence[int] = range(line, line + len(rows))
    if reader.line_num != len(rows):
        lines = list(accumulate(("".join(row).count("\n") + 1 for row in rows[:-1]), initial=line))
    pending = block.split("\n", lines[-1] - line)[-1] if rows.pop() else ""
    lines, width, overlong = lines[:-1], len(header.names), {}
    if set(map(len, rows)) - {width}:
        for position, row in enumerate(rows):
            if len(row) != width:
                if "".join(row[width:]).strip():
                    overlong[lines[position]] = row
                rows[position] = [*row, *[""] * (width - len(row))][:width]
    columns = [[row[index] for row in rows] for index in range(width)]
    return Cells(columns, lines, overlong), pending


def _stripped(column: list[str]) -> list[str]:
    every = "".join(column)
    return column if every.split(None, 1) == [every] else list(map(str.strip, column))


def _without_empty_rows(cells: Cells) -> Cells:
    if any(all(_stripped(column)) for column in cells.columns):
        return cells
    rows = zip(cells.lines, *cells.columns, strict=True)
    filled = [bool("".join(row).strip()) or line in cells.overlong for line, *row in rows]
    columns = [list(compress(column, filled)) for column in cells.columns]
    return Cells(columns, list(compress(cells.lines, filled)), cells.overlong)


def _fields(cells: Cells, places: Places, stream: Stream, decimals: Decimals) -> dict[str, Column]:
    def text(place: int) -> list[str]:
        return _stripped(cells.columns[place])

    def number(place: int) -> list[str]:
        return decimals.standard(text(place), cells.lines)

    own_columns = () if stream.outcome or stream.values else stream.categories
    numeric = {stream.count, stream.time, *own_columns}
    fields: dict[str, Column] = {}
    for path, place in places.items():
        if isinstance(place, list):
            fields[path] = list(map(list, zip(*map(number, place), strict=True)))
        elif path == stream.values:
            fields[path] = _embedded_json(text(place))
        else:
            fields[path] = number(place) if path in numeric else text(place)
    return fields


def _refuse_day_numbers(name: str, field: str, cells: Column, lines: Sequence[int]) -> None:
    """A spreadsheet's days since 1900 would pass for seconds on 1 January 1970."""
    if "date" in field.lower() and cells and all(map(_DAY_NUMBER.fullmatch, cells)):
        raise InputError(
            f"{name}, line {lines[0]}: {field!r} is {cells[0]}, which looks like a spreadsheet's "
            "day number. Save the column as dates such as 2026-01-31."
        )


def _embedded_json(cells: list[str]) -> Column:
    return map_or(msgspec.json.decode, cells, lambda row, _error: cells[row])
