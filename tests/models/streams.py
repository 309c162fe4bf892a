"""Streams, batches and comparisons that the tests of the statistics share."""

import numpy as np
import pytest

from stream_app.config import read_stream
from stream_app.events.batch import Batch
from stream_app.events.distinct import factorize
from stream_app.state.posteriors import Posteriors

ABC = ["a", "b", "c"]


def stream(model="categorical", **settings):
    defaults = {"outcome": "outcome"} if model == "open" else {"categories": ABC}
    return read_stream("test", {"model": model, **defaults, **settings})


def batch(keys, observed, time=0, weight=None, labels=ABC):
    """`observed` holds a position in `labels` or a row of values for each key, or for one key."""
    observed = np.asarray(observed)
    size = len(observed)
    names, key = factorize([keys] * size if isinstance(keys, str) else map(str, keys), size)
    return Batch(
        names,
        labels,
        np.arange(size),
        key,
        np.broadcast_to(np.asarray(time, np.int64), size),
        observed if observed.ndim == 1 else None,
        observed.astype(float) if observed.ndim == 2 else None,
        None if weight is None else np.broadcast_to(np.asarray(weight, float), size),
    )


def folded(stream, *batches):
    posteriors = Posteriors(stream)
    for each in batches:
        posteriors.fold(each, 1)
    return posteriors


def one(posteriors, key="k", **options):
    return posteriors.posteriors([key], **options)[0]


def numbers(table):
    return np.array(list(table.values()))


def everything(posteriors):
    return [posteriors.posteriors(posteriors.sorted_keys()), posteriors.summary()]


def assert_close(found, wanted, rel=1e-7, place=""):
    """Nested answers are equal up to rounding."""
    if isinstance(wanted, dict):
        assert found.keys() == wanted.keys(), place
        for name in wanted:
            assert_close(found[name], wanted[name], rel, f"{place}.{name}")
    elif isinstance(wanted, list):
        assert len(found) == len(wanted), place
        for index, (left, right) in enumerate(zip(found, wanted, strict=True)):
            assert_close(left, right, rel, f"{place}[{index}]")
    elif isinstance(wanted, float):
        assert found == pytest.approx(wanted, rel=rel, abs=1e-10), place
    else:
        assert found == wanted, place
