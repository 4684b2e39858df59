"""What a tool's name says about it."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from tracekit_replay.scoring.text.lexicon import word_set

_COMPUTING = word_set("calculate calculator compute convert estimate think")
_READING = _COMPUTING - {"convert"} | word_set(
    "get list search find lookup read fetch retrieve query describe show view check count inspect grep"
)
_INTERPRETERS = word_set("python code math repl interpreter eval evaluate")
# These make a write of any name that they are in, unless they name the thing that is read.
_WRITING = word_set(
    "create delete remove update upsert insert replace modify set reset add send write save cancel mark "
    "clear increment execute exec apply purge destroy drop acquire reserve claim pop assign submit"
)
_JOINERS = word_set("and or then")
_WRITING_PHRASES = re.compile(r"check (in|out|off)(?! (status|time|date|stock))\b|list .*for (sale|rent)")
_CHANGEABLE = word_set("sql db database")


@lru_cache(maxsize=4096)
def name_words(name: str) -> tuple[str, ...]:
    """`getUserID` and `get_user_id` both give get, user, id."""
    return tuple(word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W_A-Z]+", name))


def is_read_only(tool: str, declared: bool | None, read_only: Sequence[str]) -> bool:
    """The project's list decides, then the tool's own declaration, then its name."""
    if any(fnmatchcase(tool, pattern) for pattern in read_only):
        return True
    return _named_as_read(tool) if declared is None else declared


def only_computes(tool: str) -> bool:
    """Whether a read works on its arguments alone, so that a model could do without it."""
    return not (_COMPUTING | _INTERPRETERS).isdisjoint(name_words(tool))


@lru_cache(maxsize=4096)
def _named_as_read(tool: str) -> bool:
    words = name_words(re.split(r"\.|/|:|__", tool)[-1])
    if not words or _WRITING_PHRASES.match(" ".join(words)):
        return False
    if words[0] not in _READING:
        # `web_search` reads, but `save_search` and `mark_read` write, and so may any unknown verb.
        return words[-1] in ("search", "lookup") and len(words) == 2 and words[0] in _SEARCHED
    if words[0] == "query" and not _CHANGEABLE.isdisjoint(words):
        return False
    second_verbs = [after for word, after in zip(words, words[1:], strict=False) if word in _JOINERS]
    return _READING.issuperset(second_verbs) and _WRITING.isdisjoint(words[1:2] + words[-1:])


_SEARCHED = word_set(
    "web google bing internet tavily brave duckduckgo wikipedia news kb knowledge doc docs document file "
    "vector semantic product customer user account order flight hotel"
)
