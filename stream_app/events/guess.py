"""Guesses a stream's settings from a sample of its events."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from stream_app.config import as_text
from stream_app.events.categories import folded, in_range
from stream_app.events.cells import numbers, texts
from stream_app.events.paths import MISSING, Column, Documents
from stream_app.events.reasons import MAX_AHEAD_MS
from stream_app.events.times import milliseconds

_EVENTS_SEARCHED = 1000  # for the names of fields
_MAX_FIELDS = 200
_MAX_LISTED = 50  # categories; a field with more outcomes than this is taken to be open
_MOST = 0.9

_KEY_NAME = re.compile(r"\b(key|id|user|player|customer|die|class|team|variant|group|arm)\b")
_OUTCOME_NAME = re.compile(r"\b(outcome|result|face|category|kind|status|choice|label|action)\b")
_COUNT_NAME = re.compile(r"^(n|count|qty|quantity|freq|frequency|weight|votes|tally)$|\bcount\b")
_TIME_NAME = re.compile(r"\b(time|timestamp|ts|date|at|created|updated|epoch)\b")


class Field(NamedTuple):
    """What the sample shows of one field."""

    path: str
    distinct: list[str]
    filled: int  # events that have a text in it
    amounts: Any  # its first values, if it holds numbers that a stream could count, or else None
    is_time: bool

    def named(self, pattern: re.Pattern[str]) -> bool:
        words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", self.path)
        return bool(pattern.search(words.lower()))

    @property
    def repeats(self) -> bool:
        return len(self.distinct) < _MOST * self.filled

    @property
    def fractional(self) -> bool:
        return self.amounts is not None and bool((self.amounts % 1 > 0).any())

    @property
    def measures(self) -> bool:
        """Whether it holds too many numbers for them to be names."""
        return self.amounts is not None and len(self.distinct) > 20 and not self.named(_KEY_NAME)


def guess(events: Documents, now: int) -> tuple[dict[str, Any], list[Field]]:
    """A `[streams.NAME]` table, empty if nothing fits, and the fields seen."""
    settings: dict[str, Any] = {}
    first = [event for event in events.nodes[:_EVENTS_SEARCHED] if isinstance(event, dict)]
    if sum("op" in e and ("after" in e or "before" in e) for e in first) > len(first) / 2:
        settings["envelope"] = "debezium"
        events = Documents([row for row in events.field("after") if isinstance(row, dict)])
        first = events.nodes[:_EVENTS_SEARCHED]
    found = dict.fromkeys(entry for event in first for entry in _paths(event))
    columns = {path: events.column(path) for path, _ in list(found)[:_MAX_FIELDS]}
    fields = [_describe(path, columns[path], now) for path in columns if (path, False) in found]
    fields = [field for field in fields if field.filled]
    times = sorted((f for f in fields if f.is_time), key=lambda f: -f.filled)
    rest = [f for f in fields if not f.is_time and f.filled >= len(events.nodes) / 2]
    nested = {path: columns[path] for path in columns if (path, True) in found}
    measure = _measure(rest, nested)
    if not measure:
        return {}, fields
    used = {measure.get("outcome"), measure.get("count")}
    used |= set() if "outcome" in measure else set(measure["categories"])
    inside = f"{measure.get('values')}."
    keys = [f for f in rest if f.path not in used and not f.path.startswith(inside)]
    key = max(keys, key=_as_key, default=None)
    settings |= {"key": key.path if key and any(_as_key(key)[:3]) else []} | measure
    if times and times[0].filled >= _MOST * len(events.nodes):
        settings["time"] = times[0].path
    return settings, fields


def _paths(node: dict[str, Any], prefix: str = "", depth: int = 4) -> Iterator[tuple[str, bool]]:
    """Each path, and whether it holds an object or an array."""
    for name, value in node.items():
        if name and value is not None:
            yield prefix + name, isinstance(value, dict | list)
            if depth and isinstance(value, dict):
                yield from _paths(value, f"{prefix}{name}.", depth - 1)


def _describe(path: str, column: Column, now: int) -> Field:
    distinct, _ = texts(column)
    present = [
        value for value in column if value is not None and value is not MISSING and value != ""
    ]
    field = Field(path, [text for text in distinct if text], len(present), None, False)
    if not field.distinct:
        return field._replace(filled=0)
    probe = present[:_EVENTS_SEARCHED]
    numeric = np.isfinite(_amounts(probe)).mean() > _MOST
    moments = milliseconds(probe)
    # Any number is some time, so a number must also be named like one, and be after 1990.
    plausible = (moments <= now + MAX_AHEAD_MS) & ((moments > 6e11) | (not numeric))
    if plausible.mean() > _MOST and (field.named(_TIME_NAME) or not numeric):
        return field._replace(is_time=True)
    if numeric and in_range(_amounts(probe), whole=False).mean() > _MOST:
        return field._replace(amounts=_amounts(column[:_EVENTS_SEARCHED]))
    return field


def _amounts(column: Column) -> Any:
    """A table may have decimal commas."""
    return numbers([cell.replace(",", ".") if type(cell) is str else cell for cell in column])


def _as_key(field: Field) -> tuple[bool, bool, bool, bool, int]:
    groups = field.repeats and len(field.distinct) > 1 and not field.fractional
    return (
        groups and field.named(_KEY_NAME),
        groups,
        field.amounts is None,
        not field.fractional,
        len(field.distinct) if field.amounts is None else 0,  # of numbers, the first wins
    )


def _measure(fields: list[Field], nested: dict[str, Column]) -> dict[str, Any]:
    """The model, and where an event holds its outcome or its values."""
    varied = [field for field in fields if len(field.distinct) > 1]
    named = [field for field in varied if field.named(_OUTCOME_NAME)]
    numeric = [f for f in fields if f.amounts is not None and not f.named(_KEY_NAME)]
    numeric = [field for field in numeric if not field.named(_COUNT_NAME)]
    if not named:
        for path, column in nested.items():
            if categories := _parts(column):
                return {"model": "allocation", "values": path, "categories": categories}
        if parts := _budget(numeric):
            return {"model": "allocation", "categories": parts}
        labels = [f for f in varied if f.repeats and not f.measures]
        parts = [f.path for f in numeric if f.measures and (np.diff(f.amounts) < 0).any()]
        if len(parts) > 1 and len(labels) < 2 and all(len(p.encode()) <= 256 for p in parts):
            # With one row for each key, as in an election's results, whole numbers are counts.
            counted = not labels and not any(f.fractional for f in numeric)
            return {"model": "categorical" if counted else "allocation", "categories": parts}
    choices = named or [f for f in varied if not f.named(_COUNT_NAME)] or varied or fields
    if not choices:
        return {}
    # Of equally likely fields the last wins: tables tend to run from who to what.
    outcome = min(
        reversed(choices),
        key=lambda f: (
            f.named(_KEY_NAME),
            f.amounts is not None and len(f.distinct) > 20,
            not f.repeats,
            f.fractional,
            len(f.distinct) > _MAX_LISTED,
        ),
    )
    measure: dict[str, Any] = {"model": "open", "outcome": outcome.path}
    spellings = {folded(text): text for text in reversed(outcome.distinct) if text.strip()}
    if 2 <= len(spellings) <= _MAX_LISTED and all(len(t.encode()) <= 256 for t in outcome.distinct):
        listed = sorted(spellings.values(), key=lambda text: (len(text) * text.isdecimal(), text))
        measure |= {"model": "categorical", "categories": listed}
    counts = [
        f for f in fields if f.amounts is not None and f.named(_COUNT_NAME) and f is not outcome
    ]
    return measure | ({"count": counts[0].path} if counts else {})


def _parts(column: Column) -> list[str]:
    """The categories, if the column's objects or arrays hold only amounts."""
    sample = [value for value in column if isinstance(value, dict | list)]
    if len(sample) < len(column) / 2:
        return []
    if all(isinstance(value, dict) for value in sample):
        names = list(dict.fromkeys(name for value in sample for name in value))
        cells = [cell for value in sample[:_EVENTS_SEARCHED] for cell in value.values()]  # type: ignore[union-attr]
    else:
        lengths = np.bincount(list(map(len, sample)))
        if lengths.max() < _MOST * len(sample):
            return []
        names = [as_text(index) for index in range(int(lengths.argmax()))]
        cells = [cell for value in sample[:_EVENTS_SEARCHED] for cell in value]
    fits = 2 <= len(names) <= 1000 and all(0 < len(n.strip().encode()) <= 256 for n in names)
    return names if fits and in_range(numbers(cells), whole=False).mean() > _MOST else []


def _budget(fields: list[Field]) -> list[str]:
    """Neighbouring fields with a steady sum, or failing that three or more of like size."""
    fields = [field for field in fields if len(field.path.encode()) <= 256]
    if len(fields) < 2:
        return []
    amounts = np.nan_to_num(np.column_stack([field.amounts for field in fields]))
    sums = np.cumsum(np.pad(amounts, ((0, 0), (1, 0))), axis=1)
    for width in range(len(fields), 1, -1) if len(amounts) > 2 else ():
        totals = sums[:, width:] - sums[:, :-width]  # (events, starts)
        usual = np.median(totals, axis=0)
        steady = (np.abs(totals - usual) < 0.01 * usual).mean(axis=0) > _MOST
        for start in np.flatnonzero(steady):
            if (amounts[:, start : start + width].std(axis=0) > 0).sum() > 1:
                return [field.path for field in fields[start : start + width]]
    sizes = amounts.mean(axis=0)
    alike = (sizes > np.median(sizes) / 2) & (sizes < np.median(sizes) * 2)
    return (
        [f.path for f, like in zip(fields, alike, strict=True) if like] if alike.sum() > 2 else []
    )
