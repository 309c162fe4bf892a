"""Finds a table's delimiter and header, and the columns that hold a stream's fields."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from stream_app.config import Stream
from stream_app.events.lines import InputError
from stream_app.events.reasons import shown
from stream_app.events.validator import paths_read

_DELIMITERS = ",;\t|"
_ROWS_SEARCHED = 100

# Where each field is: in one column, or for `values` in one column per category.
Places = dict[str, int | list[int]]


class Header(NamedTuple):
    delimiter: str
    names: list[str]
    line: int  # the last line that it takes


def find_header(name: str, start: str, stream: Stream | None) -> tuple[Header, Places]:
    """The first row that names every field; with no stream, the first that looks like a header."""
    readings = sorted((_rows(start, mark) for mark in _DELIMITERS), key=_regularity, reverse=True)
    if not readings[0]:
        raise InputError(f"{name} has no header row. Put the columns' names on its first line.")
    filled = [sum(map(bool, row.names)) for row in readings[0]]
    likeliest = next(r for r, n in zip(readings[0], filled, strict=True) if n > max(filled) / 2)
    if stream is None:
        return likeliest, {}
    for header in (likeliest, *(row for rows in readings for row in rows)):
        places, missing = _place(name, header.names, stream)
        if not missing:
            return header, places
    _, missing = _place(name, likeliest.names, stream)
    raise InputError(
        f"{name} has no column {_listed(missing)}, which streams.{stream.name} reads. "
        f"The columns on line {likeliest.line} are {_listed(likeliest.names)}."
    )


def _listed(names: list[str]) -> str:
    return ", ".join(map(shown, names[:100])) + ", ..." * (len(names) > 100)


def _rows(start: str, delimiter: str) -> list[Header]:
    reader = csv.reader(io.StringIO(start), delimiter=delimiter, skipinitialspace=True)
    rows = (Header(delimiter, [cell.strip() for cell in row], reader.line_num) for row in reader)
    return list(islice((row for row in rows if any(row.names)), _ROWS_SEARCHED))


def _regularity(rows: list[Header]) -> tuple[int, int]:
    """The right delimiter cuts the most rows into the same number of cells."""
    widths = Counter(len(row.names) for row in rows if len(row.names) > 1)
    return max(((times, width) for width, times in widths.items()), default=(0, 1))


def _loose(name: str) -> str:
    return re.sub(r"[\s_-]+", "", re.sub(r"\[(\d+)\]", r".\1", name)).casefold()


def _place(file: str, names: list[str], stream: Stream) -> tuple[Places, list[str]]:
    """Where the stream's fields are, and which of them are nowhere."""
    tiers: list[dict[str, list[int]]] = [{}, {}]
    for index, name in enumerate(names):
        tiers[0].setdefault(name, []).append(index)
        tiers[1].setdefault(_loose(name), []).append(index)

    def find(fields: Iterable[str]) -> list[int]:
        found = []
        for field in fields:
            matches = tiers[0].get(field) or tiers[1].get(_loose(field))
            if not matches:
                return []
            if len(matches) > 1:
                raise InputError(f"{file} has several columns named {field!r}. Rename all but one.")
            found += matches
        return found

    places: Places = {}
    for path in paths_read(stream):
        if found := find([path]):
            places[path] = found[0]
        elif path == stream.values and (
            found := find(f"{path}.{category}" for category in stream.categories)
            or find(f"{path}.{index}" for index in range(len(stream.categories)))
            or find(stream.categories)
        ):
            places[path] = found
    return places, [path for path in paths_read(stream) if path not in places]
