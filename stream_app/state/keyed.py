"""One state partition's keys: what changes them, what is to be published, and what is stored."""

from collections.abc import Iterable
from copy import deepcopy
from itertools import compress
from typing import Self, cast

import numpy as np

from stream_app.config import Stream
from stream_app.events.batch import Batch
from stream_app.models import MODELS, archetypes, themes
from stream_app.models.columns import BLANK, Column, Columns, Indices, Plain
from stream_app.models.drift import Drift
from stream_app.models.fairness import Fairness
from stream_app.models.sums import Observations
from stream_app.state import fits
from stream_app.state.changes import Changes
from stream_app.state.estimates import Estimates
from stream_app.state.keys import Keys


class KeyedState:
    """A deterministic function of the calls that carry a `version`, an increasing integer.

    Times are epoch milliseconds. Not thread-safe.
    """

    def __init__(self, stream: Stream) -> None:
        self.fits: dict[str, Plain] = {}
        self.newest: int | None = None
        self._keys = Keys([])
        self._columns = Columns()
        self._changes = Changes(self._columns)
        self._sample = archetypes.empty(stream)
        self._prior_version = 0  # every key held has changed at least this recently
        self._alarms = 0
        self._configure(stream)

    def _configure(self, stream: Stream) -> None:
        self.stream = stream
        self.fits = {
            name: fit for name, fit in self.fits.items() if fits.current(stream, name, fit)
        }
        self._estimates = Estimates(stream)
        self._model = MODELS[stream.model](stream, self._columns)
        self._fairness = Fairness(stream, self._columns) if stream.expected else None
        self._drift = Drift(stream, self._columns) if stream.drift else None
        self._sample = archetypes.merge(
            stream, [self._sample if stream.archetypes else archetypes.empty(stream)]
        )
        layout = {"version": Column(np.int64)}
        for part in (self._model, self._changes, self._fairness, self._drift):
            layout |= {} if part is None else part.layout()
        if stream.themes:
            layout["hash"] = Column(stored=False)
        self._columns.declare(layout)
        if self._fairness:
            self._fairness.forget()
        self._apply_fits()

    def _apply_fits(self) -> None:
        if "prior" in self.fits:
            self._model.adopt(self.fits["prior"]["parameters"])
        self._themes = themes.Themes(self.fits["themes"]) if "themes" in self.fits else None

    def __len__(self) -> int:
        return self._columns.size

    @property
    def keys(self) -> list[str]:
        """In order of arrival. Not a copy."""
        return self._keys.names

    def sorted_keys(self) -> list[str]:
        return self._keys.at(self._keys.order())

    @property
    def oldest(self) -> int | None:
        """The newest event of the key that has been idle longest."""
        return int(self._columns["time"][self._columns.used].min()) if len(self) else None

    # Changing the state

    def fold(self, batch: Batch, version: int) -> None:
        """Count a batch, at a cost that follows its size and not the number of keys held."""
        if not len(batch):
            return
        names, key = batch.keys, batch.key.astype(np.intp, copy=False)
        present = np.bincount(key, minlength=len(names))
        if np.count_nonzero(present) < len(names):
            used = present.nonzero()[0]
            present[used] = np.arange(len(used))
            names, key = list(map(names.__getitem__, used.tolist())), present[key]
        rows = self._rows(names)
        outcome = None if batch.outcome is None else batch.outcome.astype(np.intp, copy=False)
        seen = Observations(
            rows, key, rows[key], batch.time, batch.record,
            batch.labels, outcome, batch.values, batch.weight,
        )  # fmt: skip
        applied = self._model.add(seen)
        if self._fairness:
            self._fairness.add(seen)
        if self._drift:
            self._alarms += self._drift.add(seen, applied)
        if self.stream.archetypes:
            self._sample = archetypes.add(self.stream, self._sample, seen)
        self._columns["version"][rows] = version
        self._changes.mark(rows)
        newest = int(batch.time.max())
        self.newest = newest if self.newest is None else max(self.newest, newest)

    def _rows(self, names: list[str]) -> Indices:
        """The rows of these distinct keys, made where they are new."""
        rows = self._keys.find(names)
        new = (rows == BLANK).nonzero()[0]
        if len(new):
            added = slice(len(self), len(self) + len(new))
            fresh = list(map(names.__getitem__, new.tolist()))
            rows[new] = np.arange(added.start, added.stop)
            self._keys.append(fresh)
            self._columns.grow(added.stop)
            self._model.start(added)
            self._changes.revive(fresh)
        return rows

    def reconfigure(self, stream: Stream, version: int) -> None:
        """Go on under new settings. The model, key and half-life stay, and categories only grow."""
        before = self._model.prior()
        self._configure(stream)
        self._note_prior(before, version)

    def adopt(self, name: str, data: Plain, version: int) -> None:
        """Use a stream-wide fit, unless it was made under other settings."""
        if fits.current(self.stream, name, data):
            before = self._model.prior()
            self.fits[name] = data
            self._apply_fits()
            self._note_prior(before, version)

    def _note_prior(self, before: dict[str, float], version: int) -> None:
        if self._model.prior() != before:
            self._prior_version = version
            self._changes.mark_all()

    def expire(self, before_ms: int) -> None:
        """Drop the keys whose newest event is before this time. Each gets a tombstone."""
        kept = self._columns["time"][self._columns.used] >= before_ms
        if kept.all():
            return
        self._changes.drop(list(compress(self.keys, (~kept).tolist())))
        changes = self._changes.dump(kept)
        self._keys = self._keys.only(kept)
        self._columns.keep(kept.nonzero()[0])
        self._changes.load(changes)

    def take_alarms(self) -> int:
        """How many drift alarms were raised since the last call. This is not stored."""
        alarms, self._alarms = self._alarms, 0
        return alarms

    # Stream-wide fits

    def evidence(self, name: str, effort: int = 1) -> Plain:
        """A bounded copy of what this partition has to say about a fit."""
        if name not in fits.wanted(self.stream):
            return {}
        evidence = {"settings": fits.settings(self.stream, name)}
        if name == "prior":
            return evidence | self._model.evidence(effort)
        if name == "archetypes":
            return evidence | deepcopy(self._sample)
        hashes = self._columns["hash"][self._columns.used]
        unhashed = (hashes == 0).nonzero()[0]
        hashes[unhashed] = fits.key_hashes(self._keys.at(unhashed))
        rows = np.argpartition(hashes, min(themes.SAMPLE, len(self)) - 1)[: themes.SAMPLE]
        rows = rows[np.argsort(hashes[rows])]
        documents = self._model.documents(rows, themes.SAMPLE_CELLS)
        return (
            evidence | documents._asdict() | {"labels": [*documents.labels], "hashes": hashes[rows]}
        )

    def refit(self) -> None:
        """Bring every fit up to date, where this partition holds the whole stream."""
        version = max(int(self._columns["version"].max()), self._prior_version)
        for name in fits.wanted(self.stream):
            if fitted := fits.fit(self.stream, name, [self.evidence(name, effort=64)], None):
                self.adopt(name, fitted, version)

    # Estimates

    @property
    def changed(self) -> int:
        """How many estimates and tombstones are waiting."""
        return len(self._changes)

    def take_changes(self, limit: int) -> tuple[list[str], list[bytes | None]]:
        """Up to `limit` changed keys, each with its estimate as JSON, or None for a tombstone."""
        rows, dropped = self._changes.take(limit)
        keys, values = self._keys.at(rows), cast(list[bytes | None], [])
        if keys:
            n, times = self._columns["n"][rows], self._columns["time"][rows].tolist()
            means = self._model.means(rows)
            values += self._estimates.encode(keys, n, self._versions(rows), times, means)
        return keys + dropped, values + [None] * len(dropped)

    def touch(self, keys: Iterable[str]) -> None:
        """Have these keys published again. One that is not held gets a tombstone."""
        names = list(dict.fromkeys(keys))
        rows = self._keys.find(names)
        self._changes.mark(rows[rows != BLANK])
        self._changes.drop(list(compress(names, (rows == BLANK).tolist())))

    def _versions(self, rows: Indices) -> list[int]:
        versions: list[int] = np.maximum(
            self._columns["version"][rows], self._prior_version
        ).tolist()
        return versions

    # The stored format

    def dump(self) -> Plain:
        """A copy of the state, as plain data.

        keys           the key of each row
        columns        arrays with a row per key: `version`, and each `layout` in `models`
        model          what the model keeps outside columns
        changes        rows and dropped keys still to be published, in order
        sample         the events sampled for archetypes
        fits           the adopted fits, by name
        prior_version  the version at which the prior last moved
        newest         the newest event time, or None
        """
        return {
            "keys": self.keys.copy(),
            "columns": self._columns.dump(),
            "model": self._model.dump(),
            "changes": self._changes.dump(),
            "sample": deepcopy(self._sample),
            "fits": deepcopy(self.fits),
            "prior_version": self._prior_version,
            "newest": self.newest,
        }

    @classmethod
    def load(cls, stream: Stream, data: Plain) -> Self:
        """The state that `dump` gave under these settings."""
        self = cls(stream)
        self._keys = Keys(list(data["keys"]))
        self._columns.load(len(self.keys), data["columns"])
        self._model.load(data["model"])
        self._changes.load(data["changes"])
        self._sample, self.fits = data["sample"], data["fits"]
        self._prior_version, self.newest = data["prior_version"], data["newest"]
        self._configure(stream)
        return self
