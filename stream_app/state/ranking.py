"""The first keys by a score, without sorting them all. Equal scores go by key."""

import numpy as np

from stream_app.config import Stream
from stream_app.config.reading import suggestion
from stream_app.models.columns import Floats, Indices
from stream_app.models.dirichlet import beta_quantile, repeats
from stream_app.state.keys import Keys
from stream_app.state.queries import QueryError

Cursor = tuple[float, str]


def check_order(stream: Stream, order: str) -> None:
    kind, _, category = order.partition(":")
    if order == "evidence" and stream.expected is None:
        raise QueryError("order: evidence needs a stream with `expected` shares.")
    if order in ("key", "n", "evidence"):
        return
    if kind not in ("mean", "lower") or not category:
        raise QueryError("order: choose from key, n, mean:CATEGORY, lower:CATEGORY and evidence.")
    if stream.categories and category not in stream.categories:
        hint = suggestion(category[:256], stream.categories[:50])
        raise QueryError(f"order: {category[:256]!r} is not a category. {hint}")


def top(
    keys: Keys, scores: Floats, limit: int, after: Cursor | None, rows: Indices | None = None
) -> list[Cursor]:
    """The first `limit` after the cursor. `scores` is for `rows`, or for every key."""
    found: list[Cursor] = []

    def tied(score: float, count: int, key: str | None) -> list[Cursor]:
        equal = (scores == score).nonzero()[0]
        first = keys.first(equal if rows is None else rows[equal], count, key)
        return [(score, name) for name in keys.at(first)]

    if after is not None:
        found = tied(after[0], limit, after[1])
        lower = (scores < after[0]).nonzero()[0]
        scores, rows = scores[lower], lower if rows is None else rows[lower]
    room = min(limit - len(found), len(scores))
    if room <= 0:
        return found
    least = _nth_largest(scores, room)
    above = (scores > least).nonzero()[0]
    names = keys.at(above if rows is None else rows[above])
    pairs = zip(scores[above].tolist(), names, strict=True)
    found += sorted(pairs, key=lambda pair: (-pair[0], pair[1]))
    return found + tied(least, room - len(above), None)


def _nth_largest(scores: Floats, n: int) -> float:
    """A sample's answer is a floor that few scores pass. Selection is slow among many ties."""
    if len(scores) > 64 * n:
        floor = np.sort(scores[::16])[-n]
        scores = scores[scores > floor]
        if len(scores) < n:
            return float(floor)
    return float(np.sort(scores)[-n])


def lower_ends(
    a: Floats, b: Floats, tail: float, limit: int, after: Cursor | None
) -> tuple[Indices, Floats]:
    """The rows that could be on the page by a quantile of Beta(a, b), and that quantile.

    A quantile rises with a and falls with b. Rounding both outward bounds it, and many keys share
    the same rounded pair, so ever finer rounding rules most keys out with few quantiles.
    """
    ceiling = np.inf if after is None else after[0]
    rows = np.arange(len(a))
    for digits in (1, 3, 5, 7):
        if len(rows) <= 4 * limit:
            break
        step = 1 << (52 - digits)
        floor_a, floor_b = a.view(np.int64) & -step, b.view(np.int64) & -step
        first, same = repeats(floor_a.view(np.float64), floor_b.view(np.float64))
        if 4 * len(first) > len(rows):
            continue
        corner_a, corner_b = floor_a[first] + [[0], [step]], floor_b[first] + [[step], [0]]
        low, high = beta_quantile(corner_a.view(np.float64), corner_b.view(np.float64), tail)
        order = np.argsort(-low)
        certain = np.where(high < ceiling, np.bincount(same), 0)[order].cumsum()
        enough = np.searchsorted(certain, limit)
        floor = low[order[enough]] if enough < len(order) else -np.inf
        kept = ((high >= floor) & (low <= ceiling))[same].nonzero()[0]
        rows, a, b = rows[kept], a[kept], b[kept]
    first, same = repeats(a, b)
    return rows, beta_quantile(a[first], b[first], tail)[same]
