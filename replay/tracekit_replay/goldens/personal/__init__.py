"""Personal data out, stand-ins in: the same one everywhere in a case, so that the case still replays."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from tracekit_collectors.json_text import json_text
from tracekit_replay.goldens.personal.contacts import Contacts
from tracekit_replay.goldens.personal.identifiers import Identifiers
from tracekit_replay.goldens.personal.mentions import Mentions
from tracekit_replay.goldens.personal.records import (
    embedded_json,
    field_words,
    labelled_values,
    subject_of,
    unescaped,
)
from tracekit_replay.goldens.personal.reserved import Found, Kind, is_stand_in, spelled_like, stand_in

Document = dict[str, Any]
"""A golden or a part of one, as in its file."""

_CONTENT = {"input", "args", "result", "error", "state_changes", "output_text", "text", "history", "tags"}
_PARTS = {"tool_calls", "turns", "variants", "recordings", "model_turns", "calls"}
_ESCAPED_SPACE = re.compile(r"\\[nrt]")


@dataclass(frozen=True)
class Replacement:
    kind: Kind
    original: str
    stand_in: str


class StandIns:
    """The stand-ins of one case. `written` is what its file already holds."""

    def __init__(self, written: Document | None = None) -> None:
        self._written = written or {}
        self._identifiers, self._contacts, self._mentions = Identifiers(), Contacts(), Mentions()
        self._chosen: dict[str, str] = {}
        self._issued: Counter[Kind] = Counter()
        self._taken: set[str] = set()

    def replace(self, document: Document) -> tuple[Document, list[Replacement]]:
        _map_content(document, self._learn)
        # What the file holds in the clear was kept or written on purpose, and new calls must agree with it.
        kept = {found.identity for found in self._all_found(self._written)}
        self.reserve(document)
        replacements: dict[Replacement, None] = {}

        def replace_text(text: str, field: str) -> str:
            pieces, position = [], 0
            for found in self._find(text, field):
                if found.identity not in kept and not is_stand_in(found):
                    original = text[found.start : found.end]
                    spelled = spelled_like(original, found.kind, self._choose(found))
                    replacements[Replacement(found.kind, original, spelled)] = None
                    pieces += [text[position : found.start], spelled]
                    position = found.end
            return "".join([*pieces, text[position:]])

        return _map_content(document, lambda value, _: _map_texts(value, replace_text)), list(replacements)

    def reserve(self, document: Document) -> None:
        """The stand-ins in `document` are somebody's already, so nobody else gets them."""
        text = json_text(document).lower()
        self._taken.update(re.findall(r"person\d+@example\.com|\b\d+ example street|[a-z]+", text))
        digits = re.sub(r"[ ().-]", "", text)
        self._taken.update(re.findall(r"\d{3}55501\d\d|4000000000\d{6}", digits))
        self._taken.update(re.findall(r"(?:(?<!\d)90*|0{7})(0\d{3})(?!\d)", re.sub("[x/+]", "", digits)))

    def _learn(self, value: Any, subject: str) -> Any:
        def learn_text(text: str, field: str) -> str:
            for finder in (self._identifiers, self._contacts):
                finder.learn(_ESCAPED_SPACE.sub("\n\n", text), field)
            return text

        for label, text in labelled_values(value, subject):
            self._mentions.learn(label, text)
        return _map_texts(value, learn_text)

    def _find(self, text: str, field: str) -> Iterator[Found]:
        """In order. Of two that overlap, the earlier or longer: an e-mail address, not the name in it."""
        text = _ESCAPED_SPACE.sub("\n\n", text)
        position = 0
        finders = (self._identifiers, self._contacts, self._mentions)
        candidates = [found for finder in finders for found in finder.find(text, field)]
        for found in sorted(candidates, key=lambda found: (found.start, -found.end)):
            if found.start >= position:
                position = found.end
                yield found

    def _all_found(self, document: Document) -> list[Found]:
        found: list[Found] = []

        def collect(text: str, field: str) -> str:
            found.extend(self._find(text, field))
            return text

        _map_content(document, lambda value, _: _map_texts(value, collect))
        return found

    def _choose(self, found: Found) -> str:
        while found.identity not in self._chosen:
            self._issued[found.kind] += 1
            candidate = stand_in(found.kind, self._issued[found.kind])
            if candidate.lower() not in self._taken:
                self._chosen[found.identity] = candidate
        return self._chosen[found.identity]


def _map_content(part: Document, change: Callable[[Any, str], Any]) -> Document:
    """Changes what users and tools said, but no tool's name and no setting."""
    changed = dict(part)
    for key, value in part.items():
        if key in _PARTS:
            changed[key] = [_map_content(item, change) for item in value]
        elif key in _CONTENT:
            changed[key] = change(value, subject_of(part.get("name", "")))
    return changed


def _map_texts(value: Any, change: Callable[[str, str], str], field: str = "") -> Any:
    """Calls `change(text, field)` for each key, text and long integer, inside JSON strings too."""
    if isinstance(value, dict):
        return {
            change(key, "key"): _map_texts(item, change, _field(field, key)) for key, item in value.items()
        }
    if isinstance(value, list):
        return [_map_texts(item, change, field) for item in value]
    if isinstance(value, int) and value >= 10**6:
        return int(change(str(value), field))
    if not isinstance(value, str):
        return value
    if (parsed := embedded_json(value)) is not None:
        changed = _map_texts(parsed, change, field)
        return value if changed == parsed else json_text(changed)
    plain = unescaped(value)
    changed = change(plain, field)
    return value if changed == plain else changed


def _field(outer: str, key: str) -> str:
    """In {"phone": {"home": …}} it is the outer key that says what the value is."""
    words = field_words(key)
    return f"{outer} {words}" if words in ("number", "value", "home", "work", "primary") else words
