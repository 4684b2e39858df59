"""Dates and times of day."""

import re
from collections.abc import Hashable

from tracekit_replay.scoring.text.lexicon import MONTHS

Readings = tuple[frozenset[Hashable], frozenset[Hashable]]

_MONTH_NUMBERS = {
    name: number for number, names in enumerate(MONTHS.strip().splitlines(), 1) for name in names.split()
}
_MONTH = rf"(?i:{'|'.join(sorted(_MONTH_NUMBERS, key=len, reverse=True))})(?![^\W\d])"
_ENGLISH_MONTH = r"(?=[JFMASOND]|[jfasond][a-z]{2,8} \d)" + _MONTH
_DAY = r"(?:3[01]|[12]\d|0?[1-9])(?!\d)(?:st|nd|rd|th|er|º|o\b)?"
_YEAR = r"(?:19|20)\d\d(?!\d)"
_DATE = "|".join(
    (
        rf"{_YEAR}[-/.]\d\d?[-/.]\d\d?(?!\d)",
        rf"\d\d?[-/.]\d\d?[-/.]{_YEAR}",
        r"\d\d?/\d\d?/\d\d(?!\d)",
        rf"(?:{_YEAR} ?[年년] ?)?\d\d? ?[月월] ?\d\d? ?[日号일]",
        rf"{_DAY}\.?[ -]?(?:of |de )?{_MONTH}(?:\.?,?[ -](?:del? )?{_YEAR})?",
        rf"{_ENGLISH_MONTH}\.? (?:the )?{_DAY}(?!:\d)(?:,? {_YEAR})?",
    )
)
_HALF_DAY = r" ?[AaPp]\.?[Mm]\b"
_TIME = "|".join(
    (
        rf"T?[012]?\d:[0-5]\d(?::[0-5]\d(?:\.\d+)?)?(?:Z|(?<=:\d\d:\d\d)[+-]\d\d:?\d\d)?(?!\d)(?:{_HALF_DAY})?",
        rf"[01]?\d(?:\.[0-5]\d)?{_HALF_DAY}",
        r"[012]?\d(?: ?h ?[0-5]\d(?!\d|\s?m)|(?:\.[0-5]\d)? Uhr| o'clock|[時点시](?!間)(?: ?[0-5]?\d[分분]|半)?)",
        r"[Nn]oon\b|[Mm]idnight\b",
    )
)
DATE_OR_TIME = rf"(?P<date>{_DATE})|(?P<time>{_TIME})"


def read_date(text: str) -> Readings:
    numbers = [int(digits) for digits in re.findall(r"\d+", text)]
    named = [
        _MONTH_NUMBERS[word] for word in re.findall(r"[^\d\s.,-]+", text.lower()) if word in _MONTH_NUMBERS
    ]
    year = next((number for number in numbers if number > 999), None)
    first, second, *rest = named + [number for number in numbers if number != year] + [0]
    if len(rest) > 1:
        year = 2000 + rest[0]
    days = {(first, second)}
    if not named and numbers[0] != year and text.isascii():
        days = {(second, first)} if "." in text else {(first, second), (second, first)}
    dates = frozenset(("date", year, *day) for day in days)
    # The bare numbers are for a month in a language that the word list lacks, and for 3/14 with no year.
    vaguer = {part for day in days for part in (("date", None, *day), day[1])}
    return dates, frozenset({*vaguer, year} - {None})


def read_time(text: str) -> Readings:
    text = text.lower().replace("noon", "12 pm").replace("midnight", "12 am").replace("半", "30")
    written, minutes, *_ = [*re.findall(r"\d+", text), "0"]
    hour, minute = int(written), int(minutes)
    if half := re.search(r"([ap])\.?m", text):
        hours = {hour % 12 + 12 * (half[1] == "p")}
    else:
        hours = (
            {hour, hour + 12} if hour < 12 and not written.startswith("0") and text.count(":") < 2 else {hour}
        )
    bare = {number for hour in hours for number in (hour, hour % 12)} if minute == 0 else set()
    return frozenset(("time", hour, minute) for hour in hours), frozenset(bare)
