"""A number, id, date or time, and when one text can be said to have another's."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass


@dataclass(slots=True, eq=False)
class Fact:
    kind: str
    """id, date, time, number, or what a unit measures: money, duration…"""
    text: str
    start: int
    end: int
    values: frozenset[Hashable]
    """What it may mean: 1,234 and 03/04/2026 each have two readings."""
    vaguer: frozenset[Hashable] = frozenset()
    """What it also says, less exactly: a date without its year, a number rounded."""
    bare: frozenset[Hashable] = frozenset()
    """The plain numbers that a date or time comes down to in a form that we cannot read."""
    unit: str = ""
    shape: str = ""
    """Equal for ids that could be taken for each other."""


class FactSet:
    def __init__(self, found: list[Fact]) -> None:
        # "One" may stand for a 1, but in "the one you chose" it counts nothing.
        self._facts = [fact for fact in found if fact.unit or fact.text.lower() != "one"]
        self._kinds = {fact.kind for fact in found}
        self._values = {value for fact in found for value in fact.values}
        self._implied = self._values.union(*(fact.vaguer for fact in found))
        self._bare = {value: fact.kind for fact in found for value in fact.bare}

    def __iter__(self) -> Iterator[Fact]:
        return iter(self._facts)

    def __len__(self) -> int:
        return len(self._facts)

    def __contains__(self, fact: Fact) -> bool:
        return self._has(fact, both_have=set())

    def without(self, other: "FactSet") -> list[Fact]:
        both_have = self._kinds & other._kinds
        return [fact for fact in self._facts if not other._has(fact, both_have)]

    def _has(self, fact: Fact, both_have: set[str]) -> bool:
        if not (self._implied.isdisjoint(fact.values) and self._values.isdisjoint(fact.vaguer)):
            return True
        # Where both texts have dates that we can read, June 2 does not stand in for 2 seats.
        if fact.bare:
            return fact.kind not in both_have and not self._values.isdisjoint(fact.bare)
        return any(value in self._bare and self._bare[value] not in both_have for value in fact.values)
