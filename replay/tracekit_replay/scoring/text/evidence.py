"""What a run's tools were given and gave back, which its answer must agree with."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tracekit_replay.scoring.text.fact import FactSet
from tracekit_replay.scoring.text.prose import Prose, read
from tracekit_replay.scoring.tools import name_words, only_computes

LONGEST_CHOICE = 40


@dataclass(slots=True)
class Call:
    name: str
    writes: bool
    answered: bool
    args: Any
    result: Any


class Evidence:
    """From the JSON rows that answer.sql gathers. Most answers are settled without reading them."""

    def __init__(self, rows: str | None) -> None:
        self.rows = rows or ""

    @cached_property
    def calls(self) -> list[Call]:
        return [Call(*row) for row in json.loads(f"[{self.rows}]")]

    @cached_property
    def writes(self) -> list[Call]:
        return [call for call in self.calls if call.writes and call.answered]

    @cached_property
    def lookups(self) -> list[Call]:
        return [
            call for call in self.calls if call.answered and not (call.writes or only_computes(call.name))
        ]

    @cached_property
    def everything(self) -> Prose:
        return as_prose([call.args, call.result] for call in self.calls)

    @cached_property
    def looked_up(self) -> Prose:
        return as_prose(call.result for call in self.lookups)

    @cached_property
    def asked(self) -> Prose:
        """The arguments of the lookups: the agent's own working, not what it found."""
        return as_prose(call.args for call in self.lookups)

    @cached_property
    def written_back(self) -> Prose:
        return as_prose(call.result for call in self.writes)

    @property
    def made(self) -> FactSet:
        """The ids and times of new records."""
        return self.written_back.facts

    @cached_property
    def written(self) -> FactSet:
        return as_prose(call.args for call in self.writes).facts

    @cached_property
    def deed(self) -> frozenset[str]:
        """What the names of the writes are about."""
        return read(" ".join(word for call in self.writes for word in name_words(call.name))).topic

    def reads_like(self, other: "Evidence") -> bool:
        """Whether a lookup may have found what one of the other run's found."""
        if any(call.result is None for call in self.lookups + other.lookups):
            return bool(self.lookups)
        same_tool = {call.name for call in self.lookups} & {call.name for call in other.lookups}
        found, wanted = self.looked_up, other.looked_up
        nothing_to_find = self.lookups and not wanted.words
        return bool(same_tool or nothing_to_find or found.topic & wanted.topic) or any(
            fact in found.facts for fact in wanted.facts
        )

    @cached_property
    def choices(self) -> dict[str, set[str]]:
        """The short texts among the values, with the keys that they stand under."""
        choices: dict[str, set[str]] = {}
        for key, value in _keyed([[call.args, call.result] for call in self.calls]):
            if is_choice(value):
                choices.setdefault(value, set()).add(key)
        return choices


def is_choice(value: Any) -> bool:
    brief = isinstance(value, str) and 1 < len(value) <= LONGEST_CHOICE and value.count(" ") < 3
    return brief and not re.search(r"\d", value)


def as_prose(values: Iterable[Any]) -> Prose:
    return read(" ; ".join(f"{key} : {value}" for key, value in _keyed(list(values))))


def _keyed(data: list[Any]) -> Iterator[tuple[str, Any]]:
    """Each plain value with its key. A key may be data itself, such as a date above a table of counts."""
    pending: list[tuple[str, Any]] = [("", data)]
    for key, value in pending:
        if isinstance(value, dict):
            yield key, ""
            pending += value.items()
        elif isinstance(value, list):
            pending += ((key, item) for item in value)
        else:
            yield key, "" if value is None else value
