"""Joins the batches that one decoder made."""

from dataclasses import replace

import numpy as np

from stream_app.events.batch import Batch
from stream_app.events.distinct import Pool


class Joiner:
    def __init__(self, *, open_outcomes: bool) -> None:
        self._batches: list[Batch] = []
        self._keys = Pool()
        self._labels = Pool() if open_outcomes else None

    def add(self, batch: Batch) -> None:
        batch = replace(batch, keys=[], key=batch.key.astype(np.intp) + self._keys.add(batch.keys))
        if self._labels and batch.outcome is not None:
            batch.outcome = batch.outcome.astype(np.intp) + self._labels.add(batch.labels)
            batch.labels = []
        self._batches.append(batch)

    def finish(self) -> Batch:
        """All the rows in order. At least one batch must have been added."""
        batches = self._batches
        keys, index = self._keys.factorize()
        joined = Batch(
            keys,
            batches[0].labels,
            np.concatenate([batch.record for batch in batches]),
            index.take(np.concatenate([batch.key for batch in batches])),
            np.concatenate([batch.time for batch in batches]),
        )
        if outcomes := [batch.outcome for batch in batches if batch.outcome is not None]:
            joined.outcome = np.concatenate(outcomes)
            if self._labels:
                joined.labels, index = self._labels.factorize()
                joined.outcome = index.take(joined.outcome)
        if values := [batch.values for batch in batches if batch.values is not None]:
            joined.values = np.concatenate(values)
        if any(batch.weight is not None for batch in batches):
            weights = [np.ones(len(b)) if b.weight is None else b.weight for b in batches]
            joined.weight = np.concatenate(weights)
        return joined
