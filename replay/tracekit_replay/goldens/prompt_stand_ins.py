"""Personal data that reaches the model through its system prompt.

The program writes its prompt itself, so in a trial the prompt holds real values where the golden has
stand-ins. The golden keeps the words around each such place, as in "name is '«Arovan» «Exampleton»'". By
those words a trial finds the real values again, and no file has to hold them."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tracekit_collectors.core.trajectory import Trajectory

_USER = r"(?:customer|user|caller|client|patient|passenger|guest|member|employee|student)"
_WORD = r"[^\W\d_]+(?:[-'’](?!s\b)[^\W\d_]+)*"
_NAME = rf"[A-ZÀ-ÖØ-ÞČŁŠŽА-Я]{_WORD}"
_NAMED_USER = re.compile(
    rf"(?i:{_USER}(?:['’]s)?[ _](?:full |first |given )?name(?: is|:| ?=)|{_USER} is (?:called|named)"
    rf"|(?:speaking|talking|chatting) (?:to|with)(?: the {_USER})?|(?:signed|logged) in as|{_USER}:)"
    rf" *['\"*]*({_NAME}(?: {_NAME}){{0,3}})"
)
_USERS_DETAIL = re.compile(
    rf"(?i){_USER}(?:['’]s)?[ _](?:e-?mail|phone|address|date of birth|card)[^\n]{{1,80}}"
)
_MARKED = re.compile("«([^«»]+)»")
# A run of stand-ins, with a few words before it and the first characters after it
_PLACE = re.compile(r"[^«»\n]{0,24}\n?(?:«[^«»]+»[^«»\n]{0,3})+")


def system_prompts(runs: Iterable[Trajectory]) -> str:
    return "\n".join(dict.fromkeys(call.system_prompt or "" for run in runs for call in run.model_calls))


def about_the_user(prompt: str) -> dict[str, Any]:
    """Gives what the prompt says of its user, as a record in which personal data is found like any other."""
    customers = [{"name": name} for name in _NAMED_USER.findall(prompt)]
    return {"customers": customers, "details": _USERS_DETAIL.findall(prompt)}


def mark_places(prompt: str, stand_ins: Mapping[str, str]) -> list[str]:
    """Lists the places at which the prompt holds one of these real values, with its stand-in marked."""
    marks = {real: f"«{stand_in}»" for real, stand_in in stand_ins.items()}
    marked = _replace_words(prompt.replace("«", '"').replace("»", '"'), marks)
    return list(dict.fromkeys(_PLACE.findall(marked))) if "«" in marked else []


class PromptStandIns:
    """Translates between the real values in one trial's prompts and the golden's stand-ins for them."""

    def __init__(self, places: Sequence[str] = ()) -> None:
        self.places = places
        self._stand_ins: dict[str, str] = {}

    @property
    def met_real_values(self) -> bool:
        return bool(self._stand_ins)

    def learn(self, prompt: str) -> None:
        prompt = prompt.replace("«", '"').replace("»", '"')
        for place in self.places:
            stand_ins = _MARKED.findall(place)
            if found := re.search(_pattern(place), prompt):
                values: Sequence[str] = found.groups()
            else:  # The prompt has been reworded, but it may still say that this is the user's name.
                names = _NAMED_USER.findall(prompt) if "".join(stand_ins).isalpha() else []
                values = names[0].split() if names else []
            pairs = zip(values, stand_ins, strict=False)
            self._stand_ins |= {real: stand_in for real, stand_in in pairs if real != stand_in}

    def hide(self, value: Any) -> Any:
        """Puts the stand-ins in, also where a text is JSON with its letters escaped."""
        # A call's arguments are JSON text within the JSON of a message, so they are escaped twice.
        escaped = {
            json.dumps(real)[1:-1].replace("\\", "\\" * backslashes): stand_in
            for real, stand_in in self._stand_ins.items()
            for backslashes in (1, 2, 4)
        }
        capitals = {real.upper(): stand_in.upper() for real, stand_in in self._stand_ins.items()}
        return _replace_in(value, capitals | escaped | self._stand_ins)

    def reveal(self, value: Any) -> Any:
        """Makes a recorded result agree with the prompt that the model has."""
        return _replace_in(value, {stand_in: real for real, stand_in in self._stand_ins.items()})


def _pattern(place: str) -> str:
    parts = _MARKED.split(place)
    values = [_WORD if stand_in.isalpha() else _value_like(stand_in) for stand_in in parts[1::2]]
    words = list(map(re.escape, parts[::2]))
    opening = "" if parts[0].strip() else "(?m)^"
    return opening + "".join(f"{before}({value})" for before, value in zip(words, values, strict=False))


def _value_like(stand_in: str) -> str:
    if "@" in stand_in:
        return r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+"
    if stand_in.endswith("Street"):
        return r"[^,.;'\"\n]+"
    return rf"[^\n]{{{len(stand_in)}}}"  # A stand-in for a number or a date has the layout of its original.


def _replace_in(value: Any, replacements: Mapping[str, str]) -> Any:
    if not replacements:
        return value
    if isinstance(value, dict):
        return {key: _replace_in(item, replacements) for key, item in value.items()}
    if isinstance(value, list):
        return [_replace_in(item, replacements) for item in value]
    return _replace_words(value, replacements) if isinstance(value, str) else value


def _replace_words(text: str, replacements: Mapping[str, str]) -> str:
    if not (present := sorted((old for old in replacements if old in text), key=len, reverse=True)):
        return text
    words = rf"(?:(?<![^\W_])|(?<=\\[nt]))(?:{'|'.join(map(re.escape, present))})(?![^\W_])"
    return re.sub(words, lambda found: replacements[found[0]], text)
