"""The columnar reader against aiokafka's own, record by record."""

import struct
from itertools import repeat

from aiokafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder
from hypothesis import given
from hypothesis import strategies as st

from stream_app.kafka.columns import read_columns
from stream_app.kafka.records import Address, Fetch, encode

# Sizes on both sides of each step in a varint's length.
BYTES = st.none() | st.binary() | st.sampled_from([55, 63, 64, 8180, 8192, 1_100_000]).map(bytes)
RECORDS = st.tuples(
    st.integers(1, 300),  # compaction leaves gaps in the offsets
    st.integers(0, 2**45),
    BYTES,
    BYTES,
    st.lists(st.tuples(st.text(max_size=5), st.none() | st.binary()), max_size=2),
)
BATCHES = st.tuples(st.integers(0, 4), st.booleans(), st.lists(RECORDS, min_size=1, max_size=5))


def test_a_record_of_every_size_is_stepped_over():
    values = [bytes(size) for size in range(8300)]
    encoded = encode(repeat(None), values, 0)
    fetches = [Fetch.parse(Address("t", 0), 0, 0, batch.data, []) for batch in encoded]
    assert list(read_columns([fetch.batches[0] for fetch in fetches]).values) == values


@given(st.lists(BATCHES, min_size=1, max_size=4))
def test_columns_hold_what_the_records_do(batches):
    parsed, base = [], 2**40
    for codec, broker_time, records in batches:
        builder, offset = DefaultRecordBatchBuilder(2, codec, 0, -1, -1, -1, 1 << 30), 0
        for step, *record in records:
            builder.append(offset := offset + step, *record)
        data = builder.build()
        struct.pack_into(">q", data, 0, base := base + 10_000)
        (batch,) = Fetch.parse(Address("t", 0), 0, 0, bytes(data), []).batches
        data[22] |= 8 * broker_time
        parsed.append(batch._replace(raw=bytes(data), attributes=data[22]))

    assert list(zip(*map(list, read_columns(parsed)), strict=True)) == [
        (index, record.offset, record.timestamp, record.key, record.value)
        for index, batch in enumerate(parsed)
        for record in DefaultRecordBatch(batch.raw)
    ]
