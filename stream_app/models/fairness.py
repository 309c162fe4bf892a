"""An e-value against the expected shares, valid however often one looks.

It is a Bayes factor of a mixture of Dirichlet priors centred on those shares. Across keys, false
discoveries are held down by e-BH (Wang and Ramdas, 2022).
"""

import numpy as np
from scipy.special import gammaln

from stream_app.config import Stream
from stream_app.models.columns import Column, Columns, Floats, Indices, Plain
from stream_app.models.dirichlet import rounding
from stream_app.models.sums import Observations, add_counts

FALSE_ALARMS = 0.05
FLAGGED = float(np.log(1 / FALSE_ALARMS))
_SCALES = np.array([1.0, 10.0, 100.0, 1000.0])
_CELLS_AT_ONCE = 1 << 18


def log_e(counts: Floats, expected: Floats) -> Floats:
    """The natural logarithm of E for each row of (keys, categories)."""
    strength = _SCALES * len(expected)
    key, category = counts.nonzero()
    count, share = counts[key, category], expected[category]
    total = counts.sum(axis=1)
    factors = np.empty((len(_SCALES), len(counts)))
    for factor, scale in zip(factors, strength, strict=True):
        gains = gammaln(scale * share + count) - gammaln(scale * expected)[category]
        factor[:] = np.bincount(key, gains, len(counts)) - gammaln(scale + total) + gammaln(scale)
    top = factors.max(axis=0)
    mixture = top + np.log(np.exp(factors - top).mean(axis=0))
    result: Floats = mixture - np.bincount(key, count * np.log(share), len(counts))
    return result - rounding(total)


def discoveries(log_es: Floats, keys: int) -> int:
    """How many of these e-values, largest first, e-BH flags among so many keys in all."""
    ranks = np.arange(1, len(log_es) + 1)
    return int(ranks[log_es >= FLAGGED + np.log(max(keys, 1) / ranks)].max(initial=0))


class Fairness:
    """Works a key's e-value out when it is asked for, and keeps it until the key changes."""

    def __init__(self, stream: Stream, columns: Columns) -> None:
        self._columns = columns
        self._expected = np.array(stream.expected)
        self._counts = "tally" if stream.half_life else "counts"  # the test needs them unfaded

    def layout(self) -> dict[str, Column]:
        return {
            self._counts: Column(width=len(self._expected)),
            "log_e": Column(stored=False),
            "log_e_known": Column(np.bool_, stored=False),
        }

    def forget(self) -> None:
        self._columns["log_e_known"][:] = False

    def add(self, seen: Observations) -> None:
        self._columns["log_e_known"][seen.rows] = False
        if self._counts == "tally":
            add_counts(self._columns["tally"], seen, None)

    def all(self) -> Floats:
        """Every key's ln E."""
        used = self._columns.used
        self._refresh((~self._columns["log_e_known"][used]).nonzero()[0])
        return self._columns["log_e"][used]

    def describe(self, rows: Indices) -> list[Plain]:
        self._refresh(rows[~self._columns["log_e_known"][rows] & (rows >= 0)])
        return [
            {"log10_e": value / 2.302585092994046, "flagged": value >= FLAGGED}
            for value in self._columns["log_e"][rows].tolist()
        ]

    def _refresh(self, rows: Indices) -> None:
        step = _CELLS_AT_ONCE // len(self._expected)
        for start in range(0, len(rows), step):
            some = rows[start : start + step]
            self._columns["log_e"][some] = log_e(self._columns[self._counts][some], self._expected)
            self._columns["log_e_known"][some] = True
