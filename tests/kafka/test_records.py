import random
import struct

import pytest
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.util import calc_crc32c

from stream_app.kafka.errors import BrokerError
from stream_app.kafka.records import BATCH_BYTES, Address, Fetch, encode


def batch(offset, values, *, producer=-1, control=False):
    builder = DefaultRecordBatchBuilder(2, 0, producer >= 0, producer, 0, 0, 1 << 20)
    for delta, value in enumerate(values):
        builder.append(delta, 0, None, value, [])
    data = builder.build()
    struct.pack_into(">q", data, 0, offset)
    data[22] |= 0x20 * control
    struct.pack_into(">I", data, 17, calc_crc32c(bytes(data[21:])))
    return bytes(data)


def read(data, start=0, aborted=()):
    fetch = Fetch.parse(Address("t", 0), start, 99, data, list(aborted))
    return [record.value for record in fetch.records()], fetch.next


def test_reading_starts_at_the_offset_and_ends_before_a_cut_batch():
    data = batch(0, [b"a", b"b", b"c"]) + batch(3, [b"d"]) + batch(4, [b"e"])[:-3]
    assert read(data, start=2) == ([b"c", b"d"], 4)


def test_aborted_transactions_and_markers_are_left_out():
    data = b"".join(
        [
            batch(0, [b"aborted"], producer=1),
            batch(1, [b"committed"], producer=2),
            batch(2, [b"plain"]),
            batch(3, [b""], producer=1, control=True),
            batch(4, [b""], producer=2, control=True),
            batch(5, [b"committed later"], producer=1),
            batch(6, [b"aborted later"], producer=2),
        ]
    )
    assert read(data, aborted=[(2, 6), (1, 0)]) == ([b"committed", b"plain", b"committed later"], 7)


def test_a_flipped_bit_is_not_counted():
    with pytest.raises(BrokerError, match="checksum"):
        read(batch(0, [b"face 1"]).replace(b"face 1", b"face 3"))


@pytest.mark.parametrize("compress", [False, True])
def test_batches_stay_under_the_brokers_limit(compress):
    values = [random.Random(n).randbytes(90_000) for n in range(30)]
    batches = encode([None] * 30, values, 0, compress=compress)
    assert max(len(encoded.data) for encoded in batches) <= BATCH_BYTES
    assert [value for encoded in batches for value in read(encoded.data)[0]] == values
    assert sum(encoded.records for encoded in batches) == 30
