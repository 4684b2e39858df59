"""Dates of birth. A stand-in keeps the year, and the person's age on the day of the run."""

import calendar
import re
from collections.abc import Container, Iterator
from datetime import date, timedelta
from itertools import count, takewhile

from tracekit_replay.goldens.personal.records import EMPHASIS
from tracekit_replay.goldens.personal.reserved import Found
from tracekit_replay.matching.text.dates import calendar_dates

_BIRTH = (
    r"(?:dob|d\.o\.b|birth ?d(?:ate|ay|t)|date of birth|geburts(?:datum|tag)|date de naissance|geboortedatum"
    r"|(?:fecha de )?nacimiento|(?:data de )?nascimento|data di nascita|data urodzenia|doğum tarihi"
    r"|дата рождения)"
)
_BORN = r"(?:born|geboren|geb|née?|nací|nacid[oa]|nasci(?:d[oa])?|nat[oa]|родил(?:ся|ась))"
_LINK = r"[\s.,:=*\"'(-]*(?:(?:is|was|on|the|of|to|as|am|ist|der|est|le|es|el|é|em|è|il|op)[\s:*]+){0,3}"
_KEY = re.compile(rf"(?:.* )?(?:{_BIRTH}|birth|born)(?: (?:on|at|value))?")
_CUED = re.compile(
    rf"(?:\b{_BIRTH}(?: \([\w/.-]+\)| on file)?|\bborn(?=:)|出生日期是?|生日是?|生年月日は?){_LINK}：?$"
)
# "Born on" is said of the famous too, so it counts only near a word for the user or someone in their care.
_SAID_OF_OURS = re.compile(
    r"\b(?:i|my|our|your?|patient\w*|passenger|customer|employee|\w*holder|applicant|tenant"
    r"|ich|meine?|je|m(?:a|on|i|eu|inha)|sono|ik"
    rf"|я)\b(?!.*\bwho\b)[^?]*\b{_BORN}{_LINK}$|\b(?:nací|nasci){_LINK}$"
)
_ASKED = re.compile(rf"\b{_BIRTH}", re.IGNORECASE)
_REACH = 120

_NUMBER = re.compile(r"(?P<number>(?:19|20)\d\d(?!\d)|\d\d?)(?P<ordinal>st|nd|rd|th|er|º)?")
_MONTH_NAME = re.compile(r"(?!del\b|the\b)[^\W\d_]{3,}")


class Births:
    """A date that was recognised once is found wherever it stands, however it is written."""

    def __init__(self, today: date) -> None:
        self._today = today
        self._dates: set[date] = set()
        self._unambiguous: set[date] = set()

    def learn(self, text: str, field: str, question: str | None) -> None:
        """`question` is None unless the user wrote `text`. Then it is what the agent had said last."""
        for written, readings in self.dates_in(text):
            before = text[max(0, written.start() - _REACH) : written.start()].lower().replace("_", " ")
            before = EMPHASIS.sub("", before).replace("datetime.date", "")
            # The reply may give the date of a trip too.
            is_reply = question and readings[0].year < self._today.year - 1 and _ASKED.search(question)
            if is_reply or _KEY.fullmatch(field) or _CUED.search(before) or _SAID_OF_OURS.search(before):
                self._dates.update(readings)
                self._unambiguous.update(readings if len(readings) == 1 else ())

    def find(self, text: str, field: str) -> Iterator[Found]:
        for written, readings in self.dates_in(text) if self._dates else ():
            if known := [day for day in readings if day in self._dates]:
                day = next((day for day in known if day in self._unambiguous), known[0])
                yield Found(*written.span(), "date of birth", day.isoformat())

    def dates_in(self, text: str) -> Iterator[tuple[re.Match[str], list[date]]]:
        return calendar_dates(text, self._today.year)

    def stand_in(self, identity: str, taken: Container[str]) -> str:
        """From the start of the year if this year's birthday is past, and else back from its end."""
        born = date.fromisoformat(identity)
        is_past = self._is_past(born)
        first, step = (date(born.year, 1, 1), 1) if is_past else (date(born.year, 12, 31), -1)
        days = (first + timedelta(days) for days in count(0, step))
        same_age = takewhile(lambda day: day.year == born.year and self._is_past(day) == is_past, days)
        return next((day for day in same_age if day.isoformat() not in taken), first).isoformat()

    def spelled_like(self, original: str, identity: str, stand_in: str) -> str:
        """In the original's layout, so that an agent which reformats one reformats the other."""
        old, new = date.fromisoformat(identity), date.fromisoformat(stand_in)
        if original.isdecimal():
            return f"{new:%Y%m%d}"
        name = _MONTH_NAME.search(original)
        day, month = _day_and_month(original, name, old)
        if not name:
            new_month = f"{new.month:0{1 if ', ' in original else len(month[0])}}"
        elif calendar.month_name[old.month].lower().startswith(month[0].lower()):
            is_short = len(month[0]) < len(calendar.month_name[old.month])
            new_month = (calendar.month_abbr if is_short else calendar.month_name)[new.month]
            new_month = new_month.upper() if month[0].isupper() else new_month
        else:
            return stand_in  # ISO form, since the month is in another language.
        is_padded = len(day["number"]) == 2 and ", " not in original and (not name or " " not in original)
        new_day = f"{new.day:0{2 if is_padded else 1}}" + (_ordinal_ending(new.day) if day["ordinal"] else "")
        for part, text in sorted(((day, new_day), (month, new_month)), key=lambda each: -each[0].start()):
            original = original[: part.start()] + text + original[part.end() :]
        return original

    def _is_past(self, birthday: date) -> bool:
        return (birthday.month, birthday.day) <= (self._today.month, self._today.day)


def _day_and_month(
    written: str, name: re.Match[str] | None, day: date
) -> tuple[re.Match[str], re.Match[str]]:
    """Finds where the day and the month stand in a date that is known to mean `day`."""
    numbers = list(_NUMBER.finditer(written))
    if name:
        return numbers[0], name
    if len(numbers[0]["number"]) == 4:
        return numbers[2], numbers[1]
    is_day_first = "." in written or int(numbers[0]["number"]) != day.month
    return (numbers[0], numbers[1]) if is_day_first else (numbers[1], numbers[0])


def _ordinal_ending(day: int) -> str:
    return "th" if 10 < day < 14 else {1: "st", 2: "nd", 3: "rd"}.get(day % 10, "th")
