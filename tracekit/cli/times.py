"""Lengths and points of time, written the same way in every flag. click reports their ValueErrors."""

import re
from datetime import UTC, date, datetime, timedelta

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_LENGTH = re.compile(r"(\d{1,6}(?:\.\d+)?) ?([smhdw])")
_LONGEST = timedelta(days=36525)


def duration(text: str) -> timedelta:
    match = _LENGTH.fullmatch(text.strip().lower())
    if not match or (length := timedelta(**{_UNITS[match[2]]: float(match[1])})) > _LONGEST:
        raise ValueError(f'"{text}" is no length of time up to a century. Write it like 90m, 36h, 7d or 2w.')
    return length


def window(text: str) -> timedelta:
    if not timedelta(seconds=1) <= (length := duration(text)) <= timedelta(days=1000):
        raise ValueError(f'"{text}" makes no window. Give from 1s to 1000d.')
    return length


def start(text: str) -> datetime:
    """A length counts back from now. A time with no zone is in UTC."""
    if _LENGTH.fullmatch(text.strip().lower()):
        return datetime.now(UTC) - duration(text)
    try:
        given = datetime.fromisoformat(text.strip())
    except ValueError:
        given = datetime.min
    if not 1970 <= given.year < 2200:
        raise ValueError(f'"{text}" is no time. Write it like 2h, 7d, 2027-01-31 or 2027-01-31T09:00.')
    return given.astimezone(UTC) if given.tzinfo else given.replace(tzinfo=UTC)


def end(text: str) -> datetime:
    """As `start`, but a bare date includes that day."""
    moment = start(text)
    try:
        date.fromisoformat(text.strip())
    except ValueError:
        return moment
    return moment + timedelta(days=1, microseconds=-1)
