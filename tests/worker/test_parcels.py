"""However the input is cut into batches, fetches, slices and parcels, each record has one fate."""

from collections import Counter
from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from stream_app.events.decoder import Decoder
from stream_app.kafka.records import Address, Fetch
from stream_app.state.partition import Partition
from stream_app.worker import parcels
from tests.kafka.test_records import batch
from tests.state.test_simulation import MANIFEST, STREAM

GOOD = {b'{"die": "%c", "face": %d}' % (k, f): (chr(k), str(f)) for k in b"ab" for f in (1, 2)}
VALUES = st.sampled_from([*GOOD, None, b"{", b'{"die": "a"}'])
LOGS = st.lists(
    st.lists(st.lists(VALUES, min_size=1, max_size=12), max_size=4), min_size=1, max_size=3
)


@given(LOGS, st.integers(0, 3), st.integers(1, 30), st.integers(1, 30))
def test_each_record_is_counted_rejected_or_skipped_once(logs, start, slice_size, parcel_size):
    fetches, unread, ends = [], [], {}
    for partition, log in enumerate(logs):
        address, offset = Address("t", partition), 0
        for values in log:
            if offset + len(values) > start:
                fetches.append(
                    Fetch.parse(address, max(start, offset), 0, batch(offset, values), [])
                )
                ends[address] = offset + len(values)
            offset += len(values)
        unread += [value for values in log for value in values][start:]
    if not fetches:
        return
    with patch.multiple(parcels, PARCEL_RECORDS=parcel_size, slice_size=lambda _: slice_size):
        packed = list(parcels.parcels(fetches, Decoder(STREAM), MANIFEST))

    states, reached = [Partition(MANIFEST, 1), Partition(MANIFEST, 1)], dict.fromkeys(ends, start)
    for parcel in packed:
        before = sum(reached.values())
        reached |= parcel.reached
        assert (
            sum(reached.values()) - before
            == parcel.events + parcel.skipped + parcel.rejected.total()
        )
        for number, values in parcel.batches.items():
            for value in values * 2:
                states[number].apply(states[number].next_offset, value)
    assert reached == ends
    assert Counter(GOOD[value] for value in unread if value in GOOD) == Counter(
        {
            (posterior["key"], face): count
            for state in states
            for posterior in state.posteriors.posteriors(state.posteriors.keys)
            for face, count in posterior["counts"].items()
        }
    )
    bad = sum(value is not None and value not in GOOD for value in unread)
    letters = sum(encoded.records for parcel in packed for encoded in parcel.dead_letters)
    assert states[0].dead_letters.total() == letters == bad
