"""When a usage limit resets, read from the words of a provider's or an agent's refusal."""

import re
from datetime import datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from harness.core.text import DURATION, duration_seconds

LONGEST = timedelta(days=400)
# A limit may outlast its stated time by a little. That time then does not mean tomorrow.
_JUST_PAST = timedelta(hours=1)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")

_LEAD = r"\b(?:try again|retry|resets?|regain access)"
_AFTER = re.compile(rf"{_LEAD} (?:in|after) ({DURATION})", re.IGNORECASE)
_TIMESTAMP = re.compile(r"limit reached\|(\d{10})\b")
_AT = re.compile(
    rf"""(?-x:{_LEAD}) \s (?:(?:at|on)\s)?
    (?: (?P<date>\d{{4}}-\d\d-\d\d)
      | (?P<weekday>{"|".join(_WEEKDAYS)})[a-z]*
      | (?P<month>{"|".join(_MONTHS)})[a-z]* \s (?P<day>\d\d?)(?:st|nd|rd|th)? (?:,\s\d{{4}})?
    )? ,?\s? (?:at\s)?
    (?P<hour>\d\d?) (?=:|\s?[ap]m) (?::(?P<minute>\d\d))? (?::\d\d)? \s? (?P<half>[ap]m)? \s?
    (?: \((?P<zone>[\w/+-]{{1,40}})\) | (?P<utc>UTC|GMT) (?P<offset>[+-]\d\d?(?::\d\d)?)? )?""",
    re.IGNORECASE | re.VERBOSE,
)


def seconds_until_reset(words: str, now: datetime | None = None) -> float | None:
    """The seconds until the reset that the words state. None if they state none that is to come.

    A time with no zone is local: an agent that words it so runs on this machine.
    """
    now = now or datetime.now().astimezone()
    seconds = None
    if found := _AFTER.search(words):
        seconds = duration_seconds(found[1])
    elif found := _TIMESTAMP.search(words):
        seconds = int(found[1]) - now.timestamp()
    elif (found := _AT.search(words)) and (moment := _next_moment(found, now)):
        seconds = moment.timestamp() - now.timestamp()
    return seconds if seconds and 0 < seconds <= LONGEST.total_seconds() else None


def _next_moment(found: re.Match[str], now: datetime) -> datetime | None:
    """The first moment that fits what is stated of the day and the time."""
    hour = int(found["hour"])
    if half := found["half"]:
        hour = hour % 12 + (12 if half.lower() == "pm" else 0)
    try:
        today = datetime.fromtimestamp(now.timestamp(), _zone(found))
        first = today.replace(hour=hour, minute=int(found["minute"] or 0), second=0, microsecond=0)
    except (ValueError, OSError, ZoneInfoNotFoundError):
        return None
    # A stated day that is further off than this is one that has passed.
    for days in range(-1, 62):
        moment = first + timedelta(days)
        if moment > today - _JUST_PAST and _is_stated_day(moment, found):
            return moment
    return None


def _is_stated_day(moment: datetime, found: re.Match[str]) -> bool:
    if found["date"]:
        return moment.date().isoformat() == found["date"]
    if found["weekday"]:
        return _WEEKDAYS[moment.weekday()] == found["weekday"].lower()
    if found["month"]:
        stated = found["month"].lower(), int(found["day"])
        return (_MONTHS[moment.month - 1], moment.day) == stated
    return True


def _zone(found: re.Match[str]) -> tzinfo | None:
    if found["zone"]:
        return ZoneInfo(found["zone"])
    if not found["utc"]:
        return None
    offset = found["offset"] or "+0"
    hours, _, minutes = offset.partition(":")
    return timezone(timedelta(hours=int(hours), minutes=int(offset[0] + (minutes or "0"))))
