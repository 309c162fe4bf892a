"""Reads one field from many documents at once, by a path such as `order.items[0].kind`."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache, cached_property
from itertools import compress, repeat
from operator import is_
from typing import Any

import msgspec

MISSING: Any = msgspec.UNSET  # a field that is absent, as opposed to null
Column = list[Any]

_STEP = re.compile(r"\.|\[(\d{1,9})\]")
_INDEX = re.compile(r"[0-9]{1,9}")
_PROJECTED_DEPTH = 4  # deeper objects are decoded whole
_NOT_AN_OBJECT = list[Any] | str | int | float | bool | None


@cache
def splits(path: str) -> list[tuple[str, str]]:
    """Each way to read a path as a field's name and a path inside it, longest name first.

    There are several because a field's own name may hold a dot.
    """
    steps = reversed(list(_STEP.finditer(path)))
    return [(path[: step.start()], (step[1] or "") + path[step.end() :]) for step in steps]


class Projection(msgspec.Struct, gc=False):
    """An object cut down to the fields that a stream reads."""


class Shape:
    """The fields that some paths can reach, so that a parser can skip all others."""

    def __init__(self, paths: Iterable[str], depth: int = _PROJECTED_DEPTH) -> None:
        whole = dict.fromkeys(paths)
        inner: dict[str, list[str]] = {}
        for path in whole:
            for name, rest in splits(path):
                inner.setdefault(name, []).append(rest)
        # None stands for the whole value.
        self.fields: dict[str, Shape | None] = {
            name: _shared(tuple(inner[name]), depth - 1) if depth and name not in whole else None
            for name in whole | inner
        }

    @cached_property
    def struct(self) -> Any:
        """A class that holds the fields in order. Any JSON object converts to it."""
        if any(re.search(r'["\\\x00-\x1f]', name) for name in self.fields):
            return dict  # msgspec refuses such names for a struct's fields
        return msgspec.defstruct(
            "Event",
            [
                (f"f{number}", Any if shape is None else shape.anything, MISSING)
                for number, shape in enumerate(self.fields.values())
            ],
            bases=(Projection,),
            rename={f"f{number}": name for number, name in enumerate(self.fields)},
        )

    @property
    def anything(self) -> Any:
        """A type that any JSON value converts to, with objects cut down."""
        return self.struct | _NOT_AN_OBJECT


# Equal shapes share a class, so that a change's old and new rows make a column of one type.
_shared = cache(Shape)


class Documents:
    """Decoded values of any mix of types. `kind` is their type, where all are known to share it."""

    def __init__(self, nodes: Column, kind: type | None = None) -> None:
        self.nodes = nodes
        self.kinds = {kind} if kind else set(map(type, nodes))
        self._inner: dict[str, Documents] = {}

    def column(self, path: str) -> Column:
        """The value at the path in each document, or MISSING."""
        column = self.field(path)
        for name, rest in splits(path):
            absent = column.count(MISSING)
            if not absent:
                break
            if name not in self._inner:
                self._inner[name] = Documents(self.field(name))
            if self._inner[name].kinds != {type(MISSING)}:
                found = self._inner[name].column(rest)
                if absent < len(column):
                    found = [b if a is MISSING else a for a, b in zip(column, found, strict=True)]
                column = found
        return column

    def field(self, name: str) -> Column:
        if len(self.kinds) == 1:
            return _field(self.nodes, next(iter(self.kinds)), name)
        return by_type(self.nodes, lambda nodes, kind: _field(nodes, kind, name))


def stand_in(nodes: Column, unread: Collection[int]) -> None:
    """Put a neighbour in place of each unread document: uniform columns are read fastest."""
    if 0 < len(unread) < len(nodes):
        neighbour = next(node for position, node in enumerate(nodes) if position not in unread)
        for position in unread:
            nodes[position] = neighbour


def by_type(column: Column, convert: Callable[[Column, Any], Column]) -> Column:
    """Convert the values of each type together, and put the results back in order."""
    types = list(map(type, column))
    results: dict[type, Iterator[Any]] = {
        kind: iter(convert(list(compress(column, map(is_, types, repeat(kind)))), kind))
        for kind in set(types)
    }
    return list(map(next, map(results.__getitem__, types)))


def _field(nodes: Column, kind: type, name: str) -> Column:
    if issubclass(kind, Projection) and name in _attributes(kind):
        return attribute(_attributes(kind)[name])(nodes)
    if kind is dict:
        return [node.get(name, MISSING) for node in nodes]
    if kind is list and _INDEX.fullmatch(name):
        index = int(name)
        return [node[index] if index < len(node) else MISSING for node in nodes]
    return [MISSING] * len(nodes)


def _attributes(kind: Any) -> dict[str, str]:
    if "attributes" not in vars(kind):
        names = zip(kind.__struct_encode_fields__, kind.__struct_fields__, strict=True)
        kind.attributes = dict(names)
    attributes: dict[str, str] = kind.attributes
    return attributes


@cache
def attribute(name: str) -> Callable[[Column], Column]:
    """Read an attribute that `Shape` named, never a user. Twice as fast as `attrgetter`."""
    read: Callable[[Column], Column] = eval(f"lambda nodes: [node.{name} for node in nodes]")
    return read


def map_or(
    convert: Callable[[Any], Any], items: Iterable[Any], recover: Callable[[int, Exception], Any]
) -> Column:
    """`map` at C speed, where an item that raises costs only itself: `recover` stands in for it."""
    results: Column = []
    remaining = map(convert, items)
    while True:
        try:
            results.extend(remaining)  # keeps what it appended before an error
            return results
        except Exception as error:
            results.append(recover(len(results), error))
