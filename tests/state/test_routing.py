import numpy as np
import pytest
from aiokafka.partitioner import murmur2
from hypothesis import given
from hypothesis import strategies as st

from stream_app.events.batch import Batch
from stream_app.state import routing
from stream_app.state.packing import restore
from stream_app.state.records import Origin, Rows


@given(st.text(min_size=1), st.integers(1, 100))
def test_keys_go_where_the_java_client_sends_them(key, partitions):
    assert (
        routing.partition_of(key, partitions) == (murmur2(key.encode()) & 0x7FFFFFFF) % partitions
    )


@pytest.mark.parametrize("limit", [900_000, 400])
def test_every_row_reaches_its_keys_partition_whole_and_in_order(monkeypatch, limit):
    monkeypatch.setattr(routing, "RECORD_BYTES", limit)
    random = np.random.default_rng(0)
    keys, labels = [f"k{n}" for n in range(300)], [f"o{n}" for n in range(400)]
    record = np.arange(1000).repeat(2)  # updates: two rows each, here under one key
    key, outcome = random.integers(300, size=1000).repeat(2), random.integers(400, size=2000)
    time, weight = random.integers(-(10**12), 10**12, 2000), np.tile([-1.0, 1.5], 1000)
    batch = Batch(keys, labels, record, key, time, outcome, None, weight)
    origin = Origin("t", 0, 0, 5)

    stored = routing.split(batch, [origin], np.zeros(1000, int), np.arange(1000) * 3, 0, 4)

    for number, values in stored.items():
        parts = [restore(value, Rows) for value in values]
        assert max(map(len, values)) <= limit
        assert all(len(part.key) % 2 == 0 for part in parts)
        assert [
            (offset, part.keys[k], part.labels[o], part.time_base + t, w)
            for part in parts
            for offset, k, o, t, w in zip(
                *(
                    c.tolist()
                    for c in (part.offset, part.key, part.outcome, part.time, part.weight)
                ),
                strict=True,
            )
        ] == [
            (3 * r, keys[k], labels[o], t, w)
            for r, k, o, t, w in zip(record, key, outcome, time, weight, strict=True)
            if routing.partition_of(keys[k], 4) == number
        ]
    assert len(stored) == 4
