"""What can be asked of one state partition's keys."""

from collections.abc import Mapping
from typing import cast

import numpy as np

from stream_app.models.columns import BLANK, Floats, Indices, Plain
from stream_app.models.dirichlet import lower_tail
from stream_app.models.fairness import FLAGGED
from stream_app.state import fits, ranking
from stream_app.state.answers import Posterior, StreamSummary
from stream_app.state.estimates import whole
from stream_app.state.keyed import KeyedState
from stream_app.state.queries import check_level
from stream_app.state.ranking import Cursor, check_order
from stream_app.state.totals import MAX_FLAGGED, Gauges, buckets, summarize


class Posteriors(KeyedState):
    """`at` is in epoch milliseconds, and None is as of each key's newest event."""

    def posteriors(
        self, keys: list[str], level: float = 0.95, at: int | None = None
    ) -> list[Posterior]:
        check_level(level)
        if not keys:
            return []
        rows = self._keys.find(keys)
        name = self.stream.name
        answers = [
            {
                "stream": name,
                "key": key,
                "n": n,
                "version": 0 if row == BLANK else version,
                "time": None if row == BLANK else time,
                **fields,
            }
            for key, row, n, version, time, fields in zip(
                keys,
                rows.tolist(),
                whole(self._columns["n"][rows]),
                self._versions(rows),
                self._columns["time"][rows].tolist(),
                self._model.describe(rows, level, at),
                strict=True,
            )
        ]
        for field, values in self._analyses(rows).items():
            for answer, value in zip(answers, values, strict=True):
                answer[field] = value
        return cast(list[Posterior], answers)

    def _analyses(self, rows: Indices) -> Plain:
        analyses: Plain = {}
        if self._fairness:
            analyses["fairness"] = self._fairness.describe(rows)
        if self._drift:
            analyses["drift"] = self._drift.describe(rows)
        if self._themes:
            shares = self._themes.shares(self._model.documents(rows), len(rows))
            analyses["themes"] = shares.tolist()
        elif count := self.stream.themes:
            analyses["themes"] = np.full((len(rows), count), 1 / count).tolist()
        return analyses

    def rank(
        self,
        order: str,
        limit: int,
        after: Cursor | None = None,
        level: float = 0.95,
        at: int | None = None,
    ) -> list[Cursor]:
        """The first (score, key) pairs after the cursor, by score descending and then by key."""
        check_order(self.stream, order)
        check_level(level)
        kind, _, category = order.partition(":")
        used, rows = self._columns.used, None
        scores: Floats
        if kind == "key":
            return [(0.0, k) for k in self._keys.at(self._keys.order(after and after[1])[:limit])]
        if kind == "mean":
            scores = self._model.mean(category, used, at)
        elif kind == "lower":
            a, b = self._model.marginal(category, used, at)
            rows, scores = ranking.lower_ends(a, b, lower_tail(level), limit, after)
        elif kind == "evidence" and self._fairness:
            scores = self._fairness.all() / np.log(10)
        else:
            scores = self._columns["n"][used]
        return ranking.top(self._keys, scores, limit, after, rows)

    def totals(self) -> Plain:
        """This partition's part of the stream summary. Nothing in it fades."""
        stream = self.stream
        about = {"stream": stream.name, "model": stream.model, "categories": [*stream.categories]}
        totals = {
            "stream": about | {"prior": self._model.prior()} | fits.summarize(stream, self.fits),
            "keys": len(self),
            "n": float(self._columns["n"][self._columns.used].sum()),
        }
        if self._fairness:
            log_e = self._fairness.all()
            rows = (log_e >= FLAGGED).nonzero()[0]  # e-BH can flag no others
            strongest = ranking.top(self._keys, log_e[rows], MAX_FLAGGED, None, rows)
            totals |= {"log_e": -np.sort(-log_e[rows]), "suspects": [key for _, key in strongest]}
        return totals

    def summary(self, dead_letters: Mapping[str, int] | None = None) -> StreamSummary:
        return summarize([self.totals()], dead_letters or {})

    def gauges(self, busiest: int, at: int | None = None) -> Gauges:
        concentration = self._model.concentration(self._columns.used, at)
        return Gauges(
            self.rank("n", busiest),
            buckets(concentration),
            float(concentration.sum()),
            int(np.count_nonzero(self._fairness.all() >= FLAGGED)) if self._fairness else 0,
        )
