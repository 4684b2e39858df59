"""What the names of tools and of their arguments say about them."""

import re
from functools import lru_cache
from itertools import pairwise

from tracekit_replay.matching.text.lexicon import word_set

_COMPUTING = word_set("calculate calculator compute estimate think")
_INTERPRETING = word_set("python math repl interpreter eval evaluate convert")
_READING = _COMPUTING | word_set(
    "get list search find lookup look read fetch retrieve query describe show view check count inspect grep "
    "is has"
)
# One of these after the verb or at the end makes a write: `find_replace`, `get_create_user`.
_WRITING = word_set(
    "create delete remove upsert insert replace modify reset send save cancel increment purge pop"
)
_JOINERS = word_set("and or then")
# A guest checks in, a seller lists an item, and a query may be any SQL.
_WRITING_PHRASES = re.compile(
    r"check (?:in|out|off)(?!.* (?:status|time|date|stock)$)\b|list .*for "
    r"(?:sale|rent)|query (?:.* )?(?:sql|db|database)\b"
)
_SEARCHED = word_set(
    "web google bing internet tavily brave duckduckgo wikipedia news "
    "faq kb knowledge doc docs document file vector "
    "semantic product customer user account order flight hotel"
)
# A thing and one of its facts has no verb to write with: `customer_balance`, `order_history`.
_FOUND = word_set("search lookup balance details info information history overview availability")
_SEARCHING = word_set("search find query list retrieve grep")
_CREATING = word_set("create add send book open post submit schedule place issue route transfer refund")
_OVERWRITING = word_set("set update change edit modify assign rename write")
_VERBS = _READING | _WRITING | _CREATING | _OVERWRITING
_SETTINGS = word_set(
    "value status state priority level mode enabled amount price quantity "
    "temperature content address assignee owner plan"
)


@lru_cache(maxsize=4096)
def name_words(name: str) -> tuple[str, ...]:
    """`getUserID` and `get_user_id` both give get, user, id."""
    return tuple(word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W_A-Z]+", name))


def verb_of(tool: str) -> str:
    return "".join(_own_words(tool)[:1])


def object_of(tool: str) -> tuple[str, ...]:
    """Gives what follows the verb, such as the service in `stop_service`."""
    return _own_words(tool)[1:]


def only_computes(tool: str) -> bool:
    """Whether a read works on its arguments alone, so that a model could do without it."""
    return verb_of(tool) in _COMPUTING or not _INTERPRETING.isdisjoint(_own_words(tool))


def overwrites(tool: str) -> bool:
    return verb_of(tool) in _OVERWRITING


def creates(tool: str) -> bool:
    """Tells whether the tool makes something new, so that there is no value for a null to clear."""
    return verb_of(tool) in _CREATING


def searches(tool: str) -> bool:
    return not _SEARCHING.isdisjoint(_own_words(tool))


def holds_a_setting(argument: str) -> bool:
    return not _SETTINGS.isdisjoint(name_words(argument)[-1:])


@lru_cache(maxsize=4096)
def _own_words(tool: str) -> tuple[str, ...]:
    """Without the namespace of a server or a toolkit."""
    name = re.split(r"\.|/|:|__", tool)[-1]
    # `rooms-get_policy` has a plugin's name first, unlike `get-policy` and `delete-search_index`.
    plugin, _, function = name.partition("-")
    is_prefix = ("_" in function or plugin.endswith("Plugin")) and _VERBS.isdisjoint(name_words(plugin)[:1])
    return name_words(function if function and is_prefix else name)


def is_named_as_a_read(tool: str) -> bool:
    words = _own_words(tool)
    words = words[:-1] if words[-1:] == ("tool",) else words
    if not words or _WRITING_PHRASES.match(" ".join(words)):
        return False
    if words[0] not in _READING:
        # `web_search` reads, but `save_search` writes, and so may any verb that we don't know.
        return words[0] in _SEARCHED and len(words) == 2 and words[1] in _FOUND
    further_verbs = [after for word, after in pairwise(words) if word in _JOINERS]
    return _READING.issuperset(further_verbs) and _WRITING.isdisjoint(words[1:2] + words[-1:])
