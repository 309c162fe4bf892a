"""Each event splits a budget. Doubt about the average split follows the spread observed.

Shares vary less than dice do, so Dirichlet(prior + Σx) would overstate it.
"""

import numpy as np

from stream_app.config import Stream
from stream_app.models import dirichlet, polya, population
from stream_app.models.categorical import Categorical, named
from stream_app.models.columns import Column, Floats, Indices, Plain, Rows
from stream_app.models.sums import RESIDUE, Observations, add_vectors


class Allocation(Categorical):
    """Keeps Σx as `counts`, Σx² as `squares`, −Σ ln x as `logs`, and the shares above zero."""

    _fading = ("counts", "squares", "logs", "positive")

    def layout(self) -> dict[str, Column]:
        wide = Column(width=len(self._prior))
        return super().layout() | {"squares": wide, "logs": wide, "positive": Column(width=1)}

    def _add(self, seen: Observations, unit: Floats | None) -> Floats | None:
        shares = seen.shares()
        positive = shares > 0
        add_vectors(self.columns["squares"], seen, shares * shares, unit)
        add_vectors(self.columns["logs"], seen, -np.log(np.where(positive, shares, 1)), unit)
        filled = positive.sum(axis=1, keepdims=True, dtype=np.float64)
        add_vectors(self.columns["positive"], seen, filled, unit)
        applied = add_vectors(self.columns["counts"], seen, shares, unit)
        if seen.weight is None:
            return None
        # Shares sum to 1 only up to rounding, and `n` should stay whole.
        in_full = np.abs(applied - seen.weight) <= RESIDUE * np.abs(seen.weight)
        return np.where(in_full, seen.weight, applied)

    def marginal(self, category: str, rows: Rows, at: int | None) -> tuple[Floats, Floats]:
        fade = self.fade(rows, at)
        total = self._total(rows, fade)
        alpha = self._with_prior("counts", category, rows, fade)
        rest = dirichlet.rest(alpha, total)
        squares = self._with_prior("squares", category, rows, fade)
        gain = _gain(*_spreads(alpha, rest, squares, total), total)
        return alpha * gain, rest * gain

    def describe(self, rows: Indices, level: float, at: int | None) -> list[Plain]:
        fade = self.fade(rows, at)
        counts, squares, logs, positive = (self.faded(name, rows, fade) for name in self._fading)
        alpha = counts + self._prior
        total = alpha.sum(axis=1, keepdims=True)
        rest = dirichlet.rest(alpha, total)
        most, spread = _spreads(alpha, rest, squares + self._prior, total)
        gain = _gain(most, spread, total)
        joint = _gain(most.sum(axis=1, keepdims=True), spread.sum(axis=1, keepdims=True), total)
        fields = self._fields(counts, (alpha * gain, rest * gain), alpha * joint, level)
        for posterior, effective in zip(fields, (joint * total)[:, 0].tolist(), strict=True):
            posterior["effective_concentration"] = effective
            posterior["population"] = None

        weight = counts.sum(axis=1)
        enough = ((self.columns["n"][rows] >= 2) & (weight > 1 + RESIDUE)).nonzero()[0]
        if len(enough):
            # Counting the positive shares, not the zeros, stays right when a category is added.
            no_zeros = positive[:, 0] >= weight * (len(self._prior) - RESIDUE)
            fitted = population.fit(counts[enough], squares[enough], logs[enough], no_zeros[enough])
            tables = named(self.stream.categories, fitted)
            for index, table in zip(enough.tolist(), tables, strict=True):
                method = "mle" if no_zeros[index] else "moments"
                fields[index]["population"] = {"alpha": table, "method": method}
        return fields

    def evidence(self, effort: int) -> Plain:
        counts = self._sampled_counts(effort)
        weight = np.einsum("ij->i", counts)
        inverse = np.divide(1, weight, out=np.zeros(len(weight)), where=weight > RESIDUE)
        return {
            "keys": int(np.count_nonzero(inverse)),
            "means": np.einsum("i,ij->j", inverse, counts),
        }

    @classmethod
    def learn(cls, stream: Stream, evidence: list[Plain]) -> Floats | None:
        """Only the direction is learned: a stronger prior pulls intervals off the sample mean."""
        keys = sum(part["keys"] for part in evidence)
        if keys < polya.FEWEST_KEYS:
            return None
        direction = np.sum([part["means"] for part in evidence], axis=0) / keys
        floored: Floats = np.maximum(direction, 1e-3 / len(stream.categories))
        return floored / float(floored.sum())


def _spreads(alpha: Floats, rest: Floats, squares: Floats, total: Floats) -> tuple[Floats, Floats]:
    """The variance that one-hot events with this mean would have, and the variance observed."""
    mean = alpha / total
    most = mean * rest / total
    shortfall = np.maximum(alpha - squares, 0) / total  # E[x(1 − x)], exactly 0 for one-hot events
    return most, np.maximum(most - shortfall, most * 1e-15)


def _gain(most: Floats, spread: Floats, total: Floats) -> Floats:
    """The effective concentration (N + 1)·most/spread − 1, over N."""
    ratio = most / spread
    return ratio + (ratio - 1) / total
