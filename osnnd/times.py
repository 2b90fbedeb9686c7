"""Times as people type and read them."""

import re
from contextlib import suppress
from datetime import datetime, time, timedelta

from osnnd.errors import Refused

_LONGEST = 100
_NUMBER = re.compile(r"[0-9]+(\.[0-9]*)?")
_WEEKS = re.compile(r"(?<=[0-9])w\b")
_PART_OF_A_DAY = re.compile("morning|afternoon|evening|(?<!mid)night", re.IGNORECASE)
_YEAR_FIRST = re.compile(r"[0-9]{4}\W([0-9]+)")
_EARLIEST_UNIX_SECONDS = 1e8  # a smaller number is a duration that lacks its unit
_REMEDY = "Write it as yesterday, 2h, 3d, 14:30, 2026-03-04 or '2026-03-04 14:30'."


def unix_seconds(when: str | float | datetime, end_of_day: bool = False) -> float:
    """A day means its start, or else its end. Without a zone, a time is this machine's."""
    if not isinstance(when, str):
        return when.timestamp() if isinstance(when, datetime) else when
    text = when.strip()
    if _NUMBER.fullmatch(text) and float(text) >= _EARLIEST_UNIX_SECONDS:
        return float(text)
    try:
        moment, is_a_day = _parsed(text)
        if is_a_day:
            moment = datetime.combine(moment, time.min) + timedelta(days=end_of_day)
        return moment.timestamp()
    except (ValueError, OverflowError) as error:
        raise Refused("bad_request", f"{text[:_LONGEST]!r} is not a time. {_REMEDY}") from error


def _parsed(text: str) -> tuple[datetime, bool]:
    with suppress(ValueError):
        return datetime.fromisoformat(text), len(text) <= len("2026-03-04")
    if len(text) > _LONGEST or _NUMBER.fullmatch(text):
        raise ValueError(text)
    from dateparser.date import DateDataParser  # slow to import

    now = datetime.now()  # one for both readings
    settings = {"PREFER_DATES_FROM": "past", "RETURN_TIME_AS_PERIOD": True, "RELATIVE_BASE": now}
    orders = ("YMD",) if re.match(r"[0-9]{4}\b", text) else ("DMY", "MDY")
    parsers = (DateDataParser(["en"], settings=settings | {"DATE_ORDER": one}) for one in orders)
    readings = [parser.get_date_data(_WEEKS.sub(" weeks", text)) for parser in parsers]
    if not (
        moments := {reading.date_obj: reading.period for reading in readings if reading.date_obj}
    ):
        raise ValueError(text)
    if len(moments) > 1:
        raise Refused("bad_request", f"{text!r} could have the day or the month first. {_REMEDY}")
    ((moment, period),) = moments.items()
    # The library takes "this morning" to begin at nine, and finds some date in 2026-13-01.
    is_vague = _PART_OF_A_DAY.search(text) and not re.search("[0-9]", text)
    if is_vague or ((date := _YEAR_FIRST.match(text)) and int(date[1]) != moment.month):
        raise ValueError(text)
    # "3d" is three times 24 hours ago, but "yesterday" is a whole day.
    is_a_day = period == "day" and (moment.time() == time.min or not re.search("[0-9]|ago", text))
    return moment, is_a_day


def local_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).strftime("%Y-%m-%d %H:%M:%S")
