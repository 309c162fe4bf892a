"""Reads a column of raw values as text or as numbers."""

import struct
from datetime import date, time
from decimal import Decimal
from math import isfinite, nan
from typing import Any
from uuid import UUID

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_app.config import as_text
from stream_app.events.distinct import factorize
from stream_app.events.paths import Column, map_or

Codes = NDArray[np.integer[Any]]
_SPELLERS: dict[type, Any] = {
    int: str,
    bool: as_text,
    UUID: str,
    time: time.isoformat,
    date: date.isoformat,
}


def texts(column: Column) -> tuple[list[str], Codes]:
    """The column's distinct texts, and each row's index among them.

    A value that has no text, such as null or an array, gets the empty one.
    """
    distinct, codes = _distinct(column)
    try:
        "".join(distinct)
    except TypeError:
        spelled = [value if type(value) is str else _text(value) for value in distinct]
        distinct, merged = factorize(spelled, len(spelled))
        codes = merged[codes] if len(distinct) < len(spelled) else codes
    return distinct, codes


def _distinct(column: Column) -> tuple[Column, Codes]:
    if column and type(column[0]) is int:
        try:
            small = np.frombuffer(bytes(msgspec.convert(column, list[int])), np.uint8)
        except ValueError, msgspec.ValidationError:
            pass
        else:
            present = np.bincount(small) > 0
            return np.flatnonzero(present).tolist(), (np.cumsum(present) - 1).take(small)
    try:
        distinct, codes = factorize(column, len(column))
    except TypeError:
        pass
    else:
        # As keys of a dict, true is 1 and false is 0.
        kinds = set(map(type, distinct))
        if kinds <= {str} or bool not in set(map(type, column)):
            return distinct, codes
    plain = [value if type(value) in (str, int) else _text(value) for value in column]
    return factorize(plain, len(plain))


def _text(value: Any) -> str:
    if spell := _SPELLERS.get(type(value)):
        return str(spell(value))
    if isinstance(value, float | Decimal):
        if not isfinite(value):
            return ""
        return str(int(value)) if value == int(value) else as_text(float(value))
    return value.isoformat() if isinstance(value, date) else ""


def numbers(column: Column) -> NDArray[np.float64]:
    """Each value as a number. A numeric string serves; anything else, true included, is NaN."""
    try:
        floats = msgspec.convert(column, list[float])
    except msgspec.ValidationError, OverflowError:
        if bool in set(map(type, column)):
            column = [None if type(value) is bool else value for value in column]
        floats = map_or(float, column, lambda _row, _error: nan)
    return np.frombuffer(struct.pack(f"{len(floats)}d", *floats))
