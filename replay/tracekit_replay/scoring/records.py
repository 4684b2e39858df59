"""Which arguments of a read name a record, so that reading another one can be told from searching anew."""

import re
from collections.abc import Iterator
from typing import Any

from tracekit_replay.scoring.arguments import Comparer
from tracekit_replay.scoring.text.lexicon import word_set
from tracekit_replay.scoring.tools import name_words
from tracekit_replay.scoring.values import general_path, last_key, leaves

_PEOPLE = word_set(
    "customer user account patient client member employee person owner tenant student guest passenger "
    "email phone username ssn mrn iban"
)
_IDENTIFYING = _PEOPLE | word_set(
    "id ids uuid guid sku isbn vin number no ref reference order invoice "
    "ticket booking reservation ticker symbol"
)
_NAVIGATING = word_set("page cursor offset limit query q request session trace line")
_IDENTIFIER = re.compile(r"\S+@\S+\.\w+|#?[A-Za-z]{1,12}[-_]?\d[\w-]*")


def records_named(args: Any, comparer: Comparer) -> Iterator[tuple[str, str, bool]]:
    """The argument, its value, and whether the record is a person's."""
    for path, value in leaves(args):
        words = name_words(last_key(path))
        if type(value) not in (str, int, float) or value == "" or comparer.relaxes(path):
            continue
        if not _NAVIGATING.isdisjoint(words) and words != ("line", "id"):
            continue
        personal = not _PEOPLE.isdisjoint(
            name_words(comparer.tool) if words in ((), ("id",), ("name",)) else words
        )
        named = words[-1:] == ("name",) and personal
        if named or _IDENTIFYING.intersection(words[-1:]) or _IDENTIFIER.fullmatch(str(value)):
            text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
            yield (
                general_path(path),
                text.lower() if named or "@" in text else text.removeprefix("#"),
                personal,
            )
