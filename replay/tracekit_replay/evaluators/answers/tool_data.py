"""What a run's tools were given and gave back, which its answer must agree with."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

from tracekit_replay.evaluators.sides import Call, Side
from tracekit_replay.matching.calls import Role
from tracekit_replay.matching.schemas import allowed_values
from tracekit_replay.matching.text.fact import FactSet
from tracekit_replay.matching.text.prose import Prose, as_prose, read
from tracekit_replay.matching.tools import name_words, only_computes
from tracekit_replay.matching.values import keyed_values, leaves

# A choice is a text of at most three words, with no digit.
_CHOICE = re.compile(r"(?=.{2,40}$)[^\d ]*(?: [^\d ]*){0,2}")
_CHOICE_IN_JSON = re.compile(r'[:,\[] ?"([^"\d]{2,40})"(?!:)')


class ToolData:
    """The values are read as prose only when a rule asks for them."""

    def __init__(self, side: Side, roles: Mapping[str, Role]) -> None:
        self._side, self._roles = side, roles
        self.writes = [
            call for call in side.calls if roles[call.name] == "write" and not (call.failed or call.missed)
        ]

    @cached_property
    def calls(self) -> list[Call]:
        return [call for call in self._side.calls if self._roles[call.name] != "ignored"]

    @cached_property
    def answered(self) -> list[Call]:
        return [call for call in self.calls if not (call.failed or call.missed)]

    @cached_property
    def lookups(self) -> list[Call]:
        return [
            call
            for call in self.answered
            if self._roles[call.name] == "read" and not only_computes(call.name)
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

    def reads_like(self, other: "ToolData") -> bool:
        """Tells whether a lookup may have found what one of the other run's found."""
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
        """The short texts among the values, each with the keys that it stands under."""
        choices: dict[str, set[str]] = {}
        for key, value in keyed_values(value for call in self.calls for value in (call.args, call.result)):
            if type(value) is str and _CHOICE.fullmatch(value):
                choices.setdefault(value, set()).add(key)
        return choices

    def choices_in(self, answer: Prose) -> list[str]:
        return list(filter(answer.mentions, self.choices))

    def may_choose(self, words: Iterable[str]) -> bool:
        """Tells quickly whether any of these words, or stems, could be part of one of the choices."""
        return any(word in self._json and word in self._choices_text for word in words)

    @cached_property
    def _json(self) -> str:
        return self._side.calls_text.lower()

    @cached_property
    def _choices_text(self) -> str:
        return " ".join(_CHOICE_IN_JSON.findall(self._json))

    def options(self, tools: Mapping[str, Any]) -> Iterator[tuple[str, list[str]]]:
        """Yields each value that a write chose from a list in its schema, with the others in that list."""
        for call in self.writes if tools else ():
            for path, value in leaves(call.args):
                allowed = [
                    each for each in allowed_values(tools.get(call.name), path) if isinstance(each, str)
                ]
                if value in allowed:
                    yield value, [each for each in allowed if each != value]
