"""Known outcomes: the posterior is Dirichlet(prior + counts)."""

from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_app.config import Stream
from stream_app.models import dirichlet, polya
from stream_app.models.columns import Column, Columns, Floats, Indices, Plain, Rows
from stream_app.models.model import Documents, Means, Model, leading
from stream_app.models.sums import Observations, add_counts

_EVIDENCE_CELLS = 400_000  # counts read for one partition's evidence
_DOCUMENT_CELLS = 2_000_000  # and for its themes, most of them zero


def named(categories: Sequence[str], matrix: NDArray[Any]) -> Iterable[dict[str, Any]]:
    """Each row as a table by category."""
    return map(dict, map(zip, repeat(categories), matrix.tolist()))


class Categorical(Model):
    _fading: tuple[str, ...] = ("counts",)

    def __init__(self, stream: Stream, columns: Columns) -> None:
        super().__init__(stream, columns)
        self.adopt(np.array(stream.prior))

    def layout(self) -> dict[str, Column]:
        return super().layout() | {"counts": Column(width=len(self._prior))}

    def _add(self, seen: Observations, unit: Floats | None) -> Floats | None:
        return add_counts(self.columns["counts"], seen, unit)

    def _rescale(self, rows: Indices, factor: Floats) -> None:
        for name in self._fading:
            self.columns[name][rows] *= factor[:, None]

    def prior(self) -> dict[str, float]:
        return dict(zip(self.stream.categories, self._prior.tolist(), strict=True))

    def concentration(self, rows: Rows, at: int | None) -> Floats:
        return self._total(rows, self.fade(rows, at))

    def means(self, rows: Indices) -> Means:
        alpha = self.faded("counts", rows, self.fade(rows, None)) + self._prior
        total = alpha.sum(axis=1)
        return Means(total, alpha / total[:, None])

    def mean(self, category: str, rows: Rows, at: int | None) -> Floats:
        fade = self.fade(rows, at)
        return self._with_prior("counts", category, rows, fade) / self._total(rows, fade)

    def marginal(self, category: str, rows: Rows, at: int | None) -> tuple[Floats, Floats]:
        fade = self.fade(rows, at)
        alpha = self._with_prior("counts", category, rows, fade)
        return alpha, dirichlet.rest(alpha, self._total(rows, fade))

    def _total(self, rows: Rows, fade: Floats | None) -> Floats:
        return self.weight(rows, fade) + self._strength

    def _with_prior(self, name: str, category: str, rows: Rows, fade: Floats | None) -> Floats:
        index = self.stream.categories.index(category)
        sums = self.columns[name][rows, index]
        alpha: Floats = (sums if fade is None else sums * fade) + self._prior[index]
        return alpha

    def describe(self, rows: Indices, level: float, at: int | None) -> list[Plain]:
        counts = self.faded("counts", rows, self.fade(rows, at))
        alpha = counts + self._prior
        rest = dirichlet.rest(alpha, alpha.sum(axis=1, keepdims=True))
        return self._fields(counts, (alpha, rest), alpha, level)

    def _fields(
        self, counts: Floats, marginals: tuple[Floats, Floats], joint: Floats, level: float
    ) -> list[Plain]:
        names = self.stream.categories
        alpha = counts + self._prior
        amounts = np.array([alpha, counts, dirichlet.mode(joint)])
        totals = amounts.sum(axis=2)
        shares = amounts / np.maximum(totals, 5e-324)[:, :, None]
        tables = (*shares, counts, alpha, dirichlet.beta_sd(*marginals))
        return [
            {
                "concentration": concentration,
                "mean": mean,
                "counts": evidence,
                "alpha": parameters,
                "sd": sd,
                "interval": interval,
                "level": level,
                "mle": mle if has_mle else None,
                "map": mode if has_mode else None,
            }
            for (
                (concentration, has_mle, has_mode),
                interval,
                mean,
                mle,
                mode,
                evidence,
                parameters,
                sd,
            ) in zip(
                totals.T.tolist(),
                named(names, dirichlet.beta_interval(*marginals, level)),
                *map(named, repeat(names), tables),
                strict=True,
            )
        ]

    def documents(self, rows: Indices, cells: int | None = None) -> Documents:
        if cells is not None:
            rows = rows[: _DOCUMENT_CELLS // len(self._prior)]
            rows = rows[: leading(np.count_nonzero(self.columns["counts"][rows], axis=1), cells)]
        counts = self.faded("counts", rows, self.fade(rows, None))
        key, label = counts.nonzero()
        return Documents(key, label, counts[key, label], self.stream.categories)

    def _sampled_counts(self, effort: int) -> Floats:
        """The counts of every key, or of evenly spaced keys where there are too many to read."""
        size = self.columns.size
        rows = slice(0, size, max(1, -(-size * len(self._prior) // (_EVIDENCE_CELLS * effort))))
        return self.faded("counts", rows, self.fade(rows, None))

    def evidence(self, effort: int) -> Plain:
        return polya.evidence(self._sampled_counts(effort))

    @classmethod
    def learn(cls, stream: Stream, evidence: list[Plain]) -> Floats | None:
        return polya.fit(evidence, len(stream.categories))

    def adopt(self, parameters: Floats) -> None:
        self._prior = parameters
        self._strength = float(parameters.sum())
