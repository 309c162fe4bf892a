"""Every spelling of a time, read as epoch milliseconds."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time
from itertools import compress
from math import nan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_app.events.cells import numbers
from stream_app.events.distinct import factorize
from stream_app.events.paths import Column, by_type, map_or
from stream_app.events.reasons import shown

SPELLINGS = (
    "Use RFC 3339 (2026-01-31T12:00:00Z), a date with dashes (2026-01-31) or an epoch number that "
    "cannot be taken for a date."
)

_EPOCH = datetime(1970, 1, 1)
_LAYOUT = re.compile(
    r"(?P<local>\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d{1,9})?)(Z|[+-]\d\d:\d\d)?", re.ASCII
)
_DATED = re.compile(r"\d[-/]\w|\..*\.|\w \w")  # as no number is
# Only the layouts that have one reading: 5/3/2026 has two.
_WRITTEN = re.compile(r"\d\d?[ .-]\w+[ .-]\d{4}|[A-Z]+ \d\d?, \d{4}")
_WRITTEN_LAYOUTS = ("%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y")
_UNIT_STARTS = np.array([1e11, 1e14, 1e17])
_UNIT_MS = np.array([1e3, 1.0, 1e-3, 1e-6])
_YEAR_1, _YEAR_10000 = -62_135_596_800_000, 253_402_300_800_000
_ROUNDING_MS = 0.0005  # a float holds today's time to a quarter of this


def parse_time(text: str) -> int:
    """Read one time, as `--at` and `?at=` take it."""
    (moment,) = milliseconds([text])
    if np.isnan(moment):
        raise ValueError(f"{shown(text)} is not a time. {SPELLINGS}")
    return int(moment)


def milliseconds(column: Column) -> NDArray[np.float64]:
    """Whole epoch milliseconds, or NaN for what is not a time."""
    kinds = set(map(type, column))
    if kinds <= {int, float}:
        moments = _from_epoch(column)
    elif len(kinds) == 1:
        moments = _read(column, kinds.pop())
    else:
        moments = np.array(by_type(column, lambda values, kind: _read(values, kind).tolist()))
    moments = np.floor(moments + _ROUNDING_MS)
    return np.where((moments >= _YEAR_1) & (moments < _YEAR_10000), moments, nan)


def _read(column: Column, kind: Any) -> NDArray[np.float64]:
    if kind is str:
        return _from_text(column)
    if kind is date:
        return _from_datetimes([datetime.combine(day, time(), UTC) for day in column])
    return _from_datetimes(column) if kind is datetime else _from_epoch(column)


def _from_epoch(column: Column) -> NDArray[np.float64]:
    epoch = numbers(column)
    unit = np.searchsorted(_UNIT_STARTS, np.abs(epoch), side="right")
    moments: NDArray[np.float64] = np.clip(epoch, -1e30, 1e30) * _UNIT_MS[unit]
    if (near := (epoch > 19_000_000) & (epoch < 21_000_000)).any():
        month, day = np.divmod(epoch[near] % 10_000, 100)
        near[near] = np.isin(month, range(1, 13)) & np.isin(day, range(1, 32))
        moments[near] = nan  # 20260131 is a date far more often than a second in August 1970
    return moments


def _from_text(texts: list[str]) -> NDArray[np.float64]:
    moments = _from_one_layout(texts)
    rest = np.isnan(moments)
    if rest.any():
        distinct, codes = factorize(compress(texts, rest.tolist()), int(rest.sum()))
        moments[rest] = _from_any_layout(distinct)[codes]
    return moments


def _from_one_layout(texts: list[str]) -> NDArray[np.float64]:
    """Have NumPy read the texts that differ from the first only in digits. The rest are NaN."""
    moments = np.full(len(texts), nan)
    layout = _LAYOUT.fullmatch(texts[0])
    if not layout or len(texts) < 8:
        return moments
    width, local = layout.end(), layout.end("local")
    alike = np.fromiter(map(len, texts), np.intp, len(texts)) == width
    text = "".join(texts if alike.all() else compress(texts, alike.tolist()))
    characters = np.frombuffer(text.encode("ascii", "replace"), np.uint8).reshape(-1, width)
    first = characters[0]
    free = (first - ord("0") < 10) & (np.arange(width) < local)
    strays = characters - np.where(free, np.uint8(ord("0")), first) > free * np.uint8(9)
    if strays.any():
        alike[alike] = fitting = ~strays.any(axis=1)
        characters = characters[fitting]
    kept = min(local, len("2026-01-31T12:00:00.000"))
    try:
        clocks = characters[:, :kept].copy().view(f"S{kept}").astype("datetime64[ms]")
    except ValueError:  # such as 30 February
        return moments
    if clocks.min() < np.datetime64("0001-01-01"):
        return moments
    elapsed = (clocks - clocks[0]).astype(np.int64).ravel()
    moments[alike] = np.floor(_from_any_layout(texts[:1]) + _ROUNDING_MS) + elapsed
    return moments


def _from_any_layout(texts: list[str]) -> NDArray[np.float64]:
    # Numbers go first, because `fromisoformat` would take some for dates without dashes.
    dated = np.array([bool(_DATED.search(text)) for text in texts])
    dates = list(compress(texts, dated.tolist()))
    moments = np.empty(len(texts))
    moments[~dated] = _from_epoch(list(compress(texts, (~dated).tolist())))
    moments[dated] = _from_datetimes(
        map_or(datetime.fromisoformat, dates, lambda row, _error: _unusual(dates[row]))
    )
    return moments


def _unusual(text: str) -> datetime | None:
    """What `fromisoformat` refuses: spaces, lower case, slashes, words and a leap second."""
    text = text.strip().upper().replace(" UTC", "Z").replace("/", "-")
    if written := _WRITTEN.match(text):
        for layout in _WRITTEN_LAYOUTS:
            with suppress(ValueError):
                text = f"{datetime.strptime(written[0], layout).date()}{text[written.end() :]}"
                break
    if text[16:19] == ":60":
        text = f"{text[:17]}59{text[19:]}"
    try:
        return datetime.fromisoformat(text) if text[4:5] == "-" else None
    except ValueError:
        return None


def _from_datetimes(moments: Column) -> NDArray[np.float64]:
    seconds = [
        nan if at is None else at.timestamp() if at.tzinfo else (at - _EPOCH).total_seconds()
        for at in moments
    ]
    return numbers(seconds) * 1000
