"""Templates, and the filters that they use. Every value is escaped."""

import re
import string
import unicodedata
from collections import Counter
from datetime import UTC, datetime
from functools import cache
from typing import Any
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined

from tracekit.text import one_line, printable
from tracekit.web import phrases
from tracekit_collectors.core.json_text import as_text
from tracekit_replay.core import words
from tracekit_replay.drift.metrics import in_words
from tracekit_replay.run import experiment_table, wording

LONGEST_TEXT = 20_000
_LINE = re.compile(r"[^\n→]+")
_QUOTED = re.compile(r'(["“])((?:[^"“”\\]|\\.)*+)(["”]|$)')


def render(template: str, **context: Any) -> str:
    return _environment().get_template(template).render(context)


def url(*path: str, **query: object) -> str:
    given = urlencode({name: value for name, value in query.items() if value is not None}, errors="replace")
    return "/" + "/".join(quote(part, safe="", errors="replace") for part in path) + (given and f"?{given}")


def clipped(value: Any) -> str:
    text = as_text(value, indent=2)
    rest = len(text) - LONGEST_TEXT
    return f"{text[:LONGEST_TEXT]}\n… and {words.counted(rest, 'more character')}" if rest > 0 else text


def _brief(value: Any, width: int = 160) -> str:
    return "" if value is None else one_line(as_text(value)[: 8 * width], width)


def _moment(time: datetime | str, form: str = "%Y-%m-%d %H:%M UTC") -> str:
    return f"{(datetime.fromisoformat(time) if isinstance(time, str) else time).astimezone(UTC):{form}}"


def _duration(milliseconds: float) -> str:
    if milliseconds >= 1000:
        return in_words(milliseconds / 1000, "seconds")
    return f"{milliseconds:.0f} ms" if milliseconds >= 10 else f"{max(milliseconds, 0):.1f} ms"


class Prepared(str):
    """Text that is ready for the page, and only has to be escaped."""


def clean(text: str) -> Prepared:
    """Control characters could reorder the text around them, and half a surrogate pair has no encoding."""
    return Prepared(printable(text.replace("\r\n", "\n")))


def in_reading_order(text: str) -> Prepared:
    """Isolates each phrase that is mostly Hebrew or Arabic, or else a Latin id in it reverses its parts."""
    return Prepared(text if text.isascii() else _LINE.sub(_isolated_line, text))


def _isolated_line(line: re.Match[str]) -> str:
    """In JSON and in our reasons, the phrases are what stands between quotes. Prose is one phrase."""
    if _is_right_to_left(_QUOTED.sub(" ", line[0])):
        return _isolated(line[0])
    return _QUOTED.sub(
        lambda quote: quote[1] + _isolated(quote[2]) + quote[3] if _is_right_to_left(quote[2]) else quote[0],
        line[0],
    )


def _isolated(phrase: str) -> str:
    return f"\u2067{phrase}\u2069"


def _is_right_to_left(text: str) -> bool:
    initials = (word.lstrip(f"{string.punctuation}\u2067")[:1] for word in text.split())
    directions = Counter(map(unicodedata.bidirectional, filter(None, initials)))
    return directions["R"] + directions["AL"] >= max(directions["L"], 1)


def _direction(value: object) -> str:
    """A block of Hebrew or Arabic begins at the right, and so is cut at the left."""
    if not isinstance(value, str) or value.isascii():
        return "ltr"
    return "rtl" if _is_right_to_left(_QUOTED.sub(" ", value[:LONGEST_TEXT])) else "ltr"


def _shown(value: object) -> object:
    return in_reading_order(clean(value)) if type(value) is str else value


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.update(url=url, wording=wording, phrases=phrases, experiment_table=experiment_table)
    environment.filters.update(
        brief=_brief,
        clean=clean,
        clipped=clipped,
        prepared=Prepared,
        counted=words.counted,
        direction=_direction,
        dollars=words.dollars,
        duration=_duration,
        in_words=in_words,
        moment=_moment,
        percent=words.percent,
        sentence=phrases.sentence,
        thousands="{:,}".format,
    )
    return environment
