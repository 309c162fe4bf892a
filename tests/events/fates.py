"""Decodes a list of events, and says in plain values what became of each."""

import json

import numpy as np

from stream_app.config import read_stream
from stream_app.events.batch import Records
from stream_app.events.decoder import Decoder
from stream_app.events.reasons import REASONS

NOW = 1_800_000_000_000
DICE = {"key": "die", "outcome": "face", "categories": [1, 2, 3, 4, 5, 6]}
STATS = {"model": "allocation", "key": "die", "values": "stats", "categories": ["a", "b", "c"]}


def records(events, keys=None, times=None):
    values = [e if e is None or isinstance(e, bytes) else json.dumps(e).encode() for e in events]
    return Records(values, keys, np.array(times or [-1] * len(values), np.int64))


def decode(settings, events, keys=None, times=None, **options):
    decoder = Decoder(read_stream("s", settings), **options)
    return decoder.decode(records(events, keys, times), NOW)


def fates_of(decoded, size, extra=None):
    """Per record: a reason, "skipped", or its rows as (key, outcome or values[, extra column])."""
    batch, fates = decoded.batch, {}
    assert (np.diff(batch.record) >= 0).all()
    assert len(set(batch.keys)) == len(batch.keys)
    assert all(0 < len(name.encode()) <= 1024 for name in [*batch.keys, *batch.labels])
    weight = np.ones(len(batch)) if batch.weight is None else batch.weight
    for row, record in enumerate(batch.record.tolist()):
        seen = (
            batch.labels[batch.outcome[row]] if batch.values is None else batch.values[row].tolist()
        )
        more = {None: (), "weight": (weight[row],), "time": (batch.time[row],)}
        more["all"] = more["weight"] + more["time"]
        fates.setdefault(record, []).append((batch.keys[batch.key[row]], seen, *more[extra]))
    for record, reason, detail in decoded.rejects:
        assert reason in REASONS and len(detail.encode()) < 2000
        assert (weight[batch.record == record] < 0).all()  # a reject can only take a row back
        fates[record] = [*fates[record], reason] if record in fates else reason
    assert len(fates) + decoded.skipped == size
    listed = [fates.get(record, "skipped") for record in range(size)]
    return [fate[0] if isinstance(fate, list) and len(fate) == 1 else fate for fate in listed]


def fates(settings, events, extra=None, **options):
    return fates_of(decode(settings, events, **options), len(events), extra)
