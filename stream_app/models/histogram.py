"""Histograms of counts, which add up across partitions and stay small.

Whole counts up to 1,024 have a bin each. Other bins are a sixteenth of an octave wide or less
than one count wide, and stand for the mean of what fell in them.
"""

import numpy as np

from stream_app.models.columns import Floats, Indices, Plain

_FINE, _EXACT = 16, 1024
_NEGLIGIBLE = 2.0**-10


def histogram(values: Floats, group: Indices | None = None, times: Floats | None = None) -> Plain:
    """The `group`, mean `value` and number of `times` of each occupied bin. Zeros are left out."""
    kept = (values >= _NEGLIGIBLE).nonzero()[0]
    values = values[kept]
    times = None if times is None else times[kept]
    # The top bits of a float are its octave and its sixteenth within it.
    cell = (values.view(np.int64) >> 48) - (np.float64(_NEGLIGIBLE).view(np.int64) >> 48)
    wide = (values >= _FINE).nonzero()[0]
    cell[wide] += np.minimum(values[wide], _EXACT).astype(np.intp)
    width = int(cell.max(initial=0)) + 1
    if group is not None:
        cell += group[kept] * width
    bins = None
    if cell.max(initial=0) > 4 * len(cell):
        bins, cell = np.unique(cell, return_inverse=True)
    number = np.bincount(cell, times).astype(np.float64)
    total = np.bincount(cell, values if times is None else values * times)
    occupied = number.nonzero()[0]
    return {
        "group": ((occupied if bins is None else bins[occupied]) // width).astype(np.int32),
        "value": total[occupied] / number[occupied],
        "times": number[occupied],
    }


def merge(parts: list[Plain]) -> tuple[Indices, Floats, Floats]:
    """The `group`, `value` and `times` of the sum of several histograms."""
    group, value, times = (
        np.concatenate([part[name] for part in parts]) for name in ("group", "value", "times")
    )
    merged = histogram(value, group.astype(np.intp), times)
    return merged["group"].astype(np.intp), merged["value"], merged["times"]
