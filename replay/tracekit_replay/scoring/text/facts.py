"""The numbers, ids, dates and times in a text, whatever format or language they are written in."""

import re
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from tracekit_replay.scoring.text.dates import DATE_OR_TIME, read_date, read_time
from tracekit_replay.scoring.text.numbers import QUANTITY, is_quantity, read_quantity

_ADDRESS = r"https?://[^\s<>\"')\]]*[\w/]|[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+"
_FACT = re.compile(
    # Only ASCII joins an id, since Chinese and Japanese put no space around one.
    rf"(?<![A-Za-z0-9_])(?:(?P<address>(?a:{_ADDRESS}))|{DATE_OR_TIME}"
    r"|(?P<version>v?\d+(?:\.\d+){2,}+(?<!\.\d{3})(?!,\d)|(?:\d{1,3}\.){3}\d{1,3}(?<!\.000)(?![,\d]))"
    r"|(?P<token>(?=(?:[A-Za-z]++[-_]?){1,8}+\d|(?:\d++[-_]?){1,8}+[A-Za-z])[A-Za-z0-9]++(?:[-_][A-Za-z0-9]++)*+)"
    r"|(?P<letter>(?<=[a-z] )[B-HJ-Z](?![\w&/'-]|\. ?[A-Z])|(?:(?<=[a-z] )A|(?<=is )[a-e]|(?<=is  )[a-e])(?= ?(?:[.,)]|$)))"
    rf"|(?P<quantity>{QUANTITY}))"
)
_PLAIN_SUFFIX = re.compile(r"(?<=\d)-[A-Za-z][a-z]{2,}$")


@dataclass(slots=True, eq=False)
class Fact:
    kind: str
    """Only a fact of the same kind can take another's place: id, date, time, number, money, duration…"""
    text: str
    start: int
    end: int
    values: frozenset[Hashable]
    """What it may mean: 1,234 and 03/04 each have two readings."""
    vaguer: frozenset[Hashable] = frozenset()
    """What it also says, less exactly: a date without its year, a number rounded."""
    unit: str = ""


class FactSet:
    def __init__(self, facts: Iterable[Fact]) -> None:
        found = list(facts)
        # "One" may stand for a 1, but in "the one you chose" it counts nothing.
        self.facts = [fact for fact in found if fact.unit or fact.text.lower() != "one"]
        self._values = {value for fact in found for value in fact.values}
        self._implied = self._values.union(*(fact.vaguer for fact in self.facts))

    def __contains__(self, fact: Fact) -> bool:
        return not (self._implied.isdisjoint(fact.values) and self._values.isdisjoint(fact.vaguer))

    def __iter__(self) -> Iterator[Fact]:
        return iter(self.facts)

    def without(self, other: "FactSet") -> list[Fact]:
        return [fact for fact in self.facts if fact not in other]


def find_facts(text: str) -> FactSet:
    facts, place = [], 0
    while match := _FACT.search(text, place):
        facts.append(fact := _read(match))
        place = max(fact.end, match.end() if fact.kind == "id" else 0)
    for first, second in pairwise(facts):
        # In "3 to 5 days" the unit is that of both.
        if first.kind == "number" and text[first.end : second.start].strip() in ("-", "to") and second.unit:
            first.kind, first.unit = second.kind, second.unit
    return FactSet(facts)


def shape(identifier: str) -> str:
    """T-17 and t-9 have one shape, so that one may stand where the other should."""
    if "@" in identifier or "://" in identifier:
        return "@" if "@" in identifier else "://"
    prefix = re.match(r"[A-Za-z]+(?=[-_])", identifier)
    return prefix[0].lower() if prefix else str(len(identifier))


def _read(match: re.Match[str]) -> Fact:
    text, start, end = match[0], *match.span()
    if match["date"] or match["time"]:
        kind = "date" if match["date"] else "time"
        return Fact(kind, text, start, end, *(read_date if match["date"] else read_time)(text))
    if match["quantity"] or (match["token"] and is_quantity(text)):
        return Fact(*read_quantity(match.string, start))
    if match["letter"]:  # Gate B, or the second of four answers.
        return Fact("id", text, start, end, frozenset([text.upper()]))
    if match["token"]:
        text = _PLAIN_SUFFIX.sub("", text)
    # "Order 1001" names ORD-1001, and "T1" names T-1.
    serial = re.fullmatch(r"[A-Za-z]+[-_]?(\d{3,18})", text)
    spelling = text.lower() if "@" in text else re.sub(r"(?<=[A-Za-z])-(?=\d)", "", text)
    return Fact(
        "id",
        text,
        start,
        start + len(text),
        frozenset([spelling]),
        frozenset([int(serial[1])] if serial else []),
    )
