from datetime import UTC, date, datetime, time, timedelta

import pytest

from osnnd.errors import Refused
from osnnd.times import unix_seconds


def moment(text, **options):
    return datetime.fromtimestamp(unix_seconds(text, **options))


@pytest.mark.parametrize(
    ("text", "hours"),
    [("2h", 2), ("90 min", 1.5), ("1h30m", 1.5), ("3d", 72), ("1w", 168), ("2 days ago", 48)],
)
def test_a_duration_is_that_long_ago(text, hours):
    before = datetime.now()
    parsed = moment(text, end_of_day=True) + timedelta(hours=hours)

    assert before - timedelta(seconds=1) <= parsed <= datetime.now()


@pytest.mark.parametrize(
    "text", ["2026-03-24", "24 March 2026", "24.3.2026", "3/24/2026", "2026/03/24"]
)
def test_a_day_begins_and_ends_at_midnight(text):
    assert moment(text) == datetime(2026, 3, 24)
    assert moment(text, end_of_day=True) == datetime(2026, 3, 25)


def test_yesterday_is_a_whole_day():
    before, start, end = date.today(), moment(" Yesterday"), moment("yesterday", end_of_day=True)

    assert start.time() == end.time() == time.min
    assert end.date() in (before, date.today())
    assert start < end


@pytest.mark.parametrize(
    "when", ["2026-03-04T05:00Z", "2026-03-04 06:00+01:00", "1772600400", 1772600400.0]
)
def test_a_moment_is_exact(when):
    assert unix_seconds(when, end_of_day=True) == datetime(2026, 3, 4, 5, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("banana", "not a time"),
        ("7", "not a time"),
        ("this morning", "not a time"),
        ("2026-13-01", "not a time"),
        ("", "not a time"),
        ("03/04/2026", "month first"),
    ],
)
def test_what_is_unclear_is_refused(text, cause):
    with pytest.raises(Refused, match=cause):
        unix_seconds(text)
