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
    "1916-07-02": -1_688_342_400_000,
    "0001-01-01": -62_135_596_800_000,
    "1701011200123": 1_701_011_200_123,  # also reads as a compact date in 1701
    1_767_225_600: NEW_YEAR,
    1_767_225_600.123: NEW_YEAR + 123,
    NEW_YEAR + 123: NEW_YEAR + 123,
    (NEW_YEAR + 123) * 10**3: NEW_YEAR + 123,
    (NEW_YEAR + 123) * 10**6: NEW_YEAR + 123,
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


@pytest.mark.parametrize("time", ["01/02/2024", "2026-13-01", "now", "nan", True, [], 1e300])
def test_what_is_not_a_time(time):
    assert timed([time, 5]) == ["bad_time", 5000]
    with pytest.raises(ValueError, match="RFC 3339"):
        parse_time(str(time))


def test_the_near_future_is_now_and_the_far_future_is_rejected():
    assert timed([NOW + 3_600_000, NOW + 3_600_001, "9999-12-31"]) == [NOW] + ["future_time"] * 2
