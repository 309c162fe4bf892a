import random
from datetime import datetime, timedelta

import pytest

from stream_app.events.times import parse_time
from tests.events.fates import DICE, NOW, fates

NEW_YEAR = 1_767_225_600_000
SPELLINGS = {
    "2026-01-01": NEW_YEAR,
    "2026-01-01T00:00:00Z": NEW_YEAR,
    "2026-01-01t00:00:00.123z": NEW_YEAR + 123,
    "2026-01-01 00:00:00": NEW_YEAR,
    " 2026-01-01 00:00:00 UTC ": NEW_YEAR,
    "2026-01-01T05:30:00.123456789+05:30": NEW_YEAR + 123,
    "2025-12-31T23:59:60Z": NEW_YEAR - 1000,
    "1969-12-31T23:59:59.999Z": -1,
    "2026/01/01": NEW_YEAR,
    "02.01.2026": NEW_YEAR + 86_400_000,
    "2 Jan 2026 00:01": NEW_YEAR + 86_460_000,
    "01-JAN-2026": NEW_YEAR,
    "January 1, 2026": NEW_YEAR,
    "1767225600.1234": NEW_YEAR + 123,
    "1916-07-02": -1_688_342_400_000,
    "0001-01-01": -62_135_596_800_000,
    "1701011200123": 1_701_011_200_123,  # also reads as a compact date in 1701
    1_767_225_600: NEW_YEAR,
    1_767_225_600.123: NEW_YEAR + 123,
    NEW_YEAR + 123: NEW_YEAR + 123,
    (NEW_YEAR + 123) * 10**3: NEW_YEAR + 123,
    (NEW_YEAR + 123) * 10**6: NEW_YEAR + 123,
    20_261_301: 20_261_301_000,  # there is no month 13
    10**11: 10**11,
    10**14: 10**11,
    10**17: 10**11,
    -86_400: -86_400_000,
    -1_688_342_400_000: -1_688_342_400_000,
}


def timed(times):
    seen = fates(DICE | {"time": "t"}, [{"die": 1, "face": 1, "t": time} for time in times], "time")
    return [fate if isinstance(fate, str) else fate[2] for fate in seen]


def test_every_spelling_alone_mixed_and_as_text():
    expected = list(SPELLINGS.values())
    assert timed(SPELLINGS) == expected
    assert [timed([time])[0] for time in SPELLINGS] == expected
    assert [parse_time(str(time)) for time in SPELLINGS] == expected


@pytest.mark.parametrize(
    "time",
    [
        "01/02/2024",
        "01-02-2024",
        "30 Feb 2026",
        "2026-13-01",
        "now",
        "nan",
        True,
        [],
        1e300,
        20260131,
        "19991231",
    ],
)
def test_what_is_not_a_time(time):
    assert timed([time, 5]) == ["bad_time", 5000]
    with pytest.raises(ValueError, match="RFC 3339"):
        parse_time(str(time))


@pytest.mark.parametrize("zone", ["", "Z", "-03:30"])
@pytest.mark.parametrize("timespec", ["seconds", "milliseconds", "microseconds"])
@pytest.mark.parametrize(
    "odd", ["2020-02-30T00", "2020-02-01T0:", "2020-02-01T24", "0000-12-31T23"]
)
def test_a_column_of_one_layout_reads_as_its_times_do_alone(zone, timespec, odd):
    draw = random.Random(4)
    moments = [datetime(2026, 1, 1) - timedelta(draw.uniform(0, 40_000)) for _ in range(20)]
    times = [moment.isoformat(timespec=timespec) + zone for moment in moments]
    times += [times[0].replace("-03:30", "+01:00"), times[0][:-1] + "é", "2020-01-01"]
    expected = [timed([time])[0] for time in times]
    odd += times[0][len(odd) :]
    assert timed(times) == expected
    assert timed([*times, odd]) == [*expected, *timed([odd])]
    assert timed([odd, *times]) == [*timed([odd]), *expected]


def test_the_near_future_is_now_and_the_far_future_is_rejected():
    assert timed([NOW + 3_600_000, NOW + 3_600_001, "9999-12-31"]) == [NOW] + ["future_time"] * 2
