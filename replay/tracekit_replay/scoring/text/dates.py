"""Dates and times of day."""

import re
from collections.abc import Callable
from decimal import Decimal

from tracekit_replay.scoring.text.fact import Fact
from tracekit_replay.scoring.text.lexicon import MONTHS, ORDINALS, SMALL_NUMBERS

_MONTH_NUMBERS = {
    name: number for number, names in enumerate(MONTHS.strip().splitlines(), 1) for name in names.split()
}
_MONTH = rf"(?i:{'|'.join(sorted(_MONTH_NUMBERS, key=len, reverse=True))})(?![^\W\d])"
_ENGLISH_MONTH = r"(?=[JFMASOND]\w+\.? [\dt]|[jfasond][a-z]{2,8} \d)" + _MONTH
_DAY = r"(?:3[01]|[12]\d|0?[1-9])(?!\d)(?:st|nd|rd|th|er|º|o\b)?"
_YEAR = r"(?:19|20)\d\d(?!\d)"
DATE = "|".join(
    (
        rf"{_YEAR}[-/.]\d\d?[-/.]\d\d?(?!\d)",
        rf"\d\d?[-/.]\d\d?[-/.]{_YEAR}",
        r"\d\d?/\d\d?/\d\d(?!\d)",
        rf"(?:{_YEAR} ?[年년] ?)?\d\d? ?[月월] ?\d\d? ?[日号일]",
        rf"{_DAY}\.?[ -]?(?:of |de )?(?=[^\W\d]){_MONTH}(?:\.?,?[ -](?:del? )?{_YEAR})?",
        rf"{_ENGLISH_MONTH}\.? (?:the )?{_DAY}(?!:\d)(?:,? {_YEAR})?",
    )
)
_HALF_DAY = r" ?[AaPp]\.?[Mm]\b"
TIME = "|".join(
    (
        (
            rf"T?[012]?\d:[0-5]\d(?::[0-5]\d(?:\.\d+)?)?(?:Z"
            rf"|(?<=:\d\d:\d\d)[+-]\d\d:?\d\d)?(?!\d)(?:{_HALF_DAY})?"
        ),
        rf"[01]?\d(?:\.[0-5]\d)?{_HALF_DAY}",
        rf"[01]?\d(?= ?(?:-|to) ?[01]?\d(?::[0-5]\d)?{_HALF_DAY})",
        r"[012]?\d(?: ?h ?[0-5]\d(?!\d|\s?m)|(?:\.[0-5]\d)? Uhr| o'clock"
        r"|[時点시](?!間)(?: ?[0-5]?\d[分분]|半)?)",
        r"[Nn]oon\b|[Mm]idnight\b",
    )
)
_ENGLISH_MONTH_NAME = re.compile("|".join(names.split()[0].title() for names in MONTHS.strip().splitlines()))
_ORDINAL = rf"(?:(twenty|thirty)[ -])?({'|'.join(ORDINALS)})"
_SPELT_DAY = re.compile(rf"\b(?:{_ORDINAL}(?= of [A-Z])|(?<=[a-z]{{3}} )(?:the )?{_ORDINAL}\b)")
_HOURS = {word: str(hour) for hour, word in enumerate(SMALL_NUMBERS.split())}
_IN_DIGITS: dict[str, Callable[[re.Match[str]], str]] = {
    r"\b(half|quarter) past (\w+)": lambda at: f"{_HOURS.get(at[2], at[2])}:{30 if at[1] == 'half' else 15}",
    rf"\b(\d+|{'|'.join(_HOURS)}) and a half": lambda whole: f"{_HOURS.get(whole[1], whole[1])}.5",
    r"\b(half|a quarter of) an? (?=hour|day|year)": lambda part: "0.5 " if part[1] == "half" else "0.25 ",
    r"\b(once|twice)(?= (?:a|per) (?:day|week|month|year)| daily)": lambda often: (
        f"{1 + (often[1] == 'twice')} times"
    ),
}
SPELT_TIME_WORDS = frozenset({"half", "quarter", "once", "twice", *ORDINALS})


def in_digits(text: str) -> str:
    """Turns "the ninth of January", "half past two" and "twice a day" into forms that are read as facts."""
    for pattern, digits in _IN_DIGITS.items():
        text = re.sub(pattern, digits, text)
    return _SPELT_DAY.sub(_day_in_digits, text) if _ENGLISH_MONTH_NAME.search(text) else text


def _day_in_digits(match: re.Match[str]) -> str:
    if not _ENGLISH_MONTH_NAME.search(match.string, max(match.start() - 10, 0), match.end() + 14):
        return match[0]
    tens = {"twenty": 20, "thirty": 30}.get(match[1] or match[3], 0)
    return str(tens + ORDINALS[match[2] or match[4]])


def read_date(text: str, start: int) -> Fact:
    numbers = [int(digits) for digits in re.findall(r"\d+", text)]
    words = re.findall(r"[^\d\s.,-]+", text.lower())
    named = [_MONTH_NUMBERS[word] for word in words if word in _MONTH_NUMBERS][:1]
    year = next((number for number in numbers if number > 999), None)
    first, second, *short_year = [*named, *(number for number in numbers if number != year), 0]
    if len(short_year) > 1:
        year = 2000 + short_year[0]
    days = {(first, second)}
    if not named and numbers[0] != year and text.isascii():
        days = {(second, first)} if "." in text else {(first, second), (second, first)}
    return Fact(
        "date",
        text,
        start,
        start + len(text),
        values=frozenset(("date", year, *day) for day in days),
        vaguer=frozenset(("date", None, *day) for day in days),
        bare=frozenset(filter(None, (year, *(part for m, d in days for part in (d, Decimal(f"{d}.{m}")))))),
    )


def read_time(text: str, start: int) -> Fact:
    clock = text.lower().replace("noon", "12 pm").replace("midnight", "12 am").replace("半", " 30")
    written, minutes, *_ = [*re.findall(r"\d+", clock), "0"]
    hour, minute = int(written), int(minutes)
    hours = {hour}
    if half_day := re.search(r"([ap])\.?m", clock):
        hours = {hour % 12 + 12 * (half_day[1] == "p")}
    elif hour < 12 and not written.startswith("0") and clock.count(":") < 2:
        hours.add(hour + 12)
    return Fact(
        "time",
        text,
        start,
        start + len(text),
        values=frozenset(("time", hour, minute) for hour in hours),
        bare=frozenset(Decimal(f"{shown}.{minute:02}") for hour in hours for shown in (hour, hour % 12)),
    )
