from datetime import UTC, datetime, timedelta

import pytest

from tracekit.cli import times


@pytest.mark.parametrize("text", ["36h", "1.5d", " 2160 M", "129600s"])
def test_a_length_in_any_unit(text):
    assert times.duration(text) == times.window(text) == timedelta(hours=36)
    assert abs(datetime.now(UTC) - times.start(text) - timedelta(hours=36)) < timedelta(minutes=1)


def test_a_date_covers_its_day_and_a_zone_is_heeded():
    assert times.start("2027-01-31") == datetime(2027, 1, 31, tzinfo=UTC)
    assert times.end("2027-01-31") == datetime(2027, 1, 31, 23, 59, 59, 999999, UTC)
    assert times.end("2027-01-31 09:00+02:00") == datetime(2027, 1, 31, 7, tzinfo=UTC)


@pytest.mark.parametrize("text", ["", "7", "-1d", "999999w", "01/02/2027", "0001-01-01", "yesterday"])
def test_anything_else_is_refused_with_examples(text):
    for read in (times.duration, times.window, times.start, times.end):
        with pytest.raises(ValueError, match="Write it like"):
            read(text)
