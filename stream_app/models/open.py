"""Outcomes not known in advance: a Pitman-Yor process per key, with one (θ, d) per stream."""

import sys
from itertools import chain, islice, repeat
from typing import NamedTuple

import numpy as np

from stream_app.config import LISTED_OUTCOMES, Stream
from stream_app.models import dirichlet, pitman_yor
from stream_app.models.columns import Column, Columns, Floats, Indices, Plain, Rows
from stream_app.models.model import Documents, Means, Model, leading
from stream_app.models.sums import RESIDUE, Observations

_LEAST_ALPHA = 1e-100  # an outcome that has faded to nothing still needs a Beta distribution
_EVIDENCE_KEYS, _EVIDENCE_CELLS = 20_000, 100_000

Table = dict[str, float]


class _Listing(NamedTuple):
    """The likeliest outcomes of some keys. `counts` and `alpha` run through them all."""

    labels: list[list[str]]
    key: Indices
    counts: Floats
    alpha: Floats
    weight: Floats
    unseen: Floats
    other: Floats

    def named(self, values: Floats) -> list[Table]:
        flat = iter(values.tolist())
        return list(map(dict, map(zip, self.labels, repeat(flat))))


class Open(Model):
    """Keeps a table of counts per key.

    A full table sheds its lightest tenth. Their weight and number stay in `shed` and `shed_kinds`,
    so the key's totals hold, but an outcome that returns is taken for a new one.
    """

    def __init__(self, stream: Stream, columns: Columns) -> None:
        super().__init__(stream, columns)
        self.adopt(np.array([1.0, 0.0]))

    def layout(self) -> dict[str, Column]:
        tables = Column(object, stored=False)
        return super().layout() | {"outcomes": tables, "shed": Column(), "shed_kinds": Column()}

    def start(self, rows: slice) -> None:
        super().start(rows)
        self.columns["outcomes"][rows] = [{} for _ in range(rows.start, rows.stop)]

    def _tables(self, rows: Rows) -> list[Table]:
        return [table or {} for table in self.columns["outcomes"][rows].tolist()]

    def _add(self, seen: Observations, unit: Floats | None) -> Floats | None:
        assert seen.outcome is not None
        weights = seen.weights()
        applied = None if seen.weight is None else weights.copy()
        amounts = (weights if unit is None else weights * unit).tolist()
        tables = self.columns["outcomes"][seen.row].tolist()
        # One copy of each outcome serves every key, and is found by identity.
        labels = map(list(map(sys.intern, seen.labels)).__getitem__, seen.outcome.tolist())
        room = self.stream.max_outcomes
        for index, (table, label, amount) in enumerate(zip(tables, labels, amounts, strict=True)):
            if amount > 0:
                if label in table:
                    table[label] += amount
                    continue
                if len(table) >= room:
                    self._shed(int(seen.row[index]), table)
                table[label] = amount
            elif amount < 0 and applied is not None:
                one = 1.0 if unit is None else unit[index]
                held = table.get(label, 0.0)
                if held + amount >= RESIDUE * one:
                    table[label] = held + amount
                    continue
                table.pop(label, None)
                if held + amount < -RESIDUE * one:
                    applied[index] = -held / one
        return applied

    def _shed(self, row: int, table: Table) -> None:
        lightest = sorted(table, key=table.__getitem__)  # stable: the oldest of equals first
        lightest = lightest[: len(table) - self.stream.max_outcomes * 9 // 10]
        self.columns["shed"][row] += sum(map(table.pop, lightest))
        self.columns["shed_kinds"][row] += len(lightest)

    def _rescale(self, rows: Indices, factor: Floats) -> None:
        self.columns["shed"][rows] *= factor
        self.columns["outcomes"][rows] = [
            {label: count * by for label, count in table.items() if count * by > 1e-30}
            for table, by in zip(self._tables(rows), factor.tolist(), strict=True)
        ]

    def _counts(self, tables: list[Table], fade: Floats | None) -> tuple[Indices, Floats]:
        """Every count in the tables, and the position of its table."""
        key = np.repeat(np.arange(len(tables)), np.fromiter(map(len, tables), np.intp, len(tables)))
        counts = np.fromiter(chain.from_iterable(map(dict.values, tables)), np.float64, len(key))
        return key, counts if fade is None else counts * fade[key]

    def _totals(
        self, rows: Indices, key: Indices, counts: Floats, fade: Floats | None
    ) -> tuple[Floats, Floats]:
        """Each key's n and k. A count under 1 is that much of an outcome."""
        shed = self.faded("shed", rows, fade)
        kinds = np.bincount(key, np.minimum(counts, 1), len(rows))
        shed_kinds = np.minimum(shed, self.columns["shed_kinds"][rows])
        return np.bincount(key, counts, len(rows)) + shed, kinds + shed_kinds

    def _listing(self, rows: Indices, at: int | None) -> _Listing:
        tables, fade = self._tables(rows), self.fade(rows, at)
        key, counts = self._counts(tables, fade)
        weight, kinds = self._totals(rows, key, counts, fade)
        labels, listed, start = [], [], 0
        for table in tables:
            names = list(table)
            likeliest = _likeliest(table, names, counts[start : start + len(names)])
            labels.append([names[index] for index in likeliest])
            listed += [start + index for index in likeliest]
            start += len(names)
        cut = np.fromiter(map(len, tables), np.intp) > LISTED_OUTCOMES
        key, counts = key[listed], counts[listed]
        alpha = counts - self._discount * np.minimum(counts, 1)
        other = weight - self._discount * kinds - np.bincount(key, alpha, len(rows))
        other = np.where(cut | (self.columns["shed"][rows] > 0), np.maximum(other, 0), 0)
        unseen = self._theta + self._discount * kinds
        return _Listing(labels, key, counts, alpha, weight, unseen, other)

    def prior(self) -> dict[str, float]:
        return {"concentration": self._theta, "discount": self._discount}

    def concentration(self, rows: Rows, at: int | None) -> Floats:
        return self.weight(rows, self.fade(rows, at)) + self._theta

    def means(self, rows: Indices) -> Means:
        return self._means(self._listing(rows, None))

    def _means(self, listing: _Listing) -> Means:
        total = listing.weight + self._theta
        mean = listing.named(listing.alpha / total[listing.key])
        return Means(total, mean, listing.unseen / total, listing.other / total)

    def mean(self, category: str, rows: Rows, at: int | None) -> Floats:
        return self._alpha(category, rows, at) / self.concentration(rows, at)

    def marginal(self, category: str, rows: Rows, at: int | None) -> tuple[Floats, Floats]:
        alpha = np.maximum(self._alpha(category, rows, at), _LEAST_ALPHA)
        return alpha, dirichlet.rest(alpha, self.concentration(rows, at))

    def _alpha(self, label: str, rows: Rows, at: int | None) -> Floats:
        tables, fade = self.columns["outcomes"][rows].tolist(), self.fade(rows, at)
        counts = np.fromiter(map(dict.get, tables, repeat(label), repeat(0.0)), np.float64)
        counts = counts if fade is None else counts * fade
        return counts - self._discount * np.minimum(counts, 1)

    def describe(self, rows: Indices, level: float, at: int | None) -> list[Plain]:
        listing = self._listing(rows, at)
        total, mean, unseen, other = self._means(listing)
        assert unseen is not None and other is not None
        alpha = np.maximum(listing.alpha, _LEAST_ALPHA)
        rest = dirichlet.rest(alpha, total[listing.key])
        mle = listing.named(listing.counts / np.maximum(listing.weight, 5e-324)[listing.key])
        fields = {
            "concentration": total.tolist(),
            "mean": mean,
            "unseen": unseen.tolist(),
            "other": other.tolist(),
            "counts": listing.named(listing.counts),
            "alpha": listing.named(listing.alpha),
            "sd": listing.named(dirichlet.beta_sd(alpha, rest)),
            "interval": listing.named(dirichlet.beta_interval(alpha, rest, level)),
            "level": [level] * len(rows),
            "mle": [table if any(table.values()) else None for table in mle],
            "map": [None] * len(rows),
        }
        return list(map(dict, map(zip, repeat(fields), zip(*fields.values(), strict=True))))

    def documents(self, rows: Indices, cells: int | None = None) -> Documents:
        tables = self._tables(rows)
        if cells is not None:
            tables = tables[: leading(np.fromiter(map(len, tables), np.intp), cells)]
        key, counts = self._counts(tables, self.fade(rows[: len(tables)], None))
        labels, label = _numbered(tables)
        return Documents(key, label, counts, labels)

    def dump(self) -> Plain:
        tables = self._tables(self.columns.used)
        labels, label = _numbered(tables)
        sizes = np.fromiter(map(len, tables), np.uint32, len(tables))
        counts = self._counts(tables, None)[1]
        return {"labels": labels, "sizes": sizes, "label": label.astype(np.uint32), "count": counts}

    def load(self, data: Plain) -> None:
        labels = list(map(sys.intern, data["labels"]))
        cells = zip(
            map(labels.__getitem__, data["label"].tolist()), data["count"].tolist(), strict=True
        )
        tables = [dict(islice(cells, size)) for size in data["sizes"].tolist()]
        self.columns["outcomes"][self.columns.used] = tables

    @classmethod
    def learns(cls, stream: Stream) -> bool:
        return None in (stream.open_prior.concentration, stream.open_prior.discount)

    def evidence(self, effort: int) -> Plain:
        size = self.columns.size
        rows = np.arange(0, size, size // (_EVIDENCE_KEYS * effort) + 1)
        rows = rows[:: sum(map(len, self._tables(rows))) // (_EVIDENCE_CELLS * effort) + 1]
        fade = self.fade(rows, None)
        key, counts = self._counts(self._tables(rows), fade)
        weight, kinds = self._totals(rows, key, counts, fade)
        return pitman_yor.evidence(counts, kinds, weight)

    @classmethod
    def learn(cls, stream: Stream, evidence: list[Plain]) -> Floats | None:
        return pitman_yor.fit(evidence, stream.open_prior)

    def adopt(self, parameters: Floats) -> None:
        fixed = self.stream.open_prior
        theta, discount = parameters.tolist()
        self._theta: float = theta if fixed.concentration is None else fixed.concentration
        self._discount: float = discount if fixed.discount is None else fixed.discount


def _likeliest(table: Table, names: list[str], counts: Floats) -> list[int]:
    """Positions of the largest counts, largest first and equal ones by name."""
    chosen: range | list[int] = range(len(names))
    if len(names) > LISTED_OUTCOMES:
        chosen = (
            (counts >= np.partition(counts, -LISTED_OUTCOMES)[-LISTED_OUTCOMES])
            .nonzero()[0]
            .tolist()
        )
    by_name = sorted(chosen, key=names.__getitem__)
    return sorted(by_name, key=list(table.values()).__getitem__, reverse=True)[:LISTED_OUTCOMES]


def _numbered(tables: list[Table]) -> tuple[list[str], Indices]:
    """The distinct outcomes, and the position among them of every entry in the tables."""
    labels = list(dict.fromkeys(chain.from_iterable(tables)))
    position = {label: index for index, label in enumerate(labels)}
    return labels, np.fromiter(map(position.__getitem__, chain.from_iterable(tables)), np.intp)
